"""What a model knows about a whole recording before any threshold."""

from dataclasses import dataclass, replace

import numpy as np

from rhythmseg.timeline.calibration import calibrated
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.timing import Grid

DEFAULTS: dict[str, float] = {"confidence": 0.5, "nms_iou": 0.5, "change_cost": 1, "foreign": 0.8}
UNCALIBRATED = {"slope": 1.0, "shift": 0.0}


@dataclass(frozen=True)
class Frames:
    """`probabilities` has a row for each of `times` and a column for each of `labels`.

    `changes`, from a network that listens for them, is the probability that a section starts at each time.
    `foreign`, from one that can tell, is the probability that the sound is of none of the classes.
    """

    probabilities: np.ndarray
    labels: list[str]
    duration: float
    grid: Grid
    changes: np.ndarray | None = None
    foreign: np.ndarray | None = None

    @property
    def times(self) -> np.ndarray:
        return self.grid.seconds(np.arange(len(self.probabilities)))

    @property
    def edges(self) -> np.ndarray:
        return self.grid.edges(len(self.probabilities), self.duration)


@dataclass(frozen=True)
class Candidates(Intervals):
    """Scored intervals before non-maximum suppression. `label` indexes `labels`.

    `foreign`, from a detector that can tell, is the probability that the sound around each is of none of the classes.
    """

    labels: list[str]
    duration: float
    foreign: np.ndarray | None = None

    def kept(self, rows: np.ndarray) -> "Candidates":
        start, end, label, confidence = self[rows].columns
        foreign = None if self.foreign is None else self.foreign[rows]
        return Candidates(start, end, label, confidence, self.labels, self.duration, foreign)


Evidence = Frames | Candidates


@dataclass(frozen=True)
class Thresholds:
    """All that is tuned on validation after training. There is one value of each for every class."""

    confidence: np.ndarray
    nms_iou: np.ndarray
    change_cost: np.ndarray  # Of starting a section.
    foreign: np.ndarray  # Above this probability of foreign sound, no label is better than that class.
    slope: np.ndarray  # These two turn the detector's own scores into confidences.
    shift: np.ndarray

    @staticmethod
    def shared(classes: int, **values: float | list[float]) -> "Thresholds":
        values = {**DEFAULTS, **UNCALIBRATED, **values}
        return Thresholds(**{name: np.full(classes, value, float) for name, value in values.items()})

    def changed(self, **values: float | list[float]) -> "Thresholds":
        return replace(self, **{name: np.full(len(self.confidence), value, float) for name, value in values.items()})

    def as_stored(self) -> dict[str, list[float]]:
        """Plain values, which `shared` takes."""
        return {name: values.tolist() for name, values in vars(self).items()}

    def calibrate(self, found: Intervals) -> Intervals:
        confidence = calibrated(found.confidence, self.slope[found.label], self.shift[found.label])
        return Intervals(found.start, found.end, found.label, confidence)
