import csv
import json
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import QUICK, add_recording, metrics, ok, refused
from lightning.fabric import Fabric

import rhythmseg
from rhythmseg.config import load_config
from rhythmseg.config.reading import packaged_configs
from rhythmseg.corpus import demo
from rhythmseg.training.extras import Extras
from rhythmseg.training.trainer import make_training

CONFIGS = [name for name in packaged_configs() if not load_config(name).encoder.name]  # Those would download one.
SECTION_SCORES = {"iou", "pixel_accuracy", "frame_f1", "mse", "boundary_f1_0.5s", "boundary_f1_3s"}
EVENT_SCORES = {"precision", "recall", "f1", "map", "map50", "map75", "frame_f1", "count_error"}
SCORES = {"mask": SECTION_SCORES, "clip": SECTION_SCORES | {"accuracy", "clip_f1", "roc_auc"}}
SCORES["boundary"] = SECTION_SCORES


def fit(root, *settings, config="glocal8", folder="run"):
    return [
        "fit",
        "--config",
        config,
        f"data.root={root}",
        f"run_dir={folder}",
        *QUICK,
        "trainer.max_steps=2",
        *settings,
    ]


def files_in(folder, split):
    with (folder / "splits.csv").open(encoding="utf-8") as file:
        return [row["file"] for row in csv.DictReader(file) if row["split"] == split]


def corpus_for(name, pansori, motifs):
    return pansori if load_config(name).task in SCORES else motifs


@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_trains_scores_and_predicts(name, pansori, motifs):
    corpus = corpus_for(name, pansori, motifs)
    assert "Model: run/model.ckpt" in ok(*fit(corpus, config=f"conf/{name}.yaml")).out
    scores = metrics(Path("run"))
    expected = SCORES.get(load_config(name).task, EVENT_SCORES)
    assert {f"{part}/{score}" for part in ("val", "test") for score in expected} <= scores.keys()
    assert ok("test", "run/model.ckpt", "--json", "trainer.accelerator=cpu").json == {
        key: value for key, value in scores.items() if not key.startswith("val/")
    }
    assert ok("predict", "run", next(corpus.glob("*.flac"))).out.startswith("start,end,label,confidence\n")
    assert Path("run/figures/test-1.png").read_bytes().startswith(b"\x89PNG")
    assert f"<title>{name} on" in Path("run/report.html").read_text(encoding="utf-8")
    assert "train/loss" in Path("run/logs/version_0/metrics.csv").read_text()
    assert torch.load("run/model.ckpt", weights_only=True)["format_version"] == 4


@pytest.mark.gpu
@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_trains_on_cuda_and_agrees_with_the_cpu(name, pansori, motifs):
    corpus = corpus_for(name, pansori, motifs)
    ok(*fit(corpus, "trainer.accelerator=cuda", "trainer.max_steps=20", config=name))
    cpu, gpu = rhythmseg.load("run", "cpu"), rhythmseg.load("run")
    assert gpu.device.type == "cuda"
    samples = torch.randn(2, cpu.model.task.windowing.samples)
    with torch.no_grad():
        torch.testing.assert_close(gpu.model(samples.cuda()).cpu(), cpu.model(samples), atol=0.02, rtol=0.02)


def test_the_pipeline_learns(section_run, event_run):
    with (section_run / "logs/version_0/metrics.csv").open() as file:
        losses = [float(row["train/loss"]) for row in csv.DictReader(file) if row["train/loss"]]
    assert np.mean(losses[-3:]) < np.log(7) / 2
    assert metrics(section_run)["test/pixel_accuracy"] > 2 / 7
    assert metrics(event_run)["test/f1"] > 0.6


@pytest.mark.parametrize("kind", ["sections", "events"])
def test_predicted_files_score_as_the_run_did(kind, section_run, event_run, pansori, motifs):
    folder, corpus = (section_run, pansori) if kind == "sections" else (event_run, motifs)

    def scores(*options):
        audio = [corpus / name for name in files_in(folder, "test")]
        ok("predict", folder, *audio, "--output", "found", "--overwrite", "--device", "cpu", *options)
        return ok("score", corpus, "found", "--as", kind, "--partial", "--json").json

    found = scores()
    assert found.pop("unscored_recordings") == 5
    if kind == "events":
        found |= {name: value for name, value in scores("--threshold", 0).items() if name.startswith("map")}
    assert {f"test/{name}": value for name, value in found.items()}.items() <= metrics(folder).items()


