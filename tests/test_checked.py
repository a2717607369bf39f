"""What nobody checked is never a negative."""

import csv
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import ok, refused
from hypothesis import given
from hypothesis import strategies as st

import rhythmseg
from rhythmseg.config import DataConfig
from rhythmseg.corpus import checked, load_corpus
from rhythmseg.detector.history import History
from rhythmseg.errors import InputError
from rhythmseg.runs.claiming import data_hashes
from rhythmseg.tasks import ActivityTask
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.stretches import Stretches

pairs = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=6)


def write(folder, name, labels=None, checked_rows=None, seconds=60):
    folder.mkdir(exist_ok=True)
    noise = np.random.default_rng(list(name.encode())).normal(0, 0.1, seconds * 8000)
    soundfile.write(folder / f"{name}.wav", noise, 8000)
    if labels is not None:
        (folder / f"{name}.csv").write_text(f"start,end,label\n{labels}")
    if checked_rows is not None:
        (folder / f"{name}.checked.csv").write_text(f"start,end,label\n{checked_rows}")


def load(folder, **settings):
    return load_corpus(DataConfig(root=str(folder), **settings), "events", None)


@given(pairs, pairs)
def test_stretches_are_sets_of_time(ours, theirs):
    def whole_seconds(stretches):
        return {second for start, end in stretches for second in range(int(start), int(end))}

    a, b = Stretches.of(ours), Stretches.of(theirs)
    assert whole_seconds(a | b) == whole_seconds(ours) | whole_seconds(theirs)
    assert whole_seconds(a & b) == whole_seconds(ours) & whole_seconds(theirs)
    assert whole_seconds(a - b) == whole_seconds(ours) - whole_seconds(theirs)
    assert set(np.flatnonzero(a.hold(np.arange(31)))) == whole_seconds(ours)
    assert a.seconds == len(whole_seconds(ours))


def test_a_checked_file_is_read(tmp_path):
    write(tmp_path, "a", "1,2,A\n25,26,B\n50,51,A\n52,53,!B\n", "0,10,*\n8,12,\n20,30,B\n40,41,!A\n")
    write(tmp_path, "b", "1,2,A\n")
    write(tmp_path, "c", None, "3,4,!A\n")
    write(tmp_path, "d", "1,2,A\n", "")
    corpus = load(tmp_path)
    a, b, c, d = corpus.recordings
    assert not corpus.problems
    assert corpus.labels == ["A", "B"]
    assert [a.checked_seconds(), a.checked_seconds("A"), a.checked_seconds("B")] == [12, 12, 22]
    assert [a.is_checked(event) for event in a.segments] == [True, True, False]
    assert a.rejected == [Segment(40, 41, "A"), Segment(52, 53, "B")]
    assert [each.checked_seconds("A") for each in (b, c, d)] == [60, 0, 0]
    assert c.rejected == [Segment(3, 4, "A")]


@pytest.mark.parametrize("text", ["start,end,label\n0,10,\n20,30,\n", "0;10;*\n20;30;*\n"])
def test_a_stretch_needs_no_label(tmp_path, text):
    write(tmp_path, "a", "1,2,A\n")
    (tmp_path / "A.wav.Checked.csv").write_text(text)
    assert list(load(tmp_path).recordings[0].checked_time()) == [(0, 10), (20, 30)]


def test_the_text_of_a_checked_file_reads_back(tmp_path):
    write(tmp_path, "a", "1,2,=A\n")
    stretches, rejected = [Segment(0, 5, "*"), Segment(5, 9, "*"), Segment(20, 30, "=A")], [Segment(40, 41.5, "=A")]
    checked.file_for(tmp_path / "a.wav").write_text(checked.as_text(stretches, rejected))
    (recording,) = load(tmp_path).recordings
    assert (recording.checked, recording.rejected) == ([Segment(0, 9, "*"), Segment(20, 30, "=A")], rejected)


def test_a_class_of_two_labels_is_checked_where_both_are(tmp_path):
    write(tmp_path, "a", "1,2,A\n25,26,B\n", "0,20,A\n10,30,B\n40,41,!A\n")
    (recording,) = load(tmp_path, labels={"A": "X", "B": "X"}).recordings
    assert list(recording.checked_time("X")) == [(10, 20)]
    assert not recording.rejected  # It may still be a B.


