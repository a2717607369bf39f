"""How much of an estimate a reference says anything about. The rest counts neither for it nor against it."""

from collections.abc import Sequence

from rhythmseg.corpus import Recording
from rhythmseg.corpus.checks import SLACK_SECONDS
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, cut_together

Pairs = Sequence[tuple[Recording, Recording]]


def of_sections(pairs: Pairs) -> dict[str, float]:
    """Empty if the reference labels all of the estimated time, give or take a slip of the hand."""
    estimated = unscored = 0.0
    labels = _labels(pairs)
    for reference, estimate in pairs:
        scored = reference.scored_segments(labels, "sections")
        sides = Intervals.unnamed(scored), Intervals.unnamed(estimate.segments)
        start, end, (true, found) = cut_together(*sides)
        in_reference, in_estimate = true != UNLABELLED, found != UNLABELLED
        lengths = end - start
        estimated += float(lengths[in_estimate].sum())
        outside = float(lengths[in_estimate & ~in_reference].sum())
        if outside > SLACK_SECONDS:
            unscored += outside
    if not unscored:
        return {}
    return {"reference_coverage": 1 - unscored / estimated, "unscored_seconds": round(unscored, 6)}


def of_events(pairs: Pairs) -> dict[str, float]:
    """Empty if every estimated event lies in time that the reference has checked for its label."""
    estimated = scored = 0
    labels = _labels(pairs)
    for reference, estimate in pairs:
        estimated += len(estimate.segments)
        rows, _ = reference.counted(Intervals.of(estimate.segments, labels), labels)
        scored += len(rows)
    if scored == estimated:
        return {}
    return {"reference_coverage": scored / estimated, "unscored_events": estimated - scored}


def _labels(pairs: Pairs) -> list[str]:
    return sorted({segment.label for pair in pairs for recording in pair for segment in recording.segments})
