"""Two performances of one phrase, and where they correspond."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rhythmseg.examples.embedding import HOP, SAMPLE_RATE, Spectrum
from rhythmseg.examples.pretraining.phrases import Phrase, compose, vary
from rhythmseg.examples.pretraining.players import perform
from rhythmseg.progress import progress

PULSES = 2, 3, 4, 6, 8  # Frames in a phrase's shortest note, at the written tempo.
WRITTEN_FRAMES, PLAYED_FRAMES = 72, 92
FAMILIES = ["struck", "bowed", "sung"]
ACCOMPANIED = {"struck": 0.9, "bowed": 0.6, "sung": 0.3}  # The chance, by the family that has the tune.


class Pairs(NamedTuple):
    """Two takes of each of many phrases."""

    spectra: Tensor  # (pairs, 2, played frames, FFT sizes, bins)
    played_at: Tensor  # (pairs, 2, written frames): the frame in which each moment of the phrase is played.


def make_pairs(count: int, pulse: int, rng: np.random.Generator) -> Pairs:
    spectrum, spectra, played_at = Spectrum(), [], []
    chances = [0.4, 0.25, 0.35] if pulse > 3 else [0.6, 0.4, 0]  # Few can sing the fastest notes.
    for _ in progress(range(count), "Playing phrases", unit="pair"):
        family = rng.choice(FAMILIES, p=chances)
        other_family = family if rng.random() < 0.7 else rng.choice(FAMILIES[:2])
        phrase = compose(120 // pulse, rng.random() < ACCOMPANIED[family], rng)
        for samples, frames in _take(phrase, family, pulse, rng), _take(vary(phrase, rng), other_family, pulse, rng):
            spectra.append(spectrum(samples[None])[0].half())
            played_at.append(frames)
    return Pairs(torch.stack(spectra).unflatten(0, (-1, 2)), torch.stack(played_at).unflatten(0, (-1, 2)))


def _take(phrase: Phrase, family: str, pulse: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    written = np.arange(2 * PLAYED_FRAMES)
    rubato = rng.uniform(0, 0.15) * np.sin(written / rng.uniform(4, 20) + rng.uniform(0, 6))
    played = np.cumsum(rng.uniform(0.8, 1.2) + rubato) + rng.uniform(0, 2)

    def clock(pulses: float) -> float:
        return float(np.interp(pulses * pulse, written, played)) * HOP / SAMPLE_RATE

    samples = perform(phrase, family, clock, PLAYED_FRAMES * HOP, rng)
    played_at = played[:WRITTEN_FRAMES].round().clip(max=PLAYED_FRAMES - 1)
    return torch.from_numpy(samples).float(), torch.from_numpy(played_at).long()
