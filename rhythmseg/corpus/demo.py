"""Synthetic corpora, made on first use. They show that the pipeline works, never that a model is good."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from filelock import FileLock

from rhythmseg import cache
from rhythmseg.annotations import spreadsheet, table_writers
from rhythmseg.corpus import demo_motifs, demo_pansori, index
from rhythmseg.corpus.synth import RATE
from rhythmseg.files import atomic, write_text
from rhythmseg.progress import progress
from rhythmseg.segments import Segment

Perform = Callable[[int, np.random.Generator], tuple[np.ndarray, list[Segment]]]
DEMOS: dict[str, tuple[str, Perform]] = {
    "sections": ("demo-pansori-1", demo_pansori.perform),
    "events": ("demo-motifs-1", demo_motifs.perform),
}


def demo_corpus(kind: str) -> Path:
    name, perform = DEMOS[kind]
    folder = cache.folder() / name
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / index.NAME).exists():
            write_corpus(folder, perform, performers=12, takes=2)
    return folder


def write_corpus(folder: Path, perform: Perform, performers: int, takes: int) -> None:
    """The index is written last, and so marks the corpus as whole."""
    rows = [("file", "performer")]
    for number in progress(range(performers * takes), "Making demo audio", unit="file"):
        performer = number // takes
        samples, segments = perform(performer, np.random.default_rng([1, number]))
        path = folder / f"performer{performer + 1:02}-take{number % takes + 1}.flac"
        with atomic(path) as file:
            soundfile.write(file, 0.8 * samples / np.abs(samples).max(), RATE, format="FLAC")
        write_text(path.with_suffix(".csv"), table_writers.csv(segments))
        rows.append((path.name, f"performer{performer + 1:02}"))
    write_text(folder / index.NAME, spreadsheet.write(rows))
