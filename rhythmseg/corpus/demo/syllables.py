"""Birdlike song: short glides in quick succession."""

import numpy as np

from rhythmseg.corpus.demo.synth import RATE, clock, mix, timbre, tone
from rhythmseg.timeline.segments import Segment

# First and last pitch as MIDI numbers, and seconds.
SYLLABLES = {"rise": (84, 96, 0.08), "fall": (98, 86, 0.06), "whistle": (92, 92, 0.15), "tick": (80, 78, 0.04)}
SECONDS = 10


def perform(performer: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Segment]]:
    voice = timbre(np.random.default_rng([0, performer]))[:3]
    track, segments, at = rng.normal(0, 0.01, SECONDS * RATE), [], rng.uniform(0, 0.5)
    while at < SECONDS - 0.5:
        label = str(rng.choice(list(SYLLABLES)))
        first, last, seconds = SYLLABLES[label]
        seconds *= rng.uniform(0.9, 1.1)
        mix(track, at, tone(np.linspace(first, last, len(clock(seconds))) + rng.normal(0, 0.5), voice))
        segments.append(Segment(round(at, 3), round(at + seconds, 3), label))
        at += seconds + rng.choice([0.02, 0.05, 0.4], p=[0.5, 0.4, 0.1])
    return track, segments
