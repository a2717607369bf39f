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
