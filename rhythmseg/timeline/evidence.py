"""What a model knows about a whole recording before any threshold."""

from dataclasses import dataclass

import numpy as np

from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.timing import Grid

DEFAULTS: dict[str, float | list[float]] = {"confidence": 0.5, "nms_iou": 0.5, "change_cost": 3}


@dataclass(frozen=True)
class Frames:
    """`probabilities` has a row for each of `times` and a column for each of `labels`.

    `changes`, from a network that listens for them, is the probability that a section starts at each time.
    """

    probabilities: np.ndarray
    labels: list[str]
    duration: float
    grid: Grid
    changes: np.ndarray | None = None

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
    change_cost: np.ndarray  # Of starting a section.

    @staticmethod
    def shared(classes: int, **values: float | list[float]) -> "Thresholds":
        return Thresholds(**{name: np.full(classes, value, float) for name, value in (DEFAULTS | values).items()})
