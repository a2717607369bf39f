"""Training from one recording or from single decisions, and starting from a model with other labels."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import TINY, add_recording, metrics, ok, refused
from strategies import LABELS, intervals

import rhythmseg
from rhythmseg.config import DataConfig, load_config
from rhythmseg.corpus import Recording, summary
from rhythmseg.evaluation.tuning import Validation, thresholds_without_validation
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.runs.claiming import data_hashes
from rhythmseg.timeline.evidence import Candidates
from rhythmseg.timeline.segments import Segment
from rhythmseg.training import start_from

FIT = ["fit", "--config", "framewise", *TINY, "trainer.max_steps=40"]
OWN = ["--network", "mine.py:Tiny"]


@pytest.fixture
def one_recording(tones):
    """Five of the tones' recordings joined into one. The sixth stays apart."""
    Path("one").mkdir()
    Path("new").mkdir()
    sounds, rows = [], []
    for number in range(5):
        sounds.append(soundfile.read(f"tones/{number}.wav")[0])
        for start, end, label in csv.reader(Path(f"tones/{number}.csv").read_text().splitlines()):
            rows.append(f"{6 * number + float(start):.2f},{6 * number + float(end):.2f},{label}\n")
    soundfile.write("one/a.wav", np.concatenate(sounds), 8000)
    Path("one/a.csv").write_text("".join(rows))
    for name in "5.wav", "5.csv":
        shutil.copy(f"tones/{name}", "new")
    return "data.root=one"


def stretches(run):
    rows = csv.DictReader(Path(run, "splits.csv").read_text().splitlines())
    return [(row["split"], float(row["start"]), float(row["end"])) for row in rows if row["file"] == "a.wav"]


def test_one_recording_trains_whole_and_gets_no_score(one_recording):
    assert "no test score" in ok(*FIT, one_recording, "run_dir=run").out
    assert (list(metrics(Path("run"))), stretches("run")) == (["parameters"], [("train", 0, 30)])
    assert 'id="untested"' in Path("run/report.html").read_text()
    assert "framewise" in ok("compare", "run").out
    for command in "test", "tune":
        assert "no audio was held out" in refused(command, "run", *OWN)
    assert "would flatter" in refused("test", "run", one_recording, *OWN)
    assert ok("test", "run", "data.root=new", "--json", *OWN).json["test/f1"] > 0.8
    ok("tune", "run", "thresholds.confidence=0.3", *OWN)
    assert rhythmseg.load("run", network="mine.py:Tiny").thresholds.confidence.tolist() == [0.3, 0.3]

    for number in range(3):
        add_recording(Path("one"), f"new-{number}", "0,0.6,low\n1,1.6,v1.2\n")
    ok(*FIT, one_recording, "run_dir=grown", "start_from=run", "trainer.max_steps=1")
    assert stretches("grown") == [("train", 0, 30)]
    assert metrics(Path("grown"))["test/true_count"] == 2


def test_stretches_of_one_recording_can_be_held_out(one_recording):
    assert "not of new recordings" in ok(*FIT, one_recording, "data.split=time", "run_dir=run").out
    scores, parts = metrics(Path("run")), stretches("run")
    events = [tuple(map(float, row.split(",")[:2])) for row in Path("one/a.csv").read_text().splitlines()]
    assert [start for _, start, _ in parts] == [0, *(end for _, _, end in parts[:-1])]
    assert not any(start < cut < end for start, end in events for _, cut, _ in parts)
    tested = [event for event in events for part, start, end in parts if part == "test" and start <= event[0] < end]
    assert scores["test/true_count"] == len(tested) > scores["test/true_count/low"] > 0

    assert ok("test", "run", "--json", *OWN).json["test/f1"] == scores["test/f1"]
    assert ok("tune", "run", "--json", *OWN).json["val/true_count"] == scores["val/true_count"]
    assert "not of new recordings" in ok("compare", "run").out
    ok(*FIT, one_recording, "run_dir=again", "start_from=run", "trainer.max_steps=1")
    assert sorted(stretches("again")) == sorted(parts)


