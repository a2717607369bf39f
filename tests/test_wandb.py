import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, QUICK, metrics, ok
from wandb_stand_in import StandIn

from rhythmseg.config import CONFIG_FOLDER


def wandb(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "wandb", *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    print(done.stderr)  # An agent succeeds even if its trials fail.
    return done.stdout


def fit(corpus, *settings):
    return [
        "fit",
        "--config",
        "glocal8",
        f"data.root={corpus}",
        "run_dir=run",
        *QUICK,
        "trainer.max_steps=10",
        *settings,
    ]


@pytest.fixture
def sweep(monkeypatch):
    def run(name, trials):
        with StandIn(trials) as server:
            monkeypatch.setenv("WANDB_BASE_URL", server.url)
            monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
            monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
            wandb("sweep", "--entity", "lab", CONFIG_FOLDER / name)
            wandb("agent", "--count", len(trials), "lab/rhythmseg/sweep1")
            server.shutdown()
        return server.summaries

    return run


def test_by_default_there_is_no_wandb_run(section_run):
    assert not (section_run / "wandb").exists()
    assert (section_run / "logs/version_0/metrics.csv").exists()


def test_online_with_no_key_stops_at_once(pansori):
    done = subprocess.run([*COMMAND, *fit(pansori, "wandb.mode=online")], capture_output=True, text=True, timeout=100)
    assert done.returncode == 1
    assert "wandb login" in done.stderr
    assert not Path("run").exists()


def test_an_offline_run_reads_back(pansori):
    ok(*fit(pansori, "wandb.mode=offline", "wandb.log_model=true"))
    logged = json.loads(wandb("leet", "summary", "run/wandb", "--keys", "*"))
    assert logged["config"]["network"] == {"name": "glocal", "filters": 8}
    assert {name: logged["summary"][name] for name in metrics(Path("run"))} == pytest.approx(metrics(Path("run")))
    assert logged["summary"]["train/loss"] > 0
    (folder,) = Path("run/wandb").glob("offline-run-*")
    media = sorted(path.name.split("_")[0] for path in (folder / "files/media").rglob("*.*"))
    assert media == ["classes", "classes", "confusion", "learning", "reliability", "test-1"]
    assert b"model.ckpt" in next(folder.glob("*.wandb")).read_bytes()


def test_the_threshold_sweep(sweep, event_run, monkeypatch):
    monkeypatch.setenv("RHYTHMSEG_MODEL", str(event_run / "model.ckpt"))
    before = (event_run / "model.ckpt").read_bytes()
    trials = [{"thresholds.confidence": confidence, "thresholds.nms_iou": 0.3} for confidence in (0.1, 0.9)]
    summaries = sweep("sweep_thresholds.yaml", trials)
    for number, trial in enumerate(trials, 1):
        expected = ok(
            "tune", event_run, "--dry-run", "--json", *(f"{key}={value}" for key, value in trial.items())
        ).json
        assert summaries[f"trial{number}"]["val/f1"] == pytest.approx(expected["val/f1"])
    assert summaries["trial1"]["val/recall"] > summaries["trial2"]["val/recall"]
    assert (event_run / "model.ckpt").read_bytes() == before


def test_the_training_sweep(sweep, motifs, monkeypatch):
    monkeypatch.setenv("RHYTHMSEG_CORPUS", str(motifs))
    summaries = sweep("sweep_training.yaml", [{"data.batch_size": 2, "optimizer.lr": 5e-05, "trainer.max_steps": 2}])
    folder = Path("lightning_logs/yolo/version_0")
    assert "lr: 5.0e-05" in (folder / "config.yaml").read_text()
    assert summaries["trial1"]["val/f1"] == pytest.approx(metrics(folder)["val/f1"])
