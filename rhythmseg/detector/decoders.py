"""How the summaries of windows merge into evidence for a recording, and how that becomes sections or events."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rhythmseg.detector.windows import Windowing
from rhythmseg.timeline import decoding
from rhythmseg.timeline.evidence import Candidates, Evidence, Frames, Thresholds
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.timing import DECIMALS

CONFIDENCES = (0.01, 0.02, *(percent / 100 for percent in range(5, 100, 5)), 0.98)
NMS_IOUS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
CHANGE_COSTS = (0.1, 0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 16)
ACTIVITY_LEVELS = np.arange(1, 10) / 10


class Summary(NamedTuple):
    """What a detector made of one window. Each decoder says what the rows hold."""

    first_frame: int
    rows: np.ndarray


class Decoder(ABC):
    """The half of a detector that needs only NumPy.

    Args:
        labels: The classes, in the order of the detector's outputs.
        windowing: The windows that the summaries come from.
    """

    kind: ClassVar[str]  # Either sections or events.
    classifies_clips: ClassVar[bool] = False
    threshold_names: ClassVar[tuple[str, ...]] = ()
    searched: ClassVar[dict[str, tuple[float, ...]]] = {}  # The thresholds that tuning tries, with their values.
    tuned_for: ClassVar[tuple[str, ...]] = ()  # The scores whose sum they maximise.
    thresholds_follow_calibration: ClassVar[bool] = False  # Or else they act on frames, before there are confidences.
    can_reject_foreign: ClassVar[bool] = False

    def __init__(self, labels: list[str], windowing: Windowing) -> None:
        self.labels = labels
        self.windowing = windowing
        self.rejects_foreign = False  # If so, each row has one more column: the probability that its sound is foreign.

    @property
    def settable(self) -> tuple[str, ...]:
        """The thresholds that it heeds."""
        return (*self.threshold_names, "foreign") if self.rejects_foreign else self.threshold_names

    def merge(self, summaries: Iterable[Summary], frames: int, duration: float) -> Evidence:
        """The two steps below in one, for a recording whose length is known before its summaries are."""
        return self.as_evidence(self.gather(summaries), frames, duration)

    def gather(self, summaries: Iterable[Summary]) -> Any:
        """Takes the summaries as they come, and keeps what `as_evidence` needs of them."""
        return list(summaries)

    @abstractmethod
    def as_evidence(self, gathered: Any, frames: int, duration: float) -> Evidence: ...

    @abstractmethod
    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        """The sections or events, with calibrated confidences."""

    def for_trials(self, evidence: Evidence) -> Callable[[Thresholds], Intervals]:
        """As `decode`, for trying many thresholds on the same evidence. A subclass may share work between them."""
        return partial(self.decode, evidence)


class FrameDecoder(Decoder):
    """For summaries with a row for each frame, and in it a probability for each class."""

    def fade(self) -> np.ndarray:
        """The weight of each frame of a window. Windows fade into each other, so that no seam shows."""
        rising = np.arange(1, self.windowing.frames + 1, dtype=np.float32)
        overlap = self.windowing.frames - self.windowing.stride
        return np.minimum(rising, rising[::-1]).clip(max=max(1, overlap))

    def gather(self, summaries: Iterable[Summary]) -> np.ndarray:
        """The weighted mean of the windows' rows, for each frame. No summary is kept, since they would double it."""
        weights = self.fade()[:, None]
        sums = np.zeros((0, 0), np.float32)
        totals = np.zeros((0, 1), np.float32)
        end = 0
        for first, rows in summaries:
            count = len(weights) if len(rows) == 1 else min(len(weights), len(rows))  # A lone row is for all frames.
            end = max(end, first + count)
            if end > len(sums):
                room = end + len(sums) // 8
                sums.resize((room, rows.shape[1]), refcheck=False)  # In place, and filled up with zeros.
                totals.resize((room, 1), refcheck=False)
            sums[first : first + count] += weights[:count] * rows[:count]
            totals[first : first + count] += weights[:count]
        sums.resize((end, sums.shape[1]), refcheck=False)
        sums /= totals[:end]
        return sums.clip(0, 1, out=sums)

    def as_evidence(self, gathered: np.ndarray, frames: int, duration: float) -> Evidence:
        return Frames(gathered[:frames], self.labels, duration, self.windowing.grid)


class FrameSections(FrameDecoder):
    """Each frame takes its most probable class."""

    kind = "sections"

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        assert isinstance(evidence, Frames)
        return thresholds.calibrate(decoding.sections(evidence))


