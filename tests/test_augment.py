from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import rhythmseg
from rhythmseg.config import load_config
from rhythmseg.model import augment
from rhythmseg.model.frontend import Frontend


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_pitch_shift_moves_each_window_by_up_to_three_semitones():
    concert_a = torch.sin(2 * torch.pi * 440 * torch.arange(22_050) / 22_050)
    shifted = augment.shift_pitch(Frontend(load_config("yolo").frontend).power(concert_a[None]).expand(100, -1, -1), 3)
    assert set(shifted[:, :, 20].argmax(1).tolist()) == set(range(45 - 3, 45 + 4))


def test_reverberation_only_follows_a_sound_and_has_the_energy_asked_for():
    click = torch.eye(100)[40].expand(5, 3, 100)
    wet = augment.reverberate(click, torch.full((5, 1, 1), 0.5))
    assert wet[..., :40].abs().max() < 1e-6
    assert (wet[..., 40:70].diff() < 0).all()
    torch.testing.assert_close(wet.sum(2), torch.full((5, 3), 1.5))


def test_changed_sound_differs_for_each_window_and_silence_stays_finite():
    power = torch.cat([torch.rand(1, 84, 50).expand(7, -1, -1), torch.zeros(1, 84, 50)])
    changed = augment.change_sound(power, load_config("events"))
    assert len(changed.sum((1, 2)).unique()) == 8
    assert changed.isfinite().all()
    assert augment.change_sound(power, load_config("deeplab")) is power


@pytest.mark.parametrize("name", ["sections", "events"])
def test_targets_follow_the_sound_through_tempo_and_splices(name):
    """Tones take turns, so the spectrum itself says what the labels are."""
    Path("corpus").mkdir()
    for number in range(3):
        time = np.arange((90 + 6 * number) * 8000) / 8000
        hertz = np.where(time % 6 < 3, 200, 2000) * 1.1**number  # Or else the three would be one recording.
        soundfile.write(f"corpus/{number}.wav", np.sin(2 * np.pi * hertz * time), 8000)
        rows = [f"{at},{at + 3},{'high' if at % 6 else 'low'}\n" for at in range(0, 90 + 6 * number, 3)]
        Path(f"corpus/{number}.csv").write_text("".join(rows))
    module, data = rhythmseg.build(name, "data.root=corpus", "augment.tempo=1.5")
    model = module.model
    windows, frames = data.train_dataloader().dataset, model.task.training_frames
    samples, rates, targets = torch.utils.data.default_collate([windows[number] for number in range(12)])
    power = augment.change_tempo(model.frontend.power(samples), rates, frames)
    is_low = power.argmax(1) < (40 if name == "sections" else 50)
    assert rates.min() < 0.8 < 1.25 < rates.max()
    if name == "sections":
        assert (is_low == targets[:, 0])[targets[:, 0] >= 0].float().mean() > 0.98
    else:
        window, label, cell = (targets[:, 0] > 0.2).nonzero().T
        assert (is_low[window, 2 * cell] == label).all()
        lengths = targets[window, 3:5, label, cell].sum(1) * model.task.cell_seconds
        assert lengths.tolist() == pytest.approx((3 / rates[window]).tolist(), abs=1e-3)
