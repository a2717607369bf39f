"""The one reader for labels in rows: CSV, TSV, Audacity, .lab, Raven, and what other programs export as text."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from rhythmseg.annotations import boundaries, columns, file_column, spreadsheet
from rhythmseg.annotations.annotation import BadCollection, Recordings
from rhythmseg.annotations.columns import HOW, Hints, Layout
from rhythmseg.annotations.spreadsheet import Row
from rhythmseg.annotations.times import TIME, check_span, seconds
from rhythmseg.errors import InputError
from rhythmseg.files import NotAnnotations, composed
from rhythmseg.timeline.segments import Segment

MAX_TITLE_ROWS = 50
MAX_COLUMNS = 500
MAX_CELLS = 10_000_000
MOST_BAD_ROWS = 20
REAPER_MARKER = re.compile(r"M\d+")
Span = tuple[float, float]


def read(text: str, hints: Hints, from_spreadsheet: bool = True) -> Recordings:
    """Audacity and .lab files, which start with a time, know nothing of quotes or formulas."""
    if not text.strip(f" \n{spreadsheet.DELIMITERS}"):
        return {"": {"": []}}
    quoted = from_spreadsheet or not re.match(r"\s*\d", text)
    body, layout = _locate(text, quoted, hints)
    body = [(line, cells + [""] * (layout.width - len(cells))) for line, cells in body]
    if quoted:
        body = [(line, list(map(spreadsheet.unescape, cells))) for line, cells in body]
    _refuse_grouped_digits(body, layout)
    spans = _spans(body, layout)
    if layout.file is None and hints.audio_names is not None:
        layout.file = file_column.from_restarts(body, spans, layout)
    return _recordings(body, spans, layout)


def _locate(text: str, quoted: bool, hints: Hints) -> tuple[list[Row], Layout]:
    """Find the separator, and where the table starts below any title."""
    start = _first_row(text, quoted, _starts_table) or _first_row(text, quoted, _starts_list)
    if not start:
        has_times = re.search(r"^\s*[\d.,:]+[\t;,]\s*\d", text, re.MULTILINE)
        kind = InputError if has_times else NotAnnotations
        raise kind(f"has no columns of start and end times. {HOW}", line=1)
    first_line, delimiter = start
    rows = list(_rows(text, delimiter, quoted))
    title = [row for row in rows if row[0] < first_line]
    if title and delimiter != " " and columns.time_columns(title[-1][1]) and _starts_list(title[-1][1]):
        first_line, _ = title.pop()  # A header such as time,value,label, over rows that start with two numbers.
    table = rows[len(title) :]
    if len(table[0][1]) > MAX_COLUMNS or len(table[0][1]) * len(table) > MAX_CELLS:
        raise InputError(f"is over the limit of {MAX_COLUMNS} columns or {MAX_CELLS:,} cells. Remove some columns.")
    first = table[0][1]
    if "start" in columns.time_columns(first) and not columns.with_leading_names(first):
        body = [row for row in table[1:] if row[1] != first]
        body = _join_words(body, len(first), delimiter)
        return body, columns.from_header(first, first_line, body, hints)
    is_list = not _starts_table(first)
    most_title_cells = 2 if delimiter == " " else 1
    for line, cells in title:  # It might be a broken first row, or a header that changes what the columns mean.
        if cells[0][:1].isdigit() or sum(map(bool, cells)) > most_title_cells:
            kind = NotAnnotations if is_list else InputError
            raise kind(f"is neither a row of times nor a header that is known. {HOW}", line=line)
    if TIME.fullmatch(first[0]):
        table = _join_words(table, 2 if is_list else 3, delimiter)
        table = [(line, _without_padding(cells)) for line, cells in table]
    if is_list and not all(TIME.fullmatch(cells[0]) for _, cells in table):
        raise NotAnnotations(f"has no columns of start and end times. {HOW}", line=first_line)
    return table, columns.from_shape(table)


def _first_row(text: str, quoted: bool, is_wanted: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """The first line that is wanted under any separator, and that separator."""
    found = []
    for delimiter in spreadsheet.DELIMITERS + " ":
        with contextlib.suppress(InputError):
            for line, cells in itertools.islice(_rows(text, delimiter, quoted), MAX_TITLE_ROWS):
                if is_wanted(cells):
                    found.append((line, delimiter))
                    break
    return min(found, key=lambda start: start[0], default=None)


def _starts_table(cells: list[str]) -> bool:
    if len(cells) < 2:  # As every row is under a wrong separator.
        return False
    times = columns.time_columns(cells)
    is_header = "start" in times and len(times) > 1
    return is_header or _starts_with_times(cells) or bool(columns.with_leading_names(cells))


def _starts_with_times(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(TIME.fullmatch, cells[:2]))


def _starts_list(cells: list[str]) -> bool:
    """A list has one time for each label. In `0,5 intro`, the 5 belongs to the time and not to the label."""
    if "start" in columns.time_columns(cells):
        return columns.names_labels(cells)
    if len(cells) < 2 or not cells[1] or re.match(r"\d+[\t;|]|\d+ [^\W\d]", cells[1]):
        return False
    return bool(TIME.fullmatch(cells[0]))


def _rows(text: str, delimiter: str, quoted: bool) -> Iterator[Row]:
    """Less comments, and the rows in which Audacity gives the frequencies of the label above."""
    for line, cells in spreadsheet.rows(text, delimiter, quoted or delimiter in ";,"):
        is_comment = (
            re.match(r"#( |$)", cells[0]) and not _starts_table(cells) and not _starts_table(cells[1:3] or [""])
        )
        if is_comment or cells[0] == "\\":
            continue
        yield line, cells


def _join_words(rows: list[Row], width: int, delimiter: str) -> list[Row]:
    """Where spaces separate the columns, the last one runs to the end of the line."""
    if delimiter != " ":
        return rows
    return [(line, [*cells[: width - 1], " ".join(cells[width - 1 :]).strip()]) for line, cells in rows]


def _without_padding(cells: list[str]) -> list[str]:
    """People line labels up with a second tab. Before a number, though, an empty cell is a missing label."""
    filled = list(filter(None, cells))
    if TIME.fullmatch(cells[0]) and len(filled) <= 3 and not TIME.fullmatch(filled[-1]):
        return filled
    return cells


def _refuse_grouped_digits(body: list[Row], layout: Layout) -> None:
    """Beside 12.5, or among milliseconds, the comma in 1,250 might group thousands."""
    cells = [(line, row[column]) for line, row in body for column, _ in layout.times.values()]
    is_ms = any(per_second > 1 for _, per_second in layout.times.values())
    has_points = any("." in cell for _, cell in cells)
    for line, cell in cells:
        if (has_points and "," in cell) or (is_ms and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)):
            remedy = "Use one decimal mark, and no separator between thousands."
            raise _kind_of_error(layout)(f"{cell[:40]!r} could be read in two ways. {remedy}", line=line)


def _kind_of_error(layout: Layout) -> type[InputError]:
    return InputError if layout.file is None else BadCollection


def _spans(body: list[Row], layout: Layout) -> list[Span | None]:
    """Many bad rows are reported at once, so that all can be mended in one go."""
    spans, errors = [], []
    for line, cells in body:
        try:
            spans.append(_span(cells, layout, line))
        except InputError as error:
            errors.append(_kind_of_error(layout)(error.message, line=line))
            if len(errors) == MOST_BAD_ROWS:
                break
    if errors:
        errors[0].others = errors[1:]
        raise errors[0]
    return spans


def _span(cells: list[str], layout: Layout, line: int) -> Span | None:
    """None for a row that only lists a recording, and for a marker among REAPER's regions."""
    if any(cells[layout.width :]):
        remedy = "Put quotes round a label or a decimal that contains the separator."
        raise InputError(f"has {len(cells)} values where {layout.width} are expected. {remedy}", line=line)
    if layout.selection is not None and REAPER_MARKER.fullmatch(cells[layout.selection]):
        return None
    if layout.file is not None:
        if not cells[layout.file]:
            raise InputError("names no recording. Fill in its file.", line=line)
        filled = [*layout.labels.values(), *(column for column, _ in layout.times.values())]
        if not any(cells[column] for column in filled):
            return None

    def time(role: str) -> float:
        column, per_second = layout.times[role]
        return seconds(cells[column], line) / per_second

    start = end = time("start")
    if "end" in layout.times:
        end = time("end")
    elif "duration" in layout.times:
        end = round(start + time("duration"), 9)
    if layout.file_offset is not None:
        offset = seconds(cells[layout.file_offset], line)
        start, end = offset, round(offset + end - start, 9)
    check_span(start, end, line)
    return start, end


