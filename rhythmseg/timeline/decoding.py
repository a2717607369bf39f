"""From evidence to intervals."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from rhythmseg.timeline.evidence import Frames
from rhythmseg.timeline.intervals import Intervals, overlaps
from rhythmseg.timeline.timing import DECIMALS

CLOSEST_CHANGES = 1.0  # Seconds.
LEAST_COST = 0.25  # Of a change that is certain, in units of `change_cost`.
TINY = 1e-6


def sections(frames: Frames, best: np.ndarray | None = None) -> Intervals:
    """Runs of the `best` class in each frame, which by default is the most probable. They tile the recording."""
    best = frames.probabilities.argmax(1) if best is None else best
    first = np.flatnonzero(np.diff(best, prepend=-1))
    last = np.append(first[1:], len(best))
    return _runs(frames.edges, first, last, best[first], frames.probabilities[np.arange(len(best)), best])


def whole_sections(frames: Frames, change_cost: np.ndarray) -> Intervals:
    """Sections that start only at peaks of `changes`, each labelled by all the evidence in it.

    A section earns its class's log probability for every second. Starting one costs `change_cost` times the surprise of
    a change there. So a short section with clear ends survives, and a doubt within a long one does not.
    """
    assert frames.changes is not None
    reach = max(1, frames.grid.frames(CLOSEST_CHANGES))
    highest = maximum_filter1d(frames.changes, 2 * reach + 1)
    cuts = np.flatnonzero((frames.changes == highest) & (np.diff(frames.changes, prepend=1) > 0))
    pieces = np.append(0, cuts[(cuts >= reach) & (cuts <= len(frames.changes) - reach)])
    earnings = np.add.reduceat(np.log(frames.probabilities + TINY), pieces, dtype=float) * frames.grid.frame_seconds
    costs = (LEAST_COST - np.log(frames.changes[pieces, None] + TINY)) * change_cost
    return sections(frames, np.repeat(best_path(earnings, costs), np.diff(pieces, append=len(frames.changes))))


def best_path(earnings: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Viterbi: the class of each piece that earns most, where changing to a class at a piece has a cost."""
    totals, leaders, changed = earnings[0], np.zeros(len(earnings), int), np.zeros(earnings.shape, bool)
    for piece in range(1, len(earnings)):
        leaders[piece] = totals.argmax()
        by_change = totals[leaders[piece]] - costs[piece]
        changed[piece] = by_change > totals
        totals = np.maximum(totals, by_change) + earnings[piece]
    path = np.full(len(earnings), totals.argmax())
    for piece in range(len(earnings) - 1, 0, -1):
        path[piece - 1] = leaders[piece] if changed[piece, path[piece]] else path[piece]
    return path


def active_runs(frames: Frames, levels: np.ndarray) -> Intervals:
    """For each class, the runs of frames at or above its level."""
    edges, found = frames.edges, []
    for label, probabilities in enumerate(np.ascontiguousarray(frames.probabilities.T)):
        changes = np.flatnonzero(np.diff(probabilities >= levels[label], prepend=False, append=False))
        found.append(_runs(edges, changes[::2], changes[1::2], np.full(len(changes) // 2, label), probabilities))
    return Intervals.join(found)


def _runs(edges: np.ndarray, first: np.ndarray, last: np.ndarray, label: np.ndarray, values: np.ndarray) -> Intervals:
    """A run's confidence is the mean of its frames' values."""
    totals = np.append(0, values.cumsum(dtype=np.float64))
    confidence = (totals[last] - totals[first]) / (last - first)
    return Intervals(edges[first], edges[last], label, confidence.round(DECIMALS))


def suppress(candidates: Intervals, nms_iou: np.ndarray) -> Intervals:
    """Greedy non-maximum suppression within each class, deciding all local winners at once."""
    ranked = candidates[np.argsort(-candidates.confidence, kind="stable")]
    stronger, weaker, overlap = overlaps(ranked, ranked)
    rivals = (stronger < weaker) & (overlap > nms_iou[ranked.label[stronger]])
    stronger, weaker = stronger[rivals], weaker[rivals]
    kept = np.ones(len(ranked), bool)
    threatened = np.zeros(len(ranked), bool)
    while len(stronger):
        threatened[weaker] = True
        kept[weaker[~threatened[stronger]]] = False
        threatened[weaker] = False
        undecided = kept[stronger] & kept[weaker]
        stronger, weaker = stronger[undecided], weaker[undecided]
    return ranked[kept]
