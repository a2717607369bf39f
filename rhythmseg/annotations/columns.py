"""Which column of a table holds what, from its header or, without one, from its shape."""

import itertools
import re
from dataclasses import dataclass, field

from rhythmseg.annotations.spreadsheet import Row
from rhythmseg.annotations.times import TIME
from rhythmseg.errors import InputError
from rhythmseg.files import name_key

TIME_NAMES = {
    "start": "start|begin|onset|from|tmin|in|anfang|beginn|von|시작|time",
    "end": "end|stop|offset|finish|to|tmax|out|ende|bis|끝|종료",
    "duration": "duration|dur|length|delta|dauer|länge|길이",
}
SECONDS = "|s|secs?|seconds?|초|h*mmss(?:ms)?|ssmsec"
MILLISECONDS = "ms|msec|milliseconds"
# The first of these groups that a file has gives its labels.
LABEL_NAMES = [
    "label|labels|라벨|레이블",
    "annotation|class|category|species|motif|motiv|leitmotif|leitmotiv|jangdan|rhythm|section|event|eventlabel|장단",
    "name|text|title|description|tag|type|value|이름",
]
TIER_NAMES = "tier|layer|annotator"
FILE_NAMES = "file|filename|recording"
HOW = "Give the file the header start,end,label, with times in seconds."


@dataclass
class Layout:
    """Each time column has the number that turns it into seconds."""

    width: int
    times: dict[str, tuple[int, int]]
    labels: dict[str, int]
    confidence: int | None = None
    tiers: list[int] = field(default_factory=list)
    selection: int | None = None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))


def time_columns(header: list[str]) -> dict[str, tuple[int, int]]:
    found, cells = {}, [_plain(cell) for cell in header]
    for role, names in TIME_NAMES.items():
        for name, (column, cell) in itertools.product(names.split("|"), enumerate(cells)):
            if match := re.fullmatch(
                rf"(?:time)?{name}(?:time|zeit|시간|시각)?(?:in)?(?:{SECONDS}|({MILLISECONDS}))", cell
            ):
                found[role] = column, 1000 if match[1] else 1
                break
    return found


def from_header(header: list[str], line: int, body: list[Row]) -> Layout:
    names, times = [_plain(cell) for cell in header], time_columns(header)

    def columns(pattern: str) -> list[int]:
        return [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]

    def values(column: int) -> set[str]:
        return {cell for _, cells in body for cell in cells[column : column + 1] if cell}

    def holds_numbers(column: int) -> bool:
        return all(map(TIME.fullmatch, values(column)))

    for name in (names[column] for column, _ in times.values()):
        if names.count(name) > 1:
            raise InputError(f"has two columns called {name}. Remove one.", line=line)
    confidence = list(filter(holds_numbers, columns("confidence|score|probability")))
    tiers = columns(TIER_NAMES) + [column for column in columns(FILE_NAMES) if len(values(column)) > 1]
    unknown = sorted(set(columns(".+")) - set(columns(f"{TIER_NAMES}|{FILE_NAMES}|view")))
    labels = next(filter(None, map(columns, LABEL_NAMES)), None) or [at for at in unknown if not holds_numbers(at)]
    labels = [column for column in labels if column not in {at for at, _ in times.values()}]
    if not labels and body:
        raise InputError(f"has no column of labels. {HOW}", line=line)
    if len({names[column] for column in labels}) < len(labels):
        raise InputError("has two columns of labels with one name. Remove or rename one.", line=line)
    return Layout(
        width=len(header),
        times=times,
        labels={header[column] if len(labels) > 1 else "": column for column in labels},
        confidence=next(iter(confidence), None),
        tiers=tiers,
        selection=next(iter(columns("selection")), None),
    )


def from_shape(table: list[Row]) -> Layout:
    """Start, end, label and perhaps a confidence; or Sonic Visualiser's time, value, duration and label."""
    line, cells = table[0]
    first, _, third, fourth = [*cells, "", ""][:4]
    start_and_end = {"start": (0, 1), "end": (1, 1)}
    if not any(cells[3:]):
        if not re.fullmatch(r"\d+[.,]\d{9}", third):  # As Sonic Visualiser writes the duration of a nameless region.
            return Layout(3, start_and_end, {"": 2})
    elif not TIME.fullmatch(third):
        if re.fullmatch(r"[01]([.,]\d+)?", fourth):
            return Layout(4, start_and_end, {"": 2}, confidence=3)
    elif not TIME.fullmatch(fourth) and not first.isdigit():  # A whole number might count the rows.
        return Layout(4, {"start": (0, 1), "duration": (2, 1)}, {"": 3})
    raise InputError(
        "has no header, and its columns could mean several things. Add one, such as start,end,label,confidence "
        "or Sonic Visualiser's time,value,duration,label.",
        line=line,
    )
