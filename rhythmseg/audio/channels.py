"""Several channels as one: their mean, unless that would lose the sound."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from rhythmseg.errors import InputError

Channels = Sequence[np.ndarray]  # One block of sound, with an array of 32-bit floats for each channel.

# The mean of two unrelated channels keeps half of their power. Any less may mean that they cancel.
SUSPICIOUS_SHARE = 0.49
# How much more power another mix must keep to replace the mean. Stereo with one silent side gains only 4 times.
WORTHWHILE_GAIN = 5
INVERTED = -0.3  # A correlation with the loudest channel.
MOMENT = 2048  # Samples over which a channel's level is taken.
FEWEST_GLIMPSES = 100
FAINT, INAUDIBLE = 1 / 30, 1e-4  # Powers, as shares of the loudest channel's.
STEADY = 4  # The loudest moment of hiss or hum has less than this many times its mean power.


def mixed(read: Callable[[], Iterable[Channels]], path: Path | None = None) -> Iterator[np.ndarray]:
    """Mono blocks. `read` starts the sound from its beginning.

    At the first block whose mean seems to lose sound, all of the recording is read once more to choose a mix.
    So ordinary sound is read once, and one odd passage does not change how a recording is mixed.
    """
    signs, is_chosen = None, False
    for channels in read():
        mono = _mean(channels, path)
        if not is_chosen and _seems_to_lose_sound(mono, channels):
            signs, is_chosen = _better_signs(read(), path), True
        if signs is not None:
            mono = _mean([sign * channel for sign, channel in zip(signs, channels) if sign], path)
        yield mono


def _mean(channels: Channels, path: Path | None) -> np.ndarray:
    mono = channels[0].copy()
    for channel in channels[1:]:
        mono += channel
    mono /= len(channels)
    _check_finite(mono, path)
    return mono


def _check_finite(samples: np.ndarray, path: Path | None) -> None:
    if not np.isfinite(samples).all():
        raise InputError("the samples include NaN or infinity. Export the audio again.", path)


def _seems_to_lose_sound(mono: np.ndarray, channels: Channels) -> bool:
    if len(channels) == 1:
        return False
    energies = [_energy(_glimpses(channel)) for channel in channels]
    return bool(_energy(_glimpses(mono)) < SUSPICIOUS_SHARE * np.mean(energies))


def _glimpses(samples: np.ndarray) -> np.ndarray:
    """An eighth of each moment is enough to raise a suspicion, and much quicker."""
    moments = len(samples) // MOMENT
    if moments < FEWEST_GLIMPSES:
        return samples
    return samples[: moments * MOMENT].reshape(moments, MOMENT)[:, : MOMENT // 8].ravel()


def _energy(samples: np.ndarray) -> float:
    """Less that of a constant offset, which nobody hears."""
    return float(np.einsum("i,i", samples, samples)) - float(np.einsum("i->", samples)) ** 2 / len(samples)


def _better_signs(blocks: Iterable[Channels], path: Path | None) -> list[int] | None:
    """1 for a channel to keep, -1 for one to invert and 0 for a dead one; or None if the mean does about as well."""
    covariance, peak_power = _survey(blocks, path)
    power = covariance.diagonal()
    is_steady = peak_power <= STEADY * power
    is_faint = peak_power < FAINT * peak_power.max()
    is_dead = (is_faint & is_steady) | (peak_power < INAUDIBLE * peak_power.max())

    is_inverted = covariance[power.argmax()] < INVERTED * np.sqrt(power * power.max())
    signs = np.where(is_inverted, -1, 1)
    signs[is_dead] = 0
    signs *= signs[~is_dead][0]  # The first live channel stays as it is.
    weights = signs / np.count_nonzero(signs)
    is_worthwhile = weights @ covariance @ weights > WORTHWHILE_GAIN * covariance.mean()
    return signs.tolist() if is_worthwhile else None


def _survey(blocks: Iterable[Channels], path: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of the channels, and the power of each one's loudest moment."""
    products, peak_power, count = np.zeros(()), np.zeros(()), 0
    for channels in blocks:
        block = np.stack(channels)
        _check_finite(block, path)
        block -= block.mean(axis=1, keepdims=True)
        products = products + block @ block.T
        moments = np.add.reduceat(np.square(block), np.arange(0, block.shape[1], MOMENT), axis=1)
        peak_power = np.maximum(peak_power, moments.max(axis=1) / MOMENT)
        count += block.shape[1]
    return products / count, peak_power
