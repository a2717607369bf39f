"""One class for each pixel. The network emits logits as (windows, classes, bins or 1, frames)."""

import numpy as np
from torch import Tensor
from torch.nn.functional import nll_loss

from rhythmseg.tasks.base import Task
from rhythmseg.timeline.intervals import UNLABELLED, Intervals


class MaskTask(Task):
    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        """A mask is the same in every bin, so one row stands for it."""
        return np.where(self.training_times < seconds, truth.label_at(self.training_times), UNLABELLED)

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        total = nll_loss(output.log_softmax(1).mean(2), target, ignore_index=UNLABELLED, reduction="sum")
        return {"mask": total / (target != UNLABELLED).sum().clamp(min=1)}

    def summarise(self, output: Tensor) -> Tensor:
        return output.softmax(1).mean(2).mT
