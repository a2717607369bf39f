"""The one reader for labels in rows: CSV, TSV, Audacity, Sonic Visualiser, .lab and Raven."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from rhythmseg.annotations import columns, spreadsheet
from rhythmseg.annotations.columns import HOW, Layout
from rhythmseg.annotations.spreadsheet import Row
from rhythmseg.annotations.times import TIME, check_span, seconds
from rhythmseg.errors import InputError
from rhythmseg.files import NotAnnotations
from rhythmseg.timeline.segments import Segment

MAX_TITLE_ROWS = 50
MOST_BAD_ROWS = 20


def read(text: str, from_spreadsheet: bool) -> dict[str, list[Segment]]:
    """Tiers by name. Audacity and .lab files know nothing of quotes or formulas, unlike those `from_spreadsheet`."""
    body, layout = _locate(text, quoted=from_spreadsheet or not re.match(r"\s*\d", text))
    _refuse_grouped_digits(body, layout)
    tiers: dict[str, list[Segment]] = defaultdict(list)
    selections, errors = set(), []
    for line, cells in body:
        cells = cells + [""] * (layout.width - len(cells))
        try:
            start, end = _interval(cells, layout, line)
        except InputError as error:
            errors.append(error)
            if len(errors) == MOST_BAD_ROWS:
                break
            continue
        if layout.selection is not None:  # Raven lists a selection once for each view.
            if (cells[layout.selection], start, end) in selections:
                continue
            selections.add((cells[layout.selection], start, end))
        confidence = "" if layout.confidence is None else cells[layout.confidence]
        for name, column in layout.labels.items():
            tier = "/".join(filter(None, [*(cells[index] for index in layout.tiers), name]))
            label = spreadsheet.unescape(cells[column]) if from_spreadsheet else cells[column]
            tiers[tier].append(Segment(start, end, label, seconds(confidence, line) if confidence else None, line))
    if errors:
        errors[0].others = errors[1:]
        raise errors[0]
    return tiers or {"": []}


def _locate(text: str, quoted: bool) -> tuple[list[Row], Layout]:
    """Find the separator, and where the table starts below any title."""
    starts: list[tuple[int, str]] = []
    for delimiter in spreadsheet.DELIMITERS + " ":
        with contextlib.suppress(InputError):
            top = itertools.islice(_rows(text, delimiter, quoted), MAX_TITLE_ROWS)
            starts += itertools.islice(((line, delimiter) for line, cells in top if _starts_table(cells)), 1)
    if not starts:
        if not text.strip(f" \n{spreadsheet.DELIMITERS}"):
            return [], Layout(0, {}, {})
        kind = InputError if re.search(r"^\s*[\d.,:]+[\t;,]\s*\d", text, re.MULTILINE) else NotAnnotations
        raise kind(f"has no columns of start and end times. {HOW}", line=1)
    first_line, delimiter = min(starts, key=lambda start: start[0])
    rows = list(_rows(text, delimiter, quoted))
    title, table = [row for row in rows if row[0] < first_line], [row for row in rows if row[0] >= first_line]
    header = table[0][1]
    if "start" in columns.time_columns(header):
        body = _join_words([row for row in table[1:] if row[1] != header], len(header), delimiter)
        return body, columns.from_header(header, first_line, body)
    for line, cells in title:  # It might be a broken first row, or a header that changes what the columns mean.
        if cells[0][:1].isdigit() or sum(map(bool, cells)) > (2 if delimiter == " " else 1):
            raise InputError(f"is neither a row of times nor a header that is known. {HOW}", line=line)
    table = _join_words(table, 3, delimiter)
    return table, columns.from_shape(table)


def _rows(text: str, delimiter: str, quoted: bool) -> Iterator[Row]:
    """Less comments, and the rows in which Audacity gives the frequencies of the label above."""
    for line, cells in spreadsheet.rows(text, delimiter, quoted or delimiter in ";,"):
        is_comment = re.match(r"#( |$)", cells[0]) and not _starts_table(cells) and not _starts_table(cells[1:3])
        if not is_comment and cells[0] != "\\":
            yield line, cells


def _join_words(rows: list[Row], width: int, delimiter: str) -> list[Row]:
    """Where spaces separate the columns, the last one runs to the end of the line."""
    if delimiter != " ":
        return rows
    return [(line, [*cells[: width - 1], " ".join(cells[width - 1 :]).strip()]) for line, cells in rows]


def _starts_table(cells: list[str]) -> bool:
    times = columns.time_columns(cells)
    return ("start" in times and len(times) > 1) or (len(cells) > 1 and all(map(TIME.fullmatch, cells[:2])))


def _refuse_grouped_digits(body: list[Row], layout: Layout) -> None:
    """Beside 12.5, or among milliseconds, the comma in 1,250 might group thousands."""
    cells = [(line, cell) for line, row in body for at, _ in layout.times.values() for cell in row[at : at + 1]]
    is_ms = any(per_second > 1 for _, per_second in layout.times.values())
    has_points = any("." in cell for _, cell in cells)
    for line, cell in cells:
        if (has_points and "," in cell) or (is_ms and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)):
            remedy = "Use one decimal mark, and no separator between thousands."
            raise InputError(f"{cell[:40]!r} could be read in two ways. {remedy}", line=line)


def _interval(cells: list[str], layout: Layout, line: int) -> tuple[float, float]:
    def time(role: str) -> float:
        column, per_second = layout.times[role]
        return seconds(cells[column], line) / per_second

    if any(cells[layout.width :]):
        remedy = "Put quotes round a label or a decimal that contains the separator."
        raise InputError(f"has {len(cells)} values where {layout.width} are expected. {remedy}", line=line)
    start = time("start")
    end = time("end") if "end" in layout.times else round(start + time("duration"), 9)
    check_span(start, end, line)
    return start, end
