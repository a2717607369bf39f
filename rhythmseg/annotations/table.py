"""The one reader for labels in rows: CSV, TSV, Audacity, Sonic Visualiser, .lab and Raven."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from rhythmseg.annotations import spreadsheet
from rhythmseg.annotations.spreadsheet import Row
from rhythmseg.annotations.times import TIME, seconds
from rhythmseg.errors import InputError
from rhythmseg.files import NotAnnotations, name_key
from rhythmseg.segments import Segment

TIME_NAMES = {
    "start": "start|begin|onset|from|tmin|in|anfang|beginn|von|시작|time",
    "end": "end|stop|offset|finish|to|tmax|out|ende|bis|끝|종료",
    "duration": "duration|dur|length|delta|dauer|länge|길이",
}
UNITS = {"": 1, "s": 1, "sec": 1, "secs": 1, "second": 1, "seconds": 1, "초": 1, "ms": 1000, "milliseconds": 1000}
# The first of these groups that a file has gives its labels.
LABEL_NAMES = [
    "label|labels|라벨|레이블",
    "annotation|class|category|species|motif|motiv|leitmotif|leitmotiv|jangdan|rhythm|section|event|eventlabel|장단",
    "name|text|title|description|tag|type|value|이름",
]
TIER_NAMES = "tier|layer|annotator|file|filename|recording"
RAVEN_NAMES = "selection|view|channel|lowfreqhz|highfreqhz"
MAX_TITLE_ROWS = 50
HOW = "Give the file the header start,end,label, with times in seconds."


@dataclass
class Layout:
    """Which column holds what. Each time column has the number that turns it into seconds."""

    width: int
    times: dict[str, tuple[int, int]]
    labels: dict[str, int]
    confidence: int | None = None
    tiers: list[int] = field(default_factory=list)
    selection: int | None = None


def read(text: str, from_spreadsheet: bool) -> dict[str, list[Segment]]:
    """Tiers by name. Audacity and .lab files know nothing of quotes or formulas, unlike those `from_spreadsheet`."""
    body, layout = _locate(text, quoted=from_spreadsheet or not re.match(r"\s*\d", text))
    _refuse_mixed_decimals(body, layout)
    tiers: dict[str, list[Segment]] = defaultdict(list)
    selections = set()
    for line, cells in body:
        if any(cells[layout.width :]):
            cause = "Put quotes round a label or a decimal that contains the separator."
            raise InputError(f"has {len(cells)} values where {layout.width} are expected. {cause}", line=line)
        cells = cells + [""] * (layout.width - len(cells))
        start, end = _interval(cells, layout, line)
        if layout.selection is not None:  # Raven lists a selection once for each view.
            if (cells[layout.selection], start, end) in selections:
                continue
            selections.add((cells[layout.selection], start, end))
        confidence = None if layout.confidence is None else _confidence(cells[layout.confidence], line)
        for name, column in layout.labels.items():
            tier = "/".join(filter(None, [*(cells[index] for index in layout.tiers), name]))
            label = spreadsheet.unescape(cells[column]) if from_spreadsheet else cells[column]
            tiers[tier].append(Segment(start, end, label, confidence, line))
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
    if _time_columns(header).keys() >= {"start"}:
        body = [row for row in table[1:] if row[1] != header]
        return _join_words(body, len(header), delimiter), _named_layout(header, first_line, body)
    for line, cells in title:  # It might be a broken first row, or a header that changes what the columns mean.
        if cells[0][:1].isdigit() or (delimiter != " " and sum(map(bool, cells)) > 1):
            raise InputError(f"is neither a row of times nor a header that is known. {HOW}", line=line)
    table = _join_words(table, 3, delimiter)
    return table, _positional_layout(table)


def _rows(text: str, delimiter: str, quoted: bool) -> Iterator[Row]:
    """Less comments, and the rows in which Audacity gives the frequencies of the label above."""
    rows = spreadsheet.rows(text, delimiter, quoted or delimiter in ";,")
    return (row for row in rows if not re.match(r"\\$|#( |$)", row[1][0]) or _starts_table(row[1]))


def _join_words(rows: list[Row], width: int, delimiter: str) -> list[Row]:
    """Where spaces separate the columns, the last one runs to the end of the line."""
    if delimiter != " ":
        return rows
    return [(line, [*cells[: width - 1], " ".join(cells[width - 1 :]).strip()]) for line, cells in rows]


def _starts_table(cells: list[str]) -> bool:
    times = _time_columns(cells)
    return ("start" in times and len(times) > 1) or (len(cells) > 1 and all(map(TIME.fullmatch, cells[:2])))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))


def _time_columns(header: list[str]) -> dict[str, tuple[int, int]]:
    found = {}
    for role, names in TIME_NAMES.items():
        for name, (column, cell) in itertools.product(names.split("|"), enumerate(header)):
            match = re.fullmatch(rf"(?:time)?{name}(?:time|zeit|시간|시각)?(?:in)?({'|'.join(UNITS)})", _plain(cell))
            if match:
                found[role] = column, UNITS[match[1]]
                break
    return found


def _named_layout(header: list[str], line: int, body: list[Row]) -> Layout:
    names, times = [_plain(cell) for cell in header], _time_columns(header)

    def columns(pattern: str) -> list[int]:
        return [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]

    for name in (names[column] for column, _ in times.values()):
        if names.count(name) > 1:
            raise InputError(f"has two columns called {name}. Remove one.", line=line)
    confidence, tiers = columns("confidence|score|probability"), columns(TIER_NAMES)
    taken = {*(column for column, _ in times.values()), *confidence, *tiers, *columns(RAVEN_NAMES)}
    others = [column for column, name in enumerate(names) if name and column not in taken]
    labels = next(filter(None, map(columns, LABEL_NAMES)), others)
    if not labels and body:
        raise InputError(f"has no column of labels. {HOW}", line=line)
    if len({names[column] for column in labels}) < len(labels):
        raise InputError("has two columns of labels with one name. Remove or rename one.", line=line)
    return Layout(
        width=len(header),
        times=times,
        labels={header[column] if len(labels) > 1 else "": column for column in labels},
        confidence=confidence[0] if confidence else None,
        tiers=[column for column in tiers if len({tuple(cells[column : column + 1]) for _, cells in body}) > 1],
        selection=columns("selection")[0] if columns("selection") else None,
    )


def _positional_layout(table: list[Row]) -> Layout:
    """Start, end, label and perhaps a confidence; or Sonic Visualiser's time, value, duration and label."""
    start_and_end = {"start": (0, 1), "end": (1, 1)}
    if not all(any(cells[3:]) for _, cells in table[:1]):
        return Layout(3, start_and_end, {"": 2})
    line, first = table[0]
    if not TIME.fullmatch(first[2]) and re.fullmatch(r"[01]([.,]\d+)?", first[3]):
        return Layout(4, start_and_end, {"": 2}, confidence=3)
    if TIME.fullmatch(first[2]) and not TIME.fullmatch(first[3]) and re.search(r"[.:]|\d,", first[0] + first[2]):
        return Layout(4, {"start": (0, 1), "duration": (2, 1)}, {"": 3})
    raise InputError(
        "has no header, and its columns could mean several things. Add one, such as start,end,label,confidence "
        "or Sonic Visualiser's time,value,duration,label.",
        line=line,
    )


def _refuse_mixed_decimals(body: list[Row], layout: Layout) -> None:
    """Beside 12.5, the comma in 1,250 might group thousands."""
    cells = [
        (line, cell) for line, row in body for column, _ in layout.times.values() for cell in row[column : column + 1]
    ]
    with_comma = [(line, cell) for line, cell in cells if "," in cell]
    if with_comma and any("." in cell for _, cell in cells):
        line, cell = with_comma[0]
        raise InputError(f"{cell[:40]!r} has a comma where other times have a point. Use one decimal mark.", line=line)


def _interval(cells: list[str], layout: Layout, line: int) -> tuple[float, float]:
    def time(role: str) -> float:
        column, per_second = layout.times[role]
        return seconds(cells[column], line) / per_second

    start = time("start")
    return start, time("end") if "end" in layout.times else round(start + time("duration"), 9)


def _confidence(cell: str, line: int) -> float | None:
    if cell and not TIME.fullmatch(cell):
        raise InputError(f"the confidence {cell[:40]!r} is not a number. Write one, or leave it empty.", line=line)
    return seconds(cell) if cell else None
