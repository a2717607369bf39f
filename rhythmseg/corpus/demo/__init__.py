"""Synthetic corpora, made on first use. They show that the pipeline works, never that a model is good."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from filelock import FileLock

from rhythmseg.annotations import Annotation, spreadsheet, table_writers
from rhythmseg.audio import cache, sealed
from rhythmseg.corpus import index
from rhythmseg.corpus.demo import motifs, pansori, syllables
from rhythmseg.corpus.demo.synth import RATE
from rhythmseg.errors import InputError, suggestion
from rhythmseg.files import atomic, write_text
from rhythmseg.progress import progress
from rhythmseg.timeline.segments import Segment

Perform = Callable[[int, np.random.Generator], tuple[np.ndarray, list[Segment]]]
DEMOS: dict[str, Perform] = {
    "pansori": pansori.perform,
    "motifs": motifs.perform,
    "short-and-long": motifs.perform_short_and_long,
    "syllables": syllables.perform,
}


def demo_corpus(name: str | None, kind: str) -> Path:
    name = name or ("pansori" if kind == "sections" else "motifs")
    if name not in DEMOS:
        raise InputError(f"data.demo={name} is not known. {suggestion(name, DEMOS)}")
    folder = cache.folder() / f"demo-{name}-1"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        listing = folder / ".checksums.json"
        checksums = sealed.read_json(listing, name)
        if checksums is None or not checksums.items() <= _checksums(folder).items():
            write_corpus(folder, DEMOS[name], performers=12, takes=2)
            sealed.write_json(listing, _checksums(folder), name)
    return folder


def _checksums(folder: Path) -> dict[str, str]:
    files = [*folder.glob("performer*"), *folder.glob(index.NAME)]
    return {file.name: sealed.checksum(file.read_bytes(), file.name).hex() for file in files}


def write_corpus(folder: Path, perform: Perform, performers: int, takes: int) -> None:
    rows = [("file", "performer")]
    for number in progress(range(performers * takes), "Making demo audio", unit="file"):
        performer = number // takes
        samples, segments = perform(performer, np.random.default_rng([1, number]))
        path = folder / f"performer{performer + 1:02}-take{number % takes + 1}.flac"
        with atomic(path) as file:
            soundfile.write(file, 0.8 * samples / np.abs(samples).max(), RATE, format="FLAC")
        write_text(path.with_suffix(".csv"), table_writers.csv(Annotation(segments)))
        rows.append((path.name, f"performer{performer + 1:02}"))
    write_text(folder / index.NAME, spreadsheet.write(rows))
