"""Each class on or off in each frame."""

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from rhythmseg.detector.decoders import ActiveRuns
from rhythmseg.tasks.base import Task
from rhythmseg.timeline.intervals import UNLABELLED, Intervals


class ActivityTask(Task):
    """The network gives logits as (windows, classes, frames). The target has 1, 0, or -1 where nothing is known."""

    name = "activity"
    decoder_class = ActiveRuns
    monitored = ("map",)

    def output_shape(self, frames: int) -> dict[str, int]:
        return {"classes": len(self.labels), "frames": frames}

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        active = truth.active_at(self.training_times, len(self.labels)).T
        return np.where(self.training_times < seconds, active, UNLABELLED).astype(np.float32)

    def mark_unknown(self, target: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        return np.where(is_known, target, UNLABELLED)

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        counted = (target != UNLABELLED).float()
        total = binary_cross_entropy_with_logits(output, target, weight=counted, reduction="sum")
        return {"activity": total / counted.sum().clamp(min=1)}

    def summarise(self, output: Tensor) -> Tensor:
        return output.sigmoid().mT
