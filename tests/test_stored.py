"""What earlier releases stored must go on meaning the same. If one of these fails, write a migration."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import add_recording, metrics, ok

import rhythmseg
from rhythmseg import annotations
from rhythmseg.config import make_config
from rhythmseg.model.assembly import Model

STORED = Path(__file__).parent / "stored"
NETWORKS = [each for path in sorted(STORED.glob("networks-*.json")) for each in json.loads(path.read_text())]


def response(config):
    """A model's output for a fixed sound, with weights that follow from their names and shapes alone."""
    model = Model(make_config(config), ["a", "b"]).eval()
    for name, tensor in model.state_dict().items():
        values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, tuple(tensor.shape))
        tensor.copy_(torch.tensor(values * 1.5 / tensor[0].numel() ** 0.5 if tensor.ndim > 1 else 0.6 + values / 10))
    time = torch.arange(model.task.windowing.samples, dtype=torch.float64)
    with torch.no_grad():
        output = model(torch.sin(time**2 / 2e6)[None].float())
    return output.flatten()[:: max(1, output.numel() // 4)].tolist()


@pytest.mark.parametrize("stored", NETWORKS, ids=lambda stored: stored["config"]["name"])
def test_the_weights_of_every_format_keep_their_meaning(stored):
    assert response(stored["config"]) == pytest.approx(stored["response"], rel=1e-3, abs=1e-3)


def test_a_run_of_format_1_opens_whole(pansori):
    run, sweep = STORED / "run-1", np.sin(np.arange(40 * 16_000) ** 2 / 2e6)
    (stored,) = annotations.read(STORED / "run-1-on-a-sweep.csv")[0].segments
    model = rhythmseg.load(run, "cpu")
    for model.float32, tolerance in (True, 1e-3), (False, 5e-3):
        found = model.classify(sweep, 16_000)
        assert (found.label, found.confidence) == (stored.label, pytest.approx(stored.confidence, abs=tolerance))
    assert "test/iou/Jungmori" in ok("test", run, f"data.root={pansori}", "--json").json
    assert f"{metrics(run)['test/iou']:.3f}" in ok("compare", run).out


def melody():
    """Two of the demo's motifs, each twice, in plain harmonic tones over a chord."""
    fanfare, lament = [(0, 1), (7, 0.5), (7, 0.5), (12, 2)], [(12, 1.5), (11, 0.5), (8, 1), (7, 1), (3, 2)]
    parts = []
    for motif, key in (fanfare, 62), (lament, 65), (fanfare, 67), (lament, 63):
        parts.append(np.zeros(32_000))
        for step, beats in motif:
            time, hertz = np.arange(int(8000 * beats)) / 16_000, 440 * 2 ** ((key + step - 69) / 12)
            parts.append(np.exp(-time) * sum(np.sin(2 * np.pi * n * hertz * time) / n for n in range(1, 6)))
    track = np.concatenate([*parts, parts[0]])
    chord = sum(np.sin(2 * np.pi * hertz * np.arange(len(track)) / 16_000) for hertz in (110, 139, 165, 220, 277, 330))
    return track + 0.25 * chord + np.random.RandomState(0).normal(0, 0.015, len(track))


def test_a_run_of_model_format_2_opens_whole():
    run = STORED / "run-2"
    stored = annotations.read(STORED / "run-2-on-a-melody.csv")[0].segments
    model = rhythmseg.load(run, "cpu")
    model.float32 = True
    found = model.predict(melody(), 16_000)
    assert [each.label for each in found] == [each.label for each in stored] == ["Fanfare"] * 2
    numbers = [np.array([(each.start, each.end, each.confidence) for each in side]) for side in (found, stored)]
    assert numbers[0] == pytest.approx(numbers[1], abs=1e-3)
    assert f"{metrics(run)['test/f1']:.3f}" in ok("compare", run).out


def test_an_unfinished_run_of_model_format_2_resumes():
    for stem in "abc":
        add_recording(Path("corpus"), stem)
    run = shutil.copytree(STORED / "run-2-unfinished", Path("run"))
    assert "Resuming" in ok("fit", "--config", run / "config.yaml", "data.root=corpus", "run_dir=run").err
    assert json.loads((run / "run.json").read_text())["steps"] == 120
    assert "train/loss" in (run / "logs/version_1/metrics.csv").read_text()
