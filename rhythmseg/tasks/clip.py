"""One class for a window."""

import math

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from rhythmseg.detector.decoders import SlidingClips
from rhythmseg.tasks.base import Task
from rhythmseg.timeline.intervals import Intervals


class ClipTask(Task):
    """The network gives logits as (windows, classes). The target is the number of the class."""

    name = "clip"
    decoder_class = SlidingClips
    monitored = ("clip_f1",)
    pad_mode = "wrap"
    resolution_keys = "window.seconds and window.stride"

    @property
    def label_seconds(self) -> tuple[float, float]:
        return self.windowing.stride_seconds / 10, math.inf

    def output_shape(self, frames: int) -> dict[str, int]:
        return {"classes": len(self.labels)}

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        return truth.label[0]

    def mark_unknown(self, target: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        """A clip lies within one labelled section."""
        return target

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        return {"class": cross_entropy(output, target)}

    def summarise(self, output: Tensor) -> Tensor:
        return output.softmax(1)[:, None]
