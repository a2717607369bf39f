"""recordings.csv: performers, pieces, splits and annotated stretches."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from rhythmseg.annotations import spreadsheet, without_suffix
from rhythmseg.annotations.table import MAX_TITLE_ROWS
from rhythmseg.annotations.times import seconds
from rhythmseg.corpus.labels import loose, plain_spelling, tidy
from rhythmseg.corpus.recording import PARTS, Corpus, Recording
from rhythmseg.errors import InputError, some, suggestion
from rhythmseg.files import composed, decode_text, name_key, read_bytes

NAME = "recordings.csv"
COLUMNS = {name: name for name in ("file", "performer", "piece", "split", "start", "end")}
COLUMNS |= {"filename": "file", "path": "file", "singer": "performer", "version": "performer", "act": "piece"}
SPLIT_NAMES = {part: part for part in PARTS} | {"training": "train", "testing": "test"}
SPLIT_NAMES |= {"valid": "val", "validation": "val", "dev": "val"}


def apply_index(corpus: Corpus, files: Iterable[Path], encoding: str | None = None) -> None:
    """`files` are those of the corpus, and may hold any number of indexes."""
    by_key: dict[str, list[Recording]] = defaultdict(list)
    for recording in corpus.recordings:
        by_key[_key(recording.name)].append(recording)
    for path in files:
        if path.name.lower() == NAME:
            try:
                text, _ = decode_text(read_bytes(path), encoding)
                _apply_rows(list(_rows(text, path, corpus)), path, by_key, corpus)
            except InputError as error:
                corpus.fail(InputError(error.message, path, error.line))
    _unify_performers(corpus)


def _unify_performers(corpus: Corpus) -> None:
    """Dvořák and Dvorak must not train under one name and count as new under the other."""
    spellings: dict[str, dict[str, None]] = defaultdict(dict)
    for recording in corpus.recordings:
        own = spellings[plain_spelling(recording.performer)]
        own[recording.performer] = None
        recording.performer = next(iter(own))
    for own in spellings.values():
        if len(own) > 1:
            corpus.warn(f"the performers {some(map(repr, own))} are taken to be one person.", corpus.root)


def _apply_rows(
    rows: list[tuple[int, dict[str, str]]], path: Path, by_key: dict[str, list[Recording]], corpus: Corpus
) -> None:
    names = set(map(_name, by_key))
    seen: dict[str, dict[str, str]] = {}
    for line, row in rows:
        key = _key(f"{path.parent.relative_to(corpus.root)}/{row.pop('file')}")
        try:
            if seen.setdefault(key, row) != row:
                raise InputError("lists a file for the second time. Keep one row for each recording.")
            if key not in by_key:
                has_stretch = row.get("start") or row.get("end")
                if has_stretch and _name(key) in names:
                    raise InputError("gives a stretch for a file that is in another folder. Correct its path.")
                corpus.warn("names no labelled recording. Give its path from this file's folder.", path, line)
            for recording in by_key.get(key, []):
                _apply(row, recording)
        except InputError as error:
            corpus.fail(InputError(error.message, path, line))


def _key(name: str) -> str:
    return str(PurePosixPath(without_suffix(name_key(name))))


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def _rows(text: str, path: Path, corpus: Corpus) -> Iterator[tuple[int, dict[str, str]]]:
    (header_line, header), *body = _table(text)
    names = [COLUMNS.get(loose(cell)) for cell in header]
    for cell, name in zip(header, names):
        if cell and not name:
            hint = suggestion(loose(cell), dict.fromkeys(COLUMNS.values()))
            corpus.warn(f"the column {cell!r} is not used. {hint}", path, header_line)
    for line, cells in body:
        if any(cells[len(header) :]):
            remedy = "Put quotes round any that contain the separator."
            raise InputError(f"has more values than the header. {remedy}", line=line)
        padded = cells + [""] * len(names)
        yield line, {name: spreadsheet.unescape(cell) for name, cell in zip(names, padded) if name}


def _table(text: str) -> list[spreadsheet.Row]:
    """The header and the rows below it, with the separator that gives the header most columns."""
    tables = []
    for delimiter in spreadsheet.DELIMITERS:
        with contextlib.suppress(InputError):
            rows = list(spreadsheet.rows(text, delimiter))
            for number, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
                if any(COLUMNS.get(loose(cell)) == "file" for cell in cells):
                    tables.append(rows[number:])
    if not tables:
        message = "has no column called file, or has an open quotation mark. Start it with file,performer."
        raise InputError(message, line=1)
    return max(tables, key=lambda table: len(table[0][1]))


def _apply(row: dict[str, str], recording: Recording) -> None:
    recording.performer = name_key(tidy(row.get("performer", ""))) or recording.performer
    recording.piece = name_key(tidy(row.get("piece", ""))) or recording.piece
    recording.spellings |= {group: composed(tidy(row[group])) for group in ("performer", "piece") if row.get(group)}
    if split := name_key(row.get("split", "")):
        if split not in SPLIT_NAMES:
            raise InputError(f"{split!r} is not a split. {suggestion(split, PARTS)}")
        recording.split = SPLIT_NAMES[split]
    start = seconds(row["start"]) if row.get("start") else 0.0
    end = seconds(row["end"]) if row.get("end") else math.inf
    if not 0 <= start < end:
        raise InputError(f"the annotated stretch from {start:g} to {end:g} s is empty. Correct its start and end.")
    recording.start, recording.end = start, end
