import numpy as np
import pytest
import torch
from nnAudio import features

from rhythmseg.config import FrontendConfig, load_config
from rhythmseg.model.frontend import CQT, SILENCE, Frontend, Mel, moving_sum

SOUND = torch.randn(2, 40_001, generator=torch.Generator().manual_seed(0)) * torch.linspace(0, 1, 40_001)


def assert_same(ours, stock):
    assert ours.shape == stock.shape
    assert (ours - stock).abs().max() < 1e-5 * stock.max()


@pytest.mark.parametrize("samples", [SOUND, SOUND[:, -100:]])
def test_mel_is_nnaudios(samples):
    stock = features.MelSpectrogram(
        sr=16_000, n_fft=1024, hop_length=500, n_mels=32, pad_mode="constant", verbose=False
    )
    assert_same(Mel(FrontendConfig())(samples), stock(samples))


@pytest.mark.parametrize(("hop", "length"), [(512, 40_001), (512, 5120), (100, 3001), (333, 10)])
def test_cqt_is_nnaudios(hop, length):
    stock = features.CQT1992v2(hop_length=hop, pad_mode="constant", verbose=False)
    assert_same(CQT(FrontendConfig("cqt", 22_050, hop, 84, fmin=32.7))(SOUND[:, -length:]), stock(SOUND[:, -length:]))


@pytest.mark.parametrize("semitone", [24, 37, 60, 83])
def test_a_tone_is_loudest_in_its_own_semitone(semitone):
    settings = load_config("sections").frontend
    tone = torch.sin(2 * np.pi * settings.fmin * 2 ** (semitone / 12) * torch.arange(16_000) / 16_000)
    assert Frontend(settings)(tone[None])[0, 0, :, 10].argmax() == semitone


@pytest.mark.parametrize("name", ["deeplab", "yolo", "sections", "events"])
def test_features_ignore_the_batch_the_loudness_and_autocast(name):
    frontend = Frontend(load_config(name).frontend)
    alone = frontend(SOUND[:1])
    with torch.autocast("cpu"):
        together = frontend(torch.stack([SOUND[0] / 20, SOUND[1] * 1000, SOUND[0] * 0]))
    assert together.dtype == torch.float32
    torch.testing.assert_close(together[:1], alone, atol=1e-4, rtol=0)
    torch.testing.assert_close(together[2], torch.full_like(together[2], SILENCE))
    assert not frontend.state_dict()


def test_padding_leaves_the_features_as_they_are():
    frontend = Frontend(FrontendConfig())
    padded = frontend(torch.nn.functional.pad(SOUND, (0, 400_000)))
    torch.testing.assert_close(padded[..., :80], frontend(SOUND), atol=0.02, rtol=0)


@pytest.mark.parametrize(("frames", "reach"), [(1, 1), (5, 40), (81, 40), (82, 40), (12_288, 500)])
def test_the_level_has_float32s_precision_even_120_db_below_a_climax(frames, reach):
    power = SOUND[0, -frames:].square() * torch.where(torch.arange(frames) < frames / 3, 1e12, 1)
    exact = np.convolve(power.double(), np.ones(2 * reach + 1))[reach:-reach]
    np.testing.assert_allclose(moving_sum(power, reach), exact, rtol=1e-6)


def test_a_quiet_passage_looks_the_same_beside_a_loud_one():
    frontend, quiet = Frontend(load_config("events").frontend), SOUND.flatten()[: 150 * 512]
    after_a_climax = frontend(torch.cat([1000 * quiet, quiet])[None])
    torch.testing.assert_close(after_a_climax[..., -80:], frontend(quiet[None])[..., -80:], atol=1e-3, rtol=0)
