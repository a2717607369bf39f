"""Every command on a device that is not the CPU. device_stand_in.py says what that can show."""

import csv
import io
import multiprocessing
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import device_stand_in as stand_in
import numpy as np
import pytest
import torch
from conftest import add_recording, noise, ok
from lightning.pytorch import Callback
from test_pretrained import tiny_whisper  # noqa: F401
from torch.nn import functional

import rhythmseg
from rhythmseg.config import load_config
from rhythmseg.config.reading import packaged_configs
from rhythmseg.timeline.evidence import Frames

SMALL = ["data.root=corpus", "run_dir=run", "window.seconds=4", "window.stride=3", "data.batch_size=2"]


@pytest.fixture(scope="module")
def with_stand_in():
    """Calls a function in the one process that has the device."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), stand_in.install) as process:
        yield lambda function, *arguments: process.submit(in_folder, Path.cwd(), function, *arguments).result()


def in_folder(folder, function, *arguments):
    torch.use_deterministic_algorithms(False)  # An earlier Trainer leaves it on.
    with chdir(folder):
        return function(*arguments)


@pytest.fixture
def corpus():
    for stem in "abc":
        add_recording(Path("corpus"), stem, "0,1,a\n1,2,b\n2,3,a\n3,4,b\n", seconds=4)


class WaitsOfEachStep(Callback):
    """From the start of one step to the start of the next, so the loader and the loggers count too."""

    def __init__(self):
        self.waits = []

    def on_train_batch_start(self, *_):
        self.waits.append(stand_in.waits.copy())
        stand_in.waits.clear()


def fit_and_note_waits(name, *further):
    steps = WaitsOfEachStep()
    settings = ["trainer.max_steps=4", "trainer.log_every_n_steps=2", "trainer.deterministic=true"]
    rhythmseg.fit(name, *SMALL, *settings, *further, *stand_in.SETTINGS, callbacks=steps)
    return steps.waits[2:]


def evidence_on(device):
    """Unlike segments, a model has some after only a few steps."""
    detector = rhythmseg.load("run", device)
    detector.float32 = True
    evidence = detector.evidence(noise(seconds=5), 8000)
    return evidence.probabilities if isinstance(evidence, Frames) else np.stack(evidence.columns)


@pytest.mark.parametrize("case", [*packaged_configs(), "pretrained encoder.fine_tune=true"])
def test_every_config_trains_without_waiting_and_predicts_as_on_the_cpu(case, with_stand_in, corpus, request):
    name, *settings = case.split()
    if load_config(name).encoder.name:
        settings.append(f"encoder.name={request.getfixturevalue('tiny_whisper')}")
    logged_step, plain_step = with_stand_in(fit_and_note_waits, name, *settings)
    assert plain_step == []
    assert logged_step
    assert Path("run/report.html").exists()
    on_device = with_stand_in(evidence_on, stand_in.NAME)
    assert on_device.size
    np.testing.assert_allclose(on_device, evidence_on("cpu"), rtol=1e-4, atol=1e-5)


def test_the_other_commands_run_there_and_say_so(with_stand_in, corpus):
    fit = ["fit", "--config", "events", *SMALL, "trainer.max_steps=2", "trainer.precision=32-true"]
    assert "Running on 1 × standin:0, 32-true" in with_stand_in(ok, *fit, *stand_in.SETTINGS).err
    for command in (
        ["test", "run", *stand_in.SETTINGS],
        ["predict", "run", "corpus/a.wav", "--device", stand_in.NAME],
        ["tune", "run", "--device", stand_in.NAME],
        ["report", "run", "corpus/a.wav", "--device", stand_in.NAME],
    ):
        assert "Running on standin:0 in float32" in with_stand_in(ok, *command).err


def test_find_gives_the_same_by_melody_and_by_timbre(with_stand_in, motifs):
    audio = min(motifs.glob("*.flac"))
    with audio.with_suffix(".csv").open() as file:
        motif = next(csv.DictReader(file))
    rows = [f"{audio},{motif['start']},{motif['end']},tune", f"{audio},1,1.1,click"]
    Path("examples.csv").write_text("\n".join(["file,start,end,label", *rows]))
    find = "find", "examples.csv", audio, "--device"
    on_device = with_stand_in(ok, *find, stand_in.NAME)
    for message in "by melody for tune", "by timbre for click", "Running on standin:0 in float32":
        assert message in on_device.err
    found, on_cpu = (list(csv.DictReader(io.StringIO(result.out))) for result in (on_device, ok(*find, "cpu")))
    assert {row["label"] for row in found} == {"tune", "click"}
    for column in "start", "end", "confidence":
        assert [float(row[column]) for row in found] == pytest.approx([float(row[column]) for row in on_cpu], abs=1e-3)


def threads_for_three_recordings():
    module, _ = rhythmseg.build("events", *SMALL)
    detector = module.snapshot().to(stand_in.NAME)
    detector.batch_samples = 0  # One window in each.
    stand_in.convolving_threads.clear()
    torch.set_num_threads(2)
    try:
        for _ in range(3):
            detector.predict(torch.randn(80_000), 8000)
    finally:
        torch.set_num_threads(1)
    return len(stand_in.convolving_threads)


def test_all_recordings_share_one_thread(with_stand_in, corpus):
    assert with_stand_in(threads_for_three_recordings) == 1


def check_a_gpu(has_a_fault, *options):
    """What benchmarks/gpu.py prints, and why it fails if it does."""

    def shift_gradient(layer, inputs, output):
        if has_a_fault and isinstance(layer, torch.nn.Conv2d) and output.requires_grad and not output.is_cpu:
            output.register_hook(lambda gradient: gradient.roll(1, 3))

    arguments = ["gpu.py", *stand_in.SETTINGS, "--device", stand_in.NAME, "--tiny", "--sections=corpus", *options]
    with (
        patch.object(sys, "argv", arguments),
        redirect_stdout(io.StringIO()) as printed,
        torch.nn.modules.module.register_module_forward_hook(shift_gradient),
    ):
        try:
            runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/gpu.py"), run_name="__main__")
        except SystemExit as stop:
            return printed.getvalue(), stop.code
    return printed.getvalue(), None


def test_the_check_for_a_real_gpu_passes_right_gradients_and_fails_wrong_ones(with_stand_in, corpus):
    printed, failure = with_stand_in(check_a_gpu, False, "--configs=sections", "--only", "gradients", "scores")
    assert (printed.count("| yes"), failure) == (2, None)
    printed, failure = with_stand_in(check_a_gpu, True, "--configs=sections", "--only=gradients")
    assert "did not run" not in printed
    assert failure == "Failed: gradients"


def run_snippet(code):
    torch.use_deterministic_algorithms(True)
    x = torch.ones(2, 3, 4, 8, device=stand_in.NAME, requires_grad=True)
    stand_in.waits.clear()
    exec(code, {"x": x, "torch": torch, "F": functional})
    return len(stand_in.waits)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x + torch.ones(8)", "two devices"),
        ("x.double()", "no float64"),
        ("F.avg_pool2d(x.contiguous(memory_format=torch.channels_last), 3, 1, 1)", "wrong gradients"),
        ("F.interpolate(x[0], 16, mode='linear')", "not deterministic"),
        ("F.cross_entropy(x, x[:, 0].long(), reduction='sum')", "not deterministic"),
    ],
)
def test_the_stand_in_refuses_what_gpus_do(with_stand_in, code, message):
    with pytest.raises((RuntimeError, TypeError), match=message):
        with_stand_in(run_snippet, code)


@pytest.mark.parametrize(
    "code", ["x.sum().item()", "x.cpu()", "x[x > 0]", "x[torch.arange(2)]", "torch.tensor(1.0, device=x.device)"]
)
def test_the_stand_in_notes_a_wait(with_stand_in, code):
    assert with_stand_in(run_snippet, code) == 1
