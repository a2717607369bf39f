"""Synthetic sound that is of no class, from which the gate learns to say "none of these"."""

import math
from collections.abc import Callable

import numpy as np
import soxr
from scipy import fft

from rhythmseg.examples.embedding import SAMPLE_RATE
from rhythmseg.examples.pretraining.phrases import compose
from rhythmseg.examples.pretraining.players import perform

Maker = Callable[[int, int, np.random.Generator], np.ndarray]  # Takes the number of samples, and their rate.


def silence(samples: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    return np.zeros(samples)


def hiss(samples: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Steady, or swelling like wind."""
    swell = _wandering(samples, points=int(rng.integers(2, 20)), decibels=rng.choice([0, 0, 3, 8]), rng=rng)
    return _coloured(rng.standard_normal(samples, np.float32), rng) * swell


def hum(samples: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """The mains, a motor or a test tone, over more or less hiss."""
    cycles = round(samples / sample_rate * 45 * 2 ** (rng.exponential(1.2) % 6))
    cycles = min(max(1, cycles), samples // 2)
    spectrum = np.zeros(samples // 2 + 1, np.complex64)
    partials = spectrum[cycles::cycles][: rng.choice([1, 3, 10, 60])]
    numbers = np.arange(1, len(partials) + 1)
    levels = numbers ** -rng.uniform(0, 2) * rng.lognormal(0, 0.8, len(numbers))
    partials[:] = levels * np.exp(2j * np.pi * rng.random(len(numbers)))
    tone, noise = fft.irfft(spectrum, samples), hiss(samples, sample_rate, rng)
    return tone + noise * tone.std() / noise.std() * 10 ** rng.uniform(-4, 0)


def crackle(samples: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Bursts of noise at random times, from a few knocks to a downpour."""
    bursts = math.ceil(samples / sample_rate * 10 ** rng.uniform(0.3, 2.5))
    onsets = np.bincount(rng.integers(samples, size=bursts), rng.lognormal(0, 1.2, bursts), samples)
    decay = np.exp(-np.arange(samples) / (sample_rate * 10 ** rng.uniform(-3, -1.3)))
    power = fft.irfft(fft.rfft(onsets) * fft.rfft(decay), samples).clip(0)
    power += power.mean() * 10 ** rng.uniform(-3, 0)
    return _coloured(rng.standard_normal(samples) * np.sqrt(power), rng)


def beats(samples: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """A few thuds and rattles, each in a pattern of its own."""
    pulses = np.arange(0, samples, round(rng.uniform(0.09, 0.35) * sample_rate))
    time = np.arange(samples) / sample_rate
    spectrum = np.zeros(samples // 2 + 1, complex)
    for _ in range(rng.integers(1, 5)):
        noise = _coloured(rng.standard_normal(samples), rng)
        thud = np.sin(2 * np.pi * 45 * 2 ** rng.uniform(0, 3) * time)
        stroke = (noise / noise.std() + thud * rng.choice([0, 1, 4])) * np.exp(-time / 10 ** rng.uniform(-1.8, -0.6))
        pattern = np.resize(rng.random(rng.choice([4, 6, 8])) < 0.45, len(pulses)) | (rng.random(len(pulses)) < 0.1)
        onsets = np.bincount(pulses, pattern * rng.lognormal(0, 0.4, len(pulses)), samples)
        spectrum += fft.rfft(onsets) * fft.rfft(stroke / np.linalg.norm(stroke)) * rng.lognormal(0, 0.7)
    return fft.irfft(spectrum, samples)


def tune(samples: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """A random phrase on a random instrument or voice."""
    family = str(rng.choice(["struck", "bowed", "sung"]))
    seconds = samples / sample_rate
    pulse_seconds = rng.uniform(0.08, 0.35)
    is_accompanied = rng.random() < (0.2 if family == "sung" else 0.7)
    phrase = compose(math.ceil(seconds / pulse_seconds), is_accompanied, rng)
    played = perform(phrase, family, lambda pulses: pulses * pulse_seconds, math.ceil(seconds * SAMPLE_RATE), rng)
    return np.resize(soxr.resample(played, SAMPLE_RATE, sample_rate), samples)


def _coloured(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tilted, mostly towards the bass, and with a few broad resonances."""
    spectrum = fft.rfft(sound)
    octaves = np.log2(np.arange(len(spectrum)) / len(spectrum) + 2**-9)
    bumps = np.interp(octaves, np.linspace(-9, 0, 10), rng.normal(0, rng.uniform(0, 10), 10))
    decibels = rng.uniform(-7, 2) * octaves + bumps
    return fft.irfft(spectrum * 10 ** (decibels / 20), len(sound))


def _wandering(samples: int, points: int, decibels: float, rng: np.random.Generator) -> np.ndarray:
    course = np.interp(np.arange(samples), np.linspace(0, samples, points), rng.normal(0, decibels, points))
    return 10 ** (course / 20)


NOISES: list[Maker] = [silence, hiss, hiss, hum, hum, crackle, crackle]
MUSIC: list[Maker] = [beats, tune, tune, tune]
