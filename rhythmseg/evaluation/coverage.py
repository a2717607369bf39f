"""How much of an estimate a reference says anything about. The rest counts neither for it nor against it."""

from collections.abc import Sequence

from rhythmseg.corpus import Recording
from rhythmseg.corpus.checks import SLACK_SECONDS
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, cut_together

Pairs = Sequence[tuple[Recording, Recording]]


def of_sections(pairs: Pairs) -> dict[str, float]:
    """Empty if the reference labels all of the estimated time, give or take a slip of the hand."""
    estimated = unscored = 0.0
    for reference, estimate in pairs:
        sides = Intervals.unnamed(reference.annotated), Intervals.unnamed(estimate.segments)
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
    """Empty if every estimated event lies in the stretch that the reference annotates."""
    estimated = scored = 0
    for reference, estimate in pairs:
        estimated += len(estimate.segments)
        scored += len(Intervals.unnamed(estimate.segments).counted_in(reference.start, reference.end))
    if scored == estimated:
        return {}
    return {"reference_coverage": scored / estimated, "unscored_events": estimated - scored}
