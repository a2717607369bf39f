"""What a model knows about a whole recording before any threshold."""

from dataclasses import dataclass

import numpy as np

from rhythmseg.intervals import Intervals
from rhythmseg.timing import Grid

FIXED_NMS_IOU = 0.5


@dataclass(frozen=True)
class Frames:
    """`probabilities` has a row for each of `times` and a column for each of `labels`."""

    probabilities: np.ndarray
    labels: list[str]
    duration: float
    grid: Grid

    @property
    def times(self) -> np.ndarray:
        return self.grid.seconds(np.arange(len(self.probabilities)))

    @property
    def edges(self) -> np.ndarray:
        return self.grid.edges(len(self.probabilities), self.duration)


@dataclass(frozen=True)
class Candidates(Intervals):
    """Scored intervals before non-maximum suppression. `label` indexes `labels`."""

    labels: list[str]
    duration: float


Evidence = Frames | Candidates


@dataclass(frozen=True)
class Thresholds:
    """One value of each for every class."""

    confidence: np.ndarray
    nms_iou: np.ndarray

    @staticmethod
    def shared(classes: int, confidence: float = 0.5, nms_iou: float = FIXED_NMS_IOU) -> "Thresholds":
        return Thresholds(np.full(classes, float(confidence)), np.full(classes, float(nms_iou)))
