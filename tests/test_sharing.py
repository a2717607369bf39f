"""Several jobs on one archive, with `--part`."""

import json
import multiprocessing
import shutil
from pathlib import Path

import pytest
from conftest import add_recording, ok, refused

import rhythmseg
from rhythmseg import annotations
from rhythmseg.corpus import drafts
from rhythmseg.detector import Detector
from rhythmseg.detector.outputs import Destination, predict_files
from rhythmseg.timeline.segments import Segment

STORED_RUN = Path(__file__).parent / "stored/run-2"
PREDICT = ["predict", STORED_RUN, "archive", "--output", "found", "--threshold", 0, "--device", "cpu"]
STEMS = ["a", "b", "c", "1990/a", "1990/진양조"]


@pytest.fixture
def archive():
    for stem in STEMS:
        add_recording(Path("archive"), stem, None)


def results(folder="found"):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.csv")}


def test_the_parts_make_the_whole_even_if_the_archive_grows(archive):
    ok(*PREDICT, "--part", "1/2")
    assert 0 < len(results()) < len(STEMS)
    add_recording(Path("archive"), "0", None)
    assert ": 0 done already" in ok(*PREDICT, "--part", "2/2").err
    assert len(results()) >= len(STEMS)
    ok(*PREDICT, "--part", "1/2")
    ok(*PREDICT, "--output", "whole")
    assert results() == results("whole")


def test_what_is_done_is_not_opened_again(archive, monkeypatch):
    ok(*PREDICT)
    Path("found/b.csv").unlink()
    opened = []
    monkeypatch.setattr(Detector, "predict", lambda _, sound, **__: opened.append(sound.path) or [])
    assert "4 done already, and 1 now written" in ok(*PREDICT, "--part", "1/1", "--overwrite").err
    assert opened == [Path("archive/b.wav")]


@pytest.mark.parametrize("change", ["weights", "thresholds", "option", "audio"])
def test_another_result_is_never_taken_for_done(archive, change):
    model = rhythmseg.load(STORED_RUN, "cpu")
    model.save("model.ckpt")
    predict = ["predict", "model.ckpt", "archive/a.wav", "--output", "found", "--part", "1/1"]
    ok(*predict)
    if change == "weights":
        next(model.model.parameters()).data += 1e-6
    elif change == "thresholds":
        model.thresholds.confidence[0] += 0.01
    elif change == "option":
        predict += ["--threshold", 0.99]
    else:
        shutil.copy("archive/b.wav", "archive/a.wav")
    model.save("model.ckpt")
    assert "stems from another model" in refused(*predict)
    assert "0 done already" in ok(*predict, "--overwrite").err
    assert "1 done already" in ok(*predict).err


def test_corrected_and_cut_off_files_are_named_and_kept(archive):
    ok(*PREDICT, "--part", "1/1")
    Path("found/a.csv").write_text("start,end,label\n0,1,mine\n")
    Path("found/b.csv").write_bytes(Path("found/b.csv").read_bytes()[:-3])
    before = results()
    said = refused(*PREDICT, "--part", "1/1", "--overwrite")
    assert said.count("may hold your own labels") == 2
    assert "2 of 5 files were not done" in said
    assert results() == before


def test_a_job_that_died_while_writing_left_nothing_that_counts(archive, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", die)
        refused(*PREDICT, "--part", "1/1")
    with next(Path("found").rglob(drafts.LIST_NAME)).open("a") as lines:
        lines.write('\n{"file": "b.c')
    assert "0 done already, and 5 now written" in ok(*PREDICT, "--part", "1/1").err
    assert "5 done already" in ok(*PREDICT, "--part", "1/1").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--part", "0/2"], "not a part"),
        (["--part", "3/2"], "not a part"),
        (["--part", "2"], "not a part"),
        (["--part", "1/2", "--output", "all.csv"], "Give a folder"),
        (["--part", "1/2", "--output", "-"], "Give a folder"),
    ],
)
def test_a_bad_part_is_refused(options, message):
    assert message in refused(*PREDICT, *options)


def job(part, start):
    def found(sound):
        return [Segment(0.123456, 0.2 + int(sound.path.stem) / 1000, "a", 0.5)]

    start.wait()
    predict_files(found, [Path("archive")], Destination("found", None, False, part), recipe="one model")


def test_jobs_at_the_same_time_write_each_file_once_even_if_their_parts_overlap():
    for number in range(60):
        add_recording(Path("archive"), str(number), None, seconds=0.3)
    parts, fork = ["1/2", "2/2", "1/1", "1/1"], multiprocessing.get_context("fork")
    start = fork.Barrier(len(parts))
    jobs = [fork.Process(target=job, args=(part, start)) for part in parts]
    for each in jobs:
        each.start()
    for each in jobs:
        each.join()
    assert [each.exitcode for each in jobs] == [0] * len(parts)
    listed = [json.loads(line)["file"] for line in Path("found", drafts.LIST_NAME).read_text().strip().splitlines()]
    assert sorted(listed) == sorted(f"{number}.csv" for number in range(60))
    assert all(drafts.is_draft(annotations.read(file)[0].segments, file) for file in Path("found").glob("*.csv"))
