"""`convert`: an annotation file in another format."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.errors import InputError
from rhythmseg.files import write_text


def convert(source: Path, target: str, format_name: str | None, tier: str | None) -> None:
    """A file for many recordings becomes a folder of files."""
    found, path = annotations.read(source, tier), Path(target)
    is_folder = target != "-" and (path.is_dir() or target.endswith("/") or (len(found) > 1 and not path.suffix))
    if format_name or is_folder or target == "-":
        format_ = annotations.format_named(format_name or "csv")
    else:
        format_ = annotations.format_of(path)
    if len(found) > 1 and not is_folder:
        raise InputError(f"holds {len(found)} recordings. Give a folder to write them to.", source)
    found = [replace(each, audio_name=each.audio_name or f"{source.stem}.wav") for each in found]
    if target == "-":
        sys.stdout.write(format_.write(found[0]))
        return
    targets = [path / f"{annotations.stem_of(each)}{format_.suffix}" if is_folder else path for each in found]
    for file, count in Counter(targets).items():
        if count > 1:
            raise InputError(f"holds {count} recordings called {file.stem}. Export them apart.", source)
        if file.exists():
            raise InputError("exists already, and is never replaced. Choose another name.", file)
    for file, annotation in zip(targets, found):
        write_text(file, format_.write(annotation))
