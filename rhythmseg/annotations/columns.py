"""Which column of a table holds what, from its header or, without one, from its shape."""

import itertools
import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from rhythmseg.annotations.annotation import is_audio_name
from rhythmseg.annotations.spreadsheet import Row
from rhythmseg.annotations.times import TIME, seconds
from rhythmseg.errors import InputError
from rhythmseg.files import NotAnnotations, name_key

TIME_NAMES = {
    "start": "start|begin|onset|from|tmin|in|anfang|beginn|von|시작|time|boundary",
    "end": "end|stop|offset|finish|to|tmax|out|ende|bis|끝|종료",
    "duration": "duration|dur|length|delta|dauer|länge|길이",
}
TIME_PREFIXES = "time|segment|seg|section|region|event|annotation|label"
SECONDS = "|s|secs?|seconds?|초|h*mmss(?:ms)?|ssmsec"
MILLISECONDS = "ms|msec|milliseconds"
# The first of these groups that a file has gives its labels.
LABEL_NAMES = [
    "label|labels|라벨|레이블",
    "annotation|class|category|species|motif|motiv|leitmotif|leitmotiv|jangdan|rhythm|section|event|eventlabel|장단",
    "name|text|title|description|tag|type|value|이름",
]
TIER_NAMES = "tier|layer|annotator"
FILE_NAMES = (
    "(begin|audio|sound|wav|source|input|media|video)?(file|path|recording|audio|wav|datei|파일)(name|path|id)?"
)
NEVER_LABELS = "view|channel|selection"
NEVER_FILES = "|".join([*LABEL_NAMES[:2], TIER_NAMES, NEVER_LABELS])
HOW = "Give the file the header start,end,label, with times in seconds."


@dataclass(frozen=True)
class Hints:
    """What is known from outside a table. `annotations.read` explains both."""

    tier: str | None
    audio_names: Collection[str] | None


@dataclass
class Layout:
    """Where things are in a row.

    Args:
        width: How many cells a row has.
        times: For start, and for end or duration if there is one: the column, and its units to a second.
        labels: The columns of labels, by their names if there are several.
        other_tiers: Columns of labels that were not chosen.
        confidence: The column of confidences.
        tiers: The columns that name tiers or annotators.
        file: The column that names recordings.
        file_offset: Raven's column of starts within each file. Its other times run on from file to file.
        selection: The column in which Raven and REAPER number their rows.
        unused: The other columns, with their names.
    """

    width: int
    times: dict[str, tuple[int, int]]
    labels: dict[str, int]
    other_tiers: list[int] = field(default_factory=list)
    confidence: int | None = None
    tiers: list[int] = field(default_factory=list)
    file: int | None = None
    file_offset: int | None = None
    selection: int | None = None
    unused: dict[int, str] = field(default_factory=dict)


def plain_name(name: str) -> str:
    return "selection" if name == "#" else re.sub(r"[\W_]", "", name_key(name))


def time_columns(header: list[str]) -> dict[str, tuple[int, int]]:
    """Empty unless the row is a header. A row that starts with a time is none, even if its label is `Start`."""
    found: dict[str, tuple[int, int]] = {}
    if TIME.fullmatch(header[0]):
        return found
    cells = [plain_name(cell) for cell in header]
    for role, names in TIME_NAMES.items():
        for name, (column, cell) in itertools.product(names.split("|"), enumerate(cells)):
            pattern = rf"(?:{TIME_PREFIXES})?{name}(?:time|zeit|시간|시각)?(?:in)?(?:{SECONDS}|({MILLISECONDS}))"
            if match := re.fullmatch(pattern, cell):
                found[role] = column, 1000 if match[1] else 1
                break
    return found


def names_labels(header: list[str]) -> bool:
    return any(re.fullmatch("|".join(LABEL_NAMES), plain_name(cell)) for cell in header)


