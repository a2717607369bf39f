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

from rhythmseg.errors import InputError

RUN_MARKER = {"run.json", "splits.csv"}
MAX_FILE_BYTES = 50_000_000
CELL = re.compile(rb"[^\t\r\n,;]+")


class NotAnnotations(InputError):
    """A file that holds something else, such as notes kept beside the audio."""


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError("there is no such file. Check the path.", path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"is over the limit of {MAX_FILE_BYTES // 10**6} MB for a text file. Split it.", path)
    return path.read_bytes()


def read_text(path: Path) -> str:
    """One of our own files, such as a config or a log. They are UTF-8."""
    try:
        return _plain_lines(read_bytes(path).decode())
    except UnicodeError:
        raise InputError("is not UTF-8 text. Save it as UTF-8.", path) from None


def decode_text(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text of a user's file, and its encoding if that was a guess, as any but a form of Unicode is."""
    chosen = check_encoding(encoding) if encoding else _likely_encoding(data)
    try:
        text = data.decode(chosen)
    except UnicodeError:
        remedy = "Save it as UTF-8, or name its encoding with --encoding or data.encoding."
        raise InputError(f"is not text in the encoding {chosen}. {remedy}") from None
    if "\0" in text:
        raise NotAnnotations("is not text. Save it as UTF-8.")
    is_sure = encoding or text.isascii() or chosen.lower().startswith("utf")
    return _plain_lines(text), None if is_sure else chosen


def check_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not an encoding. Give one such as utf-8, cp949, gbk or cp1252.") from None
    return encoding


def _likely_encoding(data: bytes) -> str:
    import chardet

    # A table is mostly digits and a few labels over and over, which mislead statistics made for prose.
    # So the library sees each cell that is not ASCII, once.
    cells = dict.fromkeys(cell[0] for cell in CELL.finditer(data) if not cell[0].isascii())
    sample = b"\n".join(cells) + b"\n"
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    return found["encoding"] or "utf-8"


def _plain_lines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


@contextlib.contextmanager
def atomic(path: Path, is_sealed: bool = False) -> Iterator[IO[bytes]]:
    """A file that appears at `path` whole or not at all.

    One that `is_sealed` by a checksum is made again if a power cut damages it, so there is no wait for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if not is_sealed:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def find_files(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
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
        found += [here / name for name in names if not name.startswith((".", "~$"))]  # Office locks with ~$.
    if suffixes is not None:
        found = [path for path in found if path.suffix.lower() in suffixes]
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