@pytest.mark.parametrize(("name", "rows", "cause"), [("b", "0,9,*", "no recording"), ("a", "0,9000,*", "in seconds")])
def test_a_checked_file_that_does_not_fit_is_an_error(tmp_path, name, rows, cause):
    write(tmp_path, "a", "1,2,A\n")
    (tmp_path / f"{name}.checked.csv").write_text(f"start,end,label\n{rows}\n")
    assert any(cause in problem.message for problem in load(tmp_path).problems if problem.severity == "error")


def test_a_score_counts_only_the_checked_time_of_each_label(tmp_path):
    write(tmp_path / "true", "a", "1,2,A\n4,5,A\n25,26,B\n50,51,A\n", "0,10,*\n20,30,B\n40,41,!A\n")
    # For A, one hit, one miss and one false find. The finds at 22, 40, 50 and 55 s lie in unchecked time.
    write(tmp_path / "found", "a", "1,2,A\n7,8,A\n22,23,A\n40,41,A\n50,51,A\n25,26,B\n28,29,B\n55,56,B\n")
    scores = ok("score", "true", "found", "--as", "events", "--json").json
    assert [scores[name] for name in ("precision/A", "recall/A", "precision/B", "recall/B")] == [0.5, 0.5, 0.5, 1]
    assert scores["unscored_events"] == 4
    write(tmp_path / "true", "a", "1,2,A\n", "40,41,!A\n")
    assert "no checked stretch" in refused("score", "true", "found", "--as", "events")


def test_a_single_accepted_section_is_not_scored(tmp_path):
    write(tmp_path / "true", "a", "0,10,A\n10,20,B\n30,60,A\n", "0,20,*\n30,60,A\n")
    write(tmp_path / "found", "a", "0,15,A\n15,30,B\n30,60,A\n")
    assert ok("score", "true", "found", "--as", "sections", "--json").json["pixel_accuracy"] == 0.75


@pytest.fixture
def in_parts(tmp_path):
    """A is checked up to 10 s, and B nowhere. Each has one single decision besides."""
    write(tmp_path / "corpus", "a", "3,6,A\n30,33,B\n", "0,10,A\n45,49,!A\n", seconds=120)
    for name in "b", "c":
        write(tmp_path / "corpus", name, "3,6,A\n30,33,B\n")
    (tmp_path / "corpus" / "recordings.csv").write_text("file,split\na,train\nb,val\nc,test\n")
    return "data.root=corpus"


@pytest.mark.parametrize("config", ["events", "framewise"])
def test_windows_teach_only_what_is_known(in_parts, config):
    _, data = rhythmseg.build(config, in_parts, "augment.tempo=1")
    windows, task = data.train_dataloader().dataset, data.task
    sound = data.corpus.part("train")[0].audio.read(0, task.grid.samples(120))
    negatives = {"A": set(), "B": set()}
    for number in range(30):
        samples, _, target = windows[number]
        first = sound.tobytes().find(samples[:50].tobytes()) // sound.itemsize
        rows = target[0] if config == "events" else target
        times = task.grid.sample_seconds(first) + np.arange(rows.shape[1]) * task.cell_seconds
        assert (rows != -1).any()
        for label, row in zip("AB", rows):
            negatives[label].update(times[row == 0].astype(int).tolist())
    assert {2, 8, 45, 48} <= negatives["A"] <= {*range(10), *range(45, 49)}
    assert negatives["B"] <= {30, 31, 32}


