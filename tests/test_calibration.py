import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import metrics, ok
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from strategies import LABELS, intervals

import rhythmseg
from rhythmseg.config import load_config
from rhythmseg.corpus import Recording
from rhythmseg.evaluation.events import tally_events
from rhythmseg.evaluation.reliability import Verdicts, binned, calibration_scores
from rhythmseg.evaluation.sections import tally_sections
from rhythmseg.evaluation.tuning import Validation
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.timeline.calibration import calibrated, fit_line
from rhythmseg.timeline.evidence import Candidates
from rhythmseg.training.trust import best_weights


def scores_and_outcomes(count, slope, shift, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(0.01, 0.99, count)
    return scores, rng.random(count) < expit(slope * logit(scores) + shift)


@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (0.3, -1), (3, 2)])
def test_the_line_is_that_of_logistic_regression(slope, shift):
    scores, right = scores_and_outcomes(20_000, slope, shift)
    stock = LogisticRegression(C=1e6).fit(logit(scores)[:, None], right)
    assert fit_line(scores, right, np.ones(len(scores))) == pytest.approx(
        (stock.coef_.item(), stock.intercept_.item()), abs=0.03
    )


def test_a_few_finds_move_it_little_and_none_not_at_all():
    assert fit_line(np.zeros(0), np.zeros(0), np.zeros(0)) == (1, 0)
    slope, shift = fit_line(np.full(2, 0.6), np.ones(2), np.ones(2))
    assert 0.6 < calibrated(np.array([0.6]), np.array([slope]), np.array([shift])) < 0.8


@given(st.lists(st.tuples(st.integers(0, 1000), st.booleans()), max_size=40))
def test_calibration_keeps_the_order_whatever_validation_held(finds):
    scores, right = np.array([score / 1000 for score, _ in finds]), np.array([right for _, right in finds])
    slope, shift = fit_line(scores, right, np.full(len(finds), 50))
    confidences = calibrated(np.linspace(0, 1, 201), np.array([slope]), np.array([shift]))
    assert (np.diff(confidences) > 0).all()
    assert 0 <= confidences[0] < confidences[-1] <= 1


def test_the_calibration_error_is_that_of_scikit_learns_curve():
    scores, right = scores_and_outcomes(500, 0.5, 1)
    share_right, confidence = calibration_curve(right, scores, n_bins=10)
    expected = np.average(abs(share_right - confidence), weights=np.histogram(scores, 10, (0, 1))[0])
    bins = binned(Verdicts(scores, right, np.ones(500)))
    assert calibration_scores(bins) == {"calibration_error": pytest.approx(expected)}


def test_a_section_is_right_for_a_share_of_its_time():
    # Of 0.9, six seconds in ten are right. Of 0.5, both labelled seconds are.
    estimate, reference = intervals((0, 10, "a", 0.9), (10, 20, "b", 0.5)), intervals((0, 6, "a"), (6, 12, "b"))
    error = tally_sections(estimate, reference, classes=3).scores(LABELS)["calibration_error"]
    assert error == pytest.approx((10 * 0.3 + 2 * 0.5) / 12)
    assert "calibration_error" not in tally_sections(reference, reference, classes=3).scores(LABELS)


def test_tuning_makes_a_detector_that_is_too_sure_right_about_new_recordings():
    def recording_and_evidence(seed):
        scores, right = scores_and_outcomes(3000, 0.5, -0.5, seed)
        found = intervals(*((2 * at, 2 * at + 1, "a", score) for at, score in enumerate(scores)))
        true = [(2 * at, 2 * at + 1, "a") for at in np.flatnonzero(right)]
        return Recording("x", None, None, intervals(*true).segments(LABELS)), Candidates(*found.columns, LABELS, 6000)

    model = TrainedModel(Model(load_config("yolo"), LABELS))
    recording, evidence = recording_and_evidence(0)
    tuned = Validation(model, [recording], evidence=lambda *_: evidence).search()
    recording, evidence = recording_and_evidence(1)
    truth = intervals(*((each.start, each.end, each.label) for each in recording.segments))
    before, after = (
        tally_events(model.decoder.decode(evidence, thresholds), truth, classes=3).scores(LABELS)["calibration_error"]
        for thresholds in (model.thresholds, tuned)
    )
    assert after < 0.04 < 0.15 < before


def test_an_opinion_that_is_sure_but_wrong_gets_no_say():
    rng = np.random.default_rng(0)
    knowing = 2 * rng.normal(size=(2000, 4))
    labels = np.array([rng.choice(4, p=row) for row in softmax(knowing, axis=1)])
    guessing = 5 * rng.normal(size=(2000, 4))
    weights = best_weights(np.stack([guessing, knowing, -knowing], 2), labels)
    assert weights == pytest.approx([0, 0.9, 0], abs=0.1)


def test_a_threshold_leaves_out_the_doubtful_sections(section_run, pansori):
    audio, model = next(pansori.glob("*.flac")), rhythmseg.load(section_run)
    everything = model.predict(audio)
    threshold = float(np.median([each.confidence for each in everything]))
    sure = model.predict(audio, threshold=threshold)
    assert sure == [each for each in everything if each.confidence >= threshold] != everything
    assert len(ok("predict", section_run, audio, "--threshold", threshold).out.splitlines()) == 1 + len(sure)
    assert len(ok("predict", section_run, audio, "--threshold", 1, "--whole").out.splitlines()) == 1


def test_a_run_is_calibrated_as_tune_does_it_and_its_page_shows_how_well(section_run):
    fitted = rhythmseg.load(section_run).thresholds
    assert (fitted.slope[0], fitted.shift[0]) != (1, 0)
    run = shutil.copytree(section_run, Path("run"))
    ok("tune", run)
    assert rhythmseg.load(run).thresholds.shift == pytest.approx(fitted.shift, abs=1e-3)
    assert 0 <= metrics(run)["test/calibration_error"] < 1
    assert (run / "figures/reliability.png").read_bytes().startswith(b"\x89PNG")
    assert "<h2>Confidence</h2>" in (run / "report.html").read_text(encoding="utf-8")
