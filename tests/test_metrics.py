import mir_eval
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn
from strategies import LABELS, events, intervals, sections
from torchaudio.functional import edit_distance
from torchmetrics import MetricCollection
from torchmetrics.detection import MeanAveragePrecision as CocoPrecision

from rhythmseg import ClipScores, EventScores, MeanAveragePrecision, SectionScores, Segment
from rhythmseg.evaluation.clips import tally_clips
from rhythmseg.evaluation.events import tally_events, tally_ranking
from rhythmseg.evaluation.sections import tally_sections
from rhythmseg.timeline.evidence import Frames
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.timing import Grid

PLAIN = {SectionScores: tally_sections, EventScores: tally_events, MeanAveragePrecision: tally_ranking}


def scores(metric_class, *recordings):
    """Of the plain functions, for recordings as (true, found). The torchmetric must say the same."""
    metric, tallies = metric_class(LABELS), []
    for true, found, *frames in recordings:
        metric.update(found, true, *frames)
        tallies.append(PLAIN[metric_class](found, true, *frames, classes=len(LABELS)))
    plain = type(tallies[0]).pooled(tallies).scores(LABELS)
    existing = {name: score for name, score in plain.items() if score is not None}
    assert {name: score.item() for name, score in metric.compute().items()} == pytest.approx(existing)
    return plain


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
    options = {"average": "macro"}
    assert ours["iou"] == pytest.approx(sklearn.jaccard_score(true, found, **options))
    assert ours["frame_f1"] == pytest.approx(sklearn.f1_score(true, found, **options))
    assert ours["pixel_accuracy"] == pytest.approx(sklearn.accuracy_score(true, found))


def test_unlabelled_time_counts_in_no_section_score():
    true = intervals((0, 10, "a"), (10.2, 20, "b"), (50, 60, "a"))
    found = intervals((0, 10.1, "a"), (10.1, 25, "b"), (25, 40, "c"), (40, 70, "a"))
    result = scores(SectionScores, (true, found))
    assert (result["iou"], result["boundary_f1_0.5s"], result["unexpected_seconds"]) == (1, 1, 0)


def test_a_class_counts_if_either_side_has_it():
    result = scores(SectionScores, (intervals((0, 10, "a")), intervals((0, 6, "a"), (6, 8, "c"))))
    assert (result["iou"], result["iou/b"], result["iou/c"], result["unexpected_seconds/c"]) == (0.3, None, 0, 2)


def test_mse_is_over_labelled_frames_and_all_classes():
    frames = Frames(np.array([[0.5, 0.5, 0], [1, 0, 0], [0, 0, 1]]), LABELS, 3.0, Grid(1, 1))
    result = scores(SectionScores, (intervals((0, 2, "a")), intervals((0, 3, "a")), frames))
    assert result["mse"] == pytest.approx(0.5 / 6)


def test_a_worked_example_of_events():
    true = intervals((0, 2, "a"), (2, 4, "a"), (10, 12, "b"))
    found = intervals((0, 2, "a", 0.9), (0, 2.1, "a", 0.8), (3.5, 4, "a", 0.7), (10, 11, "b", 0.6), (0, 1, "c", 0.5))
    result = scores(EventScores, (true, found))
    assert (result["precision/a"], result["recall/a"], result["f1/a"]) == pytest.approx((1 / 3, 1 / 2, 0.4))
    assert (result["f1/b"], result["f1/c"], result["f1"]) == pytest.approx((1, 0, 1.4 / 3))
    assert (result["count_error/a"], result["count_error"], result["unexpected_count"]) == (0.5, 0.5, 1)
    assert result["frame_f1/a"] == pytest.approx(2 * 2.6 / (4 + 2.6))


@given(events(min_size=1), events())
def test_event_activity_agrees_with_scikit_learn(true, found):
    active = [each.active_at(np.arange(80) + 0.5, 3) for each in (true, found)]
    theirs = sklearn.f1_score(*active, labels=np.union1d(true.label, found.label), average="macro")
    assert scores(EventScores, (true, found))["frame_f1"] == pytest.approx(theirs, abs=1e-6)


@given(events(min_size=1))
def test_a_copy_scores_one_and_nothing_scores_zero(true):
    for found, expected in (true, 1), (intervals(), 0):
        result = scores(EventScores, (true, found)) | scores(MeanAveragePrecision, (true, found))
        assert {result[name] for name in ("f1", "precision", "recall", "frame_f1", "map", "map75")} == {expected}


def test_false_alarms_of_a_class_that_the_reference_lacks_are_not_free():
    false_alarms = [(at, at + 1, "b") for at in range(99)]
    result = scores(EventScores, (intervals((0, 1, "a")), intervals((0, 1, "a"), *false_alarms)))
    assert (result["f1"], result["precision"], result["recall"], result["count_error"]) == (0.5, 0.5, 1, 49.5)
    assert scores(EventScores, (intervals(), intervals((0, 1, "a"))))["f1"] == 0
    assert scores(EventScores, (intervals(), intervals()))["f1"] is None


def test_the_metrics_work_as_any_torchmetrics_do():
    metrics = MetricCollection([EventScores(["a"]), MeanAveragePrecision(["a"])], prefix="val/")
    true = [Segment(0, 1, "a")]
    assert metrics([Segment(0, 1, "a", 0.9)], true)["val/f1"] == 1
    assert metrics([], true)["val/f1"] == 0
    pooled = metrics.clone().compute()
    assert (pooled["val/f1"], pooled["val/map50"]) == pytest.approx((2 / 3, 51 / 101))
    metrics.reset()
    metrics.update(true, true)
    assert metrics.compute()["val/true_count"] == 1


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
    for batch in slice(25), slice(25, 60):
        metric.update(torch.tensor(probabilities[batch]), torch.tensor(true[batch]))
    ours = {name: score.item() for name, score in metric.compute().items()}
    found = probabilities.argmax(1)
    assert ours["accuracy"] == pytest.approx(sklearn.accuracy_score(true, found))
    assert ours["clip_f1"] == pytest.approx(sklearn.f1_score(true, found, average="macro"))
    assert ours["roc_auc"] == pytest.approx(sklearn.roc_auc_score(true, probabilities, multi_class="ovr"))
    assert (tally_clips(probabilities, true, classes=3).confusion() == sklearn.confusion_matrix(true, found)).all()


@given(events(min_size=1), events())
def test_the_syllable_error_rate_is_an_edit_distance(true, found):
    wanted, given_ = ([each.label for each in side.segments(LABELS)] for side in (true, found))
    rate = scores(EventScores, (true, found))["syllable_error_rate"]
    assert rate == pytest.approx(edit_distance(wanted, given_) / len(true))
