"""Drafts: labels that are still exactly what a model gave. Nobody has checked them, so they are no reference.

Most formats have no place for a mark. So what `predict` writes is noted twice: in a hidden list in the same folder,
which travels with the folder, and in the cache, which knows the labels under any name and in any format.
"""

import contextlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import xxhash

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, Format
from rhythmseg.audio import cache
from rhythmseg.corpus.recording import Recording
from rhythmseg.errors import InputError, some
from rhythmseg.files import name_key, write_text
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.timing import DECIMALS

LIST_NAME = ".rhythmseg-drafts"
ROUNDED_DECIMALS = 3  # Some editors keep only milliseconds.
FEWEST_TELLING_EDGES = 2  # Besides the start of the recording, and the last end.
REMEDY = (
    "Correct them in an editor first. If one is right as it is, move any boundary by 0.01 s to say so; "
    f"if it has no boundary, delete its lines from {LIST_NAME} in its folder."
)


class DraftList:
    """The hidden list of one folder. Lines are only ever added, so that several jobs can share it.

    Args:
        folder: Where the drafts lie.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / LIST_NAME
        self.contents: dict[str, set[str]] = defaultdict(set)  # For each file's name, hashes of its bytes.
        self.labels: dict[str, set[str]] = defaultdict(set)  # And hashes of the labels in it.
        self.all_labels: set[str] = set()
        self.confirmed: set[tuple[str, str]] = set()  # Names and labels that a person accepted as they were.
        for line in self.path.read_bytes().splitlines() if self.path.is_file() else []:
            with contextlib.suppress(ValueError, LookupError, TypeError):  # A crash may have cut a line off.
                self._note(json.loads(line))

    def is_unchanged(self, file: Path) -> bool:
        """Whether the file is, byte for byte, a draft that we wrote."""
        return _hash(file.read_bytes()) in self.contents[name_key(file.name)]

    def write(self, file: Path, text: str, drafts: Sequence[list[Segment]]) -> None:
        """The list comes first, so that no draft is ever on disk without it."""
        remember(drafts)
        hashes = {each for segments in drafts for each in (_exact_hash(segments), *_telling_hashes(segments))}
        self._append({"file": file.name, "contents": _hash(text.encode()), "labels": sorted(hashes)})
        write_text(file, text)

    def confirm(self, file: Path, segments: list[Segment]) -> None:
        """A person has accepted each of these labels, so they are no draft in this file."""
        self._append({"file": file.name, "confirmed": _exact_hash(segments)})

    def _append(self, entry: dict) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as lines:
            lines.write(f"\n{json.dumps(entry)}")
        self._note(entry)

    def _note(self, entry: dict) -> None:
        name = name_key(entry["file"])
        if "confirmed" in entry:
            self.confirmed.add((name, entry["confirmed"]))
            return
        self.confirmed = {each for each in self.confirmed if each[0] != name}
        self.contents[name].add(entry["contents"])
        self.labels[name].update(entry["labels"])
        self.all_labels.update(entry["labels"])


def remember(drafts: Sequence[list[Segment]]) -> None:
    """In the cache. Predicting must also work where that cannot be written."""
    with contextlib.suppress(OSError):
        folder = cache.folder() / "drafts"
        folder.mkdir(parents=True, exist_ok=True)
        for segments in drafts:
            for name in _telling_hashes(segments):
                (folder / name).touch()


def as_read_back(drafts: Sequence[Annotation], format_: Format) -> list[list[Segment]]:
    """The drafts' labels, and what a format that rounds their times makes of them."""
    versions = [draft.segments for draft in drafts]
    if format_.rounds_times:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, f"draft{format_.suffix}")
            for draft in drafts:
                file.write_bytes(format_.write(draft).encode())
                versions.append(annotations.read(file, annotations.ALL_TIERS)[0].segments)
    return versions


def is_draft(segments: list[Segment], file: Path) -> bool:
    """`segments` are as they were read from the file, before any grouping."""
    listed = _list_beside(file)
    if (name_key(file.name), _exact_hash(segments)) in listed.confirmed:
        return False
    if _exact_hash(segments) in listed.labels[name_key(file.name)]:
        return True
    remembered = cache.folder() / "drafts"
    return any(name in listed.all_labels or (remembered / name).exists() for name in _telling_hashes(segments))


def is_copy_of(segments: list[Segment], output: list[Segment]) -> bool:
    """Whether labels are a model's output, which is at hand."""
    return len(segments) == len(output) and not _telling_hashes(segments).isdisjoint(_telling_hashes(output))


def has_confidences(segments: list[Segment]) -> bool:
    """Some formats give a person's labels the confidence 1."""
    return any(segment.confidence not in (None, 1) for segment in segments)


def refuse(drafts: Sequence[Recording], role: str) -> None:
    if drafts:
        names = some(recording.name for recording in drafts)
        raise InputError(f"the labels of {names} are still exactly a model's output, so they cannot {role}. {REMEDY}")


def _telling_hashes(segments: list[Segment]) -> set[str]:
    """Only of labels that a person could not have made alike by chance, as with one label for a whole file."""
    edges = {time for segment in segments for time in (segment.start, segment.end)}
    inner_edges = edges - {0, max(edges, default=0)}
    if len(inner_edges) >= FEWEST_TELLING_EDGES:
        return {_exact_hash(segments), _labels_hash(segments, ROUNDED_DECIMALS)}
    has_fine_times = any(round(time, ROUNDED_DECIMALS) != round(time, DECIMALS) for time in inner_edges)
    return {_exact_hash(segments)} if has_fine_times or has_confidences(segments) else set()


def _exact_hash(segments: list[Segment]) -> str:
    return _labels_hash(segments, DECIMALS)


def _labels_hash(segments: list[Segment], decimals: int) -> str:
    """Whatever the order of the rows, and whether or not the format keeps confidences."""
    ticks = 10**decimals
    rows = sorted((round(each.start * ticks), round(each.end * ticks), each.label) for each in segments)
    return _hash(json.dumps([decimals, rows]).encode())


def _hash(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def _list_beside(file: Path) -> DraftList:
    path = file.absolute().parent / LIST_NAME
    status = path.stat() if path.is_file() else None
    return _read_list(path.parent, status and (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=16)
def _read_list(folder: Path, stamp: object) -> DraftList:
    """Once for all the files of a folder, and again if the list has changed."""
    return DraftList(folder)
