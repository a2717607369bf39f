"""How far two annotators agree. Neither is the reference: swapping them changes no score."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rhythmseg.corpus.pairing import Pair
from rhythmseg.corpus.recording import Recording
from rhythmseg.evaluation.events import MATCH_IOU, NO_MATCH, match
from rhythmseg.evaluation.sections import TOLERANCES, count_hits
from rhythmseg.evaluation.tally import Scores, by_class, ratio
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, changes_of_label, cut_together
from rhythmseg.timeline.stretches import Stretches
from rhythmseg.timeline.timing import DECIMALS

LabelPair = tuple[str | None, str | None]  # Each annotator's label. None is an event that one did not mark.


@dataclass(frozen=True)
class Disagreement:
    file: str
    start: float
    end: float
    labels: LabelPair


@dataclass
class Agreement:
    """What a comparison finds.

    Args:
        scores: Overall, and for each label as `name/label`.
        confusions: The seconds or events that got each pair of labels, equal pairs included.
        disagreements: In order of recording and time.
        compared_seconds: The time that both have dealt with. Infinite if a recording's length is not known.
        unshared: For each annotator, the seconds of sections or the events that lie outside that time.
    """

    scores: Scores = field(default_factory=dict)
    confusions: Counter[LabelPair] = field(default_factory=Counter)
    disagreements: list[Disagreement] = field(default_factory=list)
    compared_seconds: float = 0.0
    unshared: list[float] = field(default_factory=lambda: [0, 0])


def cohens_kappa(seconds: np.ndarray) -> float | None:
    """From a square table of confusions. It does not exist if both only ever gave one and the same label."""
    if np.count_nonzero(seconds.sum(0) + seconds.sum(1)) < 2:
        return None
    shares = seconds / seconds.sum()
    by_chance = shares.sum(0) @ shares.sum(1)
    return float((shares.trace() - by_chance) / (1 - by_chance))


def agree_on_sections(pairs: Sequence[Pair], labels: list[str]) -> Agreement:
    """Over the time that both have labelled. Rows that carry on with the same label are one section."""
    result = Agreement()
    seconds = np.zeros((len(labels), len(labels)))
    changes = []
    for pair in pairs:
        sides = [Intervals.of(recording.segments, labels) for recording in pair]
        checked = pair[0].checked_for_each(labels) & pair[1].checked_for_each(labels)
        start, end, (first, second) = cut_together(*(checked.parts_of(side) for side in sides))
        is_shared = (first != UNLABELLED) & (second != UNLABELLED)
        start, end, first, second = start[is_shared], end[is_shared], first[is_shared], second[is_shared]

        np.add.at(seconds, (first, second), end - start)
        changes.append((changes_of_label(start, end, first), changes_of_label(start, end, second)))
        result.disagreements += _differing_stretches(_name(pair), start, end, first, second, labels)
        for number, side in enumerate(sides):
            result.unshared[number] += max(0.0, Stretches.under(side).seconds - float((end - start).sum()))

    result.compared_seconds = float(seconds.sum())
    for first_label, second_label in np.argwhere(seconds):
        result.confusions[labels[first_label], labels[second_label]] = seconds[first_label, second_label].item()
    result.scores["kappa"] = cohens_kappa(seconds)
    result.scores["same_label"] = float(seconds.trace() / seconds.sum()) if seconds.any() else None
    result.scores |= _boundary_scores(changes)
    for number, label in enumerate(labels):
        result.scores[f"kappa/{label}"] = cohens_kappa(_against_the_rest(seconds, number))
    return result


def agree_on_events(pairs: Sequence[Pair], labels: list[str]) -> Agreement:
    """Each label counts in the time that both have checked for it."""
    result = Agreement()
    totals, agreed = np.zeros(len(labels)), np.zeros(len(labels))
    start_deviations, end_deviations = [], []
    for pair in pairs:
        checked = _checked_by_both(pair, labels)
        first, second = (_events_in(checked, recording, labels) for recording in pair)
        result.compared_seconds += Stretches.of(each for time in checked for each in time).seconds
        for number, events in enumerate([first, second]):
            result.unshared[number] += len(pair[number].segments) - len(events)
            totals += np.bincount(events.label, minlength=len(labels))

        first_rows, second_rows = _matched_rows(first, second)
        agreed += np.bincount(first.label[first_rows], minlength=len(labels))
        start_deviations.append(abs(first.start[first_rows] - second.start[second_rows]))
        end_deviations.append(abs(first.end[first_rows] - second.end[second_rows]))
        unmatched = _without(first, first_rows), _without(second, second_rows)
        result.disagreements += _differing_events(_name(pair), *unmatched, labels)

    result.confusions.update({(label, label): int(count) for label, count in zip(labels, agreed) if count})
    result.confusions.update(disagreement.labels for disagreement in result.disagreements)
    result.scores = by_class("f1", ratio(2 * agreed, totals), labels, totals > 0)
    result.scores["pooled_f1"] = float(2 * agreed.sum() / totals.sum()) if totals.any() else None
    result.scores |= _deviation_scores("start", start_deviations)
    result.scores |= _deviation_scores("end", end_deviations)
    return result


def _name(pair: Pair) -> str:
    """The fuller one: a side with no audio beside it knows no ending such as .wav."""
    return max((recording.name for recording in pair), key=lambda name: (len(name), name))


def _against_the_rest(seconds: np.ndarray, label: int) -> np.ndarray:
    is_label = np.arange(len(seconds)) == label
    groups = np.array([is_label, ~is_label], float)
    return groups @ seconds @ groups.T


def _differing_stretches(
    file: str, start: np.ndarray, end: np.ndarray, first: np.ndarray, second: np.ndarray, labels: list[str]
) -> list[Disagreement]:
    found: list[Disagreement] = []
    for piece in np.flatnonzero(first != second):
        given = labels[first[piece]], labels[second[piece]]
        carries_on = found and found[-1].labels == given and found[-1].end == start[piece]
        begins = found.pop().start if carries_on else start[piece].item()
        found.append(Disagreement(file, begins, end[piece].item(), given))
    return found


def _boundary_scores(changes: list[tuple[np.ndarray, np.ndarray]]) -> Scores:
    """`changes` holds both annotators' changes of label, for each recording."""
    scores: Scores = {}
    total = sum(len(first) + len(second) for first, second in changes)
    ticks = 10**DECIMALS  # In whole numbers, a distance of exactly the tolerance is a hit from either side.
    in_ticks = [((first * ticks).round(), (second * ticks).round()) for first, second in changes]
    for tolerance in TOLERANCES:
        hits = sum(count_hits(first, second, tolerance * ticks) for first, second in in_ticks)
        scores[f"boundary_f1_{tolerance}s"] = 2 * hits / total if total else None
    deviations = []
    for first, second in changes:
        if len(first) and len(second):
            deviations += [_to_nearest(first, second), _to_nearest(second, first)]
    return scores | _deviation_scores("boundary", deviations)


