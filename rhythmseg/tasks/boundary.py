"""A mask, and where it changes. The network emits logits as (windows, classes + 1, opinions, frames).

Each opinion on the class is trained by itself. The last channel is the logit that a section starts.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from rhythmseg.tasks.base import Window
from rhythmseg.tasks.mask import MaskTask
from rhythmseg.timeline import decoding
from rhythmseg.timeline.evidence import Evidence, Frames, Thresholds
from rhythmseg.timeline.intervals import LONGEST_GAP, UNLABELLED, Intervals

SPREAD = 0.15  # Seconds, of the bell around a change.
CHANGE_WEIGHT = 8
LABEL_SMOOTHING = 0.1


class BoundaryTask(MaskTask):
    takes_any_length = True
    searched = (("change_cost", (0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 16)),)
    monitored = tuned_for = ("iou", "boundary_f1_3s")

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        """(2, frames): the class, and a bell around each change of class."""
        labels = super().target(truth, seconds)
        times, known = self.training_times[labels != UNLABELLED], labels[labels != UNLABELLED]
        changes = ((times[:-1] + times[1:]) / 2)[(np.diff(known) != 0) & (np.diff(times) <= LONGEST_GAP)]
        bells = np.exp(-0.5 * np.square((self.training_times - changes[:, None]) / SPREAD))
        return np.stack([labels, bells.max(0, initial=0)]).astype(np.float32)

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        labels, counted = target[:, :1].long().expand_as(output[:, 0]), (target[:, 0] != UNLABELLED).float()
        options = {"ignore_index": UNLABELLED, "label_smoothing": LABEL_SMOOTHING, "reduction": "sum"}
        mask = cross_entropy(output[:, :-1], labels, **options) / output.shape[2]  # type: ignore[arg-type]
        change = binary_cross_entropy_with_logits(output[:, -1, 0], target[:, 1], counted, reduction="sum")
        return {
            "mask": mask / counted.sum().clamp(min=1),
            "change": CHANGE_WEIGHT * change / counted.sum().clamp(min=1),
        }

    def summarise(self, output: Tensor) -> Tensor:
        return torch.cat([output[:, :-1].mean(2).softmax(1), output[:, -1:, 0].sigmoid()], 1).mT

    def merge(self, windows: list[Window], frames: int, duration: float) -> Evidence:
        rows = self.blend(windows, frames)
        return Frames(rows[:, :-1], self.labels, duration, self.grid, rows[:, -1])

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        assert isinstance(evidence, Frames)
        return decoding.whole_sections(evidence, thresholds.change_cost)
