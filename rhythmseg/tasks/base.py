"""What every task provides, and the merge that the frame-based ones share."""

import math
from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor, nn

from rhythmseg import decoding
from rhythmseg.config import Config
from rhythmseg.evidence import Evidence, Frames, Thresholds
from rhythmseg.intervals import Intervals

Window = tuple[int, np.ndarray]  # Its first frame, and what `Task.summarise` made of it.


class Task(nn.Module, ABC):
    """A module, so that whatever a task learns from the training split is stored with the weights."""

    kind = "sections"
    tuned_for = ""  # The per-class score that thresholds maximise, where there are any.
    nms_ious: tuple[float, ...] = (0.5,)  # The values worth searching.
    pad_mode = "constant"  # How audio shorter than a window fills it.

    def __init__(self, config: Config, labels: list[str], step: int) -> None:
        super().__init__()
        self.grid, self.labels, self.step = config.grid, labels, step
        self.window_frames = self.grid.frames(config.window.seconds)
        self.stride_frames = self.grid.frames(config.window.stride)
        self.window_samples = self.window_frames * self.grid.hop
        self.window_times = self.grid.seconds(np.arange(self.window_frames))

    @property
    def label_seconds(self) -> tuple[float, float]:
        """The shortest and longest typical label that this time grid can express."""
        return 2 * self.step * self.grid.frame_seconds, math.inf

    def fit(self, training: Intervals) -> None:
        """Learn from the training split's labels, before the first step."""

    def fill(self, samples: np.ndarray) -> np.ndarray:
        missing = self.window_samples - len(samples)
        return np.pad(samples, (0, missing), self.pad_mode) if missing else samples  # type: ignore[call-overload]

    @abstractmethod
    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        """For one window. Times count from its start, and only its first `seconds` are annotated audio."""

    @abstractmethod
    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Named parts, which are added up."""

    @abstractmethod
    def summarise(self, output: Tensor) -> Tensor:
        """What `merge` needs of each window. For frame-based tasks, (windows, frames, classes) probabilities."""

    def weights(self) -> np.ndarray:
        """Overlapping windows fade into each other, so that no seam shows."""
        steps = np.arange(1, self.window_frames + 1, dtype=np.float32)
        return np.minimum(steps, steps[::-1]).clip(max=max(1, self.window_frames - self.stride_frames))

    def merge(self, windows: list[Window], frames: int, duration: float) -> Evidence:
        size, weights = max(frames, windows[-1][0] + self.window_frames), self.weights()[:, None]
        sums, totals = np.zeros((size, len(self.labels)), np.float32), np.zeros((size, 1), np.float32)
        for first, probabilities in windows:
            sums[first : first + self.window_frames] += weights * probabilities
            totals[first : first + self.window_frames] += weights
        sums /= totals
        return Frames(sums[:frames].clip(0, 1), self.labels, duration, self.grid)

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        assert isinstance(evidence, Frames)
        return decoding.sections(evidence)
