"""Exported models. benchmarks/exports.py compares every config, on lengths of up to hours."""

import json
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
import torch
from conftest import TINY, add_recording, noise, ok, refused

import rhythmseg
from rhythmseg import annotations
from rhythmseg.audio.stream import AudioFile
from rhythmseg.config import FrontendConfig, load_config
from rhythmseg.detector import exported
from rhythmseg.model.assembly import Model
from rhythmseg.model.export import export
from rhythmseg.model.frontend import Mel
from rhythmseg.model.matrix_mel import MatrixMel
from rhythmseg.model.trained import TrainedModel
from rhythmseg.own_code import OwnCode
from rhythmseg.report import spectrogram
from rhythmseg.timeline.evidence import Frames

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/stored"
# Importing any of these fails in this process, as it does after the light install.
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "lightning", "torchmetrics", "wandb", "onnx", "matplotlib"]))
from rhythmseg.cli import main
for command in sys.argv[1:]:
    main(command.split())
"""


@pytest.fixture
def tiny():
    """A small `events` network, which was trained on the corpus of `tones`."""
    return Path(shutil.copy(STORED / "export-1.onnx", "tiny.onnx"))


def numbers(segments):
    return np.array([(each.start, each.end, each.confidence) for each in segments])


def assert_same_segments(found, expected):
    assert [each.label for each in found] == [each.label for each in expected]
    assert numbers(found) == pytest.approx(numbers(expected), abs=2e-3)


def per_frame(frames):
    return np.column_stack(
        [part for part in (frames.probabilities, frames.changes, frames.foreign) if part is not None]
    )


@pytest.mark.parametrize(
    ("run", "corpus"), [("our_section_run", "pansori"), ("our_event_run", "motifs"), ("event_run", "motifs")]
)
def test_an_export_gives_what_its_model_does_at_any_length(run, corpus, request):
    run, corpus = request.getfixturevalue(run), request.getfixturevalue(corpus)
    ok("export", run, "model.onnx")
    model, copy = rhythmseg.load(run, "cpu"), rhythmseg.load("model.onnx")
    model.float32 = True
    assert (copy.config, copy.history, copy.parameter_count) == (model.config, model.history, model.parameter_count)
    assert str(ROOT).encode() not in Path("model.onnx").read_bytes()

    sound, rate = soundfile.read(min(corpus.glob("*.flac")), dtype="float32")
    over_a_window = 1.1 * model.decoder.windowing.seconds
    for samples in np.zeros(rate), *(np.resize(sound, round(seconds * rate)) for seconds in (0.1, 7, over_a_window)):
        expected = model.predict(samples, rate)
        assert_same_segments(copy.predict(samples, rate), expected)
    assert expected
    evidence = model.evidence(sound, rate)
    if isinstance(evidence, Frames):
        assert per_frame(copy.evidence(sound, rate)) == pytest.approx(per_frame(evidence), abs=1e-3)

    spectra = [spectrogram._power(each, [samples], len(samples) // model.grid.hop, 3) for each in (model, copy)]
    assert np.abs(spectra[0] - spectra[1]).max() < 1e-4 * spectra[0].max()


@pytest.mark.parametrize(("n_fft", "hop"), [(1024, 640), (256, 96), (400, 500), (225, 75), (202, 50)])
def test_matrix_products_give_the_ffts_spectrum(n_fft, hop):
    mel, samples = Mel(FrontendConfig(n_fft=n_fft, hop=hop, bins=20)), torch.tensor(noise(20 * hop, rate=1))[None]
    torch.testing.assert_close(MatrixMel(mel).energy(samples), mel(samples)[..., :20], rtol=1e-4, atol=1e-7)


def test_an_export_of_format_1_keeps_its_meaning(tones):
    expected = annotations.read(STORED / "export-1-on-tones.csv")[0].segments
    assert len(expected) == 6
    assert_same_segments(rhythmseg.load(STORED / "export-1.onnx").predict("tones/0.wav"), expected)


def test_an_export_works_without_torch_and_a_model_says_what_it_needs(tiny, tones):
    commands = [f"predict {tiny} tones --output found --float32", f"report {tiny} tones/0.wav", f"test {tiny}"]
    shutil.copy(STORED / "run-2/model.ckpt", "model.ckpt")
    arguments = [sys.executable, "-c", WITHOUT_TORCH, *commands, "predict model.ckpt tones/0.wav"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("error: this needs torch, which is not installed."), done.stderr
    assert len(list(Path("found").glob("?.csv"))) == 6
    assert "data:image/jpeg" in Path("0.html").read_text(encoding="utf-8")
    assert "map50" in done.stdout


def test_the_light_install_asks_for_the_same_versions_and_no_torch():
    full, light = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"] for folder in (".", "light")
    )
    assert set(light["dependencies"]) < set(full["dependencies"])
    assert not [each for each in light["dependencies"] if "torch" in each]
    assert (light["requires-python"], light["scripts"]) == (full["requires-python"], full["scripts"])


def test_an_export_refuses_to_be_tested_on_audio_that_trained_it(tiny, tones):
    trained_on = next(known.file for known in rhythmseg.load(tiny).history.recordings if known.split == "train")
    Path("other").mkdir()
    shutil.copy(f"tones/{trained_on}", "other/new.wav")
    shutil.copy(Path("tones", trained_on).with_suffix(".csv"), "other/new.csv")
    assert "would flatter it" in refused("test", tiny, "data.root=other")


def test_an_export_is_tuned_in_place(tiny, tones):
    before = rhythmseg.load(tiny)
    ok("tune", tiny, "thresholds.confidence=0.123")
    after = rhythmseg.load(tiny)
    onnx.checker.check_model(tiny)  # It refuses a second description.
    assert after.thresholds.confidence.tolist() == [0.123, 0.123]
    assert after.evidence("tones/0.wav").confidence.tolist() == before.evidence("tones/0.wav").confidence.tolist()


def test_several_threads_give_what_one_does(tiny, monkeypatch):
    samples = noise(300) * np.resize([1] * 5000 + [0.1] * 3000, 300 * 8000)
    alone = rhythmseg.load(tiny).predict(samples, 8000, threshold=0)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    model = rhythmseg.load(tiny)
    assert model.runs_on.startswith("3 CPU threads")
    assert model.predict(samples, 8000, threshold=0) == alone != []


def test_a_users_network_exports_and_then_needs_its_code_no_more(tones):
    own_code = OwnCode.given("mine.py:Tiny")
    model = TrainedModel(Model(load_config("framewise", TINY), ["a", "b"], own_code))
    model.float32 = True
    model.save("mine.ckpt")
    assert "--network" in refused("export", "mine.ckpt", "mine.onnx")
    shutil.copy(STORED / "export-1.onnx", "mine.onnx")
    ok("export", "mine.ckpt", "mine.onnx", "--network", "mine.py:Tiny", "--overwrite")
    Path("mine.py").unlink()
    found = rhythmseg.load("mine.onnx").evidence("tones/0.wav")
    assert found.probabilities == pytest.approx(model.evidence("tones/0.wav").probabilities, abs=1e-4)


class Branching(rhythmseg.Network):
    task = "clip"

    def __init__(self, classes):
        super().__init__()

    def forward(self, features):
        logits = features[:, 0, :2].mean(2)
        return logits if features.max() > 0 else -logits


class TwoFaced(Branching):
    def forward(self, features):
        logits = features[:, 0, :2].mean(2)
        return -logits if torch.compiler.is_exporting() else logits


@pytest.mark.parametrize(("network", "message"), [(Branching, "torch cannot export"), (TwoFaced, "other results")])
def test_a_network_that_a_trace_cannot_follow_is_refused(network, message):
    config = replace(load_config("glocal8", ["window.seconds=1", "window.stride=1"]), network={"name": "mine:Own"})
    with pytest.raises(rhythmseg.InputError, match=message):
        export(TrainedModel(Model(config, ["a", "b"], OwnCode(network))), Path("mine.onnx"))
    assert not list(Path().iterdir())


def test_only_an_earlier_export_is_replaced_and_only_on_request(tiny):
    run = STORED / "run-1"
    assert "--overwrite" in refused("export", run, tiny)
    assert "ends in .onnx" in refused("export", run, "model.ckpt")
    theirs = onnx.load(tiny)
    del theirs.metadata_props[:]
    onnx.save(theirs, "theirs.onnx")
    assert "never replaced" in refused("export", run, "theirs.onnx", "--overwrite")
    assert onnx.load("theirs.onnx") == theirs


def test_what_an_export_cannot_be_or_do_is_named(tiny, tones):
    Path("examples.csv").write_text("file,start,end,label\ntones/0.wav,0,1,low\n")
    ok("find", "examples.csv", "--save", "examples.ckpt")
    assert "`find` cannot be exported" in refused("export", "examples.ckpt", "new.onnx")
    assert "exported already" in refused("export", tiny, "new.onnx")
    assert "runs on the CPU" in refused("predict", tiny, "tones/0.wav", "--device", "cuda")
    assert "Leave out trainer.devices=2" in refused("test", tiny, "trainer.devices=2")
    with pytest.raises(rhythmseg.InputError, match="gives NaN"):
        rhythmseg.load(tiny).predict(1e30 * noise(1), 8000)


@pytest.mark.parametrize("kept", [0, 1, 5000, -10])
def test_a_damaged_export_is_named(tiny, kept):
    tiny.write_bytes(tiny.read_bytes()[:kept])
    assert "is damaged" in refused("predict", tiny, add_recording(Path(), "a"))


def test_a_later_format_asks_for_an_upgrade(tiny):
    graph = onnx.load(tiny)
    later = {"format_version": exported.FORMAT_VERSION + 1, "package_version": "9.0"}
    graph.metadata_props[0].value = json.dumps(later)
    onnx.save(graph, tiny)
    assert "rhythmseg 9.0. Upgrade" in refused("predict", tiny, add_recording(Path(), "a"))


@pytest.mark.parametrize("place", ["beside", "absolute", "upwards"])
def test_an_export_reads_no_other_file(tiny, place):
    onnx.save(onnx.load(tiny), tiny, save_as_external_data=True, location="weights")
    weights = Path("weights").absolute()
    location = {
        "beside": "weights",
        "absolute": str(weights),
        "upwards": "../" * 30 + str(weights.relative_to(weights.anchor)),
    }
    graph = onnx.load(tiny, load_external_data=False)
    entries = [entry for tensor in graph.graph.initializer for entry in tensor.external_data if entry.key == "location"]
    assert entries
    for entry in entries:
        entry.value = location[place]
    tiny.write_bytes(graph.SerializeToString())
    with pytest.raises(rhythmseg.InputError, match="is not a model that"):
        rhythmseg.load(tiny)


def test_a_report_decodes_no_more_than_it_must(tiny, monkeypatch):
    readings, decoded = [], AudioFile._decoded
    monkeypatch.setattr(AudioFile, "_decoded", lambda file: readings.append(file) or decoded(file))
    ok("report", tiny, add_recording(Path(), "a", None))
    assert len(readings) == 2


def test_listeners_that_are_not_trusted_are_left_out_and_not_missed():
    model = Model(load_config("sections"), ["a", "b"])
    model.network.trust.copy_(torch.tensor([2, 0, 0, 2]))
    detector = TrainedModel(model)
    detector.float32 = True
    assert not list(detector.fast_network.melody.parameters())
    without = per_frame(detector.evidence(noise(3), 8000))
    detector.fast_network = model.network
    assert per_frame(detector.evidence(noise(3), 8000)) == pytest.approx(without, abs=1e-5)
