"""A model's unchecked output is never a reference, and a person's correction is never lost."""

import json
import shutil
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from pathlib import Path

import numpy as np
import pytest
from conftest import QUICK, add_recording, ok, refused

import rhythmseg
from rhythmseg import Segment, annotations
from rhythmseg.corpus import demo
from rhythmseg.corpus.demo import motifs
from rhythmseg.detector.outputs import Destination, predict_files

FOUND = [Segment(0, 0.515625, "a", 0.9), Segment(0.515625, 1.296875, "b", 0.8), Segment(1.296875, 2, "a", 0.7)]
DRAFT = "exactly a model's output"


def write_drafts(folder, stems, format_name="audacity", segments=FOUND, overwrite=False):
    audio = [add_recording(Path("audio" if overwrite else folder), stem, None) for stem in stems]
    predict_files(lambda _: segments, audio, Destination(folder, format_name, overwrite))


def is_known_as_a_draft(file):
    return DRAFT in refused("score", file, file, "--as", "sections")


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setenv("RHYTHMSEG_CACHE", str(Path("cache").absolute()))


@pytest.mark.parametrize("name", sorted(annotations.FORMATS.keys() - {"label-studio"}))
def test_a_draft_is_known_in_every_format_wherever_it_goes(name):
    write_drafts("first", "a", name)
    file = Path(f"first/a{annotations.FORMATS[name].suffix}")
    assert is_known_as_a_draft(shutil.copy(file, f"renamed{file.suffix}"))
    ok("convert", file, "converted.eaf")
    assert is_known_as_a_draft("converted.eaf")
    shutil.rmtree("cache")
    assert is_known_as_a_draft(shutil.move("first", "sent") / Path(file.name))
    assert ok("score", "sent", "sent", "--as", "sections", "--allow-drafts", "--json").json["iou"] == 1


def test_label_studio_gets_predictions():
    write_drafts("found", "a", "label-studio")
    (task,) = json.loads(Path("found/a.json").read_text())
    assert len(task["predictions"][0]["result"]) == 3
    assert not task.get("annotations")


def test_one_correction_makes_a_draft_a_reference():
    write_drafts("found", "a")
    Path("found/a.txt").write_text(Path("found/a.txt").read_text().replace("0.515625", "0.525625"))
    assert ok("score", "found", "found", "--as", "sections", "--json").json["iou"] == 1


@pytest.mark.parametrize("found", [[], [Segment(0, 2, "a", 0.9)]])
def test_a_person_who_agrees_with_a_model_by_chance_is_believed(found):
    write_drafts("found", "a", segments=found)
    add_recording(Path("mine"), "a", "0,2,a\n" if found else "start,end,label\n")
    assert ok("score", "mine", "found", "--as", "events", "--json").json["true_count"] == len(found)
    assert DRAFT in refused("score", "found", "mine", "--as", "events")


def test_drafts_only_ever_train():
    write_drafts("corpus", "defgh")
    for stem in "abc":
        add_recording(Path("corpus"), stem)
    splits = ok("check", "corpus", "--json").json["splits"]
    assert [splits[part]["recordings"] for part in ("train", "val", "test")] == [6, 1, 1]
    assert splits["val"]["labels"]["a"]["seconds"] == splits["test"]["labels"]["a"]["seconds"] == 1
    rows = [f"{stem}.wav,{ {'a': 'val', 'd': 'test'}.get(stem, 'train') }\n" for stem in "abcdefgh"]
    Path("corpus/recordings.csv").write_text("".join(["file,split\n", *rows]))
    assert f"d.wav are still {DRAFT}" in refused("fit", "--config", "glocal8", "data.root=corpus", *QUICK)


def test_a_model_is_not_scored_on_its_own_output_even_with_no_record_of_it(event_run):
    demo.write_corpus(Path("new"), lambda number, rng: motifs.perform(number + 50, np.random.default_rng(50)), 1, 1)
    (audio,) = Path("new").glob("*.flac")
    audio.with_suffix(".csv").unlink()
    ok("predict", event_run, "new", "--output", "new", "--format", "audacity")
    assert DRAFT in refused("test", event_run, "data.root=new")
    Path("new/.rhythmseg-drafts").unlink()
    shutil.rmtree("cache/drafts")
    assert DRAFT in refused("test", event_run, "data.root=new")
    assert DRAFT in refused("tune", event_run, "data.root=new", "--dry-run")
    audio.with_suffix(".txt").unlink()
    audio.with_suffix(".csv").write_text(ok("predict", event_run, audio, "--threshold", 0.02).out)
    shutil.rmtree("cache/drafts")
    assert DRAFT in refused("test", event_run, "data.root=new")


