import json
import subprocess
import sys
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import add_recording, ok, run

import rhythmseg
from rhythmseg.config import DataConfig
from rhythmseg.corpus import PARTS, labels, summary

ROOT = Path("corpus")


@pytest.fixture
def three():
    for stem in "abc":
        add_recording(ROOT, stem)


def problems(*arguments):
    result = run("check", ROOT, "--json", *arguments)
    found = [f"{p['severity']} {Path(p['file']).name}:{p['line']} {p['message']}" for p in result.json["problems"]]
    assert result.status == any(problem.startswith("error") for problem in found)
    return "\n".join(found)


def split(**settings):
    corpus = summary.check(DataConfig(root=str(ROOT), **settings), None)
    assert [problem for problem in corpus.problems if problem.severity == "error"] == []
    return corpus


def test_jangdan_are_grouped_as_in_the_paper_and_other_labels_stay():
    written = {"진양": "Jinyangjo", "JOONG MORI": "Jungmori", "Doseop": "AniriChangzo", "엇중모리": "Others"}
    written |= {"Background": "Others", "DQ0404": "Jajinmori", "Applause": "Applause"}
    assert labels.group(written, labels.default_choice(written)) == written
    assert labels.group(written, "pansori7")["Applause"] is None
    assert labels.default_choice(["background", "rock"]) == "all"
    assert labels.group("abc", ["a"]) == {"a": "a", "b": None, "c": None}
    assert labels.group("abc", {"a": "b", "c": None}) == {"a": "b", "b": "b", "c": None}


def test_an_untidy_folder_reads_like_a_clean_one():
    add_recording(ROOT, unicodedata.normalize("NFD", "춘향가"), None)
    (ROOT / "춘향가.CSV").write_text("0,1, a \n1,2.004,b\n")
    add_recording(ROOT, "deep/er/b.1", suffix=".wav.csv")
    add_recording(ROOT, "c", "0\t1\ta\n1\t2\tb\n1.5\t1.5\tpoint\n", suffix=".Table.1.selections.txt").rename(
        ROOT / "C.WAV"
    )
    (ROOT / "._c.wav").write_bytes(b"\0\5\26\7")
    (ROOT / "README.txt").write_text("Recorded in 1999.\n")
    (ROOT / "춘향가.txt").write_text("Lyrics, not labels\n")
    (ROOT / "log.txt").write_text("12:30, 3 takes done\n")
    (ROOT / "deep/er/b.1.txt").touch()
    report = ok("check", ROOT, "--json").json
    assert {label: (each["count"], each["seconds"]) for label, each in report["labels"].items()} == {
        "a": (3, 3),
        "b": (3, 3),
    }
    assert len(report["problems"]) == 4


def test_check_names_every_problem_at_once(three):
    add_recording(ROOT, "millis", "0,1500,a\n")
    add_recording(ROOT, "samples", "0,16000,a\n")
    add_recording(ROOT, "late", "0,1,a\n1,4,a\n")
    add_recording(ROOT, "broken", "start,end,label\n0,x,a\n2,1,a\n")
    add_recording(ROOT, "nameless", "0,1,a\n1,2\n")
    add_recording(ROOT, "points", "1,1,a\n")
    add_recording(ROOT, "overlap", "0,2,a\n1,2,b\n")
    add_recording(ROOT, "case", "start,end,label,confidence\n0,1,A,0.7\n")
    add_recording(ROOT, "unlabelled", None)
    add_recording(ROOT, "empty").write_bytes(b"")
    add_recording(ROOT, "orphan").unlink()
    (ROOT / "a.lab").write_text("0 2 a\n")
    found = problems("--as", "sections")
    for expected in [
        "error millis.csv:1 a label ends at 1500 s, but millis.wav lasts 2 s. The times look like milliseconds",
        "look like samples",
        "error late.csv:2",
        "error broken.csv:2",
        "error broken.csv:3",
        "error nameless.csv:2",
        "error points.csv:1",
        "error overlap.csv:2",
        "error empty.wav",
        "error a.lab",
        "'A', 'a' differ only in case",
        "warning case.csv:None has confidences",
        "warning unlabelled.wav",
        "warning orphan.csv",
        "split has no A",
    ]:
        assert expected in found
    assert "overlap.csv" not in problems("--as", "events")


def test_one_audio_in_two_splits_is_an_error_in_any_lossless_container(three):
    soundfile.write(ROOT / "copy.flac", *soundfile.read(ROOT / "a.wav", dtype="int16"))
    (ROOT / "copy.csv").write_text("0,1,a\n")
    (ROOT / "Recordings.CSV").write_text(
        "My corpus\nFile;Split\na.wav;Train\n\nb;validation\nc.wav;test\ncopy.flac;test\n"
    )
    assert "error copy.flac:None (test) is the same audio as a.wav (train)" in problems()


def test_too_few_recordings_and_a_gap_in_the_split_column(three):
    (ROOT / "recordings.csv").write_text("file,split\na.wav,train\nb.wav,test\n")
    assert "gives no split for c.wav" in problems()
    (ROOT / "c.wav").unlink()
    assert "at least 3 different recordings, and there are 2. Add recordings" in problems("data.split=recording")


