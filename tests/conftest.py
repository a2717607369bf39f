import contextlib
import io
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from filelock import FileLock
from hypothesis import settings

from rhythmseg import cli
from rhythmseg.corpus import demo
from rhythmseg.corpus.demo import motifs as demo_motifs
from rhythmseg.corpus.demo import pansori as demo_pansori
from rhythmseg.timeline.segments import Segment

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
COMMAND = [sys.executable, "-m", "rhythmseg"]
# Short windows and a few steps: enough to drive every part.
QUICK = ["window.seconds=8", "window.stride=6", "data.batch_size=2", "trainer.accelerator=cpu"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments):
    """The command line in this process, which spares each test the imports."""
    out, err, status = io.TextIOWrapper(io.BytesIO()), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    out.seek(0)
    return Result(status, out.read(), err.getvalue())


def ok(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.err
    return result


def refused(*arguments):
    result = run(*arguments)
    assert result.status != 0
    return result.err


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def noise(seconds, rate=8000, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, round(seconds * rate)).astype(np.float32)


def add_recording(folder, stem, labels="start,end,label\n0,1,a\n1,2,b\n", seconds=2, suffix=".csv"):
    path = folder / f"{stem}.wav"
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, noise(seconds, seed=list(stem.encode())), 8000)
    if labels is not None:
        (folder / f"{stem}{suffix}").write_text(labels, encoding="utf-8")
    return path


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test touches the user's cache or W&B account."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in "RHYTHMSEG_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "NETRC":
            patch.setenv(name, str(home / name))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
        patch.setenv("OMP_NUM_THREADS", "1")
        torch.set_num_threads(1)
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives a folder that `make` has filled. Workers that run side by side share it, which saves minutes."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def folder(name, make):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                make(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return folder


def six_performers(perform):
    return lambda folder: demo.write_corpus(folder, perform, performers=6, takes=1)


def trained(config, corpus, *settings):
    arguments = ["fit", "--config", config, f"data.root={corpus}", "trainer.accelerator=cpu", *settings]
    return lambda folder: ok(*arguments, f"run_dir={folder}")


@pytest.fixture(scope="session")
def pansori(made_once):
    """Six performers, with the demo's sections cut to four seconds each."""

    def perform(performer, rng):
        samples, sections = demo_pansori.perform(performer, rng)
        parts = [samples[round(each.start * 16_000) :][: 4 * 16_000] for each in sections]
        return np.concatenate(parts), [Segment(4 * at, 4 * at + 4, each.label) for at, each in enumerate(sections)]

    return made_once("pansori", six_performers(perform))


@pytest.fixture(scope="session")
def motifs(made_once):
    return made_once("motifs", six_performers(demo_motifs.perform))


@pytest.fixture(scope="session")
def section_run(pansori, made_once):
    return made_once("deeplab", trained("deeplab", pansori, *QUICK, "data.batch_size=4", "trainer.max_steps=120"))


@pytest.fixture(scope="session")
def our_event_run(motifs, made_once):
    settings = ["window.training=7", "data.batch_size=4", "trainer.max_steps=250"]
    return made_once("events", trained("events", motifs, *settings))


@pytest.fixture(scope="session")
def our_section_run(made_once):
    corpus = made_once("long-pansori", six_performers(demo_pansori.perform))
    settings = ["window.training=10", "data.batch_size=4", "trainer.max_steps=200"]
    return made_once("sections", trained("sections", corpus, *settings))


@pytest.fixture(scope="session")
def event_run(motifs, made_once):
    return made_once("yolo", trained("yolo", motifs, "data.batch_size=8", "trainer.max_steps=200"))


# Settings for `--config framewise` that train in a second, on the corpus of `tones`.
TINY = ["network.name=mine.py:Tiny", "data.root=tones", "window.seconds=2", "window.stride=1", "data.batch_size=2"]
TINY += ["frontend.kind=mel", "frontend.bins=16", "data.pitch_shift=0", "optimizer.lr=0.05", "trainer.accelerator=cpu"]


@pytest.fixture
def tones():
    """Six short recordings of a low and a high tone in noise, and the user's own classes in mine.py."""
    shutil.copy(Path(__file__).with_name("own_classes.py"), "mine.py")
    Path("tones").mkdir()
    for number in range(6):
        rng, samples, rows = np.random.default_rng(number), noise(6, seed=100 + number), []
        for second in range(6):
            label, hertz = [("low", 300), ("v1.2", 2500)][(second + number) % 2]
            start = second + round(rng.uniform(0, 0.3), 2)
            samples[round(start * 8000) :][:4800] += 0.3 * np.sin(
                np.arange(4800) * hertz * rng.uniform(0.9, 1.1) / 1273
            )
            rows.append(f"{start},{start + 0.6},{label}\n")
        soundfile.write(f"tones/{number}.wav", samples, 8000)
        Path(f"tones/{number}.csv").write_text("".join(rows))