@pytest.mark.parametrize("name", annotations.FORMATS)
def test_a_draft_with_one_label_corrected_is_never_replaced(name):
    named = [Segment(each.start, each.end, f"label-{each.label}", each.confidence) for each in FOUND]
    write_drafts("found", "a", name, FOUND, overwrite=True)
    write_drafts("found", "a", name, named, overwrite=True)
    file = Path(f"found/a{annotations.FORMATS[name].suffix}")
    file.write_text(corrected := file.read_text().replace("label-b", "label-c"))
    with pytest.raises(rhythmseg.InputError, match="not done"):
        write_drafts("found", "a", name, overwrite=True)
    assert "label-c" in file.read_text() == corrected


def test_one_table_holds_many_recordings_and_is_a_draft_too():
    for stem in "a", "sub/b":
        add_recording(Path("corpus"), stem)
    predict_files(lambda _: FOUND, [Path("corpus")], Destination("all.csv", None, False))
    lines = Path("all.csv").read_text().splitlines()
    assert (lines[0], lines[4]) == ("file,start,end,label,confidence", "sub/b.wav,0.0,0.515625,a,0.9")
    accuracy = ok("score", "corpus", "all.csv", "--as", "sections", "--json").json["pixel_accuracy"]
    assert accuracy == pytest.approx((0.515625 + 0.296875) / 2)
    assert is_known_as_a_draft("all.csv")
    with pytest.raises(rhythmseg.InputError, match="one recording"):
        predict_files(lambda _: FOUND, [Path("corpus")], Destination("all.TextGrid", None, False))


def test_sections_of_one_class_are_refused():
    for stem in "abc":
        add_recording(Path("corpus"), stem, "0,1,sung\n")
    for command in ["fit", "--config", "deeplab", "data.root=corpus"], ["score", "corpus", "corpus", "--as=sections"]:
        assert "treat the labels as events" in refused(*command)
    add_recording(Path("corpus"), "a")
    Path("corpus/recordings.csv").write_text("file,split\na.wav,train\nb.wav,val\nc.wav,test\n")
    assert "the test split has one class" in refused("fit", "--config", "deeplab", "data.root=corpus")


@pytest.mark.parametrize("decimals", [2, 3, 4, 5])
@pytest.mark.parametrize("rounding", [ROUND_DOWN, ROUND_HALF_UP, None])
def test_a_spreadsheets_rounding_is_no_correction(decimals, rounding):
    edges = [number * 0.265625 for number in range(8)]
    found = [Segment(start, end, "ab"[number % 2], 0.9) for number, (start, end) in enumerate(zip(edges, edges[1:]))]
    write_drafts("found", "a", segments=found)

    def shown(time):
        return Decimal(str(time)).quantize(Decimal(10) ** -decimals, rounding) if rounding else round(time, decimals)

    Path("saved.csv").write_text("".join(f"{shown(each.start)};{shown(each.end)};{each.label}\n" for each in found))
    assert is_known_as_a_draft("saved.csv")


def test_a_draft_with_one_label_or_none_is_known_when_it_is_copied_out_of_its_folder():
    write_drafts("found", "a", segments=[Segment(0, 2, "a", 0.9)])
    write_drafts("found", "b", "csv", segments=[])
    for name in "a.txt", "b.csv":
        assert DRAFT in refused("score", shutil.copy(f"found/{name}", name), name, "--as", "events")
    Path("found/b.csv").write_text(Path("b.csv").read_text() + "\n")
    assert ok("score", "found/b.csv", "b.csv", "--as", "events", "--json").json["true_count"] == 0


def test_of_two_files_for_one_recording_the_draft_is_named():
    write_drafts("corpus", "a")
    add_recording(Path("corpus"), "a")
    assert "a.txt away: it is a model's draft" in refused("score", "corpus", "corpus", "--as", "events")
