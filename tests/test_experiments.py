"""`fit` from Python, the user's own classes, grids, and what a run's folder owns up to."""

import importlib
import json
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightning
import numpy as np
import own_classes
import pytest
import scipy.stats
import torch
from conftest import TINY, add_recording, metrics, ok, refused
from lightning.pytorch.callbacks import EMAWeightAveraging
from lightning.pytorch.loggers import CSVLogger

import rhythmseg
from rhythmseg.runs import Run

pytestmark = pytest.mark.usefixtures("tones")
SHORT = [*TINY, "trainer.max_steps=4"]
OWN = "--network", "mine.py:Tiny"


@pytest.fixture(autouse=True)
def without_figures(monkeypatch, request):
    """Drawing takes longer than these runs do."""
    if "page" not in request.node.name:
        monkeypatch.setattr("rhythmseg.training.run.report_run", lambda *_: [])


def fit(*settings):
    return ["fit", "--config", "framewise", *SHORT, "run_dir=run", *settings]


def weights(folder):
    return torch.load(Path(folder, "model.ckpt"), weights_only=True)["state_dict"]


class Interrupt(lightning.Callback):
    def __init__(self, *steps):
        self.steps = steps

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        if trainer.global_step in self.steps and (batch_idx + 1) % trainer.accumulate_grad_batches == 0:
            signal.raise_signal(signal.SIGINT)


def test_fit_runs_in_a_thread_with_classes_callbacks_and_a_logger_of_the_callers():
    extras = {"callbacks": [own_classes.EpochCounter("epochs")], "logger": CSVLogger("mine")}
    classes = {"network": own_classes.Tiny, "task": own_classes.SquaredError}
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(rhythmseg.fit, "framewise", *TINY, "trainer.max_epochs=2", **extras, **classes).result()
    assert done.metrics == metrics(done.folder)
    assert done.metrics["test/f1"] > 0.9
    assert {each.label for each in done.model.predict("tones/0.wav")} == {"low", "v1.2"}
    assert Path("epochs").read_text() == "2"
    logged = next(Path("mine").rglob("metrics.csv")).read_text().splitlines()[0].split(",")
    assert {"train/loss/squared", "val/map", "test/f1", "test/f1/low"} <= set(logged)


def test_a_model_never_imports_the_code_that_it_names():
    ok(*fit("network.width=4", "task=mine.py:SquaredError"))
    source = Path("mine.py").read_text()
    assert Path("run/code/network.py").read_text() == source
    assert weights("run")["network.output.weight"].shape == (2, 16, 5)
    Path("mine.py").write_text(f"{source}\nPath('imported').touch()\n")
    for command in (
        ["test", "run"],
        ["tune", "run"],
        ["predict", "run", "tones/0.wav"],
        ["report", "run", "tones/0.wav"],
    ):
        assert "--network mine.py:Tiny --task mine.py:SquaredError" in refused(*command)
    assert "--network" in refused("fit", "--config", "yolo", "data.root=tones", "start_from=run")
    assert not Path("imported").exists()
    tested = ok("test", "run", *OWN, "--task", "mine.py:SquaredError", "--json")
    assert tested.json["test/map"] == metrics(Path("run"))["test/map"]
    assert "differs from that which trained" in tested.err


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("network.name=mine.py:HalfAsLong", "gives the shape (2, 2, 43), but task=activity needs (2 windows, 2 cl"),
        ("network.name=mine.py:Tinny", "has no class Tinny"),
        ("network.name=yours.py:Tiny", "no such file"),
        ("network.name=no.such.module:Tiny", "cannot import no.such.module"),
        ("network.name=mine.py:EpochCounter", "subclass of rhythmseg.Network"),
        ("network.widht=4", "Did you mean network.width"),
        ("callbacks=[{class: EarlyStoping}]", "Did you mean EarlyStopping"),
        ("seed=1,1", "repeats a seed"),
    ],
)
def test_a_mistake_in_ones_own_code_gets_a_message_and_leaves_no_run(setting, message):
    assert message in refused(*fit(setting))
    assert not Path("run").exists()


