"""Motifs in changing keys, tempi and timbres, over chords. They repeat back to back, and overlap each other."""

import numpy as np

from rhythmseg.corpus.demo.synth import RATE, clock, mix, timbre, tone
from rhythmseg.timeline.segments import Segment, in_order

# Each note is a step in semitones and a length in beats.
MOTIFS: dict[str, list[tuple[int, float]]] = {
    "Fanfare": [(0, 1), (7, 0.5), (7, 0.5), (12, 2)],
    "Lament": [(12, 1.5), (11, 0.5), (8, 1), (7, 1), (3, 2)],
    "Forge": [(5, 0.5), (5, 0.25), (0, 0.25), (5, 0.5), (5, 0.5), (2, 1)],
    "River": [(0, 1), (4, 1), (7, 1), (9, 1), (7, 1), (4, 1), (2, 1), (0, 1)],
}
# The Ring's whole range: 0.3 s, 10 s and 30 s at the middle tempo.
SHORT_AND_LONG: dict[str, list[tuple[int, float]]] = {
    "Knock": [(12, 0.2), (6, 0.2), (0, 0.2)],
    "Storm": [(step * 5 % 13, 1) for step in range(20)],
    "Procession": [(step * step % 17, 2) for step in range(30)],
}


def perform(
    performer: int, rng: np.random.Generator, motifs: dict = MOTIFS, seconds: int = 120, last_start: int = 102
) -> tuple[np.ndarray, list[Segment]]:
    own = np.random.default_rng([0, performer])
    instruments, tempo = [timbre(own) for _ in range(3)], own.uniform(0.9, 1.1)
    track = rng.normal(0, 0.005, seconds * RATE)
    for bar in range(0, seconds, 2):
        for pitch in rng.integers(40, 52) + np.array([0, rng.choice([3, 4]), 7]):
            mix(track, bar, 0.15 * tone(np.full(2 * RATE, pitch), instruments[0]))
    segments, at, label = [], rng.uniform(0, 3), ""
    while at < last_start:
        label = str(rng.choice([other for other in motifs if other != label]))
        key, beat, instrument = (
            rng.integers(62, 70),
            0.5 * tempo * rng.uniform(0.85, 1.15),
            instruments[rng.integers(1, 3)],
        )
        for _ in range(rng.choice([1, 1, 2, 3]) if len(motifs[label]) < 10 else 1):
            start = at
            for step, beats in motifs[label]:
                time = clock(beats * beat)
                mix(track, at, 0.5 * np.exp(-time) * tone(np.full(len(time), key + step), instrument))
                at += beats * beat
            segments.append(Segment(round(start, 3), round(at, 3), label))
        at += rng.uniform(-0.7, 4)
    return track, in_order(segments)


def perform_short_and_long(performer: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Segment]]:
    return perform(performer, rng, MOTIFS | SHORT_AND_LONG, seconds=240, last_start=200)
