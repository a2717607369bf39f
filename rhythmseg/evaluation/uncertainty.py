"""How far a test score might lie from the score on many more recordings of the same kind."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, stdtrit

from rhythmseg.evaluation.scorer import Scored, Scorer
from rhythmseg.evaluation.tally import Scores
from rhythmseg.progress import progress

FEWEST_UNITS = 10
MOST_GROUPS = 40  # More units than this are left out several at a time, so that time grows only with the corpus.
UNBOUNDED = {"count_error", "syllable_error_rate", "mse"}


def intervals(scorer: Scorer, unit: str) -> Scores:
    """The ends of a 95% interval for each overall score that has one. `unit` is what was held out."""
    groups = _groups(scorer.scored, unit)
    if len(groups) < FEWEST_UNITS:
        return {}
    without_each = []
    for left_out in progress(groups, "Estimating intervals"):
        rest = [each for group in groups if group is not left_out for each in group]
        without_each.append(Scorer(scorer.labels, rest).scores())
    ends: Scores = {}
    for name, score in scorer.scores().items():
        if "/" in name or name.startswith("unexpected") or not isinstance(score, float):
            continue
        interval = jackknife_interval(score, [scores.get(name) for scores in without_each], name not in UNBOUNDED)
        if interval:
            ends[f"{name}_ci_low"], ends[f"{name}_ci_high"] = interval
    return ends


def jackknife_interval(
    score: float, without_each: Sequence[float | None], is_share: bool
) -> tuple[float, float] | None:
    count = len(without_each)
    if None in without_each:
        return None
    error = np.sqrt((count - 1) * np.var(np.array(without_each)))
    if error < 1e-12 or score <= 0 or (is_share and score >= 1):
        return None
    reach = stdtrit(count - 1, 0.975) * error
    if is_share:
        reach /= score * (1 - score)
        return float(expit(logit(score) - reach)), float(expit(logit(score) + reach))
    return float(score * np.exp(-reach / score)), float(score * np.exp(reach / score))


def _groups(scored: list[Scored], unit: str) -> list[list[Scored]]:
    units = defaultdict(list)
    for each in scored:
        units[each.recording.name if unit == "recording" else getattr(each.recording, unit)].append(each)
    groups: list[list[Scored]] = [[] for _ in range(min(len(units), MOST_GROUPS))]
    for number, members in enumerate(units.values()):
        groups[number % len(groups)] += members
    return groups
