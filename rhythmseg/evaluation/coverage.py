"""How much of an estimate a reference says anything about. The rest counts neither for it nor against it."""

from collections.abc import Sequence

import numpy as np

from rhythmseg.corpus import Recording
from rhythmseg.corpus.checks import SLACK_SECONDS
from rhythmseg.timeline.intervals import UNLABELLED, Intervals
from rhythmseg.timeline.segments import Segment

Pairs = Sequence[tuple[Recording, Recording]]


def of_sections(pairs: Pairs) -> dict[str, float]:
    """Empty if the reference labels all of the estimated time, give or take a slip of the hand."""
    estimated = unscored = 0.0
    for reference, estimate in pairs:
        sides = reference.annotated, estimate.segments
        edges = np.unique([time for side in sides for segment in side for time in (segment.start, segment.end)])
        in_reference, in_estimate = (_is_labelled(side, edges[:-1]) for side in sides)
        lengths = np.diff(edges)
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
        scored += len(_intervals(estimate.segments).counted_in(reference.start, reference.end))
    if scored == estimated:
        return {}
    return {"reference_coverage": scored / estimated, "unscored_events": estimated - scored}


def _intervals(segments: list[Segment]) -> Intervals:
    return Intervals.of(segments, sorted({segment.label for segment in segments}))


def _is_labelled(segments: list[Segment], times: np.ndarray) -> np.ndarray:
    return _intervals(segments).label_at(times) != UNLABELLED
