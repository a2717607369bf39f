"""Scores for events, with one-to-one matching: a second detection of one event is a false one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from rhythmseg.evaluation.reliability import Verdicts, binned, calibration_scores
from rhythmseg.evaluation.tally import Scores, Tally, by_class, ratio, unexpected
from rhythmseg.timeline.intervals import Intervals, overlaps

MATCH_IOU = 0.5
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
    newly_covered = reached[1:] - np.maximum(reached[:-1], spread.start)
    return np.bincount(spread.label, newly_covered, classes)


@dataclass(frozen=True)
class EventTally(Tally):
    """For events after the thresholds."""

    counts: np.ndarray  # For each class: true, found and matched.
    seconds: np.ndarray  # For each class: active in the reference, in the estimate and in either.
    edits: np.ndarray  # That turn the estimate's sequence of labels into the reference's.
    reliability: np.ndarray  # As `binned` gives it.

    def scores(self, labels: list[str]) -> Scores:
        true, found, hits = self.counts
        true_seconds, found_seconds, either_seconds = self.seconds
        total_seconds = true_seconds + found_seconds
        # The timeline that classes share costs digits; a perfect estimate still scores exactly 1.
        frame_f1 = ratio(2 * (total_seconds - either_seconds), total_seconds).clip(0, 1).round(7)
        on_either_side = true + found > 0

        scores = by_class("f1", ratio(2 * hits, true + found), labels, on_either_side)
        scores |= by_class("precision", ratio(hits, found), labels, on_either_side)
        scores |= by_class("recall", ratio(hits, true), labels, true > 0)
        scores |= by_class("frame_f1", frame_f1, labels, on_either_side)
        scores |= by_class("count_error", abs(found - true) / true.clip(min=1), labels, on_either_side)
        scores["syllable_error_rate"] = float(self.edits / true.sum()) if true.any() else None
        scores |= calibration_scores(self.reliability)
        for name, counts in ("true_count", true), ("found_count", found):
            scores[name] = int(counts.sum())
            scores |= {f"{name}/{label}": count for label, count in zip(labels, counts.tolist())}
        return scores | unexpected("unexpected_count", found, labels, true)


def judge_events(estimate: Intervals, reference: Intervals) -> Verdicts:
    is_matched = match(reference, estimate, [MATCH_IOU])[:, 0] != NO_MATCH
    return Verdicts(estimate.confidence, is_matched, np.ones(len(estimate)))


def tally_events(estimate: Intervals, reference: Intervals, *, classes: int) -> EventTally:
    verdicts = judge_events(estimate, reference)
    matched = estimate[verdicts.is_right]
    either = Intervals.join([reference, estimate])
    counts = [np.bincount(events.label, minlength=classes) for events in (reference, estimate, matched)]
    seconds = [active_seconds(events, classes) for events in (reference, estimate, either)]
    true_order = reference.in_order().label.tolist()
    found_order = estimate.in_order().label.tolist()
    edits = Levenshtein.distance(true_order, found_order, score_hint=64)
    return EventTally(np.array(counts), np.array(seconds, float), np.array(edits), binned(verdicts))


@dataclass(frozen=True)
class RankingTally(Tally):
    """For COCO's 101-point average precision on a line, over candidates before any confidence threshold."""

    true: np.ndarray  # The count of each class in the reference.
    candidates: np.ndarray  # Rows of class, confidence, and whether it is a hit at each IoU.

    listed = ("candidates",)

    def precisions(self) -> np.ndarray:
        """(classes, IoUs, recalls): the best precision at that recall or a higher one."""
        label, confidence = self.candidates[:, 0], self.candidates[:, 1]
        ranked = self.candidates[np.lexsort((-confidence, label))]
        first_rows = ranked[:, 0].searchsorted(np.arange(1, len(self.true)))
        precisions = np.zeros((len(self.true), len(MAP_IOUS), len(RECALLS)))
        for number, own in enumerate(np.split(ranked, first_rows)):
            if len(own) and self.true[number]:
                precisions[number] = _precision_curves(own[:, 1], own[:, 2:], self.true[number])
        return precisions

    def scores(self, labels: list[str]) -> Scores:
        average_precisions = self.precisions().mean(2)
        scores = by_class("map", average_precisions.mean(1), labels, self.true > 0)
        for percent in 50, 75:
            at_this_iou = average_precisions[:, MAP_IOUS.index(percent / 100)]
            scores |= by_class(f"map{percent}", at_this_iou, labels, self.true > 0)
        return scores


def tally_ranking(candidates: Intervals, reference: Intervals, *, classes: int) -> RankingTally:
    is_hit = match(reference, candidates, MAP_IOUS) != NO_MATCH
    rows = np.column_stack([candidates.label, candidates.confidence, is_hit])
    return RankingTally(np.bincount(reference.label, minlength=classes), rows.astype(np.float32))


def _precision_curves(confidence: np.ndarray, is_hit: np.ndarray, true_count: int) -> np.ndarray:
    """(IoUs, recalls) for one class's candidates, which come in order of falling confidence."""
    # Equal confidences pass a threshold together, so they make one point of the curve.
    points = np.flatnonzero(np.append(confidence[1:] != confidence[:-1], True))
    curves = []
    for hits in is_hit.cumsum(0, dtype=float)[points].T:
        precision = hits / (points + 1)
        best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
        first_with_that_recall = (hits / true_count).searchsorted(RECALLS)
        curves.append(np.append(best_from_here, 0)[first_with_that_recall])
    return np.array(curves)
