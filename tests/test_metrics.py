import mir_eval
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap
from sklearn import metrics as sklearn
from strategies import LABELS, events, intervals, sections
from torchaudio.functional import edit_distance
from torchmetrics.detection import MeanAveragePrecision as CocoPrecision

from rhythmseg.corpus import Recording
from rhythmseg.evaluation.clips import ClipScores
from rhythmseg.evaluation.events import EventScores, MeanAveragePrecision
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.evaluation.sections import SectionScores
from rhythmseg.timeline.evidence import Frames
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.timing import Grid


def scores(metric, *recordings):
    metric = metric(LABELS)
    for recording in recordings:
        metric.update(*recording)
    return metric.compute()


@given(sections(), sections())
def test_boundaries_agree_with_mir_eval(true, found):
    ours = scores(SectionScores, (true, found))
    for tolerance in 0.5, 3:
        spans = (np.column_stack([each.start, each.end]) for each in (true, found))
        theirs = mir_eval.segment.detection(*spans, window=tolerance, trim=True)[2]
        assert ours[f"boundary_f1_{tolerance}s"] == pytest.approx(theirs)


@given(st.lists(st.tuples(sections(), sections()), min_size=1, max_size=3))
def test_section_scores_agree_with_scikit_learn(recordings):
    ours, times = scores(SectionScores, *recordings), np.arange(400) / 4 + 0.1
    true, found = (np.concatenate([pair[side].label_at(times) for pair in recordings]) for side in (0, 1))
    options = {"labels": np.unique(true), "average": "macro"}
    assert ours["iou"] == pytest.approx(sklearn.jaccard_score(true, found, **options))
    assert ours["frame_f1"] == pytest.approx(sklearn.f1_score(true, found, **options))
    assert ours["pixel_accuracy"] == pytest.approx(sklearn.accuracy_score(true, found))


def test_unlabelled_time_counts_in_no_section_score():
    true = intervals((0, 10, "a"), (10.2, 20, "b"), (50, 60, "a"))
    found = intervals((0, 10.1, "a"), (10.1, 25, "b"), (25, 40, "c"), (40, 70, "a"))
    result = scores(SectionScores, (true, found))
    assert (result["iou"], result["boundary_f1_0.5s"], result["unexpected_seconds"]) == (1, 1, 0)


def test_an_absent_class_is_absent_but_still_costs_when_predicted():
    result = scores(SectionScores, (intervals((0, 10, "a")), intervals((0, 6, "a"), (6, 8, "c"))))
    assert (result["iou"], result["iou/b"], result["iou/c"], result["unexpected_seconds/c"]) == (0.6, None, None, 2)


def test_mse_is_over_labelled_frames_and_all_classes():
    frames = Frames(np.array([[0.5, 0.5, 0], [1, 0, 0], [0, 0, 1]]), LABELS, 3.0, Grid(1, 1))
    result = scores(SectionScores, (intervals((0, 2, "a")), intervals((0, 3, "a")), frames))
    assert result["mse"] == pytest.approx(0.5 / 6)


def test_a_worked_example_of_events():
    true = intervals((0, 2, "a"), (2, 4, "a"), (10, 12, "b"))
    found = intervals((0, 2, "a", 0.9), (0, 2.1, "a", 0.8), (3.5, 4, "a", 0.7), (10, 11, "b", 0.6), (0, 1, "c", 0.5))
    result = scores(EventScores, (true, found))
    assert (result["precision/a"], result["recall/a"], result["f1/a"]) == pytest.approx((1 / 3, 1 / 2, 0.4))
    assert (result["f1/b"], result["f1/c"], result["f1"]) == (1, None, 0.7)
    assert (result["count_error/a"], result["count_error"], result["unexpected_count"]) == (0.5, 0.25, 1)
    assert result["frame_f1/a"] == pytest.approx(2 * 2.6 / (4 + 2.6))


@given(events(min_size=1), events())
def test_event_activity_agrees_with_scikit_learn(true, found):
    active = [each.active_at(np.arange(80) + 0.5, 3) for each in (true, found)]
    theirs = sklearn.f1_score(*active, labels=np.unique(true.label), average="macro")
    assert scores(EventScores, (true, found))["frame_f1"] == pytest.approx(theirs, abs=1e-6)


@given(events(min_size=1))
def test_a_copy_scores_one_and_nothing_scores_zero(true):
    for found, expected in (true, 1), (intervals(), 0):
        result = scores(EventScores, (true, found)) | scores(MeanAveragePrecision, (true, found))
        assert {result[name] for name in ("f1", "precision", "recall", "frame_f1", "map", "map75")} == {expected}


