import shutil
from pathlib import Path

import pytest
from conftest import add_recording, metrics, ok, refused
from strategies import LABELS, intervals

import rhythmseg
from rhythmseg.config import load_config
from rhythmseg.corpus import Recording
from rhythmseg.evaluation import tuning
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.timeline.evidence import Candidates


@pytest.fixture
def copy(event_run):
    return shutil.copytree(event_run, Path("run"))


def test_each_class_gets_its_own_pair_unless_it_is_rare():
    true, found = [], []
    for at in range(0, 200, 10):
        # Class a has confident doubles. Class b is weak, and overlaps itself.
        true += [(at, at + 2, "a"), (at, at + 3, "b"), (at + 1, at + 4, "b")]
        found += [(at, at + 2, "a", 0.9), (at + 1, at + 3, "a", 0.9), (at + 5, at + 6, "a", 0.62)]
        found += [(at, at + 3, "b", 0.22), (at + 1, at + 4, "b", 0.21), (at + 6, at + 7, "b", 0.17)]
    true, found = [*true, (0, 1, "c")], [*found, (0, 1, "c", 0.01)]

    def evidence(*_):
        return Candidates(*intervals(*found).columns, LABELS, 200)

    recording = Recording("x", None, None, intervals(*true).segments(LABELS))
    validation = tuning.Validation(TrainedModel(Model(load_config("yolo"), LABELS)), [recording], evidence=evidence)
    best = validation.search()
    scores = validation.scores(best)
    assert (scores["f1/a"], scores["f1/b"]) == (1, 1)
    assert best.confidence[0] > on_the_scale_of(best, 0.62)
    assert best.confidence[1] == on_the_scale_of(best, 0.2)
    assert best.nms_iou[0] < 1 / 3 < 0.5 <= best.nms_iou[1]
    true[-1], found[-1] = (0, 1, "c"), (0, 1, "c", 0.99)
    best = tuning.Validation(validation.detector, [recording], evidence=evidence).search()
    assert best.confidence[2] in (on_the_scale_of(best, 0.2), on_the_scale_of(best, 0.65))


def on_the_scale_of(thresholds, score):
    return thresholds.calibrate(intervals((0, 1, "a", score))).confidence.item()


def test_given_thresholds_are_stored_and_a_search_finds_the_first_ones_again(copy, monkeypatch):
    first = rhythmseg.load(copy).thresholds
    strict = ok("tune", copy, "thresholds.confidence=1", "thresholds.nms_iou.Forge=0.15", "--json").json
    stored = rhythmseg.load(copy)
    assert (set(stored.thresholds.confidence), stored.thresholds.nms_iou[stored.labels.index("Forge")]) == ({1}, 0.15)
    assert strict["val/recall"] < metrics(copy)["val/recall"]
    assert strict["val/map"] == pytest.approx(metrics(copy)["val/map"], abs=1e-3)
    assert "tuned since" in ok("compare", copy).out
    monkeypatch.setattr(TrainedModel, "summarise", None)
    ok("tune", copy)
    assert rhythmseg.load(copy).thresholds.confidence.tolist() == first.confidence.tolist()


def test_a_dry_run_and_a_mistake_leave_the_model_alone(copy, section_run):
    before = (copy / "model.ckpt").read_bytes()
    ok("tune", copy, "--dry-run", "--thresholds.confidence=0.9")
    assert "from 0 to 1" in refused("tune", copy, "thresholds.confidence=2")
    assert "Did you mean Forge" in refused("tune", copy, "thresholds.confidence.Forg=0.5")
    assert "no thresholds" in refused("tune", section_run, "thresholds.confidence=0.5")
    assert (copy / "model.ckpt").read_bytes() == before


def test_audio_that_tuned_a_model_cannot_test_it(copy):
    add_recording(Path("other"), "new", "0,1,Forge\n")
    ok("test", copy, "data.root=other")
    ok("tune", copy, "data.root=other")
    assert "new.wav (val)" in refused("test", copy, "data.root=other")
