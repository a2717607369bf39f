"""From evidence to intervals."""

import numpy as np

from rhythmseg.evidence import Frames
from rhythmseg.intervals import Intervals, overlaps
from rhythmseg.timing import DECIMALS


def sections(frames: Frames) -> Intervals:
    """Runs of the most probable class. They tile the recording."""
    best = frames.probabilities.argmax(1)
    first = np.flatnonzero(np.diff(best, prepend=-1))
    last = np.append(first[1:], len(best))
    return _runs(frames.edges, first, last, best[first], frames.probabilities.max(1))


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
