"""How a recording sounds, in a form that survives a new codec, rate, gain or trim.

Each frame becomes a word of 32 bits, after Haitsma and Kalker (ISMIR 2002). A bit says whether one frequency band
has just gained on its neighbour. Stored models hold such words, so the numbers here cannot change without a new
model format.
"""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

RATE, WINDOW, HOP = 8000, 512, 128
FRAME_SECONDS = HOP / RATE
BITS = 32
# 33 bands that widen from 200 to 3400 Hz, which even a telephone keeps.
BAND_EDGES = np.round((np.geomspace(600, 3800, BITS + 2) - 400) * WINDOW / RATE).astype(int)
SMOOTHING = np.hanning(10)[1:-1].astype(np.float32)  # Over frames, so that it matters little where a frame starts.
LAG = 4  # Frames between the two moments that a bit compares.
SAMPLES_IN_A_WORD = WINDOW + (len(SMOOTHING) - 1 + LAG) * HOP
FLOOR = 1e-6  # Sound this far below its frame's power, or a frame this far below the loudest, counts as silence.
LEAST_CHANGE = 0.01  # In log power. A frame that changes less, as in a steady tone, tells nothing.
SILENT = 0  # The word of a frame that tells nothing.
FIRM_BITS, WEAK_BITS = 16, 6
# A sketch keeps one word in every `step`. Short recordings have few words, so they keep more of them.
SMALLEST_STEP, LARGEST_STEP, WORDS_WANTED = 4, 16, 128


@dataclass(frozen=True)
class Sketch:
    """Every `step`-th word of a fingerprint: enough to be recognised by, and small enough for a model's file."""

    words: np.ndarray
    step: int

    def as_text(self) -> str:
        return base64.b64encode(bytes([self.step]) + self.words.astype("<u4").tobytes()).decode()

    @classmethod
    def from_text(cls, text: str) -> Sketch:
        """No text gives a sketch that matches nothing."""
        data = base64.b64decode(text) or bytes([LARGEST_STEP])
        return cls(np.frombuffer(data, "<u4", offset=1), data[0])


@dataclass(frozen=True)
class Fingerprint:
    """For each frame: its word, a mask of the bits that a codec hardly ever flips, and the places of the weakest."""

    words: np.ndarray
    firm: np.ndarray
    weakest: np.ndarray

    def between(self, start: float, end: float) -> Fingerprint:
        frames = slice(round(start / FRAME_SECONDS), math.ceil(end / FRAME_SECONDS))
        return Fingerprint(self.words[frames], self.firm[frames], self.weakest[frames])

    def sketch(self) -> Sketch:
        step = int(np.clip(len(self.words) // WORDS_WANTED, SMALLEST_STEP, LARGEST_STEP))
        return Sketch(self.words[::step].copy(), step)


class Fingerprinter:
    """Takes the fingerprint of mono blocks at `sample_rate` as they pass, so that a file is decoded only once."""

    def __init__(self, sample_rate: int) -> None:
        self.resampler = soxr.ResampleStream(sample_rate, RATE, 1, quality="LQ")
        self.waiting = np.zeros(0, np.float32)
        no_words = np.zeros(0, np.uint32)
        self.parts = [Fingerprint(no_words, no_words, np.zeros((0, WEAK_BITS), np.uint8))]
        self.powers = [np.zeros(0, np.float32)]

    def passing(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            self._add(self.resampler.resample_chunk(block))
            yield block
        self._add(self.resampler.resample_chunk(np.zeros(0, np.float32), last=True))

    def result(self) -> Fingerprint:
        words = np.concatenate([part.words for part in self.parts])
        firm = np.concatenate([part.firm for part in self.parts])
        weakest = np.concatenate([part.weakest for part in self.parts])
        power = np.concatenate(self.powers)
        words[power <= FLOOR * power.max(initial=0)] = SILENT
        return Fingerprint(words, firm, weakest)

    def _add(self, samples: np.ndarray) -> None:
        self.waiting = np.concatenate([self.waiting, samples])
        if len(self.waiting) < SAMPLES_IN_A_WORD:
            return
        bands = _band_powers(self.waiting)
        power = bands.sum(axis=1)
        log_bands = np.log(bands + FLOOR * power[:, None] + 1e-30)
        slopes = np.diff(log_bands, axis=1)
        changes = slopes[LAG:] - slopes[:-LAG]
        self.parts.append(_as_words(changes))
        self.powers.append(np.minimum(power[LAG:], power[:-LAG]))
        self.waiting = self.waiting[len(changes) * HOP :]


def fingerprint_of(blocks: Iterable[np.ndarray], sample_rate: int) -> Fingerprint:
    fingerprinter = Fingerprinter(sample_rate)
    for _ in fingerprinter.passing(blocks):
        pass
    return fingerprinter.result()


def _band_powers(samples: np.ndarray) -> np.ndarray:
    """Frames by bands."""
    from scipy.fft import rfft

    frames = sliding_window_view(samples, WINDOW)[::HOP] * np.hanning(WINDOW).astype(np.float32)
    power = np.square(np.abs(rfft(frames)[:, : BAND_EDGES[-1]]))
    bands = np.add.reduceat(power, BAND_EDGES[:-1], axis=1)
    return np.einsum("fbn,n->fb", sliding_window_view(bands, len(SMOOTHING), axis=0), SMOOTHING)


def _as_words(changes: np.ndarray) -> Fingerprint:
    strength = np.abs(changes)
    weakest_first = strength.argsort(axis=1)
    least_firm = np.take_along_axis(strength, weakest_first[:, [BITS - FIRM_BITS]], axis=1)
    words = _packed(changes > 0)
    words[least_firm[:, 0] < LEAST_CHANGE] = SILENT
    return Fingerprint(words, _packed(strength >= least_firm), weakest_first[:, :WEAK_BITS].astype(np.uint8))


def _packed(bits: np.ndarray) -> np.ndarray:
    return np.packbits(bits.ravel(), bitorder="little").view("<u4")
