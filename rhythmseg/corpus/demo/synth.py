"""The few sounds that the demo corpora are made of."""

import numpy as np

RATE = 16_000


def clock(seconds: float) -> np.ndarray:
    return np.arange(round(seconds * RATE)) / RATE


def tone(semitones: np.ndarray, harmonics: np.ndarray) -> np.ndarray:
    """A pitch that follows `semitones`, a MIDI number for each sample, and fades in and out."""
    cycle = np.sin(2 * np.pi * np.outer(np.arange(1024) / 1024, np.arange(1, len(harmonics) + 1))) @ harmonics
    phase = np.cumsum(440 * 2 ** ((semitones - 69) / 12)) / RATE
    steps = np.arange(len(phase))
    fade = (np.minimum(steps, steps[::-1]) / (0.02 * RATE)).clip(max=1)
    return cycle[(phase * 1024).astype(int) % 1024] * fade / np.linalg.norm(harmonics)


def timbre(rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(0.4, 1, 8) / np.arange(1, 9) ** rng.uniform(0.7, 1.5)


def mix(track: np.ndarray, at: float, sound: np.ndarray) -> None:
    target = track[round(at * RATE) :][: len(sound)]
    target += sound[: len(target)]
