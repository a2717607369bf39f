"""Writing CSV, TSV, and the plain rows of Audacity and .lab files."""

import re
from collections.abc import Sequence

from rhythmseg.annotations import spreadsheet
from rhythmseg.annotations.annotation import Annotation
from rhythmseg.annotations.times import written
from rhythmseg.timeline.segments import Segment

TAB_OR_BREAK = re.compile(r"[\t\n]")


def csv(annotation: Annotation, delimiter: str = ",") -> str:
    header = _header(annotation.segments)
    rows = [_cells(segment)[: len(header)] for segment in annotation.segments]
    return spreadsheet.write([header, *rows], delimiter)


def csv_of_many(annotations: Sequence[Annotation], delimiter: str = ",") -> str:
    """A recording in which nothing occurs gets one row, with only its name."""
    header = _header([segment for annotation in annotations for segment in annotation.segments])
    table = [["file", *header]]
    for annotation in annotations:
        rows = [_cells(segment)[: len(header)] for segment in annotation.segments]
        table += [[annotation.audio_name, *row] for row in rows or [[""] * len(header)]]
    return spreadsheet.write(table, delimiter)


def tsv(annotation: Annotation) -> str:
    return csv(annotation, "\t")


def tsv_of_many(annotations: Sequence[Annotation]) -> str:
    return csv_of_many(annotations, "\t")


def plain(annotation: Annotation) -> str:
    """There is no header and no quoting, so a label has to stay on its line."""
    return "".join(
        f"{written(segment.start)}\t{written(segment.end)}\t{TAB_OR_BREAK.sub(' ', segment.label)}\n"
        for segment in annotation.segments
    )


def _header(segments: list[Segment]) -> list[str]:
    """Labels that a person made get no confidence column."""
    if segments and all(segment.confidence is None for segment in segments):
        return ["start", "end", "label"]
    return ["start", "end", "label", "confidence"]


def _cells(segment: Segment) -> list[str]:
    return [written(segment.start), written(segment.end), segment.label, written(segment.confidence)]
