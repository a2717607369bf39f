"""Thresholds for a model that has no validation recordings."""

from collections.abc import Sequence

import numpy as np

from rhythmseg.corpus.recording import Recording
from rhythmseg.detector import Detector
from rhythmseg.detector.decoders import CONFIDENCES
from rhythmseg.evaluation.comparison import evidence_for
from rhythmseg.evaluation.events import MATCH_IOU, NO_MATCH, match
from rhythmseg.progress import progress
from rhythmseg.timeline.evidence import Thresholds
from rhythmseg.timeline.intervals import Intervals

KEPT_SHARE = 0.9  # Of the accepted events that the default threshold finds.
STRICTEST = 0.9  # A model that has learnt its few events by heart is less sure of new ones.


def thresholds_without_validation(detector: Detector, trained_on: Sequence[Recording]) -> Thresholds:
    """The defaults, but stricter for each class that was learnt mostly from single accepted events.

    Such a class has met little that is not it, so the model is too ready to find it. It gets the highest threshold
    that still finds most of those events.
    """
    classes = len(detector.labels)
    thresholds = Thresholds.shared(classes)
    if detector.kind != "events":
        return thresholds
    events = [Intervals.of(recording.annotated, detector.labels) for recording in trained_on]
    checked = [recording.counted(own, detector.labels)[1] for recording, own in zip(trained_on, events)]
    is_mostly_single = _counts(events, classes) > 2 * _counts(checked, classes)
    if not is_mostly_single.any():
        return thresholds

    levels = [level for level in CONFIDENCES if thresholds.confidence[0] <= level <= STRICTEST]
    hits = np.zeros((len(levels), classes), int)
    for recording, own in progress(list(zip(trained_on, events)), "Setting thresholds", unit="file"):
        if is_mostly_single[own.label].any():
            evidence = evidence_for(detector, recording)
            for row, level in enumerate(levels):
                found = detector.decoder.decode(evidence, detector.thresholds_for(level))
                is_hit = match(own, found, [MATCH_IOU])[:, 0] != NO_MATCH
                hits[row] += _counts([found[is_hit]], classes)
    for label in np.flatnonzero(is_mostly_single & (hits[0] > 0)):
        keeps_most = hits[:, label] >= KEPT_SHARE * hits[0, label]
        thresholds.confidence[label] = levels[np.flatnonzero(keeps_most)[-1]]
    return thresholds


def _counts(events: Sequence[Intervals], classes: int) -> np.ndarray:
    return sum((np.bincount(each.label, minlength=classes) for each in events), np.zeros(classes, int))