def from_header(header: list[str], line: int, body: list[Row], hints: Hints) -> Layout:
    names = [plain_name(cell) for cell in header]
    times = time_columns(header)
    for column, _ in times.values():
        if names.count(names[column]) > 1:
            raise InputError(f"has two columns called {names[column]}. Remove one.", line=line)
        if re.search(r"m\.ss(?!\.)", header[column].lower()):
            remedy = "Write 1.30 as 1:30 or as 90, and take the unit out of the header."
            raise InputError(f"has times in minutes and seconds with a point between them. {remedy}", line=line)
    free = sorted(set(range(len(header))) - {column for column, _ in times.values()})

    def called(pattern: str) -> list[int]:
        return [column for column in free if re.fullmatch(pattern, names[column])]

    def values(column: int) -> set[str]:
        return {cells[column] for _, cells in body if column < len(cells) and cells[column]}

    def holds_numbers(column: int) -> bool:
        return all(map(TIME.fullmatch, values(column)))

    def names_recordings(column: int) -> bool:
        found = values(column)
        if 2 * sum(map(is_audio_name, found)) > len(found):
            return True
        if re.fullmatch(FILE_NAMES, names[column]):
            return bool(found)
        if re.fullmatch(NEVER_FILES, names[column]) or holds_numbers(column):
            return False
        return 2 * sum(name_key(value) in (hints.audio_names or ()) for value in found) > len(found)

    tiers = called(TIER_NAMES)
    files = list(filter(names_recordings, free))
    free = [column for column in free if column not in tiers + files]
    words = [column for column in called(f"(?!({NEVER_LABELS})$).+") if not holds_numbers(column)]
    labels = next(filter(None, map(called, LABEL_NAMES)), words)
    if chosen := [column for column in free if hints.tier and name_key(header[column]) == name_key(hints.tier)]:
        labels, other_tiers = chosen, words
    elif not called(LABEL_NAMES[0]) and _has_row_without(labels, words, body):
        labels, other_tiers = sorted({*labels, *words}), []
    else:
        other_tiers = []
    # A table in which nothing occurs needs no labels, even if it lists its recordings.
    if not labels and values(times["start"][0]):
        raise InputError(f"has no column of labels. {HOW}", line=line)
    if len({names[column] for column in labels}) < len(labels):
        raise InputError("has two columns of labels with one name. Remove or rename one.", line=line)
    layout = Layout(
        width=len(header),
        times=times,
        labels={header[column] if len(labels) > 1 else "": column for column in labels},
        confidence=next(filter(holds_numbers, called("confidence|score|probability")), None),
        other_tiers=other_tiers,
        tiers=tiers,
        file=max(files, key=lambda column: len(values(column)), default=None),
        file_offset=next(iter(called("fileoffsets?")), None),
        selection=next(iter(called("selection")), None),
    )
    used = [*labels, layout.confidence, *called(NEVER_LABELS)]
    layout.unused = {column: header[column] for column in free if column not in used}
    if len(times) == 1:
        for column in layout.unused:
            if names[column] not in ("", "value", "id") and values(column) and holds_numbers(column):
                raise NotAnnotations(f"has no column of ends, unless that is {header[column]!r}. {HOW}", line=line)
    if layout.file is None:
        layout.file_offset = None
    elif layout.file_offset is None and "view" in names and len(values(layout.file)) > 1:
        remedy = "In Raven, add the measurement File Offset (s), and save the table again."
        raise InputError(f"does not say where each selection lies within its own file. {remedy}", line=line)
    return layout


def _has_row_without(labels: list[int], words: list[int], body: list[Row]) -> bool:
    """ELAN gives each tier a column, so a row may have its label in one whose name we do not know."""
    for _, cells in body:
        filled = {column for column, cell in enumerate(cells) if cell}
        if filled.isdisjoint(labels) and not filled.isdisjoint(words):
            return True
    return False


def from_shape(table: list[Row]) -> Layout:
    """Start, end, label and perhaps a confidence; or the columns of a program that writes no header."""
    line, cells = table[0]
    if layout := with_leading_names(cells):
        return layout
    first, second, third, fourth = [*cells, "", ""][:4]
    start_and_end = {"start": (0, 1), "end": (1, 1)}
    if not TIME.fullmatch(second):
        return Layout(2, {"start": (0, 1)}, {"": 1})
    if not any(cells[3:]):
        if not _has_nine_decimals(third) and _are_times_with_values(table):
            remedy = "If its times are boundaries, give it the header time,value,label and a last row called End."
            raise InputError(f"looks like Sonic Visualiser's time, value and label, with no ends. {remedy}", line=line)
        if not _has_nine_decimals(third):  # That would be the duration of a nameless region.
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


def with_leading_names(cells: list[str]) -> Layout | None:
    """File, start, end and label; or ELAN's tier, participant, begin, end, duration and label."""
    if len(cells) > 4 and cells[-2] and not cells[-1] and not TIME.fullmatch(cells[-2]):
        cells = cells[:-1]  # A separator after the label.
    if len(cells) < 4 or TIME.fullmatch(cells[0]):
        return None
    if len(cells) == 4 and is_audio_name(cells[0]) and all(map(TIME.fullmatch, cells[1:3])):
        return Layout(4, {"start": (1, 1), "end": (2, 1)}, {"": 3}, file=0)
    first = 1 if TIME.fullmatch(cells[1]) else 2
    times = cells[first:-1]
    if len(times) % 3 or not times or not all(map(TIME.fullmatch, times)):
        return None
    spellings = len(times) // 3  # ELAN can write each time in several ways, of which the first is the clearest.
    begin, end, duration = times[::spellings]
    if "." not in end or not math.isclose(seconds(begin) + seconds(duration), seconds(end), abs_tol=0.002):
        return None
    return Layout(len(cells), {"start": (first, 1), "end": (first + spellings, 1)}, {"": len(cells) - 1}, tiers=[0])


def _has_nine_decimals(cell: str) -> bool:
    """As Sonic Visualiser writes every time, but no value."""
    return bool(re.fullmatch(r"\d+[.,]\d{9}", cell))


def _are_times_with_values(table: list[Row]) -> bool:
    rows = [cells for _, cells in table if len(cells) > 1]
    if any(_has_nine_decimals(cells[1]) or not _has_nine_decimals(cells[0]) for cells in rows):
        return False
    # Other programs may come to nine decimals by chance, but do not pad with zeros or give each row those.
    return len(rows) > 2 or any(cells[0].endswith("0") for cells in rows)
