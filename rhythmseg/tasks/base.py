"""What every task provides, and the merge that the frame-based ones share."""

import math
from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor, nn

from rhythmseg.config import Config
from rhythmseg.errors import InputError
from rhythmseg.timeline import decoding
from rhythmseg.timeline.evidence import Evidence, Frames, Thresholds
from rhythmseg.timeline.intervals import Intervals

Window = tuple[int, np.ndarray]  # Its first frame, and what `Task.summarise` made of it.
LENGTH_FRAMES = 128
CONFIDENCES = (0.01, 0.02, *(percent / 100 for percent in range(5, 100, 5)), 0.98)


class Task(nn.Module, ABC):
    """A module, so that whatever a task learns from the training split is stored with the weights."""

    kind = "sections"
    monitored: tuple[str, ...] = ("iou",)  # The scores whose sum picks the best weights.
    searched: tuple[tuple[str, tuple[float, ...]], ...] = ()  # Thresholds to tune, each with its values.
    tuned_for: tuple[str, ...] = ()  # The scores whose sum they maximise.
    pad_mode = "constant"  # How audio shorter than a window fills it.
    takes_any_length = False

    def __init__(self, config: Config, labels: list[str], step: int) -> None:
        super().__init__()
        self.grid, self.labels, self.step = config.grid, labels, step
        self.cell_seconds = step * self.grid.frame_seconds
        lengths = config.window.seconds, config.window.stride, config.training_seconds
        self.window_frames, self.stride_frames, self.training_frames = frames = list(map(self.grid.frames, lengths))
        self.window_seconds, self.stride_seconds, self.training_seconds = self.grid.seconds(np.array(frames)).tolist()
        self.window_samples = self.window_frames * self.grid.hop
        self.training_times = self.grid.seconds(np.arange(self.training_frames))
        if self.training_frames != self.window_frames and not self.takes_any_length:
            raise InputError("this network trains on whole windows. Leave out window.training.")

    @staticmethod
    def suited(config: Config, training: Intervals) -> Config:
        """The config, with whatever depends on the training split's labels settled."""
        return config

    @property
    def threshold_names(self) -> list[str]:
        return ["confidence", "nms_iou"] if self.kind == "events" else [name for name, _ in self.searched]

    @property
    def label_seconds(self) -> tuple[float, float]:
        """The shortest and longest typical label that this time grid can express."""
        return 2 * self.cell_seconds, math.inf

    def fit(self, training: Intervals) -> None:
        """Learn from the training split's labels, before the first step."""

    def fill(self, samples: np.ndarray, size: int) -> np.ndarray:
        missing = size - len(samples)
        return np.pad(samples, (0, missing), self.pad_mode) if missing else samples  # type: ignore[call-overload]

    def fill_to_predict(self, samples: np.ndarray) -> np.ndarray:
        """A recording that is shorter than a window. Lengths are rounded up, since each new one costs a set-up."""
        unit = LENGTH_FRAMES * self.grid.hop
        enough = (len(samples) // unit + 1) * unit if self.takes_any_length else math.inf
        return self.fill(samples if len(samples) else np.zeros(1, np.float32), int(min(enough, self.window_samples)))

    @abstractmethod
    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        """For one window. Times count from its start, and only its first `seconds` are annotated audio."""

    @abstractmethod
    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Named parts, which are added up."""

    @abstractmethod
    def summarise(self, output: Tensor) -> Tensor | list[Tensor]:
        """What `merge` needs of each window. For frame-based tasks, (windows, frames, classes) probabilities."""

    def weights(self) -> np.ndarray:
        """Overlapping windows fade into each other, so that no seam shows."""
        steps = np.arange(1, self.window_frames + 1, dtype=np.float32)
        return np.minimum(steps, steps[::-1]).clip(max=max(1, self.window_frames - self.stride_frames))

    def blend(self, windows: list[Window], frames: int) -> np.ndarray:
        """The weighted mean of the windows' rows, for each frame."""
        sums = np.zeros((frames, windows[0][1].shape[1]), np.float32)
        totals, weights = np.zeros((frames, 1), np.float32), self.weights()[:, None]
        for first, rows in windows:
            count = min(frames - first, self.window_frames)
            sums[first : first + count] += weights[:count] * rows[:count]
            totals[first : first + count] += weights[:count]
        return np.divide(sums, totals, out=sums).clip(0, 1, out=sums)

    def merge(self, windows: list[Window], frames: int, duration: float) -> Evidence:
        return Frames(self.blend(windows, frames), self.labels, duration, self.grid)

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        assert isinstance(evidence, Frames)
        return decoding.sections(evidence)
