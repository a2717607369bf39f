"""Scored intervals from anchors, as in YOLO."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from rhythmseg.config import Config
from rhythmseg.detector.decoders import Decoder, ScoredIntervals
from rhythmseg.tasks.base import Task
from rhythmseg.timeline.intervals import Intervals, iou

ANCHORS = 3  # For each cell.
HANDOVER_CELLS = 0.25
EMPTY, OBJECT, PADDING = 0, 1, -1
RULED_OUT = 4  # The first of the target's columns for each class.
LOSS_WEIGHTS = {"object": 5, "no_object": 1, "coordinates": 5, "class": 1}
WEAKEST_CANDIDATE = 0.001


class IntervalTask(Task):
    """The network gives (windows, cells, anchors, 3 + classes). Cell i is centred on frame i * step.

    A slot holds the logit that an event is centred in its cell, where in the cell, the log of its length over the
    anchor's, and the class logits.
    """

    name = "interval"
    decoder_class = ScoredIntervals
    monitored = ("map",)
    anchors: Tensor  # In seconds.

    def __init__(self, config: Config, labels: list[str], step: int) -> None:
        super().__init__(config, labels, step)
        self.cells = self.cells_in(self.windowing.frames)
        self.register_buffer("anchors", torch.ones(ANCHORS))

    def make_decoder(self) -> Decoder:
        return ScoredIntervals(self.labels, self.windowing, slack=HANDOVER_CELLS * self.cell_seconds)

    def output_shape(self, frames: int) -> dict[str, int]:
        return {"cells": self.cells, "anchors": ANCHORS, "outputs": 3 + len(self.labels)}

    @property
    def label_seconds(self) -> tuple[float, float]:
        return self.cell_seconds / (2 * ANCHORS), self.windowing.seconds

    def fit(self, training: Intervals) -> None:
        """K-means on log lengths, where the nearest anchor is also the one with the best IoU."""
        lengths = np.log(training.end - training.start)
        centres = np.quantile(lengths, (np.arange(ANCHORS) + 0.5) / ANCHORS)
        for _ in range(100):
            nearest = np.abs(lengths[:, None] - centres).argmin(1)
            centres = np.array([lengths[nearest == k].mean() if k in nearest else centres[k] for k in range(ANCHORS)])
        self.anchors.copy_(torch.from_numpy(np.exp(np.sort(centres))))

    def take_over(self, earlier: Task) -> None:
        """The network has learnt its lengths as multiples of these anchors."""
        if isinstance(earlier, IntervalTask):
            self.anchors.copy_(earlier.anchors)

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        """(cells, anchors, 4 + classes): whether the slot is filled, position, log length, class.

        The last columns are for slots that are not known to be empty, and name the classes that are ruled out there.

        An event belongs to the cell that holds its centre, with its full length even where the window cuts it.
        Of two that want one slot, the better IoU wins, and the other takes its next best anchor.
        """
        anchors = self.anchors.numpy()
        target = np.zeros((self.cells, ANCHORS, RULED_OUT + len(self.labels)), np.float32)
        target[(np.arange(self.cells) - 0.5) * self.cell_seconds >= seconds, :, 0] = PADDING
        events = truth.centred_in(0, min(seconds, (self.cells - 0.5) * self.cell_seconds))
        lengths = events.end - events.start
        cells, positions = np.divmod((events.start + lengths / 2) / self.cell_seconds + 0.5, 1)
        fits = iou(np.zeros(1), lengths[:, None], np.zeros(1), anchors)
        placed = set()
        best_first = np.argsort(-fits, axis=None, kind="stable")
        for event, anchor in zip(*np.unravel_index(best_first, fits.shape)):
            slot = target[min(int(cells[event]), self.cells - 1), anchor]
            if event not in placed and slot[0] == EMPTY:
                scale = np.log(lengths[event] / anchors[anchor])
                slot[:RULED_OUT] = OBJECT, positions[event], scale, events.label[event]
                placed.add(event)
        return target

    def mark_unknown(self, target: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        """All classes share a slot, so it is empty only if its cell is checked for all of them."""
        first_frames = np.maximum(0, np.arange(self.cells) * self.step - self.step // 2)
        cell_is_known = np.logical_and.reduceat(is_known, first_frames, axis=1).T
        for cell, classes in enumerate(cell_is_known):
            if not classes.all():
                is_empty = target[cell, :, 0] == EMPTY
                target[cell, is_empty, 0] = PADDING
                target[cell, is_empty, RULED_OUT:] = classes
        return target

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        filled, empty = target[..., 0] == OBJECT, target[..., 0] == EMPTY
        presence = binary_cross_entropy_with_logits(output[..., 0], filled.float(), reduction="none")
        coordinates = (output[..., 1].sigmoid() - target[..., 1]).square() + (output[..., 2] - target[..., 2]).square()
        classes = cross_entropy(output[..., 3:].movedim(-1, 1), target[..., 3].long(), reduction="none")
        ruled_out = output[..., 0].sigmoid() * (output[..., 3:].softmax(-1) * target[..., RULED_OUT:]).sum(-1)
        wrongly_present = -(1 - ruled_out).clamp(min=1e-6).log()
        parts = {"object": presence * filled, "no_object": presence * empty + wrongly_present}
        parts |= {"coordinates": coordinates * filled, "class": classes * filled}
        return {name: LOSS_WEIGHTS[name] * part.sum() / len(output) for name, part in parts.items()}

    def summarise(self, output: Tensor) -> list[Tensor]:
        cells = torch.arange(self.cells, device=output.device)[:, None]
        centres = (cells + output[..., 1].sigmoid() - 0.5) * self.cell_seconds
        halves = self.anchors * output[..., 2].clamp(max=10).exp() / 2
        confidences = output[..., :1].sigmoid() * output[..., 3:].softmax(-1)
        return list(map(_candidates, centres - halves, centres + halves, confidences))


def _candidates(starts: Tensor, ends: Tensor, confidences: Tensor) -> Tensor:
    """Of one window, with a row for each class that a slot may hold."""
    cell, anchor, label = where = (confidences >= WEAKEST_CANDIDATE).nonzero(as_tuple=True)
    return torch.stack([starts[cell, anchor], ends[cell, anchor], label.float(), confidences[where]], 1)
