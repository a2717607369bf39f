"""Reading, writing and finding files safely."""

import contextlib
import json
import os
import re
import unicodedata
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from rhythmseg.errors import InputError

RUN_MARKER = {"run.json", "splits.csv"}
MAX_TEXT_BYTES = 50_000_000
CP949_WORD = re.compile(rb"[\xb0-\xc8][\xa1-\xfe]|[\xa1-\xfe]{4}")  # A Hangul syllable, or two Hanja.


class NotAnnotations(InputError):
    """A file that holds something else, such as notes kept beside the audio."""


def read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError("there is no such file. Check the path.", path)
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"is over the limit of {MAX_TEXT_BYTES // 10**6} MB for a text file. Split it.", path)
    data = path.read_bytes()
    # A few labels are too little for the library's statistics, which read Füße as Chinese. So we set the order.
    encodings = ["utf_8", "utf_16", *(["cp949"] if CP949_WORD.search(data) else []), "cp1252"]
    readings = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=100)
    text = min(readings, key=lambda reading: encodings.index(reading.encoding), default=None)
    if text is None or "\0" in str(text):
        raise NotAnnotations("is not text in UTF-8, UTF-16, CP949 or Windows-1252. Save it as UTF-8.", path)
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears at `path` whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files at any depth and behind links, in a fixed order, less hidden ones and our own run folders."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        here = Path(parent)
        if set(names) >= RUN_MARKER:
            folders.clear()
            continue
        above = {path.resolve() for path in (here, *here.parents)}
        folders[:] = [
            name for name in folders if not name.startswith((".", "__MACOSX")) and (here / name).resolve() not in above
        ]
        found += [here / name for name in names if name[0] not in ".~" and Path(name).suffix.lower() in suffixes]
    return sorted(found, key=lambda path: (name_key(path.as_posix()), path))


def _fail(error: OSError) -> None:
    raise error


def is_empty(path: Path) -> bool:
    return path.exists() and not path.stat().st_size


def composed(text: str) -> str:
    """macOS stores Korean as separate letters, other systems as syllables."""
    return unicodedata.normalize("NFC", text)


def name_key(name: str) -> str:
    """Equal for two spellings of one name."""
    return composed(name).strip().replace("\\", "/").casefold()