def test_check_needs_no_torch(three):
    script = "import sys, rhythmseg.cli as c; c.main(['check', 'corpus']); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.fixture
def forty():
    rows = ["file,performer,piece"]
    for number in range(40):
        add_recording(ROOT, str(number), f"0,1,a\n1,2,{'rare' if number in (0, 4, 9) else 'b'}\n")
        rows.append(f"{number}.wav,{'Singer' if number % 2 else 'singer'} {number // 2},piece {number % 7}")
    (ROOT / "recordings.csv").write_text("\n".join(rows))


@pytest.mark.parametrize(("by", "attribute"), [(None, "performer"), ("act", "piece"), ("recording", "name")])
def test_splits_keep_groups_apart_with_every_class_on_each_side(forty, by, attribute):
    corpus = split(split=by)
    groups = [{getattr(recording, attribute) for recording in corpus.part(part)} for part in PARTS]
    assert sum(map(len, groups)) == len(set.union(*groups))
    assert [len(corpus.part(part)) for part in PARTS] == pytest.approx([28, 6, 6], abs=1)
    assert corpus.problems == []


def test_folds_test_each_performer_once(forty):
    folds = [split(fold=f"{number}/5") for number in range(1, 6)]
    assert Counter(each.name for fold in folds for each in fold.part("test")) == {f"{n}.wav": 1 for n in range(40)}
    for fold in folds:
        assert len({(each.performer, each.split) for each in fold.recordings}) == 20
        assert len(fold.part("val")) >= 4


def test_random_clips_is_the_papers_80_20(forty):
    assert Counter(clip.split for clip in split(split="random_clips").recordings) == {"train": 56, "val": 8, "test": 16}


def test_class_folders_are_a_corpus():
    for number in range(6):
        add_recording(ROOT, f"{['진양조', 'DQ0404'][number % 2]}/{number}", None)
    counts = ok("check", ROOT, "--json").json["labels"]
    assert {label: each["seconds"] for label, each in counts.items()} == {"Jajinmori": 6, "Jinyangjo": 6}


def test_misnamed_labels_do_not_turn_folders_into_classes():
    for singer in "kim", "lee", "park":
        add_recording(ROOT, f"{singer}/take", suffix="_final.csv")
    assert "holds no audio with labels" in problems()


def test_folders_give_splits_and_may_have_their_own_index():
    for stem in "train/a", "val/a", "test/a", "test/b":
        add_recording(ROOT, stem)
    (ROOT / "test/recordings.csv").write_text("file,end\na.wav,1.5\n")
    assert [(each.name, each.end) for each in split().part("test")] == [("test/a.wav", 1.5), ("test/b.wav", 2)]
    (ROOT / "test/recordings.csv").write_text("file,end\na.wav,1500\n")
    assert "times are in seconds" in problems()


def test_one_label_studio_export_labels_many_recordings():
    tasks = []
    for stem, uploaded in ("take (1)", "take_1"), ("sub/북", "%EB%B6%81"), ("c", "c"):
        add_recording(ROOT, stem, None)
        region = {"type": "labels", "value": {"start": 0, "end": 1, "labels": [stem]}}
        tasks.append(
            {"data": {"audio": f"/data/upload/3/deadbeef-{uploaded}.wav"}, "annotations": [{"result": [region]}]}
        )
    (ROOT / "export.json").write_text(json.dumps(tasks))
    recordings = split().recordings
    assert [each.name for each in recordings] == [f"{each.segments[0].label}.wav" for each in recordings]
    assert len(recordings) == 3


def training_windows(name, *settings):
    _, data = rhythmseg.build(name, f"data.root={ROOT}", "window.seconds=2", "window.stride=2", *settings)
    windows = data.train_dataloader().dataset
    return [windows[number][::2] for number in range(200)]


def test_masks_line_up_with_the_audio_and_stay_in_the_annotated_stretch():
    ROOT.mkdir()
    for number, stem in enumerate("abc"):
        soundfile.write(ROOT / f"{stem}.wav", np.repeat([0.9, 0.25, 0.5, number / 4 - 1], 48_000), 16_000)
        (ROOT / f"{stem}.csv").write_text("0,6,low\n6,12,tall\n")
    (ROOT / "recordings.csv").write_text("file,start,end\n" + "".join(f"{stem}.wav,3,0:09\n" for stem in "abc"))
    windows = training_windows("deeplab")
    for samples, mask in windows:
        assert samples[::500].tolist() == (0.25 + 0.25 * mask).tolist()
    assert any(len(set(mask)) == 2 for _, mask in windows)
    assert ok("check", ROOT, "--json").json["labels"]["low"]["seconds"] == 9


@pytest.mark.parametrize(("balanced", "share"), [(False, 0.1), (True, 0.5)])
def test_balanced_sampling(balanced, share):
    for stem in "abc":
        add_recording(
            ROOT, stem, "".join(f"{at},{at + 1},{'common' if at else 'rare'}\n" for at in range(10)), seconds=10
        )
    targets = [target for _, target in training_windows("glocal8", f"data.balanced={balanced}")]
    assert np.mean(targets) == pytest.approx(share, abs=0.07)
