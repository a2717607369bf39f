"""Scores for sections, measured in exact time. What the reference leaves unlabelled counts in none of them."""

from dataclasses import dataclass

import numpy as np

from rhythmseg.evaluation.reliability import Verdicts, binned, calibration_scores
from rhythmseg.evaluation.tally import Scores, Tally, by_class, ratio, unexpected
from rhythmseg.timeline.evidence import Frames
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, changes_of_label, cut_together

TOLERANCES = (0.5, 3)


@dataclass(frozen=True)
class SectionTally(Tally):
    seconds: np.ndarray  # Reference class by estimated class. The last column is time that the estimate leaves out.
    boundaries: np.ndarray  # True, found, then the hits at each tolerance.
    squared_error: np.ndarray  # Its sum, and the number of probabilities in it.
    reliability: np.ndarray  # As `binned` gives it.

    def scores(self, labels: list[str]) -> Scores:
        right = self.seconds.diagonal()
        true = self.seconds.sum(1)
        found = self.seconds.sum(0)[:-1]
        on_either_side = true + found > 0
        scores = by_class("iou", ratio(right, true + found - right), labels, on_either_side)
        scores["pixel_accuracy"] = float(right.sum() / true.sum()) if true.any() else None
        scores |= by_class("frame_f1", ratio(2 * right, true + found), labels, on_either_side)
        error, count = self.squared_error.tolist()
        if count:
            scores["mse"] = error / count
        true_changes, found_changes, *hits = self.boundaries.tolist()
        changes = true_changes + found_changes
        for tolerance, hit in zip(TOLERANCES, hits):
            scores[f"boundary_f1_{tolerance}s"] = 2 * hit / changes if changes else None
        scores |= calibration_scores(self.reliability)
        return scores | unexpected("unexpected_seconds", found, labels, true)


def tally_sections(
    estimate: Intervals, reference: Intervals, frames: Frames | None = None, *, classes: int
) -> SectionTally:
    """`frames` are the probabilities behind the estimate, if it came from a model."""
    start, end, (true, found) = cut_together(reference, estimate)
    is_labelled = true != UNLABELLED
    start, end, true, found = start[is_labelled], end[is_labelled], true[is_labelled], found[is_labelled]
    seconds = np.zeros((classes, classes + 1))
    np.add.at(seconds, (true, found), end - start)

    true_changes = changes_of_label(start, end, true)
    found_changes = changes_of_label(start, end, found)
    hits = [count_hits(true_changes, found_changes, tolerance) for tolerance in TOLERANCES]
    boundaries = np.array([len(true_changes), len(found_changes), *hits])
    squared_error = _squared_error(frames, reference) if frames else np.zeros(2)
    return SectionTally(seconds, boundaries, squared_error, binned(judge_sections(estimate, reference)))


def judge_sections(estimate: Intervals, reference: Intervals) -> Verdicts:
    """For the pieces of time that both sides label."""
    numbered = Intervals(estimate.start, estimate.end, np.arange(len(estimate)), estimate.confidence)
    start, end, (true, rows) = cut_together(reference, numbered)
    on_both_sides = (true != UNLABELLED) & (rows != UNLABELLED)
    found = estimate[rows[on_both_sides]]
    return Verdicts(found.confidence, found.label == true[on_both_sides], (end - start)[on_both_sides])


def count_hits(true: np.ndarray, found: np.ndarray, tolerance: float) -> int:
    """The largest one-to-one matching. On a line, pairing from left to right achieves it."""
    firsts_in_reach = found.searchsorted(true - tolerance)
    ends_of_reach = found.searchsorted(true + tolerance, "right")
    hits = 0
    next_free = 0
    for first, end in zip(firsts_in_reach, ends_of_reach):
        partner = max(first, next_free)
        if partner < end:
            hits += 1
            next_free = partner + 1
    return hits


def _squared_error(frames: Frames, reference: Intervals) -> np.ndarray:
    """The sum of (p - one_hot)², multiplied out so that it also holds for a class that the model does not know."""
    true = reference.label_at(frames.times)
    probabilities = frames.probabilities[true != UNLABELLED]
    true = true[true != UNLABELLED]
    is_known = np.flatnonzero(true < len(frames.labels))
    of_the_true_class = probabilities[is_known, true[is_known]].sum(dtype=float)
    error = np.square(probabilities).sum(dtype=float) - 2 * of_the_true_class + len(true)
    return np.array([error, probabilities.size])
