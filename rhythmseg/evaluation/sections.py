"""Scores for sections, measured in exact time. Unlabelled time counts in none of them."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from rhythmseg.evaluation.means import Scores, by_class, ratio, unexpected
from rhythmseg.timeline.evidence import Frames
from rhythmseg.timeline.intervals import LONGEST_GAP, UNLABELLED, Intervals

TOLERANCES = (0.5, 3)


class SectionScores(Metric):
    full_state_update = False
    seconds: Tensor  # Reference class by estimated class. The last column is time that the estimate leaves out.
    boundaries: Tensor  # True, found, then hits at each tolerance.
    squared_error: Tensor  # Sum and count.

    def __init__(self, labels: list[str]) -> None:
        super().__init__(sync_on_compute=False)
        self.labels = labels
        sizes = {"seconds": (len(labels), len(labels) + 1), "boundaries": (2 + len(TOLERANCES),), "squared_error": (2,)}
        for name, size in sizes.items():
            self.add_state(name, torch.zeros(size, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, reference: Intervals, estimate: Intervals, frames: Frames | None = None) -> None:
        edges = np.unique(np.concatenate([reference.start, reference.end, estimate.start, estimate.end]))
        true, found = reference.label_at(edges[:-1]), estimate.label_at(edges[:-1])
        start, end, true, found = (column[true != UNLABELLED] for column in (edges[:-1], edges[1:], true, found))
        np.add.at(self.seconds.numpy(), (true, found), end - start)

        joints, is_known = (end[:-1] + start[1:]) / 2, start[1:] - end[:-1] <= LONGEST_GAP
        true_changes, found_changes = (joints[is_known & (np.diff(labels) != 0)] for labels in (true, found))
        hits = [count_hits(true_changes, found_changes, tolerance) for tolerance in TOLERANCES]
        self.boundaries += torch.tensor([len(true_changes), len(found_changes), *hits])

        if frames:
            true = reference.label_at(frames.times)
            probabilities, true = frames.probabilities[true != UNLABELLED], true[true != UNLABELLED]
            # The sum of (p - one_hot)², which also holds for a true class that the model does not know.
            known = np.flatnonzero(true < len(frames.labels))
            error = np.square(probabilities).sum(dtype=float) - 2 * probabilities[known, true[known]].sum(dtype=float)
            self.squared_error += torch.from_numpy(np.array([error + len(true), probabilities.size]))

    def compute(self) -> Scores:
        seconds = self.seconds.numpy()
        both, true, found = seconds.diagonal(), seconds.sum(1), seconds.sum(0)[:-1]
        scores = by_class("iou", ratio(both, true + found - both), self.labels, true > 0)
        scores["pixel_accuracy"] = float(both.sum() / true.sum()) if true.any() else None
        scores |= by_class("frame_f1", ratio(2 * both, true + found), self.labels, true > 0)
        error, count = self.squared_error.tolist()
        if count:
            scores["mse"] = error / count
        true_changes, found_changes, *hits = self.boundaries.tolist()
        changes = true_changes + found_changes
        for tolerance, hit in zip(TOLERANCES, hits):
            scores[f"boundary_f1_{tolerance}s"] = 2 * hit / changes if changes else None
        return scores | unexpected("unexpected_seconds", found, self.labels, true > 0)


def count_hits(true: np.ndarray, found: np.ndarray, tolerance: float) -> int:
    """The largest one-to-one matching. On a line, pairing from left to right achieves it."""
    hits, next_free = 0, 0
    for first, last in zip(found.searchsorted(true - tolerance), found.searchsorted(true + tolerance, "right")):
        if (taken := max(first, next_free)) < last:
            hits, next_free = hits + 1, taken + 1
    return hits
