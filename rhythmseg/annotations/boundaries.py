"""Sections that are given by their starts alone."""

import math
from dataclasses import replace

from rhythmseg.errors import InputError
from rhythmseg.files import NotAnnotations
from rhythmseg.timeline.segments import Segment

CLOSING_LABELS = {"end", "eof", "ende", "fin", "끝"}


def from_list(points: list[Segment]) -> list[Segment] | InputError:
    """A list that neither starts at 0 nor closes with End may as well hold onsets, which last no time."""
    if not points:
        return []
    ordered = sorted(points, key=lambda point: point.start)
    is_closed = ordered[-1].label.strip().casefold() in CLOSING_LABELS
    if len(ordered) < 2 or not (is_closed or ordered[0].start == 0):
        remedy = "If they are boundaries, add a last one called End. If they are events, give each an end."
        return NotAnnotations(f"has one time for each label, so it could hold boundaries or points. {remedy}")
    sections = between(ordered)
    return sections[:-1] if is_closed else sections


def between(points: list[Segment]) -> list[Segment]:
    """Each section runs to the next point. The last has an infinite end, which stands for the end of the audio."""
    ends = [point.start for point in points[1:]] + [math.inf]
    return [replace(point, end=end) for point, end in zip(points, ends) if end != point.start]
