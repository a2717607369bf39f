"""Drafts: labels that are still exactly what a model gave. Nobody has checked them, so they are no reference.

Most formats have no place for a mark. So what `predict` writes is noted twice: in a hidden list in the same folder,
which travels with the folder, and in the cache, which knows the labels under any name and in any format.
"""

import contextlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import xxhash
from filelock import FileLock

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, Format
from rhythmseg.audio import cache
from rhythmseg.corpus.recording import Recording
from rhythmseg.errors import InputError, some
from rhythmseg.files import name_key, write_text
from rhythmseg.timeline.segments import Segment, as_rows
from rhythmseg.timeline.timing import DECIMALS

LIST_NAME = ".rhythmseg-drafts"
LOCK_NAME = f"{LIST_NAME}.lock"
# Spreadsheets and editors round times. The fewer decimals are left, the more boundaries it takes to rule out chance.
FEWEST_INNER_EDGES = {6: 1, 5: 1, 4: 1, 3: 2, 2: 6}
LARGEST_PLAIN_DRAFT = 20_000  # Bytes, for one of at most two labels.
REMEDY = (
    "Correct them in an editor first. If one is right as it is, say so by moving any boundary by 0.01 s or, "
    "if it has no labels, by adding an empty line."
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
        self.telling: set[str] = set()  # Hashes that mark a draft under any name.
        self.confirmed: dict[str, set[str]] = defaultdict(set)  # Labels that a person accepted as they were.
        self.examples: dict[str, dict[str, list]] = {}  # For each file and its recordings, the rows given to `find`.
        self.origins: dict[tuple[str, str], set[str]] = defaultdict(set)  # For a name and its bytes, what made them.
        self._last_line = 0  # Where it starts in the file.
        self.catch_up()

    def catch_up(self) -> None:
        """Read what other jobs have added. The last line is read again, since it may have been unfinished."""
        if not self.path.is_file():
            return
        with self.path.open("rb") as file:
            file.seek(self._last_line)
            added = file.read()
        self._last_line += added.rfind(b"\n") + 1
        for line in added.splitlines():
            with contextlib.suppress(ValueError, LookupError, TypeError):  # A crash may have cut a line off.
                self._note(json.loads(line))

    def locked(self) -> FileLock:
        """For jobs that write at the same time. Over a network, even lines that are appended can overwrite others."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return self._lock

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self.path.with_name(LOCK_NAME))

    def is_unchanged(self, file: Path) -> bool:
        """Whether the file is, byte for byte, a draft that we wrote."""
        return _hash(file.read_bytes()) in self.contents[name_key(file.name)]

    def stems_from(self, file: Path, origin: str) -> bool:
        """Whether the file is, byte for byte, a draft that we wrote with that `origin`."""
        return _hash(origin.encode()) in self.origins[name_key(file.name), _hash(file.read_bytes())]

    def write(
        self,
        file: Path,
        text: str,
        drafts: Sequence[list[Segment]],
        examples: dict[str, list[Segment]] | None = None,
        origin: str | None = None,
    ) -> None:
        """The list comes first, so that no draft is ever on disk without it.

        `examples` are by the audio's name. `origin` says what the text was made from.
        """
        hashes = {each for segments in drafts for each in _telling_hashes(segments)}
        _remember([*hashes, _file_hash(file, text.encode())] if text else hashes)
        exact = {_exact_hash(segments) for segments in drafts if segments}
        contents = _hash(text.encode())
        entry: dict = {"file": file.name, "contents": contents, "labels": sorted(exact), "telling": sorted(hashes)}
        if examples and any(examples.values()):
            entry["examples"] = {_audio_key(name): as_rows(own) for name, own in examples.items()}
        if origin:
            entry["origin"] = _hash(origin.encode())
        self._append(entry)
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
            self.confirmed[name].add(entry["confirmed"])
            return
        self.confirmed.pop(name, None)
        self.contents[name].add(entry["contents"])
        self.labels[name].update(entry["labels"])
        self.telling.update(entry["telling"])
        self.examples[name] = entry.get("examples", {})
        if "origin" in entry:
            self.origins[name, entry["contents"]].add(entry["origin"])


def remember(drafts: Sequence[list[Segment]]) -> None:
    """For drafts that are printed, and so have no folder."""
    _remember(each for segments in drafts for each in _telling_hashes(segments))


def _remember(hashes: Iterable[str]) -> None:
    """In the cache. Predicting must also work where that cannot be written."""
    with contextlib.suppress(OSError):
        folder = _remembered_folder()
        folder.mkdir(parents=True, exist_ok=True)
        for hashed in hashes:
            with (folder / _remembered_name(hashed)).open("ab", buffering=0) as lines:
                lines.write(f"{hashed}\n".encode())


def _is_remembered(hashed: str) -> bool:
    path = _remembered_folder() / _remembered_name(hashed)
    return path.is_file() and hashed.encode() in path.read_bytes()


def _remembered_folder() -> Path:
    return cache.folder() / "drafts"


def _remembered_name(hashed: str) -> str:
    """One of 256 files, so that each stays short."""
    return f"{hashed[:2]}.txt"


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
    listed, name, own = _list_beside(file), name_key(file.name), _exact_hash(segments)
    if own in listed.confirmed[name]:
        return False
    if own in listed.labels[name] or own in listed.telling or _is_remembered(own):
        return True
    # With so few labels, a person may have made the same ones. But hardly in the same bytes, under the same name.
    if len(segments) <= 2 and file.stat().st_size < LARGEST_PLAIN_DRAFT:
        return listed.is_unchanged(file) or _is_remembered(_file_hash(file, file.read_bytes()))
    return not segments and bool(listed.contents[name]) and listed.is_unchanged(file)  # A row of a large table.


def examples_behind(recording: Recording) -> list[Segment]:
    """Of a draft from `find`: the examples that lie in its own recording."""
    file = recording.labels_file
    if not file or file not in recording.sources or not recording.is_draft:
        return []
    by_audio = _list_beside(file).examples.get(name_key(file.name), {})
    if len(by_audio) == 1:  # The file may not say which recording it is for.
        [rows] = by_audio.values()
    else:
        written = recording.sources[file].audio_name
        rows = by_audio.get(_audio_key(written), [])
    return [Segment(*row) for row in rows]


def _audio_key(name: str) -> str:
    return name_key(annotations.without_suffix(name))


def is_copy_of(segments: list[Segment], output: list[Segment]) -> bool:
    """Whether labels are a model's output, which is at hand."""
    return len(segments) == len(output) and _exact_hash(segments) in _telling_hashes(output)


def has_confidences(segments: list[Segment]) -> bool:
    """Some formats give a person's labels the confidence 1."""
    return any(segment.confidence not in (None, 1) for segment in segments)


def refuse(drafts: Sequence[Recording], role: str) -> None:
    if drafts:
        names = some(recording.name for recording in drafts)
        raise InputError(f"the labels of {names} are still exactly a model's output, so they cannot {role}. {REMEDY}")


def _telling_hashes(segments: list[Segment]) -> set[str]:
    """Of the labels, and of what rounding may make of them. But only where a person could not make the same."""
    times = _microseconds(segments)
    inner_edges = np.setdiff1d(times, [0, times.max(initial=0)])
    names, labels = _labels(segments)
    hashes = set()
    for decimals, fewest in FEWEST_INNER_EDGES.items():
        unit = 10 ** (DECIMALS - decimals)
        are_whole_milliseconds = not (inner_edges // unit * unit % 1000).any()
        if are_whole_milliseconds:
            fewest = max(fewest, FEWEST_INNER_EDGES[3])
        if len(inner_edges) >= fewest:
            cut_off = times // unit * unit
            half_up = (times + unit // 2) // unit * unit
            as_printed = half_up.copy()
            for place in zip(*np.nonzero(2 * (times % unit) == unit)):  # A binary fraction may take a half down.
                as_printed[place] = round(round(int(times[place]) / 10**DECIMALS, decimals) * 10**DECIMALS)
            hashes |= {_rows_hash(version, names, labels) for version in (cut_off, half_up, as_printed)}
    return hashes


def _exact_hash(segments: list[Segment]) -> str:
    return _rows_hash(_microseconds(segments), *_labels(segments))


def _microseconds(segments: list[Segment]) -> np.ndarray:
    seconds = np.array([(each.start, each.end) for each in segments]).reshape(-1, 2)
    return (seconds * 10**DECIMALS).round().astype(np.int64)


def _labels(segments: list[Segment]) -> tuple[np.ndarray, np.ndarray]:
    """The names in order, and the number of each segment's name."""
    return np.unique([each.label for each in segments], return_inverse=True)


def _rows_hash(times: np.ndarray, names: np.ndarray, labels: np.ndarray) -> str:
    """Whatever the order of the rows, and whether or not the format keeps confidences."""
    rows = np.column_stack([times, labels]).astype("<i8")
    return _hash(json.dumps(names.tolist()).encode() + rows[np.lexsort(rows.T)].tobytes())


def _file_hash(file: Path, contents: bytes) -> str:
    return _hash(json.dumps(name_key(file.name)).encode() + contents)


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
