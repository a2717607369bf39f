"""What a model found in one recording, beside the reference, as rows for the page. They count as in the scorer."""

from typing import Any

import numpy as np

from rhythmseg.corpus import Recording
from rhythmseg.evaluation.events import MATCH_IOU, NO_MATCH, match
from rhythmseg.timeline.intervals import LONGEST_GAP, UNLABELLED, Intervals, cut_together
from rhythmseg.timeline.stretches import Stretches

SHORTEST_DISAGREEMENT = 0.5  # Seconds.
NEVER_FOUND = -1.0  # In place of the confidence at which a true event is found.

Row = dict[str, Any]


def alone(found: Intervals, labels: list[str]) -> dict[str, Any]:
    return {"found": _rows(found, labels), "reference": None, "checked": None}


def beside_events(found: Intervals, truth: Recording, labels: list[str], duration: float) -> dict[str, Any]:
    """Outside its label's checked time, an event is neither right nor wrong."""
    _, reference = truth.counted(Intervals.of(truth.segments, labels), labels)
    judged_rows, judged = truth.counted(found, labels)
    partners = np.full(len(found), NO_MATCH)
    partners[judged_rows] = match(reference, judged, [MATCH_IOU])[:, 0]
    is_judged = np.isin(np.arange(len(found)), judged_rows)
    is_paired = partners != NO_MATCH
    # A stricter filter on confidence changes no other pair, since pairs are made in that order.
    found_at = np.full(len(reference), NEVER_FOUND)
    found_at[partners[is_paired]] = found.confidence[is_paired]
    return {
        "found": _rows(found, labels, isJudged=is_judged, isFalse=is_judged & ~is_paired),
        "reference": _rows(reference, labels, foundAt=found_at),
        "checked": [_pairs(truth.checked_time(label), duration) for label in labels],
    }


def beside_sections(found: Intervals, truth: Recording, labels: list[str], duration: float) -> dict[str, Any]:
    checked = truth.checked_for_each(labels)
    reference = checked.parts_of(Intervals.of(truth.segments, labels))
    is_judged = np.array([bool(checked & Stretches.between(*span)) for span in zip(found.start, found.end)], bool)
    return {
        "found": _rows(found, labels, isJudged=is_judged),
        "reference": _rows(reference, labels),
        "checked": [_pairs(checked, duration)] * len(labels),
        "disagreements": disagreements(found, reference, labels),
    }


def disagreements(found: Intervals, reference: Intervals, labels: list[str]) -> list[Row]:
    """Each lasts for as long as both sides keep their labels, however many rows either needs for that."""
    starts, ends, (true, given) = cut_together(reference, found)
    runs: list[Row] = []
    for piece in np.flatnonzero(true != UNLABELLED):
        start, end = starts[piece].item(), ends[piece].item()
        run = {"start": start, "end": end, "truth": labels[true[piece]], "label": None, "confidence": None}
        if given[piece] != UNLABELLED:
            section = found.start.searchsorted(start, "right") - 1
            run |= {"label": labels[given[piece]], "confidence": found.confidence[section].item()}
        is_alike = runs and (runs[-1]["truth"], runs[-1]["label"]) == (run["truth"], run["label"])
        if is_alike and start - runs[-1]["end"] <= LONGEST_GAP:
            runs[-1]["end"] = end
        else:
            runs.append(run)
    return [run for run in runs if run["truth"] != run["label"] and run["end"] - run["start"] >= SHORTEST_DISAGREEMENT]


def _rows(intervals: Intervals, labels: list[str], **more: np.ndarray) -> list[Row]:
    names = np.array(labels, object)[intervals.label]
    columns = {"start": intervals.start, "end": intervals.end, "label": names, "confidence": intervals.confidence}
    columns |= more
    values = zip(*(column.tolist() for column in columns.values()))
    return [dict(zip(columns, row)) for row in values]


def _pairs(time: Stretches, duration: float) -> list[tuple[float, float]]:
    return list(time & Stretches.between(0, duration))