class SlidingClips(FrameSections):
    """The Pansori paper's Algorithm 1. A summary has one row, and a frame gets the plain mean of its windows."""

    classifies_clips = True

    def fade(self) -> np.ndarray:
        return np.ones(self.windowing.frames, np.float32)


class WholeSections(FrameDecoder):
    """Each row ends with the probability of a change, and sections are labelled whole between changes."""

    kind = "sections"
    threshold_names = ("change_cost",)
    searched: ClassVar = {"change_cost": CHANGE_COSTS}
    tuned_for = ("iou", "boundary_f1_3s")
    can_reject_foreign = True

    def as_evidence(self, gathered: np.ndarray, frames: int, duration: float) -> Evidence:
        probabilities, changes_and_foreign = np.hsplit(gathered[:frames], [len(self.labels)])
        return Frames(probabilities, self.labels, duration, self.windowing.grid, *changes_and_foreign.T)

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        assert isinstance(evidence, Frames)
        return thresholds.calibrate(decoding.whole_sections(evidence, thresholds.change_cost, thresholds.foreign))


class ActiveRuns(FrameDecoder):
    """An event is a run of frames at or above its class's threshold."""

    kind = "events"
    threshold_names = ("confidence", "nms_iou")
    searched: ClassVar = {"confidence": CONFIDENCES}
    tuned_for = ("frame_f1",)

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        assert isinstance(evidence, Frames)
        if thresholds.confidence.all():
            return thresholds.calibrate(decoding.active_runs(evidence, thresholds.confidence))
        # At 0 a run would be the whole recording, so there the runs at every level compete as candidates.
        runs = []
        for level in ACTIVITY_LEVELS:
            levels = np.where(thresholds.confidence > 0, thresholds.confidence, level)
            runs.append(decoding.active_runs(evidence, levels))
        return thresholds.calibrate(decoding.suppress(Intervals.join(runs), thresholds.nms_iou))


class ScoredIntervals(Decoder):
    """For summaries with rows of start, end, class and confidence, in seconds from the start of the window.

    Args:
        slack: The seconds by which two windows may disagree on the centre of an event.
    """

    kind = "events"
    threshold_names = ("confidence", "nms_iou")
    searched: ClassVar = {"confidence": CONFIDENCES, "nms_iou": NMS_IOUS}
    tuned_for = ("f1",)
    thresholds_follow_calibration = True
    can_reject_foreign = True

    def __init__(self, labels: list[str], windowing: Windowing, slack: float) -> None:
        super().__init__(labels, windowing)
        self.slack = slack

    def as_evidence(self, gathered: list[Summary], frames: int, duration: float) -> Evidence:
        """An event is taken from the window whose middle is nearest, which holds most of it.

        Near the handover both windows count, lest each leave it to the other. Decoding removes the double.
        """
        offsets = self.windowing.grid.seconds(np.array([summary.first_frame for summary in gathered]))
        between_middles = (offsets[:-1] + offsets[1:] + self.windowing.seconds) / 2
        handovers = [-np.inf, *between_middles, np.inf]
        parts = []
        for summary, offset, earliest, latest in zip(gathered, offsets, handovers, handovers[1:]):
            rows = summary.rows.astype(float)
            rows[:, :2] += offset
            rows = rows.round(DECIMALS)
            centres = rows[:, :2].mean(1)
            parts.append(rows[(earliest - self.slack <= centres) & (centres < min(latest + self.slack, duration))])
        rows = np.concatenate(parts)
        rows[:, :2] = rows[:, :2].clip(0, duration)
        start, end, label, confidence, *foreign = rows[rows[:, 1] > rows[:, 0]].T
        return Candidates(start, end, label.astype(np.int64), confidence, self.labels, duration, *foreign)

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        assert isinstance(evidence, Candidates)
        found = thresholds.calibrate(decoding.doubting_foreign(evidence, thresholds.foreign))
        is_confident = found.confidence >= thresholds.confidence[found.label]
        return decoding.suppress(found[is_confident], thresholds.nms_iou)

    def for_trials(self, evidence: Evidence) -> Callable[[Thresholds], Intervals]:
        """A candidate never suppresses a more confident one. So one decoding serves for every confidence."""
        at_any_confidence: dict[bytes, Intervals] = {}

        def decode(thresholds: Thresholds) -> Intervals:
            others = b"".join(values.tobytes() for name, values in vars(thresholds).items() if name != "confidence")
            if others not in at_any_confidence:
                at_any_confidence[others] = self.decode(evidence, thresholds.changed(confidence=0))
            found = at_any_confidence[others]
            return found[found.confidence >= thresholds.confidence[found.label]]

        return decode
