"""Writing Raven's selection tables. They are read as any other table."""

from collections.abc import Sequence

from rhythmseg.annotations import spreadsheet
from rhythmseg.annotations.annotation import Annotation
from rhythmseg.annotations.times import written
from rhythmseg.errors import some
from rhythmseg.progress import warn

COLUMNS = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"]
FILE_COLUMNS = ["Begin File", "File Offset (s)"]
TOP_OF_HEARING = 20_000


def write(annotation: Annotation) -> str:
    return _table([annotation], COLUMNS)


def write_many(annotations: Sequence[Annotation]) -> str:
    """Raven plays a sequence of files as one sound, so times run on from each file to the next."""
    if empty := [annotation.audio_name for annotation in annotations if not annotation.segments]:
        warn(f"a Raven table cannot list recordings with no labels, so it lacks {some(empty)}. A CSV table can.")
    return _table(annotations, COLUMNS + FILE_COLUMNS)


def _table(annotations: Sequence[Annotation], columns: list[str]) -> str:
    rows: list[dict[str, object]] = []
    elapsed = 0.0
    for annotation in annotations:
        # A label has no frequencies, so its box takes the whole height of the spectrogram.
        top = annotation.sample_rate / 2 if annotation.sample_rate else TOP_OF_HEARING
        for segment in annotation.segments:
            row = {
                "Selection": len(rows) + 1,
                "View": "Spectrogram 1",
                "Channel": 1,
                "Begin Time (s)": written(round(elapsed + segment.start, 9)),
                "End Time (s)": written(round(elapsed + segment.end, 9)),
                "Low Freq (Hz)": "0.0",
                "High Freq (Hz)": written(float(top)),
                "Begin File": annotation.audio_name,
                "File Offset (s)": written(segment.start),
                "Annotation": segment.label,
                "Confidence": written(segment.confidence),
            }
            rows.append(row)
        elapsed = round(elapsed + annotation.end, 9)
    header = [*columns, "Annotation"]
    if any(row["Confidence"] for row in rows):
        header.append("Confidence")
    return spreadsheet.write([header, *([row[column] for column in header] for row in rows)], "\t")
