"""A corpus under review: its labels in memory, kept in step with the files."""

import contextlib
import itertools
import os
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from rhythmseg.corpus import Corpus, Recording, checked, index, read_labels, stop_on_errors
from rhythmseg.corpus.checks import SLACK_SECONDS
from rhythmseg.corpus.labels import default_choice
from rhythmseg.corpus.lengths import duration_of
from rhythmseg.corpus.names import Sounds
from rhythmseg.corpus.recording import ALL_LABELS
from rhythmseg.errors import InputError
from rhythmseg.files import composed, find_files, name_key, read_text, write_text
from rhythmseg.progress import warn
from rhythmseg.review import edits, ordering, proposals
from rhythmseg.review.saving import Saver
from rhythmseg.review.sheet import Sheet, time_under
from rhythmseg.timeline.segments import Segment, in_order
from rhythmseg.timeline.timing import DECIMALS

Stamp = tuple[int, int, int] | None
KIND_FILE = "kind"
SECTIONS_COVER = 0.97  # Of the time from a recording's first label to its last.


class Outdated(InputError):
    """A decision was made on labels that have changed since, in another tab or another program."""

    def __init__(self) -> None:
        super().__init__("These labels were changed elsewhere, so that was not done. They are now shown as they are.")


class Workspace:
    """Every method may be called from any thread.

    Args:
        root: The corpus's folder.
        kind: sections or events. By default, what was reviewed here before, or what the labels look like.
        tier, encoding: As for `corpus.read_labels`.
    """

    def __init__(
        self, root: Path, kind: str | None = None, tier: str | None = None, encoding: str | None = None
    ) -> None:
        self.root = root.absolute()
        self.tier = tier
        self.encoding = encoding
        self.folder = self.root / proposals.FOLDER
        self.saver = Saver(self.root, tier, encoding)
        self.lock = threading.RLock()
        self._read()
        if not self.recordings:
            raise InputError("holds no audio to review. Give a folder of recordings.", root)
        if any(each.is_clip for each in self.corpus.recordings):
            warn("the recordings are shown without labels. Once one has a label, subfolders no longer name classes.")
        self.kind = kind or self._stored_kind() or likely_kind(self.corpus)

    def recording(self, name: str) -> Recording:
        if name not in self.recordings:
            raise InputError(f"{name} is not a recording of this corpus.")
        return self.recordings[name]

    def sheet(self, name: str) -> Sheet:
        """As the files are now."""
        with self.lock:
            if any(_stamp(path) != self.stamps.get(path) for path in self._files_of(self.recording(name))):
                self._read()
            if name not in self.sheets:
                self.sheets[name] = _sheet_of(self.recording(name))
            return self.sheets[name]

    def edit(self, name: str, version: str, edit: Callable[[edits.EventEditor], Sheet]) -> tuple[Sheet, Sheet]:
        """Returns the sheet before and after, once it is on disk."""
        with self._writing():
            before = self.sheet(name)
            if before.version != version:
                raise Outdated
            self._save(name, before, edit(edits.EDITORS[self.kind](before)))
            return before, self.sheets[name]

    def limit_checked_time(self) -> None:
        """Before a new label is first used: what was checked so far was checked only for the labels so far."""
        with self._writing():
            labels = list(self.label_counts())
            for name in self.checked_for_all():
                before = self.sheet(name)
                self._save(name, before, edits.checked_only_for(before, labels))

    def checked_for_all(self) -> list[str]:
        """The recordings in which a new label would count as absent somewhere."""
        return [name for name, recording in self.recordings.items() if _is_checked_for_all(recording)]

    def label_counts(self) -> dict[str, int]:
        """Labels that are only proposed, or only checked for, are among them."""
        with self.lock:
            counts = Counter(row.label for recording in self.recordings.values() for row in recording.segments)
            checked_for = {row.label for each in self.recordings.values() for row in each.checked or []}
            labels = {*counts, *self.proposed_labels, *checked_for} - {ALL_LABELS}
        return {label: counts[label] for label in sorted(labels, key=_alphabetical)}

    def queue(self) -> list[tuple[str, Segment]]:
        """The proposals that are still open, with the most instructive first."""
        with self.lock:
            self._follow_proposals()
            found = {name: self._open_in(name) for name in self.recordings}
            recordings = [replace(each, checked=[]) for each in self.recordings.values()]  # It is allowed for above.
        return ordering.queue(found, recordings)

    def open_proposals(self, name: str) -> list[Segment]:
        with self.lock:
            self._follow_proposals()
            return self._open_in(name)

    def _follow_proposals(self) -> None:
        if _stamp(self.folder / proposals.TABLE) != self.proposals_stamp:
            self._read_proposals()

    def _open_in(self, name: str) -> list[Segment]:
        if name not in self.open:
            recording = self.recording(name)
            found = self.proposals.get(name, [])
            if self.kind == "sections":  # A gap is open even in a recording that counts as checked.
                found = proposals.in_gaps(found, recording)
                recording = replace(recording, checked=[])
            self.open[name] = ordering.still_open(found, recording)
        return self.open[name]

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """The file lock keeps out a second server on the same corpus."""
        with self.lock:
            self.folder.mkdir(exist_ok=True)
            with FileLock(self.folder / "lock"):
                if self._stored_kind() != self.kind:
                    write_text(self.folder / KIND_FILE, self.kind)
                yield

    def _save(self, name: str, before: Sheet, after: Sheet) -> None:
        recording = self.recordings[name]
        self._refuse_ambiguous(recording)
        if self.saver.needs_converting(recording, before, after):
            self._read()  # A table for many recordings holds more than this one, and any of those may have changed.
            if self.sheet(name).version != before.version:
                raise Outdated
            self.saver.convert(next(each for each in self.corpus.recordings if each.name == name), self.corpus)
            self._read()
            recording = self.recordings[name]
        self.recordings[name] = self.saver.save(recording, before, after, keeps_file=self.corpus.is_ring)
        self.sheets[name] = replace(after, is_whole=self.recordings[name].checked is None)
        self.open.pop(name, None)
        for path in self.saver.own_file(recording), self.saver.checked_file(recording):
            self.stamps[path] = _stamp(path)

    def _refuse_ambiguous(self, recording: Recording) -> None:
        assert recording.audio_file
        own_file = self.saver.own_file(recording)
        if len(self.sounds.files(self.sounds.stem_for(recording.audio_file))) > 1:
            raise InputError("has the name of another recording, but for its ending. Rename it.", recording.name)
        if own_file.name.lower() == index.NAME or checked.is_checked_file(own_file):
            raise InputError(
                f"cannot have labels, since {own_file.name} means something else. Rename it.", recording.name
            )

    def _read(self) -> None:
        # The stamps come first, so that a change during the reading is noticed later.
        files = find_files(self.root) if self.root.is_dir() else []
        stamps = {path: _stamp(path) for path in files}
        corpus = read_labels(self.root, self.tier, self.encoding)
        corpus.problems = [problem for problem in corpus.problems if problem.severity == "error"]
        stop_on_errors(corpus)
        self.corpus, self.stamps = corpus, stamps
        self.sounds = Sounds(self.root, files)
        self.recordings = _all_recordings(corpus, self.sounds)
        self.sheets: dict[str, Sheet] = {}
        self._read_proposals()

    def _read_proposals(self) -> None:
        stamp = _stamp(self.folder / proposals.TABLE)
        self.proposals = proposals.read(self.root, self.corpus.recordings)
        self.proposals_stamp = stamp
        self.open: proposals.Proposals = {}
        self.proposed_labels = {row.label for rows in self.proposals.values() for row in rows}

    def _files_of(self, recording: Recording) -> set[Path]:
        """Those that label it, and any beside its audio that might do so."""
        assert recording.audio_file
        folder, stem = recording.audio_file.parent, name_key(recording.audio_file.stem)
        beside = {folder / name for name in os.listdir(folder) if name_key(name).startswith(stem)}  # noqa: PTH208
        known = [*recording.sources, recording.checked_file]
        return {path for path in beside if path.is_file()} | {path for path in known if path}

    def _stored_kind(self) -> str | None:
        path = self.folder / KIND_FILE
        stored = read_text(path).strip() if path.is_file() else None
        return stored if stored in edits.EDITORS else None


