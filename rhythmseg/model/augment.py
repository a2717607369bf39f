"""Other tempi, keys, rooms and noise for training. All work on power spectra, as (windows, bins, frames)."""

import torch
from torch import Tensor
from torch.nn.functional import conv1d, interpolate, pad

from rhythmseg.config import Config

EQ_POINTS = 8
LONGEST_DECAY = 10  # Frames in which reverberation falls by a factor of e.
NOISE_DB, MIX_DB = (-40, -10), (-20, -5)  # Against a window's mean power.


def change_tempo(power: Tensor, rates: Tensor, frames: int) -> Tensor:
    """Frame i of the result is what sounded at frame i * rate."""
    places = torch.arange(frames, device=power.device) * rates[:, None, None].float()
    before = places.long().expand(-1, power.shape[1], -1)
    earlier, later = power.gather(2, before), power.gather(2, before + 1)
    return earlier.lerp(later, places.frac())


def change_sound(power: Tensor, config: Config) -> Tensor:
    """Changes that leave the labels as they are. Each window draws its own."""
    settings = config.augment
    if config.data.pitch_shift:
        power = shift_pitch(power, config.data.pitch_shift)
    if settings.eq:
        power = equalise(power, settings.eq)
    if settings.reverb:
        power = reverberate(power, _chosen(power, settings.reverb) * _uniform(power, 0, 2))
    if settings.mix or settings.noise:
        level = power.mean((1, 2), keepdim=True)
        # Backwards, another window sounds like the corpus but holds none of its labels.
        other_window = (power / level.clamp(min=1e-30)).roll(1, 0).flip(2)
        power = power.addcmul(_gain(level, settings.mix, MIX_DB), other_window)
        noise_gain = _gain(level, settings.noise, NOISE_DB)
        power = power.addcmul(noise_gain, torch.rand_like(power))
    return power


def shift_pitch(power: Tensor, most: int) -> Tensor:
    """Move each window up or down by up to `most` semitones, which on a CQT are bins."""
    windows, bins, _ = power.shape
    every_shift = pad(power, (0, 0, most, most)).unfold(1, bins, 1)
    shifts = torch.randint(2 * most + 1, (windows,), device=power.device)
    return every_shift[torch.arange(windows, device=power.device), shifts].mT


def equalise(power: Tensor, spread: float) -> Tensor:
    """A smooth random filter, whose gains have a standard deviation of `spread` decibels."""
    windows, bins, _ = power.shape
    at_points = spread * torch.randn(windows, 1, EQ_POINTS, device=power.device)
    decibels = interpolate(at_points, bins, mode="linear").mT
    return power * 10 ** (decibels / 10)


def reverberate(power: Tensor, wetness: Tensor) -> Tensor:
    """Add a decaying tail that holds `wetness` times the energy of the direct sound."""
    age = torch.arange(3 * LONGEST_DECAY, -1, -1, device=power.device)
    decay = _uniform(power, 1, LONGEST_DECAY)
    tails = (-age / decay).softmax(2) * wetness
    windows_as_channels = pad(power.transpose(0, 1), (len(age) - 1, 0))  # So that each gets its own tail.
    return power + conv1d(windows_as_channels, tails, groups=len(power)).transpose(0, 1)


def _gain(level: Tensor, share: float, decibel_range: tuple[float, float]) -> Tensor:
    """For a sound that is added to that share of the windows, at a random level below theirs."""
    return level * _chosen(level, share) * 10 ** (_uniform(level, *decibel_range) / 10)


def _uniform(power: Tensor, low: float, high: float) -> Tensor:
    return power.new_empty(len(power), 1, 1).uniform_(low, high)


def _chosen(power: Tensor, share: float) -> Tensor:
    return _uniform(power, 0, 1) < share
