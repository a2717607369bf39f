"""What earlier releases stored must go on meaning the same. If one of these fails, write a migration."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import metrics, ok

import rhythmseg
from rhythmseg import annotations
from rhythmseg.config import make_config
from rhythmseg.model import Model

STORED = Path(__file__).parent / "stored"
NETWORKS = [each for path in sorted(STORED.glob("networks-*.json")) for each in json.loads(path.read_text())]


def response(config):
    """A model's output for a fixed sound, with weights that follow from their names and shapes alone."""
    model = Model(make_config(config), ["a", "b"]).eval()
    for name, tensor in model.state_dict().items():
        values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, tuple(tensor.shape))
        tensor.copy_(torch.tensor(values * 1.5 / tensor[0].numel() ** 0.5 if tensor.ndim > 1 else 0.6 + values / 10))
    time = torch.arange(model.task.window_samples, dtype=torch.float64)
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
