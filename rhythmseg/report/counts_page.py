"""The plots of `count`: each label's counts and lengths by group, and where it falls in each recording."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rhythmseg.evaluation import counts
from rhythmseg.evaluation.counts import Occurrences, Row
from rhythmseg.progress import log
from rhythmseg.report import page

MARK = '<meta name="generator" content="rhythmseg count">'
BOX_PERCENTILES = [5, 25, 50, 75, 95]
MOST_EMPTY_ROWS = 5  # More would bury the bars, and are named in a sentence.
NARROWEST_MARK = 0.15  # In percent of a lane, so that a short event in a long recording can be seen.
MOST_LINES_UNFOLDED = 300


@dataclass(frozen=True)
class Axis:
    """From 0 to a round number.

    Args:
        ticks: In the axis's own unit.
        unit: How many seconds, or occurrences, that unit is.
    """

    ticks: list[float]
    unit: int

    @staticmethod
    def up_to(largest: float, unit: int = 1, least_step: float = 0, most_steps: int = 6) -> "Axis":
        rough_step = max((largest or 1) / unit / most_steps, least_step)
        power = 10 ** math.floor(math.log10(rough_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough_step)
        steps = max(1, math.ceil(largest / unit / step))
        return Axis([round(number * step, 9) for number in range(steps + 1)], unit)

    def percent(self, value: float) -> float:
        return round(100 * value / self.unit / self.ticks[-1], 2)


@dataclass(frozen=True)
class Lane:
    """One label in one recording. `paths` has an SVG path for each thing drawn, from the back to the front."""

    name: str
    paths: dict[str, str]


@dataclass(frozen=True)
class Plots:
    """All that the page shows of one label.

    Args:
        label: Its name.
        totals: Its rows for all recordings together, by their status.
        groups: Its row for each group and status, with the BOX_PERCENTILES of the lengths if there are any.
        empty: For each status, the groups that have nothing to draw, if there are many.
        lanes: The recordings in which it occurs.
        count_axis, length_axis: Shared by its groups.
    """

    label: str
    totals: dict[str, Row]
    groups: list[tuple[Row, list[float]]]
    empty: dict[str, list[str]]
    lanes: list[Lane]
    count_axis: Axis
    length_axis: Axis


def refuse_to_replace(path: Path, overwrite: bool) -> None:
    page.refuse_to_replace(path, overwrite, MARK, "a page of counts")


def write(
    path: Path, name: str, by: str, occurrences: dict[str, list[Occurrences]], rows: list[Row], cautions: list[str]
) -> None:
    rows_by_label = defaultdict(list)
    for row in rows:
        rows_by_label[row.label].append(row)
    sources = [each.source for each in next(iter(occurrences.values()), [])]
    longest = max((source.end for source in sources), default=0)
    time_axis = Axis.up_to(longest, unit=60 if longest > 300 else 1, most_steps=12)
    plots = [_plots(label, rows_by_label[label], found, time_axis) for label, found in occurrences.items()]
    page.write_page(
        "counts.html",
        path,
        title=f"Counts in {name}",
        by=by,
        recordings=len(sources),
        cautions=cautions,
        plots=plots,
        statuses=[status for status in (counts.CHECKED, counts.ACCEPTED, counts.UNCHECKED) if _occurs(status, plots)],
        has_rates=any(row.checked_hours for row in rows),
        time_axis=time_axis,
        knows_lengths=all(source.duration < math.inf for source in sources),
        is_unfolded=sum(len(each.groups) + len(each.lanes) for each in plots) <= MOST_LINES_UNFOLDED,
    )
    log.info(f"Wrote {path}")


def _occurs(status: str, plots: list[Plots]) -> bool:
    return any(status in each.totals for each in plots)


def _plots(label: str, rows: list[Row], found: Sequence[Occurrences], time_axis: Axis) -> Plots:
    totals = {}
    for row in counts.rows_of("", label, found):
        totals[counts.CHECKED if row.status == counts.PARTLY_CHECKED else row.status] = row
    empty = defaultdict(list)
    if sum(not row.lengths for row in rows) > MOST_EMPTY_ROWS:
        for row in rows:
            if not row.lengths:
                empty[row.status].append(row.group)
        rows = [row for row in rows if row.lengths]
    boxes: list[list[float]] = [
        np.percentile(row.lengths, BOX_PERCENTILES).tolist() if row.lengths else [] for row in rows
    ]
    occupied = sorted((each for each in found if any(each.by_status.values())), key=_piece_by_piece)
    return Plots(
        label,
        totals,
        groups=list(zip(rows, boxes)),
        empty=empty,
        lanes=[_lane(each, time_axis) for each in occupied],
        count_axis=Axis.up_to(max((len(row.lengths) for row in rows), default=0), least_step=1),
        length_axis=Axis.up_to(max((box[-1] for box in boxes if box), default=0)),
    )


def _piece_by_piece(found: Occurrences) -> tuple[str, str]:
    """Performances of one piece stand together, where they can be compared."""
    recording = found.source.recording
    return recording.piece, recording.name


def _lane(found: Occurrences, axis: Axis) -> Lane:
    end = found.source.end
    paths = {
        "recording": _path([(0, end)], axis),
        "checked-time": _path(((start, min(stop, end)) for start, stop in found.checked_time), axis),
    }
    for status, segments in found.by_status.items():
        paths[status] = _path(((segment.start, segment.end) for segment in segments), axis)
    return Lane(found.source.recording.name, {name: path for name, path in paths.items() if path})


def _path(spans: Iterable[tuple[float, float]], axis: Axis) -> str:
    """Horizontal strokes, in a lane that is 100 wide."""
    strokes = [f"M{axis.percent(start)} 0h{max(axis.percent(end - start), NARROWEST_MARK)}" for start, end in spans]
    return "".join(strokes)