def test_a_config_names_callbacks_and_loggers():
    stop = "{class: EarlyStopping, monitor: val/map, mode: max, patience: 1, min_delta: 1}"
    callbacks = f"callbacks=[{stop}, {{class: 'mine.py:EpochCounter', file: epochs}}, ModelCheckpoint]"
    ok(
        *fit(
            callbacks,
            "loggers=[{class: CSVLogger, name: more}]",
            "trainer.max_steps=99",
            "trainer.limit_train_batches=3",
        )
    )
    assert (Path("epochs").read_text(), Run(Path("run")).read("run.json")["steps"]) == ("2", 6)
    assert len(list(Path("run").glob("ModelCheckpoint/*.ckpt"))) == 1
    assert torch.load("run/model.ckpt", weights_only=True)["config"]["loggers"] == []
    assert "test/f1" in Path("run/CSVLogger/more/version_0/metrics.csv").read_text()


@pytest.mark.parametrize("accumulated", [1, 2])
def test_a_run_that_is_stopped_at_every_step_ends_as_an_unbroken_one(accumulated):
    """Epochs end every 3 steps, and validation comes every 4."""
    settings = [*TINY, "trainer.max_steps=12", "trainer.val_check_interval=4"]
    settings += [f"trainer.limit_train_batches={3 * accumulated}", f"trainer.accumulate_grad_batches={accumulated}"]
    unbroken = rhythmseg.fit("framewise", *settings, "run_dir=unbroken")
    handler = signal.getsignal(signal.SIGINT)
    for step in 1, 3, 4, 6, 7, 9, 12:
        with pytest.raises(KeyboardInterrupt):
            rhythmseg.fit("framewise", *settings, "run_dir=run", callbacks=Interrupt(step))
    assert signal.getsignal(signal.SIGINT) is handler
    resumed = rhythmseg.fit("framewise", *settings, "run_dir=run")
    torch.testing.assert_close(weights("run"), weights("unbroken"), atol=0, rtol=0)
    assert resumed.metrics == unbroken.metrics
    assert Run(resumed.folder).read("run.json")["best_step"] == Run(unbroken.folder).read("run.json")["best_step"]


def test_a_grid_resumes_and_compare_pairs_its_folds():
    grid = "seed=1,2", "data.fold=all/3"
    ok(*fit(*grid, "run_dir=runs/wide"))
    names = [f"seed-{seed}-fold-{fold}" for seed in (1, 2) for fold in (1, 2, 3)]
    assert sorted(path.name for path in Path("runs/wide").iterdir()) == names
    Path("runs/wide/seed-2-fold-2/metrics.json").unlink()
    again = ok(*fit(*grid, "run_dir=runs/wide"))
    assert (again.err.count("is finished already"), again.err.count("Training in")) == (5, 1)
    assert "another config" in refused(*fit(*grid, "run_dir=runs/wide", "network.width=2"))
    assert "other files" in refused(*fit(*grid, "run_dir=tones"))

    narrow = rhythmseg.fit("framewise", *SHORT, *grid, "run_dir=runs/narrow", "network.width=1")
    wide = [metrics(Path("runs/wide", name))["test/map"] for name in names]
    differences = (np.array([run.metrics["test/map"] for run in narrow]) - wide).reshape(2, 3).mean(0)
    error = np.sqrt((1 / 3 + 1 / 2) * differences.var(ddof=1))  # Nadeau and Bengio (2003), for three folds.
    low, high = scipy.stats.t.interval(0.95, 2, differences.mean(), error)
    assert f"{low:+.3f} to {high:+.3f}" in ok("compare", "runs/wide", "runs/narrow").out


def test_runs_of_an_edited_network_are_not_pooled():
    ok(*fit("run_dir=runs/a"))
    Path("mine.py").write_text(Path("mine.py").read_text().replace("Dropout(0.1)", "Dropout(0.5)"))
    ok(*fit("run_dir=runs/b", "seed=1"))
    assert ok("compare", "runs").out.count("network code=") == 2


