import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import QUICK, add_recording, metrics, ok, refused

from rhythmseg import annotations
from rhythmseg.config import DataConfig
from rhythmseg.corpus import PARTS, ring, summary

ROOT = Path("ring")
PUBLISHED = Path(__file__).parents[2] / "shared/corpora/ring-annotations"
FREE = {"Ke": "KeilberthFurtw1952", "Fu": "Furtwangler1953", "Kr": "Krauss1953"}
needs_published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="needs the published Ring annotations")


def make_ring(folder_name):
    for code, name in FREE.items():
        for act in "A", "B-2", "D-1":
            add_recording(ROOT / "WRD/01_RawData/audio_wav", f"Wagner_WWV086{act}_{name}", None, seconds=9)
            path = ROOT / "Leitmotifs/Instances" / folder_name(code, name) / f"{act}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("Motif;StartSec;EndSec\nRing;1;3\nRing;3;5\nMime;4;8\n")
    (ROOT / "WRD/measures.csv").write_text("start;measure\n0.5;1\n")


def sides(attribute, **settings):
    corpus = summary.check(DataConfig(root=str(ROOT), **settings), None)
    return [sorted({getattr(each, attribute) for each in corpus.part(part)}) for part in PARTS]


@pytest.mark.parametrize(
    "folder_name", [lambda code, _: f"P-{code}", lambda _, name: f"Wagner_Ring{name[:-4]}_ZYX2012"]
)
def test_the_free_versions_in_both_spellings(folder_name):
    make_ring(folder_name)
    assert sides("performer") == sides("performer", split="version") == [["Ke"], ["Fu"], ["Kr"]]
    assert sides("piece", split="act") == [["A"], ["D-1"], ["B-2"]]


@pytest.mark.parametrize(
    ("path", "identity"),
    [
        ("P-Bö/D-0.csv", ("Bh", "D-0")),
        ("P-Bo/A.csv", ("Bo", "A")),
        ("Wagner_RingBarenboimKupfer_WC2009/B-2.csv", ("Ba", "B-2")),
        ("audio/Wagner_WWV086C-3_Bohm1967.flac", ("Bh", "C-3")),
        ("Occurrences/B-2.csv", None),
    ],
)
def test_names(path, identity):
    assert ring.identify(Path(path)) == identity


def test_the_papers_split_and_one_for_other_owners():
    paper = ring.version_split(set(ring.CONDUCTORS))
    assert {version: part for version, part in paper.items() if part != "train"} == {
        "Ka": "val",
        "Sw": "val",
        "We": "test",
    }
    assert len(paper) == 13
    assert ring.version_split({"So", "Ka", "Ba"}) == {"Ba": "train", "Ka": "val", "So": "test"}
    assert sorted(ring.version_split({"Ba", "Ha", "So"}).values()) == sorted(PARTS)


def test_from_the_downloads_to_a_table():
    make_ring(lambda code, _: f"P-{code}")
    result = ok("fit", "--config", "yolo", f"data.root={ROOT}", "run_dir=run", "trainer.max_steps=2", *QUICK)
    assert "Left out: Mime (9)" in result.err
    assert "validating on Fu, testing on Kr" in result.err
    assert metrics(Path("run"))["test/true_count"] == 6
    ok("predict", "run", *ROOT.rglob("*Krauss*.wav"), "--output", "found")
    assert "--partial" in refused("score", ROOT, "found", "--as", "events")
    scores = ok("score", ROOT, "found", "--as", "events", "--partial", "--json").json
    assert scores["frame_f1"] == metrics(Path("run"))["test/frame_f1"]


@needs_published
def test_a_copy_of_the_published_annotations_scores_exactly_one():
    shutil.copytree(PUBLISHED, ROOT)
    for options, count in ([], 41_920), (["--labels", "ring20"], 57_104):
        scores = ok("score", PUBLISHED, ROOT, "--as", "events", "--json", *options).json
        assert [scores[name] for name in ("f1", "map", "frame_f1", "count_error", "true_count")] == [1, 1, 1, 0, count]


@needs_published
def test_the_published_annotations_train_with_stand_in_audio():
    shutil.copytree(PUBLISHED, ROOT, copy_function=shutil.copyfile)
    ROOT.chmod(0o755)
    for code, name in FREE.items():
        end = annotations.read(ROOT / f"Instances/P-{code}/D-0.csv")[0].end
        soundfile.write(ROOT / f"Wagner_WWV086D-0_{name}.wav", np.zeros(round(end + 1) * 8000, np.int16), 8000)
    result = ok("fit", "--config", "yolo", f"data.root={ROOT}", "run_dir=run", "trainer.max_steps=1", *QUICK)
    assert "173 annotated acts have no audio" in result.err
    assert metrics(Path("run"))["test/true_count"] == 48
