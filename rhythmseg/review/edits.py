"""What each decision makes of a recording's sheet. Nothing here touches a file."""

from dataclasses import replace

from rhythmseg.corpus.recording import ALL_LABELS
from rhythmseg.errors import InputError
from rhythmseg.review.sheet import PARTS, Rows, Sheet, parts_outside, time_under, without
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.stretches import Stretches

SHORTEST = 0.005  # Seconds.
TOUCHING = 0.002  # Sections whose edges are this close share a boundary.


class EventEditor:
    """Edits of events, which may overlap. Each method returns the new sheet.

    Args:
        sheet: The labels before the edit.
    """

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet

    def add(self, segment: Segment) -> Sheet:
        if segment in self.sheet.segments:
            raise InputError("That label is there already.")
        return self._replace([], [segment])

    def accept(self, proposal: Segment, segment: Segment) -> Sheet:
        """`segment` is the proposal as the person corrected it. Made into something else, it is also rejected."""
        sheet = self.add(segment)
        is_elsewhere = not (_is_mostly_in(proposal, segment) or _is_mostly_in(segment, proposal))
        if is_elsewhere:
            return sheet.changed("rejected", add=[proposal])
        return sheet

    def reject(self, proposal: Segment) -> Sheet:
        return self.sheet.changed("rejected", add=[proposal])

    def delete(self, segment: Segment) -> Sheet:
        return self._replace([segment], [])

    def change(self, segment: Segment, changed: Segment) -> Sheet:
        return self._replace([segment], [changed])

    def split(self, segment: Segment, time: float) -> Sheet:
        if not segment.start + SHORTEST <= time <= segment.end - SHORTEST:
            raise InputError("Click the place in the spectrogram where it is to be split, and then split it.")
        return self._replace([segment], [replace(segment, end=time), replace(segment, start=time)])

    def join(self, segment: Segment) -> Sheet:
        later = [each for each in self._joinable(segment) if (each.start, each.end) > (segment.start, segment.end)]
        if not later:
            raise InputError("Nothing follows that it could be joined with.")
        return self._replace([segment, later[0]], [replace(segment, end=max(segment.end, later[0].end))])

    def check(self, stretch: Segment) -> Sheet:
        time = self.sheet.checked_time(stretch.label) | time_under([stretch])
        return self.sheet.with_checked_time(stretch.label, time)

    def uncheck(self, stretch: Segment) -> Sheet:
        """For every label, whichever it was checked for."""
        sheet = self.sheet
        for label in {row.label for row in sheet.checked}:
            sheet = sheet.with_checked_time(label, sheet.checked_time(label) - time_under([stretch]))
        return sheet

    def swap(self, remove: Rows, add: Rows) -> Sheet:
        """Undo or redo an earlier edit, unless its rows have been changed since."""
        sheet = self.sheet
        for part in PARTS:
            is_gone = without(remove[part], sheet.rows[part])
            is_back = set(add[part]) & set(sheet.rows[part])
            if is_gone or is_back:
                raise InputError("Those labels have been changed elsewhere since, so they are left as they are.")
            sheet = sheet.changed(part, remove[part], add[part])
        return sheet

    def _joinable(self, segment: Segment) -> list[Segment]:
        return [each for each in self.sheet.segments if each.label == segment.label]

    def _replace(self, old: list[Segment], new: list[Segment]) -> Sheet:
        if without(old, self.sheet.segments):
            raise InputError("That label is no longer there.")
        # A person who changes their mind leaves no rejection that contradicts the label.
        overruled = [row for row in self.sheet.rejected if any(_is_mostly_in(row, each) for each in new)]
        return self.sheet.changed("segments", old, new).changed("rejected", overruled)


class SectionEditor(EventEditor):
    """Edits of sections, which never overlap. Labelled time is checked time."""

    def add(self, segment: Segment) -> Sheet:
        """Only the gaps are filled."""
        parts = parts_outside(segment, time_under(self.sheet.segments), SHORTEST)
        if not parts:
            raise InputError("That stretch has labels already. Move their boundaries, or split them.")
        return self._replace([], parts)

    def change(self, segment: Segment, changed: Segment) -> Sheet:
        """A neighbour follows the boundary that it shares, and gives way to one that moves into it."""
        old, new = [segment], [changed]
        for other in without(self.sheet.segments, [segment]):
            moved = _giving_way(other, segment, changed)
            if moved == other:
                continue
            if moved.duration < SHORTEST:
                raise InputError(f"That would swallow the section {other.label}. Join them, or delete it first.")
            old.append(other)
            new.append(moved)
        return self._replace(old, new)

    def swap(self, remove: Rows, add: Rows) -> Sheet:
        others = time_under(without(self.sheet.segments, remove["segments"]))
        gained = time_under(add["segments"]) - time_under(remove["segments"])
        if (gained & others).seconds > TOUCHING:
            raise InputError("That stretch has been labelled elsewhere since, so it is left as it is.")
        return super().swap(remove, add)

    def _joinable(self, segment: Segment) -> list[Segment]:
        return self.sheet.segments

    def _replace(self, old: list[Segment], new: list[Segment]) -> Sheet:
        sheet = super()._replace(old, new)
        if sheet.is_whole:
            return sheet
        time = (sheet.checked_time(ALL_LABELS) - time_under(old)) | time_under(new)
        return sheet.with_checked_time(ALL_LABELS, time)


EDITORS = {"events": EventEditor, "sections": SectionEditor}


def checked_only_for(sheet: Sheet, labels: list[str]) -> Sheet:
    """Time that was checked for all labels becomes checked for these, so that it says nothing of later ones."""
    time = sheet.checked_time(ALL_LABELS)
    for label in labels:
        sheet = sheet.with_checked_time(label, sheet.checked_time(label) | time)
    return sheet.with_checked_time(ALL_LABELS, Stretches.of([]))


def _is_mostly_in(row: Segment, segment: Segment) -> bool:
    shared = min(row.end, segment.end) - max(row.start, segment.start)
    return row.label == segment.label and shared > row.duration / 2


def _giving_way(other: Segment, segment: Segment, changed: Segment) -> Segment:
    if other.start < segment.start and changed.start != segment.start:
        shares_boundary = abs(other.end - segment.start) <= TOUCHING
        if shares_boundary or other.end > changed.start:
            return replace(other, end=changed.start)
    if other.start > segment.start and changed.end != segment.end:
        shares_boundary = abs(other.start - segment.end) <= TOUCHING
        if shares_boundary or other.start < changed.end:
            return replace(other, start=changed.end)
    return other
