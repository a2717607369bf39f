"""Random phrases, and the ways in which a composer varies one when it returns."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

SCALES = [(0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 11), (0, 2, 3, 5, 7, 8, 10)]
STEPS = np.arange(-7, 8)  # In degrees of the scale.
STEP_CHANCES = np.array([1.5, 0.3, 1.5, 2, 4, 9, 24, 14, 22, 9, 4, 2, 1.5, 0.3, 2])
LENGTHS = np.array([1, 2, 3, 4, 6, 8])  # In pulses.
LENGTH_CHANCES = np.array([10, 6, 1.2, 2, 0.6, 0.3])
TEXTURES = ["held", "repeated", "broken", "bass", "with the tune", "counterpoint"]


class Note(NamedTuple):
    """Times are in pulses. `pitch` is a degree of the scale, until `in_semitones` makes it a MIDI number."""

    start: float
    length: float
    pitch: float


@dataclass(frozen=True)
class Phrase:
    """A tune and its accompaniment, which may be empty."""

    tune: list[Note]
    accompaniment: list[Note]
    scale: tuple[int, ...]
    pulses: int

    def in_semitones(self, notes: list[Note], tonic: int) -> list[Note]:
        placed = []
        for note in notes:
            octave, degree = divmod(int(note.pitch), 7)
            placed.append(note._replace(pitch=tonic + 12 * octave + self.scale[degree]))
        return placed


def compose(pulses: int, is_accompanied: bool, rng: np.random.Generator) -> Phrase:
    tune = _line(pulses, rng)
    accompaniment = _accompany(tune, pulses, rng) if is_accompanied else []
    return Phrase(tune, accompaniment, SCALES[rng.choice(3, p=[0.6, 0.25, 0.15])], pulses)


def vary(phrase: Phrase, rng: np.random.Generator) -> Phrase:
    """The phrase on another degree, in another mode, with some other notes or with another accompaniment."""
    if rng.random() < 0.3:
        degrees = rng.choice([-3, -2, -1, 1, 2, 3])
        phrase = replace(phrase, tune=_moved(phrase.tune, degrees), accompaniment=_moved(phrase.accompaniment, degrees))
    if rng.random() < 0.15:
        phrase = replace(phrase, scale=SCALES[rng.integers(3)])
    if rng.random() < 0.3:
        changes = rng.choice([-2, -1, 0, 1, 2], len(phrase.tune), p=[0.04, 0.08, 0.76, 0.08, 0.04])
        tune = [note._replace(pitch=note.pitch + change) for note, change in zip(phrase.tune, changes)]
        phrase = replace(phrase, tune=tune)
    if rng.random() < (0.55 if phrase.accompaniment else 0.1):
        accompaniment = _accompany(phrase.tune, phrase.pulses, rng) if rng.random() < 0.9 else []
        phrase = replace(phrase, accompaniment=accompaniment)
    return phrase


def _moved(notes: list[Note], degrees: int) -> list[Note]:
    return [note._replace(pitch=note.pitch + degrees) for note in notes]


def _line(pulses: int, rng: np.random.Generator) -> list[Note]:
    """Each line has habits of its own: some run, some leap and some repeat a note."""
    step_chances = rng.dirichlet(STEP_CHANCES / 8)
    length_chances = rng.dirichlet(LENGTH_CHANCES / 5)
    rest_chance = rng.choice([0, 0.08, 0.2])
    notes: list[Note] = []
    start, degree, step = 0, int(rng.integers(7)), 1
    while start < pulses:
        length = rng.choice(LENGTHS, p=length_chances)
        if rng.random() > 0.2:
            step = rng.choice(STEPS, p=step_chances)
        if not -4 <= degree + step <= 11:
            step = -step
        degree += step
        if not notes or rng.random() > rest_chance:
            notes.append(Note(start, length, degree))
        start += length
    return notes


def _accompany(tune: list[Note], pulses: int, rng: np.random.Generator) -> list[Note]:
    """Chords that hold the tune's note, in a texture below it."""
    texture = rng.choice(TEXTURES)
    if texture == "counterpoint":
        return _moved(_line(pulses, rng), -7 * int(rng.integers(1, 3)))
    bar, beat = rng.choice([4, 6, 8, 12, 16]), rng.choice([1, 1, 2, 2, 4])
    figure = rng.integers(4, size=rng.choice([2, 3, 4]))
    lowest = min(note.pitch for note in tune) - rng.integers(6, 14)
    notes = []
    for start in range(0, pulses, bar):
        above = min(tune, key=lambda note: abs(note.start - start))
        root = above.pitch - rng.choice([0, 2, 4])
        chord = sorted(lowest + (root + third - lowest) % 7 for third in (0, 2, 4))
        chord.append(chord[0] + 7)
        beats = range(start, start + bar, beat)
        if texture == "held":
            notes += [Note(start, bar, pitch) for pitch in chord]
        elif texture == "repeated":
            notes += [Note(at, beat, pitch) for at in beats for pitch in chord[:3]]
        elif texture == "broken":
            notes += [Note(at, beat, chord[figure[count % len(figure)]]) for count, at in enumerate(beats)]
        elif texture == "bass":
            notes += [Note(at, beat, rng.choice(chord)) for at in beats[::2]]
        else:
            together = [note for note in tune if start <= note.start < start + bar]
            notes += [note._replace(pitch=pitch) for note in together for pitch in (chord[0], chord[2], note.pitch - 2)]
    return notes
