"""Which labels go with which audio, in a corpus and in `score`."""

import shutil
from pathlib import Path

import pytest
from conftest import add_recording, ok, refused, run

from rhythmseg import Segment
from rhythmseg.annotations import FORMATS, Annotation
from rhythmseg.config import DataConfig
from rhythmseg.corpus import labels_for, load_corpus, read_labels, summary

ROOT = Path("corpus")
CASES = Path(__file__).parent / "cases"
PREDICTIONS = FORMATS["label-studio"].write(Annotation([Segment(0, 1, "a", 0.5)], "take.wav", is_prediction=True))


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def labelled(**settings):
    corpus = load_corpus(DataConfig(root=str(ROOT), **settings), "events", None)
    return {each.name: [(row.start, row.end, row.label) for row in each.segments] for each in corpus.recordings}


def messages(severity, **settings):
    corpus = summary.check(DataConfig(root=str(ROOT), **settings), "events")
    return "\n".join(str(problem) for problem in corpus.problems if problem.severity == severity)


def unlabelled(*stems):
    for stem in stems:
        add_recording(ROOT, stem, None)


def test_one_table_labels_a_corpus():
    unlabelled("x/take.1", "y/b", "quiet", "unlisted")
    save(ROOT / "labels.csv", "Stück,start,end,label\ntake.1,0,1,a\ny/b,0,2,b\ntake.1,1,2,b\nquiet,,,\n")
    assert labelled() == {"quiet.wav": [], "x/take.1.wav": [(0, 1, "a"), (1, 2, "b")], "y/b.wav": [(0, 2, "b")]}


def test_a_table_names_files_from_its_own_folder():
    unlabelled("kim/a", "kim/b", "lee/a", "lee/c")
    for singer, other in ("kim", "b"), ("lee", "c"):
        save(ROOT / singer / "all.csv", f"file,start,end,label\na.wav,0,1,{singer}\n{other}.wav,0,1,x\n")
    assert [labelled()[f"{singer}/a.wav"] for singer in ("kim", "lee")] == [[(0, 1, "kim")], [(0, 1, "lee")]]


def test_labels_for_missing_audio_do_not_go_to_its_namesake():
    unlabelled("kim/a", "lee/b")
    save(ROOT / "all.csv", "file,start,end,label\nkim/b.wav,0,1,x\nkim/a.wav,0,1,y\n")
    assert list(labelled()) == ["kim/a.wav"]


def test_a_mistake_in_a_table_for_many_is_an_error():
    for stem in "abc":
        add_recording(ROOT, stem)
    unlabelled("d", "e")
    save(ROOT / "more.csv", "file,start,end,label\nd.wav,0,1,a\ne.wav,x,1,a\n")
    assert "more.csv, line 3" in messages("error")


def test_a_word_after_the_stem():
    add_recording(ROOT, "a", "0,1,own\n", suffix="_annotations.csv")
    add_recording(ROOT, "b", None)
    add_recording(ROOT, "b_labels", "0,1,other\n")
    assert labelled() == {"a.wav": [(0, 1, "own")], "b_labels.wav": [(0, 1, "other")]}
    assert labels_for(ROOT / "a.wav", None, None, None, "events").segments == [Segment(0, 1, "own")]
    assert labels_for(ROOT / "b.wav", None, None, None, "events") is None


