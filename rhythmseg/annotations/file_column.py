"""A column that names recordings, though neither its header nor its values say so."""

import itertools
import re

from rhythmseg.annotations.columns import Layout, plain_name
from rhythmseg.annotations.spreadsheet import Row
from rhythmseg.annotations.times import TIME
from rhythmseg.errors import InputError

# In a table for one recording, these may as well name its parts.
LIKELY_NAMES = "(track|song|take|clip|piece|performance|session|item|aufnahme)(name|id|number)?"
NOTE_NAMES = "notes?|comments?|remarks?|text|description"


def from_restarts(body: list[Row], spans: list[tuple[float, float] | None], layout: Layout) -> int | None:
    """Where time starts again with each new value of a column, the rows are not one timeline."""
    rows = [(cells, span) for (_, cells), span in zip(body, spans) if span]
    suspects = []
    for column, name in layout.unused.items():
        is_likely = re.fullmatch(LIKELY_NAMES, plain_name(name))
        if not name or re.fullmatch(NOTE_NAMES, plain_name(name)):
            continue
        values = [cells[column] for cells, _ in rows]
        if not _time_restarts(values, [span for _, span in rows]):
            continue
        if is_likely:
            return column
        is_measure = len(set(values)) == len(values) and all(map(TIME.fullmatch, values))
        labels = [tuple(cells[at] for at in [*layout.labels.values(), *layout.tiers]) for cells, _ in rows]
        follows_labels = len(set(zip(values, labels))) == len(set(labels))  # As a species' Latin name does.
        if not is_measure and not follows_labels:
            suspects.append(name)
    if suspects:
        remedy = "Rename it: `file` if it names recordings, `tier` if it names layers of one, or else `notes`."
        raise InputError(f"the times start again with each new value in the column {suspects[0]!r}. {remedy}")
    return None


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
