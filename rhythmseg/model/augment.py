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
    return power.gather(2, before).lerp(power.gather(2, before + 1), places.frac())


def change_sound(power: Tensor, config: Config) -> Tensor:
    """Changes that leave the labels as they are. Each window draws its own."""
    settings = config.augment
    if config.data.pitch_shift:
        power = shift_pitch(power, config.data.pitch_shift)
    if settings.eq:
        decibels = settings.eq * torch.randn(len(power), 1, EQ_POINTS, device=power.device)
        power = power * 10 ** (interpolate(decibels, power.shape[1], mode="linear").mT / 10)
    if settings.reverb:
        power = reverberate(power, _chosen(power, settings.reverb) * _uniform(power, 0, 2))
    if settings.mix or settings.noise:
        level = power.mean((1, 2), keepdim=True)
        # Backwards, another window sounds like the corpus but holds none of its labels.
        other = (power / level.clamp(min=1e-30)).roll(1, 0).flip(2)
        for share, sound, decibel_range in (settings.mix, other, MIX_DB), (settings.noise, None, NOISE_DB):
            gain = level * _chosen(power, share) * 10 ** (_uniform(power, *decibel_range) / 10)
            power = power.addcmul(gain, torch.rand_like(power) if sound is None else sound)
    return power


def shift_pitch(power: Tensor, most: int) -> Tensor:
    """Move each window up or down by up to `most` semitones, which on a CQT are bins."""
    shifted = pad(power, (0, 0, most, most)).unfold(1, power.shape[1], 1)
    return shifted[torch.arange(len(power)), torch.randint(2 * most + 1, (len(power),))].mT


def reverberate(power: Tensor, wetness: Tensor) -> Tensor:
    """Add a decaying tail that holds `wetness` times the energy of the direct sound."""
    age = torch.arange(3 * LONGEST_DECAY, -1, -1, device=power.device)
    tail = (-age / _uniform(power, 1, LONGEST_DECAY)).softmax(2) * wetness
    return power + conv1d(pad(power.transpose(0, 1), (len(age) - 1, 0)), tail, groups=len(power)).transpose(0, 1)


def _uniform(power: Tensor, low: float, high: float) -> Tensor:
    return power.new_empty(len(power), 1, 1).uniform_(low, high)


def _chosen(power: Tensor, share: float) -> Tensor:
    return _uniform(power, 0, 1) < share