def test_yolo_lowers_only_the_class_that_is_ruled_out(in_parts):
    task = rhythmseg.build("yolo", in_parts)[1].task
    is_known = np.zeros((2, task.training_frames), bool)
    is_known[0, : task.training_frames // 2] = True
    target = torch.tensor(task.mark_unknown(task.target(Intervals.unnamed([]), 15), is_known))[None]
    output = torch.zeros(1, task.cells, 3, 5)
    assert sum(task.loss(output, target).values()).item() == pytest.approx(5 * 3 * -np.log(1 - 0.5 * 0.5))
    output[..., 0] = output[..., 4] = 20  # Sure of a B everywhere.
    assert sum(task.loss(output, target).values()) < 1e-4


class CarelessLoss(ActivityTask):
    def loss(self, output, target):
        return {"error": (output.sigmoid() - target.clamp(min=0)).square().mean()}


class OwnTarget(CarelessLoss):
    mark_unknown = rhythmseg.Task.mark_unknown


@pytest.mark.parametrize("task", [CarelessLoss, OwnTarget])
def test_a_task_that_would_learn_from_unchecked_time_is_refused(in_parts, task):
    with pytest.raises(InputError, match="nobody has checked"):
        rhythmseg.build("framewise", in_parts, "window.seconds=4", "window.stride=3", task=task)


def test_hashes_and_history_know_the_checked_time(in_parts, tmp_path):
    corpus = load(tmp_path / "corpus")
    stored = History.of(None, corpus.recordings).as_stored()["recordings"]
    assert (stored[0]["checked"], "checked" in stored[1]) == (((0, 10, "A"),), False)
    (tmp_path / "corpus" / "a.checked.csv").write_text("start,end,label\n0,10,A\n")
    before, after = data_hashes(corpus.recordings), data_hashes(load(tmp_path / "corpus").recordings)
    assert (before["train"] == after["train"], before["test"] == after["test"]) == (False, True)


def table_of_two_folders(has_audio=True):
    """Kim's checked time holds one of her two events, and Lee's holds both of his."""
    rows = "kim/a.wav,1,2,x\nkim/a.wav,31,32,x\nlee/a.wav,1,2,x\nlee/a.wav,31,32,x\n"
    Path("corpus").mkdir()
    Path("corpus/all.csv").write_text(f"file,start,end,label\n{rows}")
    Path("found.csv").write_text("file,start,end,label\nkim/a.wav,1,2,x\nkim/a.wav,50,51,x\nlee/a.wav,1,2,x\n")
    for name, rows in ("kim", "0,18,*"), ("lee", "0,36,*"):
        write(Path("corpus", name), "a", checked_rows=rows)
        if not has_audio:
            Path("corpus", name, "a.wav").unlink()


def as_json(*arguments):
    return ok(*arguments, "--json").json


@pytest.mark.parametrize("has_audio", [True, False])
@pytest.mark.parametrize("given_path", ["corpus", "corpus/all.csv"])
def test_a_table_has_the_checked_time_of_recordings_in_subfolders(given_path, has_audio):
    table_of_two_folders(has_audio)
    scores = as_json("score", given_path, "found.csv", "--as", "events")
    assert (scores["true_count"], scores["found_count"], scores["f1"]) == (3, 2, pytest.approx(0.8))
    assert as_json("agree", given_path, "found.csv", "--as", "events")["f1"] == pytest.approx(0.8)
    rows = csv.DictReader(ok("count", given_path).out.splitlines())
    assert [(row["count"], row["checked_hours"]) for row in rows] == [("1", "0.005"), ("1", ""), ("2", "0.01")]


def test_a_recording_in_a_subfolder_does_not_take_the_checked_time_of_its_namesake():
    write(Path("corpus"), "a", checked_rows="0,18,*")
    write(Path("corpus/sub"), "a", seconds=36)
    Path("corpus/all.csv").write_text("file,start,end,label\na.wav,1,2,x\nsub/a.wav,31,32,x\n")
    rows = csv.DictReader(ok("count", "corpus/all.csv").out.splitlines())
    assert [(row["status"], row["checked_hours"]) for row in rows] == [("partly checked", "0.005"), ("checked", "0.01")]


def test_a_checked_file_that_is_named_after_a_table_of_many_is_refused():
    table_of_two_folders()
    Path("corpus/all.checked.csv").write_text("file,start,end,label\nkim/a.wav,0,5,*\n")
    assert "belongs to no recording" in refused("count", "corpus/all.csv")


def test_one_file_has_the_annotated_stretch_that_its_folder_has():
    write(Path("kim"), "a", "1,2,x\n")
    write(Path("lee"), "a", "1,2,x\n31,32,x\n")
    Path("kim/recordings.csv").write_text("file,end\na.wav,30\n")
    for command in "score", "agree":
        assert as_json(command, "kim/a.csv", "lee/a.csv", "--as", "events")["f1"] == 1


def test_checked_time_past_the_audio_is_refused_by_count_and_agree():
    write(Path("kim"), "a", "1,2,x\n", "0,15000,*")
    write(Path("lee"), "a", "1,2,x\n31,32,x\n")
    assert "Times are in seconds" in refused("count", "kim")
    assert "Times are in seconds" in refused("agree", "kim", "lee", "--as", "events")


@pytest.mark.parametrize("command", ["count kim", "score kim lee --as events", "agree kim lee --as events"])
def test_a_misspelt_checked_label_is_named_wherever_it_takes_a_label_out(command):
    write(Path("kim"), "a", "1,2,Fanfare\n5,6,Lament\n", "0,30,fanfare\n0,30,Lament")
    write(Path("lee"), "a", "11,12,Fanfare\n5,6,Lament\n")
    assert "fanfare have been checked or rejected, but are marked nowhere" in ok(*command.split()).err
