import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from strategies import LABELS, intervals

from rhythmseg.corpus import Recording
from rhythmseg.evaluation import uncertainty
from rhythmseg.evaluation.comparison import compare_sections
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.runs import Run
from rhythmseg.runs.differences import interval_over_folds

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import intervals as simulation


def scorer_of(seconds_right, performers):
    scorer = Scorer(LABELS)
    for number, (seconds, performer) in enumerate(zip(seconds_right, performers)):
        recording = Recording(str(number), None, None, intervals((0, 10, "a")).segments(LABELS), str(performer))
        scorer.add(recording, compare_sections(intervals((0, seconds, "a"), (seconds, 10, "b")), recording, LABELS))
    return scorer


def test_for_a_mean_the_jackknife_is_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    without_each = np.array([np.delete(values, number).mean() for number in range(12)])
    theirs = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert uncertainty.jackknife_reach(without_each) == pytest.approx((theirs.high - theirs.low) / 2)


def test_takes_of_one_performer_are_not_independent():
    right = np.random.default_rng(0).uniform(3, 9, 10)
    once = uncertainty.intervals(scorer_of(right, range(10)), "performer")
    four_takes_each = scorer_of(np.repeat(right, 4), np.repeat(range(10), 4))
    assert uncertainty.intervals(four_takes_each, "performer") == pytest.approx(once)
    assert uncertainty.intervals(four_takes_each, "recording")["iou_ci_low"] > once["iou_ci_low"] + 0.03


def test_too_few_units_or_no_spread_give_no_interval():
    assert uncertainty.intervals(scorer_of(np.linspace(3, 9, 40), [0, 1] * 20), "performer") == {}
    assert uncertainty.intervals(scorer_of([7] * 12, range(12)), "recording") == {}


@pytest.mark.parametrize("case", ["events, 1 recording in 10 fails", "sections, IoU near 0.6"])
def test_intervals_cover_about_as_often_as_they_claim(case):
    rng = np.random.default_rng(0)
    held = simulation.coverage(simulation.population(case, 400, rng), uncertainty.FEWEST_UNITS, 60, rng)
    assert min(np.mean(each) for each in held.values()) >= 0.9
    assert min(map(len, held.values())) == 60


def test_an_interval_over_folds_covers_a_difference_between_two_classifiers():
    """Nearest class mean on 1 feature and on 8, of which only the first tells. New data gives the true difference."""
    rng = np.random.default_rng(0)

    def data(count):
        labels = np.arange(count) % 2
        return rng.normal(size=(count, 8)) + labels[:, None] * np.eye(8)[0], labels

    def difference(training, test):
        means = np.stack([training[0][training[1] == label].mean(0) for label in (0, 1)])
        distances = np.square(test[0][:, None] - means)
        return np.subtract(*((distances[..., :used].sum(2).argmin(1) == test[1]).mean() for used in (1, 8)))

    truth = np.mean([difference(data(80), data(500)) for _ in range(500)])
    held = []
    for _ in range(300):
        (features, labels), fold = data(100), np.arange(100) // 20
        parts = [[(features[rows], labels[rows]) for rows in (fold != k, fold == k)] for k in range(5)]
        if interval := interval_over_folds(np.array([difference(*each) for each in parts]), folds=5):
            held.append(interval[0] <= truth <= interval[1])
    assert 0.93 <= np.mean(held) < 1


def test_the_class_means_of_a_run_of_format_1_are_taken_again():
    run = Run(shutil.copytree(Path(__file__).parent / "stored/run-2", Path("run")))
    stored = {"test/f1": 0.8, "test/f1/a": 0.9, "test/f1/b": 0.7, "test/f1/c": None, "test/f1/d": None}
    stored |= {"test/unexpected_count": 5, "test/unexpected_count/c": 5, "test/f1_ci_low": 0.79}
    Path("run/metrics.json").write_text(json.dumps(stored))
    assert (run.metrics["test/f1"], run.metrics["test/f1/c"]) == (pytest.approx(1.6 / 3), 0)
