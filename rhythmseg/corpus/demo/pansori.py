"""Pansori-like audio: a singer and a drummer in five rhythms, free singing and narration."""

import itertools

import numpy as np

from rhythmseg.corpus.demo.synth import RATE, clock, mix, timbre, tone
from rhythmseg.timeline.segments import Segment

# A cycle has a letter for each subdivision: low skin, stick, Both, strong sTick. Then subdivisions a beat, and tempo.
RHYTHMS = {
    "Jinyangjo": ("B...........s..s.s", 3, (30, 50)),
    "Jungmori": ("B.l.s.l.s.s.l.l.T.l...l.", 2, (50, 100)),
    "Jungjungmori": ("B.slssllTl.l", 3, (60, 100)),
    "Jajinmori": ("B..l..l.Tl..", 3, (70, 144)),
    "Eonmori": ("B.sl.l.Tl.", 5, (35, 45)),
}
SCALE = np.array([0, 2, 5, 7, 9, 12])


def perform(performer: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Segment]]:
    """Each class once, in random order. A performer has a voice, a drum and a balance of their own."""
    own = np.random.default_rng([0, performer])
    pitch, voice, skin, balance = own.uniform(50, 62), timbre(own), own.uniform(65, 110), own.uniform(0.15, 0.3)
    parts, segments, start = [], [], 0.0
    for label in map(str, rng.permutation([*RHYTHMS, "Aniri", "AniriChangzo"])):
        seconds = int(rng.integers(20, 40))
        part = rng.normal(0, 0.002, seconds * RATE)
        if label == "Aniri":
            _narrate(part, pitch - 5, voice, balance, rng)
        elif label == "AniriChangzo":
            _sing(part, rng.uniform(0.4, 2, 100), pitch, voice, balance, rng)
        else:
            cycle, subdivisions, tempi = RHYTHMS[label]
            beat = 60 / rng.uniform(*tempi)
            _sing(part, beat * rng.choice([1, 1, 2], 200), pitch, voice, balance, rng)
            _drum(part, cycle, beat / subdivisions, skin, rng)
        parts.append(part)
        segments.append(Segment(start, start + seconds, label))
        start += seconds
    return np.concatenate(parts), segments


def _drum(track: np.ndarray, cycle: str, step: float, skin: float, rng: np.random.Generator) -> None:
    time = clock(0.4)
    low = np.sin(2 * np.pi * skin * time) * np.exp(-time / 0.07)
    stick = rng.normal(0, 0.5, len(time)) * np.exp(-time / 0.015)
    strokes = {"l": low, "s": stick, "B": low + stick, "T": 2 * stick}
    for at, stroke in zip(np.arange(0, len(track) / RATE, step), itertools.cycle(cycle)):
        if stroke in strokes:
            mix(track, at + rng.uniform(0, 0.02), strokes[stroke] * rng.uniform(0.7, 1))


def _sing(
    track: np.ndarray, lengths: np.ndarray, pitch: float, voice: np.ndarray, level: float, rng: np.random.Generator
) -> None:
    for at, length in zip(lengths.cumsum() - lengths, lengths):
        if at < len(track) / RATE and rng.random() < 0.85:
            vibrato = rng.uniform(0.2, 0.7) * np.sin(2 * np.pi * 5.5 * clock(length))
            mix(track, at, level * tone(pitch + rng.choice(SCALE) + vibrato, voice))


def _narrate(track: np.ndarray, pitch: float, voice: np.ndarray, level: float, rng: np.random.Generator) -> None:
    at = 0.0
    while at < len(track) / RATE:
        time = clock(rng.uniform(0.1, 0.25))
        glide = pitch + rng.normal(0, 2) + rng.normal(0, 15) * time
        mix(track, at, level * tone(glide, voice * rng.uniform(0.2, 1, len(voice))))  # Each syllable has its vowel.
        mix(track, at, level * rng.normal(0, 0.15, len(time)) * np.exp(-time / 0.03))
        at += time[-1] + rng.choice([0.03, 0.5], p=[0.88, 0.12])
