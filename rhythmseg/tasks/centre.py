"""Scored intervals with no anchors. The network emits (windows, 5, classes, cells).

For each class, a cell holds the logits that an event is centred, starts or ends there, then the logs of the distances
to the start and the end of an event that is centred there. Cell i lies at frame i * step.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from rhythmseg.config import Config
from rhythmseg.errors import InputError
from rhythmseg.tasks.detection import DetectionTask
from rhythmseg.timeline.intervals import Intervals

PADDING = -1
CENTRE_SPREAD, EDGE_SPREAD, SNAP_SPREAD = 1 / 7, 1 / 60, 1 / 8  # As shares of an event's length.
LEAST_SPREAD = 0.6  # Cells.
FAINTEST = 0.05
WEAKEST_CANDIDATE = 0.005
SNAP_PLACES = 16  # Cells that are heard on either side of a rough edge.
SNAP_POWER, SNAP_FLOOR = 3, 1e-5
ROOM = 1.5  # A training window is this much longer than the longest class.


class CentreTask(DetectionTask):
    takes_any_length = True
    handover_cells = 2

    def __init__(self, config: Config, labels: list[str], step: int) -> None:
        super().__init__(config, labels, step)
        if self.stride_frames == self.window_frames:
            raise InputError("windows must overlap by the length of an event. Lower window.stride.")

    @staticmethod
    def suited(config: Config, training: Intervals) -> Config:
        lengths = training.end - training.start
        longest = max(float(np.median(lengths[training.label == label])) for label in np.unique(training.label))
        seconds = min(config.window.seconds, max(config.training_seconds, round(ROOM * longest, 2)))
        return replace(config, window=replace(config.window, training=seconds))

    @property
    def label_seconds(self) -> tuple[float, float]:
        return 2 * self.cell_seconds, min(self.training_seconds, 2 * (self.window_seconds - self.stride_seconds))

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        """(6, classes, cells): bells around centres, starts and ends; both true distances; the weight of those."""
        cells = np.arange(-(-self.training_frames // self.step))
        target = np.zeros((6, len(self.labels), len(cells)), np.float32)
        start, end = truth.start[:, None] / self.cell_seconds, truth.end[:, None] / self.cell_seconds
        centre = _bell(cells - (start + end) / 2, CENTRE_SPREAD * (end - start))
        edges = [_bell(cells - edge, EDGE_SPREAD * (end - start)) for edge in (start, end)]
        events = np.stack(
            [centre, *edges, cells - start, end - cells, centre / centre.sum(1, keepdims=True).clip(1)], 1
        )
        for label, event in zip(truth.label, events):
            np.copyto(target[3:, label], event[3:], where=event[0] > target[0, label])
            np.maximum(target[:3, label], event[:3], out=target[:3, label])
        target[:, :, cells * self.cell_seconds >= seconds] = PADDING
        return target

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        logits, bells, distances, share = output[:, :3], target[:, :3].relu(), target[:, 3:5], target[:, 5].relu()
        # Cells that are already right count for little, so the many empty ones do not drown the rest.
        wrongness = (logits.sigmoid() - bells).abs() * (target[:, :1] != PADDING)
        errors = (binary_cross_entropy_with_logits(logits, bells, reduction="none") * wrongness).sum((0, 2, 3))
        errors = errors / bells.sum((0, 2, 3)).clamp(min=1)
        misplaced = (_lengths(output[:, 3:]) - distances).abs().sum(1) / distances.sum(1).clamp(min=1)
        return {
            "centre": errors[0],
            "edges": errors[1:].mean(),
            "distances": (share * (2 * misplaced).log1p()).sum() / share.sum().clamp(min=1),
        }

    def summarise(self, output: Tensor) -> list[Tensor]:
        return [self._candidates(window) for window in output]

    def _candidates(self, output: Tensor) -> Tensor:
        """Each peak of a class's centre is one. Its distances say roughly where it starts and ends."""
        confidence = output[0].sigmoid()
        padded = pad(confidence, (1, 1))
        label, cell = (confidence >= padded[:, :-2].maximum(padded[:, 2:]).clamp(min=WEAKEST_CANDIDATE)).nonzero().T
        before, after = _lengths(output[3:, label, cell])
        start = _snap(cell - before, before + after, output[1], label) * self.cell_seconds
        end = _snap(cell + after, before + after, output[2], label) * self.cell_seconds
        return torch.stack([start, end, label, confidence[label, cell]], 1)


def _bell(offsets: np.ndarray, spread: np.ndarray) -> np.ndarray:
    bell = np.exp(-0.5 * np.square(offsets / spread.clip(LEAST_SPREAD)))
    return bell * (bell > FAINTEST)


def _lengths(logs: Tensor) -> Tensor:
    return logs.clamp(max=8).exp()


def _snap(rough: Tensor, length: Tensor, logits: Tensor, label: Tensor) -> Tensor:
    """Move each rough edge to where an edge of its class is heard nearby. If none is, it stays."""
    spread = (SNAP_SPREAD * length[:, None]).clamp(min=1)
    spacing = (3 * spread / SNAP_PLACES).ceil()
    cells = rough[:, None].round() + spacing * torch.arange(-SNAP_PLACES, SNAP_PLACES + 1, device=rough.device)
    inside = cells.clamp(0, logits.shape[1] - 1)
    heard = logits[label[:, None], inside.long()].sigmoid() * (cells == inside)
    weights = (heard**SNAP_POWER + SNAP_FLOOR) * (-0.5 * ((cells - rough[:, None]) / spread).square()).exp()
    return (weights * cells).sum(1) / weights.sum(1)