def test_a_file_that_was_edited_after_its_import_is_not_recorded_as_the_code_that_trained(monkeypatch):
    monkeypatch.syspath_prepend(".")
    edited = importlib.import_module(Path("mine.py").rename("edited.py").stem)
    Path("edited.py").write_text(Path("edited.py").read_text().replace("Dropout(0.1)", "Dropout(0.5)"))
    done = rhythmseg.fit("framewise", *SHORT, network=edited.Tiny)
    assert "has changed since Tiny was imported" in done.warnings[0]
    assert not (done.folder / "code").exists()
    assert "differs" in ok("test", done.folder, "--network", "edited.py:Tiny").err


def test_averaged_weights_are_the_ones_that_are_kept_and_compare_knows_the_callback():
    settings = [*TINY, "trainer.max_steps=10"]
    plain = rhythmseg.fit("framewise", *settings, "run_dir=runs/plain")
    averaged = rhythmseg.fit("framewise", *settings, "run_dir=runs/averaged", callbacks=EMAWeightAveraging(decay=0.9))
    (while_training,) = Run(averaged.folder).curves(["val/map"])["val/map"].values()
    assert plain.metrics["val/map"] != averaged.metrics["val/map"] == pytest.approx(while_training)
    assert "EMAWeightAveraging" in ok("compare", "runs").out


def test_the_folder_and_its_page_keep_every_warning_and_say_what_was_tested():
    for number in range(12):
        add_recording(Path("tones"), f"unlabelled{number:02}", None)
    rows = [f"{number}.wav,singer{number},piece{number % 2}\n" for number in range(6)]
    Path("tones/recordings.csv").write_text("".join(["file,performer,piece\n", *rows]))
    printed = ok(*fit()).out
    facts, page = Run(Path("run")).read("run.json"), Path("run/report.html").read_text(encoding="utf-8")
    assert sum("has no labels" in warning for warning in facts["warnings"]) == 12
    assert "unlabelled11.wav: has no labels" in page
    for text in printed, page, json.dumps(facts), ok("test", "run", *OWN).out:
        assert "scores of new performers." in text
        assert "may not hold for new pieces" in text
        assert "no intervals" in text
    assert not any("_ci_" in name for name in metrics(Path("run")))


def test_a_page_that_cannot_be_drawn_leaves_a_finished_run(monkeypatch):
    monkeypatch.setattr("rhythmseg.report.run.draw_figures", lambda *_, **__: 1 / 0)
    result = ok(*fit())
    assert "Report:" not in result.out
    assert Run(Path("run")).is_finished
    assert "ZeroDivisionError" in Run(Path("run")).read("run.json")["warnings"][-1]


def test_a_full_disk_and_a_cut_off_checkpoint_are_named():
    rhythmseg.build("framewise", *TINY)  # So that the audio is in the cache.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
    try:
        message = refused(*fit("network.width=2000"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "resume.ckpt cannot be written, because the disk is full" in message
    assert not list(Path("run").glob(".*.partial"))
    with pytest.raises(KeyboardInterrupt):
        rhythmseg.fit("framewise", *SHORT, "run_dir=other", callbacks=Interrupt(2))
    checkpoint = Path("other/resume.ckpt")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-500])
    assert "resume.ckpt: is damaged or cut off" in refused(*fit("run_dir=other"))


def test_a_threshold_can_be_set_for_a_label_with_a_dot():
    ok(*fit())
    scores = ok("tune", "run", *OWN, "thresholds.confidence.v1.2=0.4", "thresholds.confidence=0.7", "--json").json
    assert (scores["val/confidence/v1.2"], scores["val/confidence/low"]) == (0.4, 0.7)


@pytest.mark.parametrize("labels", ["[low]", "{v1.2: low}"])
def test_the_labels_of_a_test_are_grouped_on_both_sides_as_in_score(labels):
    ok(*fit("trainer.max_steps=40"))
    tested = ok("test", "run", *OWN, f"data.labels={labels}", "--json").json
    (name,) = [
        known.file
        for known in rhythmseg.load("run", network="mine.py:Tiny").history.recordings
        if known.split == "test"
    ]
    ok("predict", "run", f"tones/{name}", *OWN, "--output", "found")
    scored = ok("score", "tones", "found", "--as", "events", "--partial", "--labels", labels, "--json").json
    assert tested["test/f1"] == scored["f1"] > 0.5
