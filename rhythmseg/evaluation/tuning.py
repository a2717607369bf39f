"""Choosing thresholds and calibrating confidences on validation evidence, without running the network again."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from rhythmseg.corpus.recording import Recording
from rhythmseg.detector import Detector
from rhythmseg.errors import InputError, some, suggestion
from rhythmseg.evaluation.comparison import compare_evidence, evidence_for, labels_to_score
from rhythmseg.evaluation.events import judge_events
from rhythmseg.evaluation.scorer import ONE_PROCESS, Processes, Scorer
from rhythmseg.evaluation.sections import judge_sections
from rhythmseg.evaluation.tally import Scores
from rhythmseg.evaluation.trials import Trials
from rhythmseg.progress import log, progress, warn
from rhythmseg.timeline.calibration import calibrated, fit_line, log_odds, logistic
from rhythmseg.timeline.evidence import DEFAULTS, Evidence, Frames, Thresholds
from rhythmseg.timeline.intervals import UNLABELLED, Intervals
from rhythmseg.timeline.timing import DECIMALS

FEWEST_EVENTS = 10  # With fewer in validation, a class's own best value is mostly luck.
AMPLE = {"events": 300, "sections": 20}  # With this many labels in validation, the best value is taken as it is.
CONFIDENCE_FOR_SINGLE_DECISIONS = 0.7
PASSING_OF_ALL, PASSING_OF_EACH = 0.99, 0.9  # The shares of labelled sound that must not count as foreign.
ROOM_FOR_EACH = 1.0  # In log odds. A class has few labels, and its next may lie further out.
JUDGES = {"events": judge_events, "sections": judge_sections}


class Validation:
    """A detector's evidence for the validation recordings, on which thresholds can be tried.

    Args:
        detector: Its thresholds are not changed here.
        recordings: All of them. Each process keeps the evidence of its own share.
        processes: How the recordings are shared out.
        evidence: Gives the evidence for one recording.
    """

    def __init__(
        self,
        detector: Detector,
        recordings: Sequence[Recording],
        processes: Processes = ONE_PROCESS,
        evidence: Callable[[Detector, Recording], Evidence] = evidence_for,
    ) -> None:
        self.detector = detector
        self.processes = processes
        self.labels = labels_to_score(detector.labels, recordings)
        self.label_count = sum(len(each.scored_segments(self.labels, detector.kind)) for each in recordings)
        self.recordings = processes.share(recordings)
        self.evidence = [evidence(detector, each) for each in progress(self.recordings, "Validating", unit="file")]

    def scores(self, on_trial: Thresholds | None = None) -> Scores:
        """At the detector's own thresholds, unless others are on trial."""
        scorer = Scorer(self.labels)
        for recording, evidence in zip(self.recordings, self.evidence):
            scorer.add(recording, compare_evidence(self.detector, evidence, recording, self.labels, on_trial))
        scorer.gather(self.processes)
        return scorer.scores()

    def search(self) -> Thresholds:
        """Tuned thresholds, and a calibration of the confidences."""
        untuned = Thresholds.shared(len(self.detector.labels))
        if self.detector.decoder.rejects_foreign:
            untuned = untuned.changed(foreign=self._foreign_thresholds())
        tuned = self._best_thresholds(untuned) if self.detector.decoder.searched else untuned
        if not self.detector.decoder.thresholds_follow_calibration:
            return tuned.changed(**self._calibration(tuned))
        tuned = tuned.changed(**self._calibration(tuned.changed(confidence=0)))
        # Each threshold moves with the scale, so calibration changes nothing in what is found.
        return replace(tuned, confidence=calibrated(tuned.confidence, tuned.slope, tuned.shift))

    def _foreign_thresholds(self) -> list[float]:
        """High enough that nearly all labelled sound passes, and so that of every class, be it called noise."""
        parts = [_foreign_at_labels(*pair, self.labels) for pair in zip(self.recordings, self.evidence)]
        foreign, labels = (np.concatenate(column) for column in zip(*self.processes.gather(parts)))
        shared = max(DEFAULTS["foreign"], _quantile(foreign, PASSING_OF_ALL))
        own = [_quantile(foreign[labels == label], PASSING_OF_EACH) for label in range(len(self.detector.labels))]
        with_room = logistic(log_odds(np.array(own)) + ROOM_FOR_EACH)
        return with_room.clip(min=shared).round(DECIMALS).tolist()

    def _calibration(self, uncalibrated: Thresholds) -> dict[str, float]:
        """One line for all classes, fitted to all that is found with these thresholds."""
        kind, parts = self.detector.kind, []
        for recording, evidence in zip(self.recordings, self.evidence):
            comparison = compare_evidence(self.detector, evidence, recording, self.labels, uncalibrated)
            estimate, reference = comparison[kind][:2]
            parts.append((recording.name, recording.start, JUDGES[kind](estimate, reference)))
        in_order = sorted(self.processes.gather(parts), key=lambda part: part[:2])
        scores, is_right, amount = (np.concatenate(column) for column in zip(*(part[2] for part in in_order)))
        if kind == "sections" and len(amount):  # Seconds are not independent, but labelled sections nearly are.
            amount *= self.label_count / amount.sum()
        slope, shift = fit_line(scores, is_right, amount)
        return {"slope": slope, "shift": shift}

    def _best_thresholds(self, start: Thresholds) -> Thresholds:
        """The best values for all classes together, then for each class of events.

        Of values that are as good as the best, give or take `luck`, the nearest to the defaults win. For one class,
        the nearest to those of all classes win.
        """
        labels, decoder = self.detector.labels, self.detector.decoder
        names = list(decoder.searched)
        grid = np.array(list(itertools.product(*decoder.searched.values())))

        def thresholds(values: np.ndarray) -> Thresholds:
            return start.changed(**dict(zip(names, values)))

        on_trial = [Trials(self.detector, *pair, self.labels) for pair in zip(self.evidence, self.recordings)]

        def scores(tried: Thresholds) -> Scores:
            scorer = Scorer(self.labels, [each.scored(tried) for each in on_trial])
            scorer.gather(self.processes)
            return scorer.scores()

        trials = [scores(thresholds(row)) for row in progress(grid, "Tuning")]

        margin = luck(self.label_count, decoder.kind)

        def best(of_class: str, near: np.ndarray) -> np.ndarray:
            values = np.array([sum(trial[score + of_class] or 0 for score in decoder.tuned_for) for trial in trials])
            equally_good = grid[values >= (1 - margin) * values.max() - 1e-9]
            return min(equally_good, key=lambda row: np.square(row - near).sum())

        shared = best("", near=np.array([DEFAULTS[name] for name in names]))
        common = [label for label in labels if trials[0].get(f"true_count/{label}", 0) >= FEWEST_EVENTS]
        rare = len(labels) - len(common)
        if decoder.kind == "events" and rare:
            log.info(f"{rare} of {len(labels)} classes are rare in validation, and share their thresholds.")
        rows = np.array([best(f"/{label}", shared) if label in common else shared for label in labels])
        return thresholds(rows.T)


