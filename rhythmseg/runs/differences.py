"""Whether one config is better than another, from runs that were scored on the same data."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from rhythmseg.runs.results import Result

FEWEST_PAIRS = 3
Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    """One config's score less another's.

    Args:
        mean: Over the pairs.
        pairs: How many folds, or else seeds, both configs have.
        interval: The ends of a 95% interval, if the pairs allow one.
        meaning: A sentence on what the interval covers, or on why there is none.
    """

    mean: float
    pairs: int
    interval: Interval | None
    meaning: str


def paired_difference(ours: list[Result], theirs: list[Result], part: str, score: str) -> Difference | None:
    """Runs pair up if they have the same seed, and were scored on the same data."""
    our_scores, their_scores = _by_data_and_seed(ours, part, score), _by_data_and_seed(theirs, part, score)
    by_data = defaultdict(list)
    for (data, seed), value in our_scores.items():
        if (data, seed) in their_scores:
            by_data[data].append(value - their_scores[data, seed])
    if not by_data:
        return None

    folds = ours[0].folds
    if len(by_data) > 1 and folds:
        # Seeds within a fold are not further samples of the music, so each fold counts once.
        differences = np.array([np.mean(values) for values in by_data.values()])
        interval = interval_over_folds(differences, folds)
        meaning = "An interval over folds allows for the choice of recordings and for the seed."
        if part == "val":  # Unlike the test sets, the folds' validation sets overlap.
            interval, meaning = None, "Folds share validation recordings, so they give no interval on that split."
    else:
        differences = np.concatenate(list(by_data.values()))
        interval = student_interval(differences, 1 / len(differences))
        meaning = (
            "An interval over seeds holds for these recordings only. "
            "To allow for the choice of recordings too, run data.fold=all/5."
        )
    if len(differences) < FEWEST_PAIRS:
        meaning = f"An interval needs {FEWEST_PAIRS} folds or seeds that both configs have."
    return Difference(float(differences.mean()), len(differences), interval, meaning)


def interval_over_folds(differences: np.ndarray, folds: int) -> Interval | None:
    """Folds share training data, so they vary less than new data would. This is Nadeau and Bengio's correction."""
    test_over_training = 1 / (folds - 1)
    return student_interval(differences, 1 / len(differences) + test_over_training)


def student_interval(differences: np.ndarray, variance_share: float) -> Interval | None:
    """`variance_share` is the variance of their mean, over their own variance."""
    if len(differences) < FEWEST_PAIRS or not np.ptp(differences):
        return None
    reach = stdtrit(len(differences) - 1, 0.975) * np.sqrt(variance_share * differences.var(ddof=1))
    return float(differences.mean() - reach), float(differences.mean() + reach)


def _by_data_and_seed(results: list[Result], part: str, score: str) -> dict[tuple, float]:
    scores = {(each.data_hash(part), each.config["seed"]): each.metrics.get(f"{part}/{score}") for each in results}
    return {key: value for key, value in scores.items() if value is not None}
