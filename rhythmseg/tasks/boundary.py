"""A mask, and where it changes."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from rhythmseg.detector.decoders import WholeSections
from rhythmseg.tasks.base import ANY_SIZE
from rhythmseg.tasks.mask import MaskTask
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, changes_of_label

SPREAD = 0.15  # Seconds, of the bell around a change.
FAINTEST = 0.01  # Below this, a bell says that nothing changes.
CHANGE_WEIGHT = 8
LABEL_SMOOTHING = 0.1


class BoundaryTask(MaskTask):
    """The network gives logits as (windows, classes + 1, opinions, frames).

    Each opinion on the class is trained by itself. The last channel is the logit that a section starts.
    The target is (2, frames): the class, and a bell around each change of class. Either is -1 where it is unknown.
    """

    name = "boundary"
    decoder_class = WholeSections
    monitored = WholeSections.tuned_for
    takes_any_length = True

    def output_shape(self, frames: int) -> dict[str, int]:
        return {"classes + 1": len(self.labels) + 1, "opinions": ANY_SIZE, "frames": frames}

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        labels = super().target(truth, seconds)
        is_labelled = labels != UNLABELLED
        times = self.training_times[is_labelled]
        changes = changes_of_label(times, times, labels[is_labelled])
        bells = np.exp(-0.5 * np.square((self.training_times - changes[:, None]) / SPREAD))
        return np.stack([labels, bells.max(0, initial=0)]).astype(np.float32)

    def mark_unknown(self, target: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        """Where a section borders on unchecked time, nobody has said whether the class changes."""
        from scipy.ndimage import maximum_filter1d  # Predictions start sooner without it.

        labels, bells = target
        is_unchecked = (labels == UNLABELLED) & ~is_known.all(0)
        reach = self.grid.frames(3 * SPREAD)
        is_near_unchecked = maximum_filter1d(is_unchecked, 2 * reach + 1)
        return np.stack([labels, np.where(is_near_unchecked & (bells < FAINTEST), UNLABELLED, bells)])

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        class_logits, change_logits = output[:, :-1], output[:, -1, 0]
        labels, bells = target[:, 0], target[:, 1]
        opinions = output.shape[2]
        counted = (labels != UNLABELLED).float()
        frames = counted.sum().clamp(min=1)
        for_each_opinion = labels[:, None].long().expand(-1, opinions, -1)
        mask = cross_entropy(
            class_logits, for_each_opinion, ignore_index=UNLABELLED, label_smoothing=LABEL_SMOOTHING, reduction="none"
        ).sum()  # On CUDA, the loss's own sum is not deterministic.
        counted_changes = counted * (bells != UNLABELLED)
        change = binary_cross_entropy_with_logits(change_logits, bells, weight=counted_changes, reduction="sum")
        return {"mask": mask / opinions / frames, "change": CHANGE_WEIGHT * change / frames}

    def summarise(self, output: Tensor) -> Tensor:
        classes = output[:, :-1].mean(2).softmax(1)
        changes = output[:, -1:, 0].sigmoid()
        return torch.cat([classes, changes], 1).mT