def test_with_no_data_it_says_that_the_audio_is_synthetic(monkeypatch, pansori):
    monkeypatch.setattr(
        demo, "write_corpus", lambda folder, *_, **__: shutil.copytree(pansori, folder, dirs_exist_ok=True)
    )
    monkeypatch.setenv("RHYTHMSEG_CACHE", "cache")
    for number in 0, 1:
        result = ok("fit", "--config", "glocal8", *QUICK, "--trainer.max_steps=1", f"seed={number}")
        assert "synthetic demo audio" in result.err
        assert f"lightning_logs/glocal8/version_{number}/model.ckpt" in result.out
    assert len({path.read_text() for path in Path().rglob("splits.csv")}) == 1
    assert "test/iou" in ok("test", "lightning_logs/glocal8/version_0", "--json").json


def test_demo_limits_apply_only_to_the_demo():
    assert load_config("deeplab").trainer["max_steps"] == 300
    assert "max_steps" not in load_config("deeplab", ["data.root=x"]).trainer
    assert "max_steps" not in load_config("deeplab", ["trainer.max_time=10:00:00:00"]).trainer


def test_an_endless_budget_reaches_the_full_learning_rate_and_gradients_can_be_clipped(pansori):
    endless = ["trainer.max_steps=-1", "trainer.max_epochs=-1", "trainer.val_check_interval=1", "patience=1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rhythmseg.training.optimization.LONGEST_WARM_UP", 1)
        ok(*fit(pansori, *endless, "trainer.log_every_n_steps=1", "trainer.gradient_clip_val=1"))
    with Path("run/logs/version_0/metrics.csv").open() as file:
        assert max(float(row["train/lr"] or 0) for row in csv.DictReader(file)) == pytest.approx(1e-3)


@pytest.mark.parametrize(
    ("setting", "steps"), [("seed=0", 6000), ("trainer.max_steps=9000", 9000), ("trainer.max_epochs=2", 100)]
)
def test_a_given_budget_replaces_the_default_one(setting, steps):
    config = load_config("yolo", ["data.root=x", setting])
    assert make_training(config, Fabric(accelerator="cpu"), 50, Path(), Extras()).trainer.max_steps == steps


