"""Writing sheets into the corpus, in an order that is safe to interrupt at any point.

After every step, the folder has one set of labels for each recording, and no time counts as checked before its labels
are there. A file that this process did not write is copied to the originals before it is replaced or removed.
"""

import itertools
from dataclasses import replace
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, spreadsheet, times
from rhythmseg.corpus import Corpus, Recording, checked, drafts
from rhythmseg.errors import InputError
from rhythmseg.files import atomic, name_key
from rhythmseg.review import proposals
from rhythmseg.review.sheet import Sheet, time_under
from rhythmseg.timeline.segments import Segment

ORIGINALS = "originals"


class Saver:
    """Keeps each recording's labels in a CSV file of its own, and what is checked in a second one.

    Args:
        root: The corpus's folder.
        tier: The tier under review, in the files that have several.
        encoding: The encoding that the corpus is read with, if one was named.
    """

    def __init__(self, root: Path, tier: str | None, encoding: str | None) -> None:
        self.root = root
        self.tier = tier
        self.encoding = encoding or "utf-8"
        self.written: dict[Path, bytes] = {}
        self.draft_lists: dict[Path, drafts.DraftList] = {}

    def save(self, recording: Recording, before: Sheet, after: Sheet, keeps_file: bool) -> Recording:
        """Returns the recording as it now is on disk. `convert` comes first, where that is needed."""
        labels_file = self.own_file(recording)
        checked_file = self.checked_file(recording)
        other_tiers = self._other_tiers(recording)
        if not (keeps_file or other_tiers or any(after.rows.values())):
            self._remove(labels_file)
            self._remove(checked_file)
            return replace(recording, segments=[], rejected=[], checked=[], sources={}, checked_file=None)

        labels = self._labels_data(recording, after.segments)  # First, since it may be refused.
        stays_whole = before.is_whole and after.checked == before.checked and not after.rejected
        if not stays_whole:
            self._write(checked_file, self._encoded(checked.as_text(_checked_in_both(before, after), after.rejected)))
        needs_labels_file = after.checked and not recording.sources
        if needs_labels_file or _changes_labels(recording, before, after):
            self._write_labels(recording, after.segments, labels)
            source = replace(self._source(recording), segments=after.segments)
            recording = replace(recording, labels_file=labels_file, sources={labels_file: source})
        if stays_whole:
            return replace(recording, segments=after.segments, rejected=[])
        self._write(checked_file, self._encoded(checked.as_text(after.checked, after.rejected)))
        return replace(
            recording,
            segments=after.segments,
            rejected=after.rejected,
            checked=after.checked,
            checked_file=checked_file,
        )

    def needs_converting(self, recording: Recording, before: Sheet, after: Sheet) -> bool:
        """A change of the checked time alone leaves a person's file as it is."""
        has_other_sources = any(path != self.own_file(recording) for path in recording.sources)
        names_files = any(source.audio_name for source in recording.sources.values())
        is_rewritten = _changes_labels(recording, before, after) or not any(after.rows.values())
        return recording.is_draft or (is_rewritten and (has_other_sources or names_files))

    def convert(self, recording: Recording, corpus: Corpus) -> None:
        """Move a recording's labels to its own file, and a draft to the proposals. The corpus must then be read again.

        A table for many recordings is split whole. Until it is gone the new files agree with it, which is no conflict.
        """
        sources = set(recording.sources)
        sharing = [each for each in corpus.recordings if sources & set(each.sources)]
        for path in sources:
            self._refuse_uneven_tiers(path, [each.sources[path] for each in sharing if path in each.sources])
            self._keep_original(path)
        for each in sharing:
            if each.is_draft:
                proposals.keep_draft(self.root, each)
        by_people = {self.own_file(each): each for each in sharing if not each.is_draft}
        # The table may itself be called after one of its recordings, whose file is then written last.
        for path in sorted(by_people, key=lambda path: path in sources):
            source = self._source(by_people[path])
            if path not in sources or source.audio_name:
                self._write(path, self._labels_data(by_people[path], source.segments))
        for path in sources - set(by_people):
            self._remove(path)
        for each in sharing:
            if each.is_draft and each.checked:
                rows = proposals.checked_rows(each)
                self._write_labels(each, rows, self._labels_data(each, rows))

    def own_file(self, recording: Recording) -> Path:
        """A CSV file for this recording alone keeps its name and its place, as the Ring's must."""
        for path, source in recording.sources.items():
            if path.suffix.lower() == ".csv" and not source.audio_name:
                return path
        if recording.audio_file:
            return recording.audio_file.with_suffix(".csv")
        return self.root / f"{recording.name}.csv"

    def checked_file(self, recording: Recording) -> Path:
        assert recording.audio_file
        path = recording.checked_file or checked.file_for(recording.audio_file)
        if path.suffix.lower() != ".csv":
            raise InputError("can only be changed as CSV. Save it with the columns start,end,label.", path)
        return path

    def _refuse_uneven_tiers(self, table: Path, parts: list[Annotation]) -> None:
        """Split up, such a table would lose the recordings that lack this tier, or no longer give the other tiers."""
        if self.tier is None or self.tier == annotations.ALL_TIERS:
            return
        tier_names = {frozenset(map(name_key, part.tiers)) for part in parts}
        if len(tier_names) > 1 or any(part.leaves_out_others for part in parts):
            raise InputError(
                "cannot be split into a file for each recording, since not every recording has every tier. "
                f"Put {self.tier} in a folder of its own with `rhythmseg convert --tier`, add the audio, "
                "and review that folder.",
                table,
            )

    def _source(self, recording: Recording) -> Annotation:
        return next(iter(recording.sources.values()), Annotation([], tiers={self.tier or "": []}))

    def _other_tiers(self, recording: Recording) -> dict[str, list[Segment]]:
        if self.tier is None or self.tier == annotations.ALL_TIERS:
            return {}
        tiers = self._source(recording).tiers
        if len(tiers) == 1:
            return {}
        readable = {name: rows for name, rows in tiers.items() if isinstance(rows, list) and rows}
        return {name: rows for name, rows in readable.items() if name_key(name) != name_key(self.tier)}

    def _labels_text(self, recording: Recording, segments: list[Segment]) -> str:
        """Named tiers stay named, so that nobody who asks for one tier is given another."""
        if self.tier is None or list(self._source(recording).tiers) == [""]:
            return annotations.FORMATS["csv"].write(Annotation(segments)) if segments else checked.HEADER
        other_tiers = self._other_tiers(recording)
        if other_tiers and not segments:
            raise InputError(f"A table cannot hold an empty tier, so {self.tier} must keep one label here.")
        table = [["tier", "start", "end", "label"]]
        for tier, rows in {self.tier: segments, **other_tiers}.items():
            table += [[tier, times.written(row.start), times.written(row.end), row.label] for row in rows]
        return spreadsheet.write(table)

    def _write_labels(self, recording: Recording, segments: list[Segment], data: bytes) -> None:
        """Accepted proposals may be just what a model gave, or gives later. They are a person's all the same."""
        path = self.own_file(recording)
        if path.parent not in self.draft_lists:
            self.draft_lists[path.parent] = drafts.DraftList(path.parent)
        self.draft_lists[path.parent].confirm(path, segments)
        self._write(path, data)

    def _labels_data(self, recording: Recording, segments: list[Segment]) -> bytes:
        return self._encoded(self._labels_text(recording, segments))

    def _encoded(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding)
        except UnicodeError:
            raise InputError(f"That label cannot be written in the encoding {self.encoding}.") from None

    def _write(self, path: Path, data: bytes) -> None:
        if path.is_file() and path.read_bytes() == data:
            return
        self._keep_original(path)
        with atomic(path) as file:
            file.write(data)
        self.written[path] = data

    def _remove(self, path: Path) -> None:
        self._keep_original(path)
        path.unlink(missing_ok=True)

    def _keep_original(self, path: Path) -> None:
        """The first copy has the file's own name, and later ones a number."""
        if not path.is_file() or (data := path.read_bytes()) == self.written.get(path):
            return
        first = self.root / proposals.FOLDER / ORIGINALS / path.relative_to(self.root)
        numbered = (first.with_stem(f"{first.stem}.{number}") for number in itertools.count(2))
        for copy in itertools.chain([first], numbered):
            if not copy.exists():
                with atomic(copy) as file:
                    file.write(data)
            if copy.read_bytes() == data:
                return


def _changes_labels(recording: Recording, before: Sheet, after: Sheet) -> bool:
    """Rejections that stand in the label file move to the checked file, or they would be read twice."""
    rows = (row for source in recording.sources.values() for row in source.segments)
    return after.segments != before.segments or any(row.label.startswith(checked.REJECTED) for row in rows)


def _checked_in_both(before: Sheet, after: Sheet) -> list[Segment]:
    """What is true of the old labels and of the new ones."""
    rows = []
    for label in {row.label for row in after.checked}:
        earlier = time_under(row for row in before.checked if row.label in (label, checked.ALL_LABELS))
        rows += [Segment(start, end, label) for start, end in after.checked_time(label) & earlier]
    return rows
