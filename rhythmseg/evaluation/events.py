"""Scores for events, with one-to-one matching: a second detection of one event is a false one."""

from collections.abc import Sequence

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torchmetrics import Metric

from rhythmseg.evaluation.means import Scores, by_class, ratio, unexpected
from rhythmseg.timeline.intervals import Intervals, overlaps

MAP_IOUS = [percent / 100 for percent in range(50, 100, 5)]
RECALLS = np.linspace(0, 1, 101)
NO_MATCH = -1


def match(reference: Intervals, estimate: Intervals, ious: Sequence[float]) -> np.ndarray:
    """Each estimate's reference at each IoU. In order of confidence, each takes its best free one."""
    estimates, references, overlap = overlaps(estimate, reference)
    # Equally confident estimates go by fit, so the order of a file's rows does not matter.
    order = np.lexsort((references, estimates, -overlap, -estimate.confidence[estimates]))
    partners = np.full((len(estimate), len(ious)), NO_MATCH)
    for column, least in enumerate(ious):
        pairs = order[overlap[order] >= least]
        matched: dict[int, int] = {}
        taken = set()
        for found, true in zip(estimates[pairs].tolist(), references[pairs].tolist()):
            if found not in matched and true not in taken:
                matched[found] = true
                taken.add(true)
        partners[list(matched), column] = list(matched.values())
    return partners


def active_seconds(events: Intervals, classes: int) -> np.ndarray:
    """How long each class sounds, counting overlaps once."""
    spread = events.end_to_end(events.end.max(initial=0) + 1)
    spread = spread[spread.start.argsort()]
    reached = np.maximum.accumulate(np.append(0, spread.end))
    return np.bincount(spread.label, reached[1:] - np.maximum(reached[:-1], spread.start), classes)


class EventScores(Metric):
    """For events after the thresholds."""

    full_state_update = False
    counts: Tensor  # For each class: true, found and matched.
    seconds: Tensor  # For each class: active in the reference, in the estimate and in either.
    edits: Tensor  # That turn the estimate's sequence of labels into the reference's.

    def __init__(self, labels: list[str]) -> None:
        super().__init__(sync_on_compute=False)
        self.labels = labels
        self.add_state("counts", torch.zeros(3, len(labels), dtype=torch.int64), dist_reduce_fx="sum")
        self.add_state("seconds", torch.zeros(3, len(labels), dtype=torch.float64), dist_reduce_fx="sum")
        self.add_state("edits", torch.tensor(0), dist_reduce_fx="sum")

    def update(self, reference: Intervals, estimate: Intervals) -> None:
        classes, matched = len(self.labels), estimate[match(reference, estimate, [0.5])[:, 0] != NO_MATCH]
        counts = [np.bincount(events.label, minlength=classes) for events in (reference, estimate, matched)]
        seconds = [
            active_seconds(events, classes) for events in (reference, estimate, Intervals.join([reference, estimate]))
        ]
        self.counts += torch.from_numpy(np.array(counts))
        self.seconds += torch.from_numpy(np.array(seconds))
        self.edits += Levenshtein.distance(
            *(each.in_order().label.tolist() for each in (reference, estimate)), score_hint=64
        )

    def compute(self) -> Scores:
        (true, found, hits), (true_seconds, found_seconds, either) = self.counts.numpy(), self.seconds.numpy()
        total = true_seconds + found_seconds
        scores: Scores = {}
        for name, values in {
            "f1": ratio(2 * hits, true + found),
            "precision": ratio(hits, found),
            "recall": ratio(hits, true),
            # The time line that classes share costs digits; a perfect estimate still scores exactly 1.
            "frame_f1": ratio(2 * (total - either), total).round(7).clip(0, 1),
            "count_error": ratio(abs(found - true), true),
        }.items():
            scores |= by_class(name, values, self.labels, true > 0)
        scores["syllable_error_rate"] = float(self.edits.item() / true.sum()) if true.any() else None
        for name, counts in ("true_count", true), ("found_count", found):
            scores |= {name: int(counts.sum())} | {f"{name}/{label}": int(n) for label, n in zip(self.labels, counts)}
        return scores | unexpected("unexpected_count", found, self.labels, true > 0)


class MeanAveragePrecision(Metric):
    """COCO's 101-point average precision on a line, for events before any confidence threshold."""

    full_state_update = False
    true: Tensor
    detections: list[Tensor]  # Rows of class, confidence, and whether it is a hit at each IoU.

    def __init__(self, labels: list[str]) -> None:
        super().__init__(sync_on_compute=False)
        self.labels = labels
        self.add_state("true", torch.zeros(len(labels), dtype=torch.int64), dist_reduce_fx="sum")
        self.add_state("detections", [], dist_reduce_fx="cat")

    def update(self, reference: Intervals, estimate: Intervals) -> None:
        self.true += torch.from_numpy(np.bincount(reference.label, minlength=len(self.labels)))
        rows = np.column_stack([estimate.label, estimate.confidence, match(reference, estimate, MAP_IOUS) != NO_MATCH])
        self.detections.append(torch.from_numpy(rows).float())

    def precisions(self) -> np.ndarray:
        """(classes, IoUs, recalls): the best precision at that recall or a higher one."""
        rows = np.concatenate(
            [np.zeros((0, 2 + len(MAP_IOUS)), np.float32), *(each.numpy() for each in self.detections)]
        )
        rows, true = rows[np.lexsort((-rows[:, 1], rows[:, 0]))], self.true.numpy()
        precisions = np.zeros((len(self.labels), len(MAP_IOUS), len(RECALLS)))
        for label, own in enumerate(np.split(rows, rows[:, 0].searchsorted(np.arange(1, len(self.labels))))):
            if true[label] and len(own):
                # Equal confidences pass a threshold together, so they make one point of the curve.
                points = np.flatnonzero(np.append(own[1:, 1] != own[:-1, 1], True))
                hits = own[:, 2:].cumsum(0, dtype=float)[points].T
                best_from_here = np.zeros((len(MAP_IOUS), len(points) + 1))
                best_from_here[:, :-1] = np.maximum.accumulate((hits / (points + 1))[:, ::-1], 1)[:, ::-1]
                for column, recalls in enumerate(hits / true[label]):
                    precisions[label, column] = best_from_here[column, recalls.searchsorted(RECALLS)]
        return precisions

    def compute(self) -> Scores:
        precisions, present = self.precisions().mean(2), self.true.numpy() > 0
        scores = by_class("map", precisions.mean(1), self.labels, present)
        for percent in 50, 75:
            scores |= by_class(f"map{percent}", precisions[:, MAP_IOUS.index(percent / 100)], self.labels, present)
        return scores
