"""All that a person has said about one recording."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import xxhash

from rhythmseg.timeline.segments import Segment, in_order
from rhythmseg.timeline.stretches import Stretches

PARTS = ("segments", "rejected", "checked")
Rows = dict[str, list[Segment]]  # By the name of the part.


@dataclass(frozen=True)
class Sheet:
    """A recording's labels, as a value that edits make new copies of.

    Args:
        segments: The true sections or events.
        rejected: Stretches that are known not to be of their label.
        checked: The stretches that have been gone through, each for one label or for all.
        is_whole: Whether the recording counts as checked only because it has labels and no checked file.
    """

    segments: list[Segment]
    rejected: list[Segment]
    checked: list[Segment]
    is_whole: bool = False

    @property
    def rows(self) -> Rows:
        return {part: getattr(self, part) for part in PARTS}

    @cached_property
    def version(self) -> str:
        """A page sends this with each decision, to show that it has seen the labels as they are."""
        parts = [[(row.start, row.end, row.label) for row in rows] for rows in self.rows.values()]
        return xxhash.xxh3_64_hexdigest(repr(parts).encode())

    def rows_not_in(self, other: "Sheet") -> Rows:
        return {part: without(self.rows[part], other.rows[part]) for part in PARTS}

    def changed(self, part: str, remove: Iterable[Segment] = (), add: Iterable[Segment] = ()) -> "Sheet":
        rows = in_order([*without(self.rows[part], remove), *add])
        return replace(self, **{part: rows})  # type: ignore[arg-type]

    def checked_time(self, label: str) -> Stretches:
        """From the rows with exactly this label."""
        return time_under(row for row in self.checked if row.label == label)

    def with_checked_time(self, label: str, time: Stretches) -> "Sheet":
        old_rows = [row for row in self.checked if row.label == label]
        return self.changed("checked", old_rows, [Segment(start, end, label) for start, end in time])


def without(rows: Iterable[Segment], others: Iterable[Segment]) -> list[Segment]:
    """Of two equal rows, one may remain."""
    unmatched = Counter(others)
    if not unmatched:
        return list(rows)
    return list((Counter(rows) - unmatched).elements())


def time_under(rows: Iterable[Segment]) -> Stretches:
    return Stretches.of((row.start, row.end) for row in rows)


def parts_outside(segment: Segment, time: Stretches, shortest: float) -> list[Segment]:
    parts = Stretches.between(segment.start, segment.end) - time
    return [replace(segment, start=start, end=end) for start, end in parts if end - start >= shortest]
