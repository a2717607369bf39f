"""How often and how long each label occurs. What a person has checked is never added to what nobody has."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rhythmseg.annotations import spreadsheet
from rhythmseg.corpus import drafts
from rhythmseg.corpus.recording import Recording
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.stretches import Stretches

CHECKED = "checked"
PARTLY_CHECKED = "partly checked"
ACCEPTED = "accepted"
UNCHECKED = "unchecked"
UNKNOWN = "unknown"
NOT_GIVEN = "(not given)"
NEGLIGIBLE_SECONDS = 1.0  # Left unchecked, in a recording that still counts as checked throughout.
LENGTH_COLUMNS = ["median_length", "mean_length", "sd_length", "min_length", "max_length"]
COLUMNS = ["label", "count", "seconds", *LENGTH_COLUMNS, "status", "recordings", "checked_hours", "per_checked_hour"]


@dataclass(frozen=True)
class Source:
    """A recording to count in.

    Args:
        recording: Its labels. Its `checked` is an empty list if nobody has checked anything.
        duration: The length of its audio, or infinity if that is not known.
        is_predicted: Whether a model has gone through it.
    """

    recording: Recording
    duration: float
    is_predicted: bool

    @cached_property
    def end(self) -> float:
        """Where the length is not known, the last thing that is marked stands for the end."""
        if self.duration < math.inf:
            return self.duration
        marked = [*self.recording.segments, *(self.recording.checked or [])]
        ends = [self.recording.end, *(segment.end for segment in marked)]
        return max((end for end in ends if end < math.inf), default=0.0)

    def group(self, by: str) -> str:
        return self.recording.name if by == "file" else getattr(self.recording, by) or NOT_GIVEN

    def is_a_models(self, segment: Segment) -> bool:
        """In a changed draft, the rows that a person added have no confidence."""
        return self.is_predicted and (self.recording.is_draft or segment.confidence is not None)


@dataclass(frozen=True)
class Occurrences:
    """One label in one recording.

    Args:
        source: The recording.
        checked_time: Where a person has marked every occurrence.
        is_whole: Whether that is all of the recording.
        by_status: The segments that are CHECKED, ACCEPTED and UNCHECKED. A status that says nothing here is absent.
    """

    source: Source
    checked_time: Stretches
    is_whole: bool
    by_status: dict[str, list[Segment]]


@dataclass
class Row:
    """One label in one group of recordings, with one status.

    Args:
        group, label, status: What the row is of.
        lengths: Of each occurrence.
        seconds: The time in which the label sounds, with overlaps counted once.
        recordings: How many recordings the row draws on.
        checked_seconds: How much of them is checked. Infinite if that is not known, and 0 if the row is not checked.
    """

    group: str
    label: str
    status: str
    lengths: list[float] = field(default_factory=list)
    seconds: float = 0.0
    recordings: int = 0
    checked_seconds: float = 0.0

    @property
    def count(self) -> int | None:
        return None if self.status == UNKNOWN else len(self.lengths)

    @property
    def checked_hours(self) -> float | None:
        return self.checked_seconds / 3600 if 0 < self.checked_seconds < math.inf else None

    @property
    def per_checked_hour(self) -> float | None:
        return len(self.lengths) / self.checked_hours if self.checked_hours else None


def is_predicted(recording: Recording) -> bool:
    return recording.is_draft or drafts.has_confidences(recording.segments)


def find_occurrences(sources: Sequence[Source], labels: Sequence[str]) -> dict[str, list[Occurrences]]:
    """For each label, an entry for every recording."""
    found: dict[str, list[Occurrences]] = {label: [] for label in labels}
    for source in sources:
        recording = source.recording
        segments = defaultdict(list)
        for segment in recording.segments:
            segments[segment.label].append(segment)
        with_own_stretches = {stretch.label for stretch in recording.checked or []}
        for_all_labels = recording.checked_time()
        for label in labels:
            checked_time = for_all_labels
            if label in with_own_stretches:
                checked_time |= _searched(recording.checked_time(label) - for_all_labels, segments[label])
            found[label].append(_sorted_by_status(source, segments[label], checked_time))
    return found


def rows_by(by: str, occurrences: dict[str, list[Occurrences]]) -> list[Row]:
    """`by` is file, performer or piece. Every group has at least one row for every label."""
    rows: list[Row] = []
    for label, in_recordings in occurrences.items():
        groups = defaultdict(list)
        for each in in_recordings:
            groups[each.source.group(by)].append(each)
        for group, members in groups.items():
            rows += rows_of(group, label, members)
    return sorted(rows, key=lambda row: (row.group.casefold(), row.group))


def rows_of(group: str, label: str, members: Sequence[Occurrences]) -> list[Row]:
    """A row for each status that these recordings have."""
    rows = []
    for status in CHECKED, ACCEPTED, UNCHECKED:
        row = Row(group, label, status)
        for member in members:
            if status in member.by_status:
                _add(row, member, status)
        if status == CHECKED and not all(member.is_whole for member in members):
            row.status = PARTLY_CHECKED
        if row.recordings:
            rows.append(row)
    return rows or [Row(group, label, UNKNOWN)]


def as_csv(by: str, rows: Sequence[Row]) -> str:
    """A number that is not known is an empty cell."""
    return spreadsheet.write([[by, *COLUMNS], *(list(_cells(row)) for row in rows)])


def _searched(stretches: Stretches, segments: list[Segment]) -> Stretches:
    """A stretch that its label fills only says that a section was accepted. A rate over such time would be absurd."""
    empty = stretches - Stretches.of((segment.start, segment.end) for segment in segments)
    has_empty_time = empty.start.searchsorted(stretches.end) > empty.start.searchsorted(stretches.start)
    return Stretches(stretches.start[has_empty_time], stretches.end[has_empty_time])


def _sorted_by_status(source: Source, segments: list[Segment], checked_time: Stretches) -> Occurrences:
    """An occurrence is checked if its centre is, and always counts with its whole length."""
    length = source.duration if source.duration < math.inf else source.recording.end
    if length < math.inf:
        is_whole = len(checked_time) > 0 and checked_time.seconds >= length - NEGLIGIBLE_SECONDS
    else:
        is_whole = list(checked_time) == [(0, math.inf)]

    by_status: dict[str, list[Segment]] = {}
    if checked_time:
        by_status[CHECKED] = []
    if source.is_predicted and not is_whole:
        by_status[UNCHECKED] = []
    centres = np.array([(segment.start + segment.end) / 2 for segment in segments])
    for segment, is_checked in zip(segments, checked_time.hold(centres)):
        if is_checked:
            status = CHECKED
        elif source.is_a_models(segment):
            status = UNCHECKED
        else:
            status = ACCEPTED
        by_status.setdefault(status, []).append(segment)
    return Occurrences(source, checked_time, is_whole, by_status)


def _add(row: Row, member: Occurrences, status: str) -> None:
    row.recordings += 1
    if segments := member.by_status[status]:
        row.lengths += [segment.duration for segment in segments]
        row.seconds += Stretches.of((segment.start, segment.end) for segment in segments).seconds
    if status == CHECKED:
        row.checked_seconds += member.checked_time.seconds


def _cells(row: Row) -> Iterator[object]:
    yield from (row.group, row.label, row.count)
    yield None if row.status == UNKNOWN else _rounded(row.seconds)
    yield from map(_rounded, _length_statistics(row.lengths))
    yield from (row.status, row.recordings, _rounded(row.checked_hours, 6), _rounded(row.per_checked_hour))


def _length_statistics(lengths: list[float]) -> list[float | None]:
    """As LENGTH_COLUMNS."""
    if not lengths:
        return [None] * len(LENGTH_COLUMNS)
    mean = statistics.fmean(lengths)
    squares = sum((length - mean) ** 2 for length in lengths)
    deviation = math.sqrt(squares / (len(lengths) - 1)) if len(lengths) > 1 else None
    return [statistics.median(lengths), mean, deviation, min(lengths), max(lengths)]


def _rounded(value: float | None, decimals: int = 3) -> float | None:
    return None if value is None else round(value, decimals)
