"""Synthetic recordings with one marked example of each motif."""

from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import spreadsheet
from rhythmseg.corpus.demo import motifs, write_corpus
from rhythmseg.errors import InputError
from rhythmseg.files import write_text
from rhythmseg.progress import log

PERFORMERS = 3


def write_demo(folder: Path) -> None:
    """The recordings go into a subfolder, with their true labels, which make it a corpus to score against."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError("exists already. Give a new folder.", folder)
    recordings = folder / "recordings"
    write_corpus(recordings, motifs.perform, performers=PERFORMERS, takes=1)
    first = min(recordings.glob("*.flac"))
    segments = annotations.read(first.with_suffix(".csv"))[0].segments
    rows = [("file", "start", "end", "label")]
    for label in motifs.MOTIFS:
        example = next(segment for segment in segments if segment.label == label)
        rows.append((f"recordings/{first.name}", str(example.start), str(example.end), label))
    write_text(folder / "examples.csv", spreadsheet.write(rows))
    log.info(f"Wrote {PERFORMERS} synthetic recordings to {recordings}, and an example of each motif to examples.csv")
