"""A tier in Praat or ELAN cannot hold overlaps, so those go to overflow tiers, which read back as one."""

import re

from rhythmseg.timeline.segments import Segment, in_order

OVERFLOW = re.compile(r" \(overflow \d+\)$")


def tiers_without_overlaps(segments: list[Segment]) -> dict[str, list[Segment]]:
    """Points and intervals never share a tier."""
    lanes: list[list[Segment]] = []
    for segment in in_order(segments):
        lane = next((lane for lane in lanes if _fits_after(lane[-1], segment)), None)
        if lane is None:
            lanes.append([segment])
        else:
            lane.append(segment)
    tiers = {"labels": lanes[0] if lanes else []}
    return tiers | {f"labels (overflow {number})": lane for number, lane in enumerate(lanes[1:], 1)}


def home_tier(name: str) -> str:
    return OVERFLOW.sub("", name)


def _fits_after(last: Segment, segment: Segment) -> bool:
    if segment.duration and last.duration:
        return last.end <= segment.start
    return not segment.duration and not last.duration and last.start < segment.start
