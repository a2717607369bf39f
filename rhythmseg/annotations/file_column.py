"""A column that names recordings, though neither its header nor its values say so."""

import itertools
import re

from rhythmseg.annotations.columns import LABEL_NAMES, NEVER_LABELS, Layout, plain_name
from rhythmseg.annotations.spreadsheet import Row
from rhythmseg.annotations.times import TIME
from rhythmseg.errors import InputError

# In a table for one recording, these may as well name its parts.
LIKELY_NAMES = "(track|song|take|clip|piece|performance|session|item|aufnahme)(name|id|number)?"
# These say more about each label, and never name a recording.
DETAILS = "notes?|comments?|remarks?|text|description|colou?r|instrument|voice|speaker|key|quality"
DETAILS += f"|(latin|scientific|common)(name)?|{NEVER_LABELS}"


def from_restarts(body: list[Row], spans: list[tuple[float, float] | None], layout: Layout) -> int | None:
    """The column that names recordings, if that is certain. One that only might is refused, and never ignored."""
    rows = [cells for (_, cells), span in zip(body, spans) if span]
    times = [span for span in spans if span]
    labels = [tuple(cells[at] for at in [*layout.labels.values(), *layout.tiers]) for cells in rows]
    suspects = []
    for column, name in layout.unused.items():
        if not name or re.fullmatch(DETAILS, plain_name(name)):
            continue
        written = [cells[column] for cells in rows]
        values = _filled_down(written)
        restarts = _time_restarts(values, times)
        is_likely = bool(re.fullmatch(LIKELY_NAMES, plain_name(name)))
        if restarts and is_likely and all(written):
            return column
        distinct = len(set(values))
        are_numbers = all(map(TIME.fullmatch, values))
        groups_rows = all(written) and 1 < distinct < len(values) and (is_likely or not are_numbers)
        is_measure = distinct == len(values) and are_numbers
        follows_labels = len(set(zip(values, labels))) == len(set(labels))  # As a species' Latin name does.
        if restarts and (is_likely or not (is_measure or follows_labels)):
            suspects.append(f"the times start again with each new value in the column {name!r}.")
        elif groups_rows and not re.fullmatch("|".join(LABEL_NAMES), plain_name(name)):
            suspects.append(f"the column {name!r} might name several recordings.")
    if suspects:
        raise InputError(
            f"{suspects[0]} Rename it: `file` if it names recordings, and then fill it in on every row; "
            "`tier` if it names layers of one; or else `notes`."
        )
    return None


def _filled_down(cells: list[str]) -> list[str]:
    """An empty cell takes the value above it, as in a spreadsheet's merged cells."""
    filled: list[str] = []
    for cell in cells:
        filled.append(filled[-1] if filled and not cell else cell)
    return filled


def _time_restarts(values: list[str], spans: list[tuple[float, float]]) -> bool:
    """Whether each value has one block of rows, and most blocks share time with the block before."""
    blocks = []
    for _, rows in itertools.groupby(zip(values, spans), key=lambda row: row[0]):
        starts, ends = zip(*(span for _, span in rows))
        blocks.append((min(starts), max(starts), max(ends)))
    if len(blocks) < 2 or len(blocks) > len(set(values)) or not all(values):
        return False
    restarts = 0
    for (earlier_start, earlier_last_start, _), (start, _, end) in itertools.pairwise(blocks):
        if start <= earlier_last_start and end > earlier_start:
            restarts += 1
    return 2 * restarts >= len(blocks) - 1
