"""One class for each pixel of the spectrogram."""

from typing import ClassVar

import numpy as np
from torch import Tensor
from torch.nn.functional import nll_loss

from rhythmseg.detector.decoders import Decoder, FrameSections
from rhythmseg.tasks.base import ANY_SIZE, Task
from rhythmseg.timeline.intervals import UNLABELLED, Intervals


class MaskTask(Task):
    """The network gives logits as (windows, classes, bins or 1, frames).

    A mask is the same in every bin, so the target is one row: each frame's class, or -1 where it has none.
    """

    name = "mask"
    decoder_class: ClassVar[type[Decoder]] = FrameSections
    monitored: ClassVar[tuple[str, ...]] = ("iou",)
    can_splice = True

    def output_shape(self, frames: int) -> dict[str, int]:
        return {"classes": len(self.labels), "bins or 1": ANY_SIZE, "frames": frames}

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        return np.where(self.training_times < seconds, truth.label_at(self.training_times), UNLABELLED)

    def mark_unknown(self, target: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        """Time with no label is unknown already."""
        return target

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        log_probabilities = output.log_softmax(1).mean(2)
        # On CUDA, the loss's own sum is not deterministic.
        total = nll_loss(log_probabilities, target, ignore_index=UNLABELLED, reduction="none").sum()
        return {"mask": total / (target != UNLABELLED).sum().clamp(min=1)}

    def summarise(self, output: Tensor) -> Tensor:
        return output.softmax(1).mean(2).mT
