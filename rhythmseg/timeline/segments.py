"""A labelled stretch of time."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Segment:
    """Times are in seconds. Labels that a person made have no confidence."""

    start: float
    end: float
    label: str
    confidence: float | None = None
    line: int | None = field(default=None, compare=False, repr=False)  # In the file it came from, for messages.

    @property
    def duration(self) -> float:
        return self.end - self.start


def in_order(segments: list[Segment]) -> list[Segment]:
    return sorted(segments, key=lambda segment: (segment.start, segment.end, segment.label))


def as_rows(segments: list[Segment]) -> tuple[tuple[float, float, str], ...]:
    """Plain values, to store or to hash."""
    return tuple((segment.start, segment.end, segment.label) for segment in segments)


def are_alike(ours: list[Segment], theirs: list[Segment]) -> bool:
    """To the millisecond, whatever their confidences."""
    first, second = ([(round(s.start, 3), round(s.end, 3), s.label) for s in side] for side in (ours, theirs))
    return first == second
