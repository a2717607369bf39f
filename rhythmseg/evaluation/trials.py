"""Trying many thresholds on the evidence for one recording."""

from rhythmseg.corpus.recording import Recording
from rhythmseg.detector import Detector
from rhythmseg.evaluation.comparison import compare_found
from rhythmseg.evaluation.scorer import Scored
from rhythmseg.timeline.evidence import Evidence, Thresholds

MOST_REMEMBERED = 16


class Trials:
    """In a short recording most thresholds find the same, so that is counted only once.

    Args:
        detector: Its own thresholds play no part.
        evidence: What it made of the recording.
        recording: With the reference.
        labels: The classes of both sides.
    """

    def __init__(self, detector: Detector, evidence: Evidence, recording: Recording, labels: list[str]) -> None:
        self.detector = detector
        self.recording = recording
        self.labels = labels
        self.decode = detector.decoder.for_trials(evidence)
        self.latest: dict[bytes, Scored] = {}

    def scored(self, thresholds: Thresholds) -> Scored:
        """Without the scores that do not depend on thresholds."""
        found = self.decode(thresholds)
        key = b"".join(column.tobytes() for column in found.columns)
        scored = self.latest.pop(key, None)
        if scored is None:
            comparison = compare_found(self.detector, found, self.recording, self.labels)
            scored = Scored.of(self.recording, comparison, len(self.labels))
        self.latest[key] = scored
        if len(self.latest) > MOST_REMEMBERED:
            del self.latest[next(iter(self.latest))]
        return scored