def _to_nearest(times: np.ndarray, others: np.ndarray) -> np.ndarray:
    following = others.searchsorted(times)
    before = others[(following - 1).clip(min=0)]
    after = others[following.clip(max=len(others) - 1)]
    return np.minimum(abs(times - before), abs(times - after))


def _deviation_scores(name: str, parts: list[np.ndarray]) -> Scores:
    deviations = np.concatenate([np.zeros(0), *parts])
    median, high = np.percentile(deviations, [50, 90]).round(DECIMALS).tolist() if len(deviations) else (None, None)
    return {f"{name}_deviation_median": median, f"{name}_deviation_90": high}


def _checked_by_both(pair: Pair, labels: list[str]) -> list[Stretches]:
    """For each label."""
    first, second = pair
    if first.checked is None and second.checked is None:
        return [first.checked_time() & second.checked_time()] * len(labels)
    return [first.checked_time(label) & second.checked_time(label) for label in labels]


def _events_in(checked: list[Stretches], recording: Recording, labels: list[str]) -> Intervals:
    """In a fixed order and equally confident, so that the matching depends on nothing but their times."""
    events = Intervals.of(recording.segments, labels)
    parts = [Intervals.unnamed([])]
    for label in np.unique(events.label):
        _, inside = checked[label].counted(events[events.label == label])
        parts.append(inside)
    counted = Intervals.join(parts).in_order()
    return replace(counted, confidence=np.ones(len(counted)))


def _matched_rows(first: Intervals, second: Intervals) -> tuple[np.ndarray, np.ndarray]:
    """One to one, the best overlaps first."""
    partners = match(first, second, [MATCH_IOU])[:, 0]
    second_rows = np.flatnonzero(partners != NO_MATCH)
    return partners[second_rows], second_rows


def _without(events: Intervals, rows: np.ndarray) -> Intervals:
    return events[np.delete(np.arange(len(events)), rows)]


def _as_one_label(events: Intervals) -> Intervals:
    return replace(events, label=np.zeros_like(events.label))


def _differing_events(file: str, first: Intervals, second: Intervals, labels: list[str]) -> list[Disagreement]:
    """Of the events that found no partner, two that would match but for their labels are one disagreement."""
    first_rows, second_rows = _matched_rows(_as_one_label(first), _as_one_label(second))
    found = []
    for one, other in zip(first_rows, second_rows):
        start = min(first.start[one], second.start[other]).item()
        end = max(first.end[one], second.end[other]).item()
        found.append(Disagreement(file, start, end, (labels[first.label[one]], labels[second.label[other]])))
    for event in _without(first, first_rows).segments(labels):
        found.append(Disagreement(file, event.start, event.end, (event.label, None)))
    for event in _without(second, second_rows).segments(labels):
        found.append(Disagreement(file, event.start, event.end, (None, event.label)))
    return sorted(found, key=lambda each: (each.start, each.end))