def _recordings(body: list[Row], spans: list[Span | None], layout: Layout) -> Recordings:
    found: dict[str, dict[str, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    selections = set()
    for (line, cells), span in zip(body, spans):
        recording = "" if layout.file is None else cells[layout.file]
        tiers = found[recording]
        if layout.selection is not None and span:  # Raven lists a selection once for each view.
            selection = recording, cells[layout.selection], span
            if selection in selections:
                continue
            selections.add(selection)
        confidence = None
        if layout.confidence is not None and cells[layout.confidence]:
            confidence = seconds(cells[layout.confidence], line)
        labels = {name: cells[column] for name, column in layout.labels.items()}
        is_nameless = not any(cells[column] for column in [*layout.labels.values(), *layout.other_tiers])
        for name, label in labels.items():
            parts = [*(cells[column] for column in layout.tiers), name]
            tier = tiers[composed("/".join(filter(None, parts)))]
            # With a column for each tier, a row fills only those that it belongs to.
            if span and (label or is_nameless):
                tier.append(Segment(*span, label, confidence, line))
    is_list = len(layout.times) == 1
    recordings: Recordings = {}
    for recording, tiers in (found or {"": {}}).items():
        recordings[recording] = {
            name: boundaries.from_list(segments) if is_list else segments
            for name, segments in (tiers or {"": []}).items()
        }
    return recordings
