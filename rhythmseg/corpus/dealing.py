"""Dealing groups of recordings into parts, so that each part gets its share of the time and of every class."""

import random
from collections.abc import Sequence

import numpy as np

from rhythmseg.config import parse_fold
from rhythmseg.corpus.recording import PARTS, Recording
from rhythmseg.timeline.segments import Segment

SHARES = (0.7, 0.15, 0.15)
TRIES = 200
UNTRAINED_COST = 10  # A class that is never trained on is this much worse than one that is never scored.


def groups_needed(fold: str | None) -> int:
    if not fold:
        return len(PARTS)
    _, folds = parse_fold(fold)
    return 4 if folds == 2 else folds  # The other one of two folds must hold both train and val.


def balanced_split(groups: Sequence[Sequence[Recording]], fold: str | None) -> list[str]:
    """The split of each group."""
    seconds = np.array([sum(recording.checked_for_any.seconds for recording in group) for group in groups])
    counts = _label_counts(groups)
    if not fold:
        parts = _deal(seconds, counts, SHARES)
        if _tests_one_class_of_several(parts, counts) and len(groups) >= 2 * len(PARTS):
            parts = _deal(seconds, counts, SHARES, fewest_groups=2)
        return [PARTS[part] for part in parts]

    number, folds = parse_fold(fold)
    fold_of_group = _deal(seconds, counts, [1 / folds] * folds, fewest_groups=groups_needed(fold) // folds)
    is_untested = fold_of_group != number - 1
    train_and_val_shares = [share / sum(SHARES[:2]) for share in SHARES[:2]]
    parts = np.full(len(groups), PARTS.index("test"))
    parts[is_untested] = _deal(seconds[is_untested], counts[is_untested], train_and_val_shares)
    return [PARTS[part] for part in parts]


def _tests_one_class_of_several(parts: np.ndarray, counts: np.ndarray) -> bool:
    tested = counts[parts == PARTS.index("test")].sum(0)
    return np.count_nonzero(tested) == 1 < len(tested)


def shuffled_order(count: int, shuffler: random.Random) -> np.ndarray:
    """Unlike NumPy's generators and `shuffle`, `random()` is the same in every version."""
    return np.argsort([shuffler.random() for _ in range(count)])


def _label_counts(groups: Sequence[Sequence[Recording]]) -> np.ndarray:
    """Groups by classes."""
    labels_of_groups = [[each.label for recording in group for each in _labels(recording)] for group in groups]
    classes = sorted({label for labels in labels_of_groups for label in labels})
    columns = {label: column for column, label in enumerate(classes)}
    counts = np.zeros((len(groups), len(classes)))
    for row, labels in enumerate(labels_of_groups):
        for label in labels:
            counts[row, columns[label]] += 1
    return counts


def _labels(recording: Recording) -> list[Segment]:
    """Single accepted events would not be scored."""
    if recording.checked is None:
        return recording.segments
    return [segment for segment in recording.segments if recording.is_checked(segment)]


def _deal(seconds: np.ndarray, counts: np.ndarray, shares: Sequence[float], fewest_groups: int = 1) -> np.ndarray:
    """A part for each group: of many shuffles, the one nearest to `shares` with the fewest classes missing."""
    shuffler = random.Random(0)
    deals = []
    for _ in range(TRIES):
        order = shuffled_order(len(seconds), shuffler)
        parts = np.empty(len(seconds), int)
        parts[order] = _cut(seconds[order], seconds.sum(), shares, fewest_groups)
        deals.append(parts)
    return min(deals, key=lambda parts: _cost(parts, seconds, counts, np.array(shares)))


def _cut(seconds: np.ndarray, total: float, shares: Sequence[float], fewest_groups: int) -> np.ndarray:
    """The part of each group, when the groups lie end to end and each goes to the share that holds its middle."""
    middles = (seconds.cumsum() - seconds / 2) / total
    parts = np.zeros(len(seconds), int)
    first_group = 0
    for part in range(1, len(shares)):
        earliest = first_group + fewest_groups
        latest = len(seconds) - (len(shares) - part) * fewest_groups
        first_group = int(np.clip(middles.searchsorted(np.cumsum(shares)[part - 1]), earliest, latest))
        parts[first_group:] = part
    return parts


def _cost(parts: np.ndarray, seconds: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> float:
    members = np.eye(len(shares))[parts].T  # Parts by groups, with 1 where the group is in the part.
    missing_classes = (members @ counts == 0).sum(axis=1)
    is_training = shares > 0.5
    cost_of_classes = (missing_classes * np.where(is_training, UNTRAINED_COST, 1)).sum()
    cost_of_time = np.abs(members @ seconds / seconds.sum() - shares).sum()
    return cost_of_classes + cost_of_time
