"""How far a test score might lie from the score on many more recordings of the same kind.

benchmarks/intervals.py measures how often these intervals hold the true score.
"""

from collections import defaultdict

import numpy as np
from scipy.special import expit, logit, stdtrit

from rhythmseg.evaluation.scorer import Scored, Scorer
from rhythmseg.evaluation.tally import Scores
from rhythmseg.progress import progress

FEWEST_UNITS = 10
MOST_GROUPS = 40  # More units than this are left out several at a time, so that time grows only with the corpus.
SHARES = {"iou", "pixel_accuracy", "frame_f1", "boundary_f1_0.5s", "boundary_f1_3s", "accuracy", "clip_f1", "roc_auc"}
SHARES |= {"f1", "precision", "recall", "map", "map50", "map75"}
ERROR_RATES = {"syllable_error_rate"}  # count_error has no interval: it shrinks as the test set grows.


def intervals(scorer: Scorer, unit: str) -> Scores:
    """The ends of a 95% interval for each overall score that has one. `unit` is performer, piece or recording."""
    units = defaultdict(list)
    for each in scorer.scored:
        units[each.recording.name if unit == "recording" else getattr(each.recording, unit)].append(each)
    if len(units) < FEWEST_UNITS:
        return {}
    without_each = _scores_without_each(scorer.labels, list(units.values()))
    ends: Scores = {}
    for name, score in scorer.scores().items():
        values = [scores.get(name) for scores in without_each]
        if name not in SHARES | ERROR_RATES or None in (score, *values):
            continue
        reach = jackknife_reach(np.array(values))
        if (
            reach < 1e-9 or score == 0 or (score == 1 and name in SHARES)
        ):  # With no spread to go by, any interval would be made up.
            continue
        interval = _share_interval if name in SHARES else _error_rate_interval
        ends[f"{name}_ci_low"], ends[f"{name}_ci_high"] = interval(score, reach, len(units))
    return ends


def jackknife_reach(without_each: np.ndarray) -> float:
    """Half the width of Student's 95% interval, from the scores with each unit left out in turn."""
    count = len(without_each)
    standard_error = np.sqrt((count - 1) * without_each.var())
    return float(stdtrit(count - 1, 0.975) * standard_error)


def _share_interval(score: float, reach: float, units: int) -> tuple[float, float]:
    """On the logit scale, since a score near 1 can fall further than it can rise.

    A few units seldom include the rare one on which a model fails, so the low end allows for one more that scores 0.
    """
    logit_reach = reach / (score * (1 - score))
    low = expit(logit(score) - logit_reach)
    high = expit(logit(score) + logit_reach)
    return float(low * units / (units + 1)), float(high)


def _error_rate_interval(rate: float, reach: float, units: int) -> tuple[float, float]:
    """On the log scale. The high end allows for one more unit that is all wrong."""
    low = rate * np.exp(-reach / rate)
    high = rate * np.exp(reach / rate)
    return float(low), float(high + 1 / (units + 1))


def _scores_without_each(labels: list[str], units: list[list[Scored]]) -> list[Scores]:
    groups = min(len(units), MOST_GROUPS)
    scores = []
    for left_out in progress(range(groups), "Estimating intervals"):
        rest = [each for number, unit in enumerate(units) if number % groups != left_out for each in unit]
        scores.append(Scorer(labels, rest).scores())
    return scores