def test_training_never_hears_a_stretch_that_is_held_out(one_recording):
    _, data = rhythmseg.build("framewise", *TINY, one_recording, "data.split=time", "augment.tempo=1.5")
    windows, grid = data.train_dataloader().dataset, data.task.grid
    heard = set(np.concatenate([windows[number][0] for number in range(60)]).view(np.int64)[::3].tolist())
    for recording in data.corpus.recordings:
        sound = recording.audio.read(grid.samples(recording.start), grid.samples(recording.seconds))
        pairs = np.lib.stride_tricks.sliding_window_view(sound, 2).copy().view(np.int64)[:, 0]
        share = np.isin(pairs, list(heard)).mean()
        assert share > 0.05 if recording.split == "train" else share < 0.001


def test_folds_of_time_test_each_label_once(one_recording):
    tested, hashes = [], set()
    for number in 1, 2, 3:
        corpus = summary.check(DataConfig(root="one", fold=f"{number}/3"), "events")
        tested += [segment for recording in corpus.part("test") for segment in recording.annotated]
        hashes.add(data_hashes(corpus.recordings)["all"])
    assert len(hashes) == 1  # So that `compare` makes one row of them.
    assert sorted(tested, key=lambda segment: segment.start) == corpus.recordings[0].segments


def test_single_decisions_all_train_and_give_no_score(tones):
    for number in range(6):
        first, second, *_ = Path(f"tones/{number}.csv").read_text().splitlines()
        start, end, label = first.split(",")
        Path(f"tones/{number}.csv").write_text(f"{first}\n{second}\n")
        other = "v1.2" if label == "low" else "low"
        stretch = "0,2,*\n" if number < 3 else ""
        Path(f"tones/{number}.checked.csv").write_text(f"start,end,label\n{stretch}{start},{end},!{other}\n")
    done = rhythmseg.fit("framewise", *TINY, "trainer.max_steps=80", "run_dir=run")
    assert list(done.metrics) == ["parameters"]
    assert {known.split for known in done.model.history.recordings} == {"train"}
    truth = [row.split(",")[2] for row in Path("tones/5.csv").read_text().splitlines()]
    assert [event.label for event in done.model.predict("tones/5.wav") if event.duration > 0.3] == truth * 3
    assert ok("check", "tones", "--json").json["checked_hours"] == pytest.approx(6 / 3600)


@pytest.mark.parametrize(("events", "threshold"), [(18, 0.5), (360, 0.15)])
def test_a_threshold_moves_far_only_on_ample_evidence(events, threshold):
    """One event in nine is faint. Among 18, that may be luck."""
    true = [(at, at + 1, "a") for at in range(0, 2 * events, 2)]
    found = [(*event, 0.16 if number % 9 == 0 else 0.9) for number, event in enumerate(true)]
    recording = Recording("x", None, None, intervals(*true).segments(LABELS))
    candidates = Candidates(*intervals(*found).columns, LABELS, 2 * events)
    detector = TrainedModel(Model(load_config("yolo"), LABELS))
    chosen = Validation(detector, [recording], evidence=lambda *_: candidates).search()
    assert chosen.confidence.tolist() == chosen.calibrate(intervals((0, 1, "a", threshold))).confidence.tolist() * 3


def test_a_class_of_single_decisions_gets_a_stricter_threshold():
    events = [Segment(1, 2, "a"), Segment(3, 4, "b")]
    recording = Recording("x", None, None, events, checked=[Segment(0, 20, "b")])
    chosen = thresholds_without_validation(TrainedModel(Model(load_config("yolo"), LABELS)), [recording])
    assert chosen.confidence.tolist() == [0.7, 0.5, 0.5]


@pytest.mark.parametrize(("config", "axis", "shared"), [("events", 2, 0), ("yolo", 3, 3), ("sections", 1, 0)])
def test_old_classes_give_the_same_output_when_labels_change(config, axis, shared):
    earlier = Model(load_config(config), ["b", "c", "d"]).eval()
    model = Model(load_config(config), ["a", "b", "d", "e"]).eval()
    start_from.copy_weights(TrainedModel(earlier), model)
    samples = torch.randn(1, model.task.training_frames * model.task.grid.hop)
    with torch.no_grad():
        old = earlier(samples).index_select(axis, torch.tensor([*range(shared), shared, shared + 2]))
        new = model(samples).index_select(axis, torch.tensor([*range(shared), shared + 1, shared + 2]))
    assert torch.allclose(old, new, atol=1e-5)


def test_a_model_of_events_is_no_start_for_sections():
    TrainedModel(Model(load_config("events"), LABELS)).save("events.ckpt")
    advice = refused("fit", "--config", "sections", "data.root=anywhere", "start_from=events.ckpt")
    assert "Leave out start_from, or give a model that was trained with --config sections" in advice
