"""One class for a window. The network emits logits as (windows, classes)."""

import math

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from rhythmseg.tasks.base import Task
from rhythmseg.timeline.intervals import Intervals


class ClipTask(Task):
    """Merging is the Pansori paper's Algorithm 1: the plain mean of all windows over each frame."""

    monitored = ("clip_f1",)
    pad_mode = "wrap"

    @property
    def label_seconds(self) -> tuple[float, float]:
        return self.stride_seconds / 10, math.inf

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        return truth.label[0]

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        return {"class": cross_entropy(output, target)}

    def summarise(self, output: Tensor) -> Tensor:
        return output.softmax(1)[:, None]

    def weights(self) -> np.ndarray:
        return np.ones(self.window_frames, np.float32)