def _foreign_at_labels(recording: Recording, evidence: Evidence, labels: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """How foreign the sound seems in each labelled frame, or at each true event that was found, with its class."""
    assert evidence.foreign is not None
    truth = Intervals.of(recording.annotated, labels)
    if isinstance(evidence, Frames):
        classes = truth.label_at(evidence.times)
        return evidence.foreign[classes != UNLABELLED], classes[classes != UNLABELLED]
    is_true = judge_events(evidence, truth).is_right
    return evidence.foreign[is_true], evidence.label[is_true]


def _quantile(values: np.ndarray, share: float) -> float:
    return float(np.quantile(values, share)) if len(values) else 0.0


def luck(label_count: int, kind: str) -> float:
    """The share of a score that chance may explain on so few labels. It shrinks to 0 as they become ample."""
    return max(0.0, 1 / math.sqrt(max(1, label_count)) - 1 / math.sqrt(AMPLE[kind]))


def thresholds_without_validation(detector: Detector, trained_on: Sequence[Recording]) -> Thresholds:
    """The defaults, but stricter for each class that was learnt mostly from single accepted events.

    Such a class has met little that is not it, so the model is too ready to find it.
    """
    thresholds = Thresholds.shared(len(detector.labels))
    if detector.kind != "events":
        return thresholds
    events = Counter(event.label for each in trained_on for event in each.annotated)
    checked = Counter(event.label for each in trained_on for event in each.scored_segments(detector.labels, "events"))
    if mostly_single := [label for label in detector.labels if checked[label] < events[label] / 2]:
        thresholds.confidence[np.isin(detector.labels, mostly_single)] = CONFIDENCE_FOR_SINGLE_DECISIONS
        cause = f"{some(mostly_single)} were learnt mostly from single decisions, so their counts may be far off."
        warn(f"{cause} Check some whole stretches as well, and test the model before you count with it.")
    return thresholds


def given_thresholds(detector: Detector, given: dict[str, Any]) -> Thresholds:
    """The detector's thresholds with some changed. A key is `confidence`, or `confidence.LABEL` for one class."""
    values = asdict(detector.thresholds)
    for key in sorted(given, key=lambda key: "." in key):  # One class's value wins over that for all.
        name, has_label, label = key.partition(".")
        if name not in detector.decoder.settable:
            known = [f"thresholds.{each}" for each in detector.decoder.settable]
            if name in DEFAULTS:  # No slip of the pen, but a threshold of another kind of model.
                raise InputError(f"this model has no thresholds.{name}. It has {some(known)}.")
            raise InputError(f"unknown key thresholds.{name}. {suggestion(f'thresholds.{name}', known)}")
        if has_label and label not in detector.labels:
            raise InputError(f"the model has no class {label}. {suggestion(label, detector.labels)}")
        most = 1000 if name == "change_cost" else 1
        if type(given[key]) not in (int, float) or not 0 <= given[key] <= most:
            raise InputError(f"thresholds.{name} must be a number from 0 to {most}, not {given[key]}.")
        classes = detector.labels.index(label) if has_label else slice(None)
        values[name][classes] = given[key]
    return Thresholds(**values)
