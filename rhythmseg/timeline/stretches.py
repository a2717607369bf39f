"""Stretches of time with no labels: joining them, cutting them, and asking what lies in them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rhythmseg.timeline.intervals import Intervals


@dataclass(frozen=True, eq=False)
class Stretches:
    """A set of times. `a | b` joins two sets, `a & b` is what they share, and `a - b` cuts one from the other.

    Iterating gives each start and end. `Stretches.of` makes one from any pairs.

    Args:
        start, end: In seconds and in order. No two stretches touch. Each holds its start, but not its end.
    """

    start: np.ndarray
    end: np.ndarray

    @staticmethod
    def of(pairs: Iterable[tuple[float, float]]) -> Stretches:
        """Pairs that touch or overlap become one stretch."""
        starts: list[float] = []
        ends: list[float] = []
        for start, end in sorted(pairs):
            if end <= start:
                continue
            if ends and start <= ends[-1]:
                ends[-1] = max(ends[-1], end)
            else:
                starts.append(start)
                ends.append(end)
        return Stretches(np.array(starts, np.float64), np.array(ends, np.float64))

    @staticmethod
    def between(start: float, end: float) -> Stretches:
        return Stretches.of([(start, end)])

    @staticmethod
    def under(intervals: Intervals) -> Stretches:
        """The time that any of the intervals covers."""
        return Stretches.of(zip(intervals.start.tolist(), intervals.end.tolist()))

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return zip(self.start.tolist(), self.end.tolist())

    def __len__(self) -> int:
        return len(self.start)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stretches) and list(self) == list(other)

    def __or__(self, other: Stretches) -> Stretches:
        return Stretches.of([*self, *other])

    def __and__(self, other: Stretches) -> Stretches:
        start, end = self._cut_by(other)
        is_shared = self.hold(start) & other.hold(start)
        return Stretches.of(zip(start[is_shared], end[is_shared]))

    def __sub__(self, other: Stretches) -> Stretches:
        start, end = self._cut_by(other)
        is_left = self.hold(start) & ~other.hold(start)
        return Stretches.of(zip(start[is_left], end[is_left]))

    @property
    def seconds(self) -> float:
        return float((self.end - self.start).sum())

    def hold(self, times: np.ndarray) -> np.ndarray:
        """Whether each time lies in a stretch."""
        started = self.start.searchsorted(times, "right")
        ended = self.end.searchsorted(times, "right")
        return started > ended

    def counted(self, events: Intervals) -> tuple[np.ndarray, Intervals]:
        """An event counts in the stretch that holds its centre, and is cut to it. Returns their rows, and them."""
        rows = np.flatnonzero(self.hold(events.centre))
        inside = events[rows]
        stretch = self.start.searchsorted(inside.centre, "right") - 1
        start = np.maximum(inside.start, self.start[stretch])
        end = np.minimum(inside.end, self.end[stretch])
        return rows, Intervals(start, end, inside.label, inside.confidence)

    def parts_of(self, sections: Intervals) -> Intervals:
        """What lies in the stretches. A section that reaches into several becomes several."""
        if not self:
            return sections[np.zeros(len(sections), bool)]
        return Intervals.join([sections.clipped(start, end) for start, end in self])

    def _cut_by(self, other: Stretches) -> tuple[np.ndarray, np.ndarray]:
        """The pieces between the edges of both sets. Each lies wholly inside or outside of either."""
        edges = np.unique(np.concatenate([self.start, self.end, other.start, other.end]))
        return edges[:-1], edges[1:]
