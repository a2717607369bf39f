"""recordings.csv: performers, pieces, splits and annotated stretches."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from rhythmseg.annotations import spreadsheet, without_suffix
from rhythmseg.annotations.times import seconds
from rhythmseg.corpus.labels import loose, tidy
from rhythmseg.corpus.recording import PARTS, Corpus, Recording
from rhythmseg.errors import InputError, suggestion
from rhythmseg.files import decode_text, name_key, read_bytes

NAME = "recordings.csv"
COLUMNS = {name: name for name in ("file", "performer", "piece", "split", "start", "end")}
COLUMNS |= {"filename": "file", "path": "file", "singer": "performer", "version": "performer", "act": "piece"}
SPLIT_NAMES = {part: part for part in PARTS} | {"training": "train", "testing": "test"}
SPLIT_NAMES |= {"valid": "val", "validation": "val", "dev": "val"}


def apply_index(corpus: Corpus, files: Iterable[Path], encoding: str | None = None) -> None:
    """`files` are those of the corpus, and may hold any number of indexes."""
    by_name: dict[str, list[Recording]] = defaultdict(list)
    for recording in corpus.recordings:
        by_name[_key(recording.name)].append(recording)
    names = set(map(_name, by_name))
    for path in (path for path in files if path.name.lower() == NAME):
        try:
            text, _ = decode_text(read_bytes(path), encoding)
            rows = list(_rows(text, path, corpus))
        except InputError as error:
            corpus.fail(InputError(error.message, path, error.line))
            continue
        seen: dict[str, dict[str, str]] = {}
        for line, row in rows:
            key = _key(f"{path.parent.relative_to(corpus.root)}/{row.pop('file')}")
            try:
                if seen.setdefault(key, row) != row:
                    raise InputError("lists a file for the second time. Keep one row for each recording.")
                if key not in by_name and (row.get("start") or row.get("end")) and _name(key) in names:
                    raise InputError("gives a stretch for a file that is in another folder. Correct its path.")
                if key not in by_name:
                    corpus.warn("names no labelled recording. Give its path from this file's folder.", path, line)
                for recording in by_name.get(key, []):
                    _apply(row, recording)
            except InputError as error:
                corpus.fail(InputError(error.message, path, line))


def _key(name: str) -> str:
    return str(PurePosixPath(without_suffix(name_key(name))))


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def _rows(text: str, path: Path, corpus: Corpus) -> Iterator[tuple[int, dict[str, str]]]:
    tables = []
    for delimiter in spreadsheet.DELIMITERS:
        with contextlib.suppress(InputError):
            rows = list(spreadsheet.rows(text, delimiter))
            tables += [
                rows[at:] for at, (_, cells) in enumerate(rows[:50]) if "file" in map(COLUMNS.get, map(loose, cells))
            ]
    if not tables:
        raise InputError(
            "has no column called file, or has an open quotation mark. Start it with file,performer.", line=1
        )
    (header_line, header), *body = max(tables, key=lambda table: len(table[0][1]))
    names = [COLUMNS.get(loose(cell)) for cell in header]
    for cell in (cell for cell, name in zip(header, names) if cell and not name):
        corpus.warn(
            f"the column {cell!r} is not used. {suggestion(loose(cell), dict.fromkeys(COLUMNS.values()))}",
            path,
            header_line,
        )
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                "has more values than the header. Put quotes round any that contain the separator.", line=line
            )
        yield line, {name: spreadsheet.unescape(cell) for name, cell in zip(names, cells + [""] * len(names)) if name}


def _apply(row: dict[str, str], recording: Recording) -> None:
    recording.performer = name_key(tidy(row.get("performer", ""))) or recording.performer
    recording.piece = name_key(tidy(row.get("piece", ""))) or recording.piece
    if split := name_key(row.get("split", "")):
        if split not in SPLIT_NAMES:
            raise InputError(f"{split!r} is not a split. {suggestion(split, PARTS)}")
        recording.split = SPLIT_NAMES[split]
    start = seconds(row["start"]) if row.get("start") else 0.0
    end = seconds(row["end"]) if row.get("end") else math.inf
    if not 0 <= start < end:
        raise InputError(f"the annotated stretch from {start:g} to {end:g} s is empty. Correct its start and end.")
    recording.start, recording.end = start, end
