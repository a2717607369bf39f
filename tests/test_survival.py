"""Real processes, really stopped."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch
from conftest import COMMAND, QUICK, metrics, ok, refused

from rhythmseg import files

STEPS = 40


def fit(corpus, folder, *settings):
    """DeepLab has dropout, so its chance has to resume too."""
    steps = [f"trainer.max_steps={STEPS}", "trainer.val_check_interval=10", "trainer.log_every_n_steps=1"]
    return ["fit", "--config", "deeplab", f"data.root={corpus}", f"run_dir={folder}", *QUICK, *steps, *settings]


def start(arguments):
    return subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, start_new_session=True)


def wait_for(process, condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def read_until(process, text):
    assert any(text in line for line in process.stderr)


def assert_same_run(one, other):
    weights = [torch.load(folder / "model.ckpt", weights_only=True)["state_dict"] for folder in (one, other)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert metrics(one) == metrics(other)
    facts = [json.loads((folder / "run.json").read_text()) for folder in (one, other)]
    assert len({(each["steps"], each["best_step"]) for each in facts}) == 1


@pytest.fixture(scope="module")
def unbroken(pansori, tmp_path_factory):
    ok(*fit(pansori, folder := tmp_path_factory.mktemp("unbroken")))
    return folder


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGTERM, 0), (signal.SIGINT, 1)])
def test_a_stopped_run_resumes_to_the_same_result(number, workers, pansori, unbroken):
    process = start(fit(pansori, "run", f"data.workers={workers}", "wandb.mode=offline"))
    read_until(process, "Step 10:")
    assert "still going" in refused(*fit(pansori, "run"))
    os.killpg(process.pid, number)
    messages = process.communicate(timeout=100)[1]
    assert process.returncode == 128 + number, messages
    assert "To resume" in messages
    assert "Traceback" not in messages, messages
    assert "test/iou" in ok("test", "run/best-so-far.ckpt", "--json").json
    assert "seed was 0" in refused(*fit(pansori, "run", "seed=1"))
    assert "Resuming" in ok(*fit(pansori, "run", "wandb.mode=offline")).err
    assert_same_run(Path("run"), unbroken)
    logs = list(Path("run/wandb").glob("offline-run-*/run-*.wandb"))
    assert (len(logs), len({log.name for log in logs})) == (2, 1)


def test_sigkill_in_the_middle_of_any_write_corrupts_nothing(pansori, unbroken, monkeypatch):
    """Killed while it writes the cache, then its second checkpoint, then the model."""
    monkeypatch.setenv("RHYTHMSEG_CACHE", "cache")

    def is_writing(folder):
        return any(Path().glob(f"{folder}/.*.partial"))

    for after, moment in [
        ("", lambda: any(Path().glob("cache/audio/*/*"))),
        ("Step 10:", lambda: is_writing("run")),
        (f"Step {STEPS}:", lambda: is_writing("run")),
    ]:
        process = start(fit(pansori, "run"))
        if after:
            read_until(process, after)
        wait_for(process, moment)
        process.kill()
        process.communicate()
        for checkpoint in Path().glob("run/*.ckpt"):
            assert torch.load(checkpoint, weights_only=True)["state_dict"]
    assert "Resuming" in ok(*fit(pansori, "run")).err
    assert_same_run(Path("run"), unbroken)
    assert not is_writing("run")


def test_runs_started_together_share_the_cache_but_not_a_folder(pansori, monkeypatch):
    monkeypatch.setenv("RHYTHMSEG_CACHE", "cache")
    arguments = ["fit", "--config", "glocal8", f"data.root={pansori}", *QUICK, "trainer.max_steps=3"]
    for process in [start(arguments), start(arguments)]:
        messages = process.communicate(timeout=200)[1]
        assert process.returncode == 0, messages
    assert_same_run(*Path("lightning_logs/glocal8").iterdir())


def test_a_failed_write_leaves_the_old_file():
    files.write_text(Path("a"), "old")
    with pytest.raises(OSError, match="full"), files.atomic(Path("a")) as file:
        file.write(b"new")
        raise OSError("the disk is full")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