def test_a_launcher_and_trainer_devices_must_agree(pansori, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "started 2 processes" in refused(*fit(pansori))


def test_a_run_ended_by_time_is_scored(pansori):
    ok(
        *fit(
            pansori,
            "trainer.max_steps=-1",
            "trainer.max_time=00:00:00:02",
            "trainer.num_sanity_val_steps=1",
            "patience=1000",
        )
    )
    assert 2 <= json.loads(Path("run/run.json").read_text())["training_seconds"] < 60
    assert ok("test", "run", "--json").json["test/iou"] == metrics(Path("run"))["test/iou"]
    facts = json.loads(Path("run/run.json").read_text())
    assert facts["steps"] >= facts["best_step"] > 0
    assert facts["stopped_by"] == "time"


def test_it_stops_early_and_keeps_the_best_weights(pansori):
    result = ok(*fit(pansori, "trainer.max_steps=500", "trainer.val_check_interval=3", "patience=2"))
    with Path("run/logs/version_0/metrics.csv").open() as file:
        history = [float(row["val/clip_f1"]) for row in csv.DictReader(file) if row["val/clip_f1"]]
    assert "Stopping early" in result.err
    assert "2 validations in a row brought no better score" in Path("run/report.html").read_text(encoding="utf-8")
    assert np.argmax(history) == len(history) - 3
    assert metrics(Path("run"))["val/clip_f1"] == pytest.approx(max(history))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.root=nowhere", "nowhere: there is no such folder"),
        ("data.rot=x", "Did you mean data.root?"),
        ("trainer.max_step=3", "Did you mean trainer.max_steps?"),
        ("max_steps=3", "Did you mean trainer.max_steps?"),
        ("network.filter=3", "Did you mean network.filters?"),
        ("data.batch_size=many", "data.batch_size has the wrong type"),
        ("data.batch_size=0", "must be above 0"),
        ("data.split=singer", "data.split=singer is not known"),
        ("data.fold=6/5", "is not a fold"),
        ("data.labels=ring14", "Did you mean ring13?"),
        ("trainer.max_time=10", "00:00:10:00"),
        ("trainer.precision=7", "trainer.precision=7 cannot be used"),
        ("trainer.profiler=none", "cannot use these trainer settings"),
        ("task=mask", "needs task=clip"),
        ("name=${oc.env:HOME}", "not supported"),
        ("augment.tempo=0.5", "factor from 1 to 2"),
        ("window.training=4", "trains on whole windows"),
        ("start_from=nowhere", "no such model"),
        ("oops", "key=value"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_run(pansori, setting, message):
    assert message in refused(*fit(pansori, setting))
    assert not Path("run").exists()


def test_a_loss_that_is_not_finite_stops_the_run(pansori):
    assert "NaN" in refused(*fit(pansori, "optimizer.lr=1e30", "trainer.max_steps=20"))
    assert not Path("run/model.ckpt").exists()


@pytest.mark.parametrize(
    ("end", "message"), [(0.07, "too short.*Lower frontend.hop"), (40, "too long.*Raise frontend.hop")]
)
def test_labels_that_do_not_fit_the_grid_stop_the_run(end, message):
    for stem in "abc":
        add_recording(Path("corpus"), stem, f"0,{end},a\n", seconds=40)
    assert re.search(message, refused(*fit("corpus", config="yolo")))


def test_no_run_or_other_folder_is_overwritten(pansori, section_run):
    before = (section_run / "model.ckpt").read_bytes()
    assert "finished run" in refused(*fit(pansori, folder=section_run))
    assert "holds other files" in refused(*fit(pansori, folder=pansori))
    assert (section_run / "model.ckpt").read_bytes() == before


@pytest.mark.parametrize("split", ["recording", "random_clips"])
def test_clips_from_class_folders_with_korean_labels(split):
    for number in range(10):
        add_recording(Path("corpus"), f"{['북 $x^$', '장구'][number % 2]}/{number}", None)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        ok(*fit("corpus", f"data.split={split}"))
    scores = metrics(Path("run"))
    assert "test/iou" not in scores
    assert ok("test", "run", "--json").json["test/accuracy"] == scores["test/accuracy"]
    assert Path("run/figures/confusion.png").exists()
    assert ok("predict", "run", "corpus/장구/1.wav", "--whole").out.splitlines()[1].startswith("0.0,2.0,")


def test_test_uses_the_stored_split_and_refuses_training_audio(section_run, pansori):
    moved = shutil.copytree(pansori, Path("moved"))
    add_recording(moved, "new", "0,2,Aniri\n")
    assert ok("test", section_run, "data.root=moved", "--json").json["test/iou"] == metrics(section_run)["test/iou"]
    add_recording(Path("other"), "new", "0,1,아니리\n1,2,Applause\n")
    scores = ok("test", section_run, "data.root=other", "--json").json
    assert scores["test/iou/Applause"] == 0
    assert sum(score is None for name, score in scores.items() if name.startswith("test/iou/")) >= 1
    trained = pansori / files_in(section_run, "train")[0]
    shutil.copy(trained, "other/renamed.flac")
    shutil.copy(trained.with_suffix(".csv"), "other/renamed.csv")
    assert "renamed.flac (train)" in refused("test", section_run, "data.root=other")
    for path in moved.glob("*.flac"):
        soundfile.write(path, 0.9 * soundfile.read(path)[0], 16_000)
    assert "(train)" in refused("test", section_run, "data.root=moved")


def test_only_the_annotated_stretch_is_scored():
    for folder, text in ("true", "2,4,a\n8,9,a\n"), ("found", "0,1,a\n2,4,a\n6,7,b\n"):
        Path(folder).mkdir()
        Path(folder, "x.csv").write_text(text)
    Path("true/recordings.csv").write_text("file,start,end\nx.wav,1.5,5\n")
    assert ok("score", "true", "found", "--as", "events", "--json").json["f1"] == 1
    assert ok("score", "true", "found", "--as", "sections", "--json").json["iou"] == 1
    assert ok("score", "true/x.csv", "found/x.csv", "--as", "events", "--json").json["f1"] == 1
    Path("true/recordings.csv").unlink()
    assert ok("score", "true/x.csv", "found/x.csv", "--as", "events", "--json").json["f1"] == (0.5 + 0) / 2


def test_compare_pools_seeds_and_flags_other_data(pansori):
    for folder, setting in ("a", "seed=0"), ("b", "seed=1"), ("c", "data.fold=1/4"), ("d", "data.fold=2/4"):
        ok(*fit(pansori, setting, folder=f"runs/{folder}"))
    errors = [metrics(Path("runs", folder))["test/mse"] for folder in "ab"]
    table = ok("compare", "runs/a", "runs/b").out
    assert f"{np.mean(errors):.3f} ± {np.std(errors, ddof=1):.3f}" in table
    assert "different data" not in table
    table = ok("compare", "runs").out
    assert table.count("| glocal8") == 2
    assert "different data" in table
    facts = json.loads(Path("runs/b/run.json").read_text())
    Path("runs/b/run.json").write_text(json.dumps(facts | {"data": facts["data"] | {"test": "another split"}}))
    assert "different data" in ok("compare", "runs/a", "runs/b").out


def test_help_loads_no_heavy_library():
    script = "import sys, rhythmseg.cli as c; c.parser().format_help(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