def test_an_empty_reference_has_no_scores():
    result = scores(EventScores, (intervals(), intervals((0, 1, "a"))))
    assert (result["f1"], result["unexpected_count"]) == (None, 1)


@pytest.mark.parametrize("seed", range(4))
def test_map_agrees_with_torchmetrics(seed):
    rng, recordings = np.random.default_rng(seed), []
    for count in 250, 31:
        start = rng.uniform(1, 300, count)
        true = Intervals(start, start + rng.uniform(1, 5, count), rng.integers(3, size=count), np.ones(count))
        near = true[rng.integers(count, size=2 * count)]
        jitter = rng.uniform(-0.45, 0.45, (2, 2 * count))
        recordings.append(
            (true, Intervals(near.start + jitter[0], near.end + jitter[1], near.label, rng.random(2 * count)))
        )

    def boxes(each):
        corners = np.column_stack([each.start, np.zeros(len(each)), each.end, np.ones(len(each))])
        return {
            "boxes": torch.tensor(corners),
            "labels": torch.tensor(each.label),
            "scores": torch.tensor(each.confidence),
        }

    coco = CocoPrecision(max_detection_thresholds=[1, 10, 1000], backend="faster_coco_eval")
    coco.update([boxes(found) for _, found in recordings], [boxes(true) for true, _ in recordings])
    ours, theirs = scores(MeanAveragePrecision, *recordings), coco.compute()
    assert [ours["map"], ours["map50"], ours["map75"]] == pytest.approx(
        [theirs[name].item() for name in ("map", "map_50", "map_75")], abs=1e-3
    )


def test_the_order_of_equally_confident_rows_does_not_flatter_map():
    hit, miss = (0, 1, "a"), (5, 6, "a")
    for rows in (hit, miss), (miss, hit):
        assert scores(MeanAveragePrecision, (intervals(hit), intervals(*rows)))["map"] == 0.5


def test_clip_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    true, probabilities = rng.integers(3, size=60), rng.dirichlet(np.ones(3), 60)
    metric = ClipScores(LABELS)
    for clip in zip(true, probabilities):
        metric.update(*clip)
    ours, found = metric.compute(), probabilities.argmax(1)
    assert ours["accuracy"] == pytest.approx(sklearn.accuracy_score(true, found))
    assert ours["clip_f1"] == pytest.approx(sklearn.f1_score(true, found, average="macro"))
    assert ours["roc_auc"] == pytest.approx(sklearn.roc_auc_score(true, probabilities, multi_class="ovr"))
    assert (metric.confusion() == sklearn.confusion_matrix(true, found)).all()


@given(events(min_size=1), events())
def test_the_syllable_error_rate_is_an_edit_distance(true, found):
    wanted, given_ = ([each.label for each in side.segments(LABELS)] for side in (true, found))
    rate = scores(EventScores, (true, found))["syllable_error_rate"]
    assert rate == pytest.approx(edit_distance(wanted, given_) / len(true))


def test_intervals_are_those_of_scipys_bootstrap():
    right = np.random.default_rng(1).integers(1, 10, 40)
    scorer = Scorer(LABELS, [])
    for number, seconds in enumerate(right):
        recording = Recording(str(number), None, None, intervals((0, 10, "a")).segments(LABELS))
        scorer.add_sections(recording, intervals((0, seconds, "a"), (seconds, 10, "b")))
        scorer.tally(recording)
    scorer.pool()
    ours = scorer.intervals()
    theirs = bootstrap([right / 10], np.mean, method="percentile", random_state=0).confidence_interval
    assert (ours["iou_ci_low"], ours["iou_ci_high"]) == pytest.approx(theirs, abs=0.015)
    assert scorer.scores()["iou"] == pytest.approx(right.mean() / 10)


def test_an_interval_does_not_lose_a_rare_class_that_fails():
    recordings = [Recording(str(number), None, None, intervals((0, 1, "a")).segments(LABELS)) for number in range(12)]
    recordings[0].segments += intervals((2, 3, "b")).segments(LABELS)
    scorer = Scorer(LABELS, [])
    for recording in recordings:
        scorer.add_events(recording, intervals((0, 1, "a"), (5, 6, "b")), None)
        scorer.tally(recording)
    scorer.pool()
    assert scorer.intervals()["f1_ci_high"] == scorer.scores()["f1"] == 0.5