def likely_kind(corpus: Corpus) -> str:
    """Sections have several labels, and leave no gaps. They never overlap."""
    labelled = [each.segments for each in corpus.recordings if len(each.segments) > 1]
    pairs = [pair for rows in labelled for pair in itertools.pairwise(rows)]
    if not pairs or len(corpus.labels) < 2 or any(a.end - b.start > SLACK_SECONDS for a, b in pairs):
        return "events"
    covered = sum(time_under(rows).seconds for rows in labelled)
    spanned = sum(rows[-1].end - rows[0].start for rows in labelled)
    is_jangdan = default_choice(corpus.labels) == "jangdan"
    return "sections" if is_jangdan or covered >= SECTIONS_COVER * spanned else "events"


def _all_recordings(corpus: Corpus, sounds: Sounds) -> dict[str, Recording]:
    """With those that have no labels yet, and with only what a person has said."""
    recordings = {}
    if not corpus.is_ring:  # In the Ring, an act without a published file would not be read.
        for path in (path for files in sounds.by_key.values() for path in files):
            name = composed(path.relative_to(corpus.root).as_posix())
            recordings[name] = Recording(name, path, None, [], checked=[])
    for recording in corpus.recordings:
        if recording.is_draft:
            recording = replace(recording, segments=proposals.checked_rows(recording), checked=recording.checked or [])
        if recording.audio_file and not recording.is_clip:
            recordings[recording.name] = recording
    return recordings


def _sheet_of(recording: Recording) -> Sheet:
    """A label's confidence is dropped: it is a person's now."""
    assert recording.audio_file
    segments = in_order([Segment(row.start, row.end, row.label) for row in recording.segments])
    rejected = in_order([Segment(row.start, row.end, row.label) for row in recording.rejected])
    if recording.checked is None:
        whole = Segment(
            recording.start, min(recording.end, round(duration_of(recording.audio_file), DECIMALS)), ALL_LABELS
        )
        return Sheet(segments, rejected, [whole], is_whole=True)
    sheet = Sheet(segments, rejected, [Segment(row.start, row.end, row.label) for row in recording.checked])
    for label in {row.label for row in sheet.checked}:
        sheet = sheet.with_checked_time(label, sheet.checked_time(label))  # Rows that touch are one on disk.
    return sheet


def _is_checked_for_all(recording: Recording) -> bool:
    return recording.checked is None or any(row.label == ALL_LABELS for row in recording.checked)


def _alphabetical(label: str) -> str:
    """Numbers go by their value, so that 2 comes before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name_key(label))


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
