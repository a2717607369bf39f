"""What is compared with what, when an estimate or a detector is scored on one recording."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rhythmseg.audio.cache import Excerpt
from rhythmseg.corpus import drafts
from rhythmseg.corpus.recording import Recording
from rhythmseg.detector import Detector
from rhythmseg.evaluation.clips import cut_clips, tally_clips
from rhythmseg.evaluation.events import tally_events, tally_ranking
from rhythmseg.evaluation.sections import tally_sections
from rhythmseg.evaluation.tally import Tally
from rhythmseg.timeline.evidence import Evidence, Frames, Thresholds
from rhythmseg.timeline.intervals import Intervals

# Each family of scores with its plain function, and a comparison as the arguments for each that applies.
FAMILIES: dict[str, Callable[..., Tally]] = {
    "sections": tally_sections,
    "clips": tally_clips,
    "events": tally_events,
    "ranking": tally_ranking,
}
Comparison = dict[str, tuple[Any, ...]]


def labels_to_score(own_labels: list[str], recordings: Iterable[Recording]) -> list[str]:
    """A detector's own, followed by any that only the reference has."""
    in_reference = {segment.label for recording in recordings for segment in recording.segments}
    return own_labels + sorted(in_reference - set(own_labels))


def compare_sections(
    estimate: Intervals, recording: Recording, labels: list[str], frames: Frames | None = None
) -> Comparison:
    """Sections rule each other out, so only time that is checked for every label counts."""
    reference = recording.checked_for_each(labels).parts_of(Intervals.of(recording.segments, labels))
    return {"sections": (estimate, reference, frames)}


def compare_events(
    estimate: Intervals, recording: Recording, labels: list[str], candidates: Intervals | None = None
) -> Comparison:
    """Each label counts in its own checked time only. `candidates` are ranked for mAP."""

    def counted(events: Intervals) -> Intervals:
        _, inside = recording.counted(events, labels)
        return inside

    reference = counted(Intervals.of(recording.segments, labels))
    comparison: Comparison = {"events": (counted(estimate), reference)}
    if candidates is not None:
        comparison["ranking"] = counted(candidates), reference
    return comparison


def compare_evidence(
    detector: Detector, evidence: Evidence, recording: Recording, labels: list[str], on_trial: Thresholds | None = None
) -> Comparison:
    """With thresholds on trial, the scores that do not depend on them are left out."""
    if on_trial:
        return compare_found(detector, detector.decoder.decode(evidence, on_trial), recording, labels)
    estimate = detector.decoder.decode(evidence, detector.thresholds)
    candidates = None
    if detector.kind == "events":
        candidates = detector.decoder.decode(evidence, detector.thresholds_for(0))
    _refuse_own_output(recording, detector.labels, estimate, candidates)
    frames = evidence if isinstance(evidence, Frames) and not detector.regrouping else None
    return compare_found(detector, estimate, recording, labels, candidates, frames)


def compare_found(
    detector: Detector,
    estimate: Intervals,
    recording: Recording,
    labels: list[str],
    candidates: Intervals | None = None,
    frames: Frames | None = None,
) -> Comparison:
    """`candidates` add the ranking of events, and `frames` the squared error of sections."""
    if detector.regrouping:
        estimate = estimate.renamed(labels, detector.regrouping)
        candidates = candidates and candidates.renamed(labels, detector.regrouping)
    if detector.kind == "events":
        return compare_events(estimate, recording, labels, candidates)
    return compare_sections(estimate, recording, labels, frames)


def _refuse_own_output(
    recording: Recording, labels: list[str], estimate: Intervals, candidates: Intervals | None
) -> None:
    """Drafts that were made on another machine, or from Python, are known only by being this detector's output."""
    count = len(recording.segments)
    outputs = [estimate]
    if candidates is not None:  # With `--threshold`, a draft holds the surest candidates.
        outputs.append(candidates[np.argsort(-candidates.confidence, kind="stable")[:count]])
    for output in outputs:
        if len(output) == count and drafts.is_copy_of(recording.segments, output.segments(labels)):
            drafts.refuse([recording], "score it")


def compare_detector(detector: Detector, recording: Recording, labels: list[str], slide: bool = True) -> Comparison:
    """A classifier is scored on the recording's clips. With `slide`, it is also scored as a segmenter."""
    comparison: Comparison = {}
    families = families_for(detector, [recording], slide)
    if "clips" in families:
        comparison |= _compare_clips(detector, recording, labels)
    if families != ["clips"]:
        comparison |= compare_evidence(detector, evidence_for(detector, recording), recording, labels)
    return comparison


def families_for(detector: Detector, recordings: Iterable[Recording], slide: bool = True) -> list[str]:
    if detector.kind == "events":
        return ["events", "ranking"]
    if not detector.decoder.classifies_clips:
        return ["sections"]
    has_whole_recordings = any(not recording.is_clip for recording in recordings)
    return ["sections", "clips"] if slide and has_whole_recordings else ["clips"]


def evidence_for(detector: Detector, recording: Recording) -> Evidence:
    """From the whole file, as in `predict`, even if only a stretch is scored."""
    return detector.evidence_from(Excerpt(recording.audio, 0, recording.audio.duration))


def _compare_clips(detector: Detector, recording: Recording, labels: list[str]) -> Comparison:
    clips = list(cut_clips(recording.scored_segments(labels, "sections"), detector.config.window.seconds))
    probabilities = np.zeros((len(clips), len(detector.labels)))
    for row, clip in enumerate(clips):
        frames = detector.evidence_from(Excerpt(recording.audio, clip.start, clip.duration))
        assert isinstance(frames, Frames)
        probabilities[row] = frames.probabilities.mean(0, dtype=np.float64)
    return {"clips": (probabilities, np.array([labels.index(clip.label) for clip in clips], int))}