def test_new_formats_label_a_corpus_and_subtitles_give_way():
    for name in "elan.eaf", "regions.svl", "workbook.xlsx", "speakers.rttm", "subtitles.srt":
        stem, suffix = name.split(".")
        add_recording(ROOT, f"{suffix}/{stem}", None, seconds=30)
        shutil.copy(CASES / name, ROOT / suffix)
    add_recording(ROOT, "list", "0:00 slow\n0:12.5 fast\n", seconds=30, suffix=".txt")
    save(ROOT / "list.srt", "1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    assert list(labelled().values()) == [[(0, 12.5, "slow"), (12.5, 30, "fast")]] * 6


def test_an_encoding_for_a_corpus():
    unlabelled("a")
    (ROOT / "a.csv").write_bytes("0,1,북\n".encode("cp949"))
    assert labelled(encoding="cp949") == {"a.wav": [(0, 1, "북")]}
    assert "북" in run("check", ROOT, "--encoding", "cp949").out


@pytest.mark.parametrize(
    ("name", "text"),
    [("kim/take.vtt", "WEBVTT"), ("kim/take.txt", "slow, then fast"), ("all.ods", ""), ("kim/take.json", PREDICTIONS)],
)
def test_folders_are_not_classes_beside_what_could_be_annotations(name, text):
    unlabelled("kim/take", "lee/other", "park/third")
    save(ROOT / "README.txt", "1. Recorded in 1999.\n")
    save(ROOT / "kim/take.png", "")
    assert labelled()["kim/take.wav"] == [(0, 2, "kim")]
    save(ROOT / name, text)
    assert labelled() == {}
    assert f"could be annotations: {Path(name)}" in messages("error")


def test_what_is_passed_over_is_named():
    add_recording(ROOT, "a")
    save(ROOT / "old/concert.shn", "")
    assert "passed over concert.shn" in messages("warning")


def test_predictions_are_no_labels_and_no_silence():
    add_recording(ROOT, "take", PREDICTIONS, suffix=".json")
    assert read_labels(ROOT, None).recordings == []
    save("truth/take.csv", "0,1,a\n")
    for estimate in ROOT, ROOT / "take.json":
        assert ok("score", "truth", estimate, "--as", "events", "--json").json["f1"] == 1
        assert "holds predictions" in refused("score", estimate, "truth", "--as", "events")


@pytest.mark.parametrize("above", ["", "data/", "kim/2019/"])
def test_a_recording_beside_the_split_folders_is_refused(above):
    for stem in "train/a", "val/b", "test/c":
        add_recording(ROOT, above + stem)
    corpus = summary.check(DataConfig(root=str(ROOT)), "events")
    assert [each.split for each in corpus.recordings] == ["test", "train", "val"]
    add_recording(ROOT, "stray")
    assert "lie outside them: stray.wav" in messages("error")
    assert messages("error", split="recording") == ""
    save(ROOT / "recordings.csv", "file,split\nstray.wav,train\n")
    assert messages("error") == ""


@pytest.mark.parametrize("layout", ["{split}/{name}", "{name}/{split}", "data/{split}/{name}"])
def test_class_folders_within_and_around_split_folders(layout):
    expected = [(name, split) for name in ("jig", "reel") for split in ("test", "train", "val")]
    unlabelled(*(layout.format(name=name, split=split) + "/a" for name, split in expected))
    assert sorted((each.segments[0].label, each.split) for each in read_labels(ROOT, None).recordings) == expected
    unlabelled("stray")
    assert "stray.wav" in messages("error")


def test_one_folder_called_test_is_no_split():
    for stem in "a", "b", "test/c":
        add_recording(ROOT, stem)
    assert messages("error") == ""
    assert "is not held out" in messages("warning")


def test_swapped_recordings_do_not_score():
    table = CASES / "two-recordings.csv"
    save("swapped.csv", "file,start,end,label\nb.wav,0.5,1.5,call\nb.wav,2,3,song\na.wav,0.25,1,song\n")
    assert ok("score", table, "swapped.csv", "--as", "events", "--json").json["f1"] == 0
    save("found/sub/a_annotations.csv", "0.5,1.5,call\n2,3,song\n")
    save("found/b.txt", "0.25\t1\tsong\n")
    assert ok("score", table, "found", "--as", "events", "--json").json["f1"] == 1


def test_a_name_that_fits_two_recordings_pairs_with_neither():
    for path in "truth/kim/a.csv", "truth/lee/a.csv", "found/a.csv":
        save(path, "0,1,x\n")
    assert "no recording in common" in refused("score", "truth", "found", "--as", "events", "--partial")


def test_one_ring_version_against_files_of_the_same_names():
    for folder in "Instances/P-So", "Instances/P-Ka", "found":
        save(f"{folder}/A.csv", "Motif;StartSec;EndSec\nRing;1;3\n")
        save(f"{folder}/B-1.csv", "Motif;StartSec;EndSec\nHorn;5;8\n")
    for sides in ("Instances/P-So", "found"), ("found", "Instances/P-So"), ("Instances/P-So", "Instances/P-Ka"):
        scores = ok("score", *sides, "--as", "events", "--json").json
        assert (scores["f1"], scores["true_count"]) == (1, 2)
    assert "has nothing for" in refused("score", "Instances", "found", "--as", "events")


def test_score_says_what_the_reference_does_not_cover():
    save("truth/a.csv", "0,10,x\n10,25,y\n")
    save("found/a.csv", "0,10,x\n10,25,y\n25,60,x\n60,100,y\n")
    result = ok("score", "truth", "found", "--as", "sections", "--json")
    assert (result.json["reference_coverage"], result.json["unscored_seconds"]) == (0.25, 75)
    assert "covers only 25.0% of the estimated time" in result.err
    assert "reference_coverage" in ok("score", "truth", "found", "--as", "sections").out
    assert "reference_coverage" not in ok("score", "found", "truth", "--as", "sections", "--json").json
    assert "reference_coverage" not in ok("score", "truth", "found", "--as", "events", "--json").json
    save("truth/recordings.csv", "file,end\na.wav,25\n")
    save("found/b.csv", "0,1,x\n")
    scores = ok("score", "truth", "found", "--as", "events", "--json", "--partial").json
    assert [scores[key] for key in ("reference_coverage", "unscored_events", "unscored_recordings")] == [0.5, 2, 1]
