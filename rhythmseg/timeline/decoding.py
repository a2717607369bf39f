"""From evidence to intervals."""

import numpy as np

from rhythmseg.timeline.calibration import log_odds
from rhythmseg.timeline.evidence import Candidates, Frames
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, overlaps
from rhythmseg.timeline.timing import DECIMALS

CLOSEST_CHANGES = 1.0  # Seconds.
LEAST_COST = 0.25  # Of a change that is certain, in units of `change_cost`.
TINY = 1e-6
PIECES_AT_ONCE = 256
FOREIGN_EXCESS = (0, 0.5, 2.5)  # Log odds above the threshold.
FOREIGN_POWERS = (1, 6, 20)  # To which a score is raised there. So 0.9 becomes 0.53, and then 0.12.


def sections(frames: Frames, best: np.ndarray | None = None) -> Intervals:
    """Runs of the `best` class in each frame, which by default is the most probable. UNLABELLED frames are gaps."""
    best = frames.probabilities.argmax(1) if best is None else best
    first = np.flatnonzero(np.diff(best, prepend=best[:1] - 1))
    last = np.append(first[1:], len(best))
    runs = _runs(frames.edges, first, last, best[first], frames.probabilities[np.arange(len(best)), best])
    return runs[runs.label != UNLABELLED]


def whole_sections(frames: Frames, change_cost: np.ndarray, foreign: np.ndarray | None = None) -> Intervals:
    """Sections that start only at peaks of `changes`, each labelled by all the evidence in it.

    A section earns its class's log probability for every second. Starting one costs `change_cost` times the surprise of
    a change there. So a short section with clear ends survives, and a doubt within a long one does not.

    "None of these" competes as one more class, if the evidence has it. `foreign` is its threshold against each class.
    """
    assert frames.changes is not None
    first_frames = np.append(0, _peaks(frames.changes, max(1, frames.grid.frames(CLOSEST_CHANGES))))
    if frames.foreign is not None and foreign is not None:
        change_cost = np.append(change_cost, change_cost.mean())
    earnings = _earnings(frames, first_frames, foreign)
    surprise = -np.log(frames.changes[first_frames, None] + TINY)
    labels = best_path(earnings, costs=(LEAST_COST + surprise) * change_cost)
    labels[labels == len(frames.labels)] = UNLABELLED
    lengths = np.diff(first_frames, append=len(frames.changes))
    return sections(frames, np.repeat(labels, lengths))


def _earnings(frames: Frames, first_frames: np.ndarray, foreign: np.ndarray | None) -> np.ndarray:
    """Pieces by classes. A few pieces are taken at a time, so that the evidence is never copied whole."""
    edges = np.append(first_frames, len(frames.probabilities))
    parts = []
    for piece in range(0, len(first_frames), PIECES_AT_ONCE):
        own_edges = edges[piece : piece + PIECES_AT_ONCE + 1]
        rows = slice(own_edges[0], own_edges[-1])
        log_probabilities = np.log(frames.probabilities[rows] + TINY)
        if frames.foreign is not None and foreign is not None:
            log_probabilities = _with_none_of_these(log_probabilities, frames.foreign[rows], foreign)
        parts.append(np.add.reduceat(log_probabilities, own_edges[:-1] - rows.start, dtype=float))
    return np.concatenate(parts) * frames.grid.frame_seconds


def _with_none_of_these(log_probabilities: np.ndarray, foreign: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """It is weighed against each frame's best class, so that doubt between classes does not count for it."""
    best = log_probabilities.argmax(1)
    lead = log_odds(foreign) - log_odds(thresholds[best])
    lead[thresholds[best] == 1] = np.log(TINY)
    return np.column_stack([log_probabilities, log_probabilities.max(1) + lead])


def _peaks(values: np.ndarray, reach: int) -> np.ndarray:
    """The frames that are highest within `reach` on either side, and no nearer than that to an end."""
    is_highest = values == _highest_around(values, reach)
    has_risen = np.diff(values, prepend=1) > 0  # Of a plateau, only the first frame counts.
    peaks = np.flatnonzero(is_highest & has_risen)
    return peaks[(peaks >= reach) & (peaks <= len(values) - reach)]


def _highest_around(values: np.ndarray, reach: int) -> np.ndarray:
    """As SciPy's `maximum_filter1d`, whose import takes longer than a short prediction."""
    highest = np.pad(values, reach, "edge")
    width, wanted = 1, 2 * reach + 1
    while width < wanted:
        step = min(width, wanted - width)
        highest = np.maximum(highest[:-step], highest[step:])
        width += step
    return highest


def best_path(earnings: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Viterbi: the class of each piece that earns most, where changing to a class at a piece has a cost."""
    totals = earnings[0]  # Of the best path so far that ends in each class.
    leaders = np.zeros(len(earnings), int)  # The class that led just before each piece.
    changed = np.zeros(earnings.shape, bool)  # Whether the best path into a class came from that leader.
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
        switches = np.flatnonzero(np.diff(probabilities >= levels[label], prepend=False, append=False))
        on, off = switches[::2], switches[1::2]
        found.append(_runs(edges, on, off, np.full(len(on), label), probabilities))
    return Intervals.join(found)


def _runs(edges: np.ndarray, first: np.ndarray, last: np.ndarray, label: np.ndarray, values: np.ndarray) -> Intervals:
    """A run's confidence is the mean of its frames' values."""
    totals = np.zeros(len(values) + 1)
    totals[1:] = values
    totals.cumsum(out=totals)
    confidence = (totals[last] - totals[first]) / (last - first)
    return Intervals(edges[first], edges[last], label, confidence.round(DECIMALS))


def doubting_foreign(candidates: Candidates, thresholds: np.ndarray) -> Intervals:
    """In foreign sound only a find that is nearly certain stands, and the more foreign, the surer it must be."""
    if candidates.foreign is None:
        return candidates
    excess = log_odds(candidates.foreign) - log_odds(thresholds[candidates.label])
    power = np.interp(excess, FOREIGN_EXCESS, FOREIGN_POWERS)
    return Intervals(candidates.start, candidates.end, candidates.label, (candidates.confidence**power).round(DECIMALS))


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
        is_winner = ~threatened[stronger]  # Nothing stronger is left that could remove it.
        kept[weaker[is_winner]] = False
        threatened[weaker] = False
        undecided = kept[stronger] & kept[weaker]
        stronger, weaker = stronger[undecided], weaker[undecided]
    return ranked[kept]
