"""The tables that `count` and `agree` write. One that lies among a corpus's files is never taken for labels."""

import re
from pathlib import Path

from rhythmseg.errors import InputError
from rhythmseg.files import write_text
from rhythmseg.progress import log

HEADERS = re.compile(rb"(\xef\xbb\xbf)?(disagreement_in[,;]|(file|performer|piece)[,;]label[,;]count[,;]seconds[,;])")


def is_ours(path: Path) -> bool:
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(HEADERS.match(file.read(100)))


def refuse_to_replace(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise InputError("is no name for a table. Give --output one that ends in .csv.", path)
    if path.exists() and not is_ours(path):
        raise InputError("may hold your own work, and is never replaced. Choose another --output.", path)
    if path.exists() and not overwrite:
        raise InputError("exists already. Choose another --output, or replace it with --overwrite.", path)


def write(path: Path, text: str) -> None:
    write_text(path, text)
    log.info(f"Wrote {path}")
