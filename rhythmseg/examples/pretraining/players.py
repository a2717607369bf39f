"""Synthetic players and rooms. They need not sound good, only vary more than real ones do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft

from rhythmseg.examples.embedding import SAMPLE_RATE
from rhythmseg.examples.pretraining.phrases import Note, Phrase

TABLE = 2048  # Samples in one cycle of a waveform.
HARMONICS = np.arange(1, 41)
CONTROL = 32  # Samples for which a pitch and a loudness are held.
Clock = Callable[[float], float]  # From pulses to seconds.


class Instrument:
    """A random instrument of a `family`: struck, bowed or sung."""

    def __init__(self, family: str, rng: np.random.Generator) -> None:
        self.family, self.rng = family, rng
        self.harmonics = HARMONICS ** -rng.uniform(0.5, 2.2) * rng.lognormal(0, 0.5, len(HARMONICS))
        if rng.random() < 0.12:
            self.harmonics[1::2] *= 0.15  # As in a clarinet.
        self.formants = rng.uniform([300, 900, 2200], [900, 2200, 3500])
        self.resonance = rng.uniform(2, 10) if family == "sung" else rng.uniform(0, 3)
        self.attack = 0.004 if family == "struck" else rng.uniform(0.01, 0.08)
        self.decay = rng.lognormal(-0.5, 0.7) if family == "struck" else rng.lognormal(1.5, 1)
        self.release = rng.uniform(0.015, 0.1)
        self.legato = rng.choice([0.5, 0.8, 1, 1, 1.1])
        self.vibrato = 0 if family == "struck" else rng.uniform(0, 0.7) ** 2
        self.out_of_tune = {"struck": 0.02, "bowed": 0.08, "sung": rng.uniform(0.1, 0.55)}[family]
        self.glide = rng.uniform(0.02, 0.09) if family == "sung" else 0
        self.has_pedal = family == "struck" and rng.random() < 0.3
        self.noise = rng.uniform(0, 0.6) ** 2

    def play(self, notes: list[Note], clock: Clock, samples: int) -> np.ndarray:
        track, rng = np.zeros(samples, np.float32), self.rng
        previous, drift = notes[0].pitch, 0.0
        for note in notes:
            start = max(0, clock(note.start) + rng.normal(0, 0.025 if self.family == "sung" else 0.008))
            held = (clock(note.start + note.length) - clock(note.start)) * self.legato * rng.uniform(0.85, 1.05)
            if self.has_pedal:
                held += rng.uniform(0, 0.6)
            target = track[round(start * SAMPLE_RATE) :]
            if len(target):
                drift += rng.normal(0, self.out_of_tune / 3) if self.family == "sung" else 0
                pitch = note.pitch + drift + rng.normal(0, self.out_of_tune)
                sound = self._tone(pitch, previous, held)[: len(target)]
                target[: len(sound)] += sound * rng.lognormal(0, 0.3)
            previous = note.pitch
        return track

    def _tone(self, pitch: float, previous: float, held: float) -> np.ndarray:
        rng = self.rng
        time = np.arange(0, held + 4 * self.release, CONTROL / SAMPLE_RATE, dtype=np.float32)
        contour = pitch + self.vibrato * np.sin(rng.uniform(30, 42) * time + rng.uniform(0, 6))
        if self.glide:
            contour += (previous - pitch - rng.exponential(0.7)) * np.exp(-time / self.glide)
            contour += rng.normal(0, 0.4) * (time / held - 0.5)
        phase = np.repeat(_hertz(contour) * TABLE / SAMPLE_RATE, CONTROL).cumsum().astype(int) & (TABLE - 1)
        loudness = np.minimum(time / self.attack, 1) * np.exp(-time / self.decay)
        loudness *= np.exp(-np.maximum(time - held, 0) / self.release)
        brightness = np.exp(-2 * time / self.decay)
        bright, dull = self._waveforms(_hertz(pitch))
        sound = bright[phase] * np.repeat(loudness * brightness, CONTROL)
        sound += dull[phase] * np.repeat(loudness * (1 - brightness), CONTROL)
        scrape = sound[: rng.integers(200, 1200) if self.family == "sung" else 320]  # A consonant, a hammer or a bow.
        scrape += self.noise * rng.standard_normal(len(scrape)) * np.linspace(1, 0, len(scrape))
        return sound

    def _waveforms(self, fundamental: float) -> np.ndarray:
        """One cycle as the note starts, and one as it dies away."""
        rng, hertz = self.rng, fundamental * HARMONICS
        formants = self.formants * rng.lognormal(0, 0.25 if self.family == "sung" else 0.01, 3)
        peaks = (1 / (1 + ((hertz[:, None] - formants) / 150) ** 2)).sum(1)
        levels = self.harmonics * (1 + self.resonance * peaks) * rng.lognormal(0, 0.35, len(hertz))
        levels *= hertz < 0.47 * SAMPLE_RATE
        levels /= np.linalg.norm(levels) + 1e-9
        spectra = np.zeros((2, TABLE // 2 + 1), np.complex64)
        spectra[:, HARMONICS] = np.stack([levels, levels / HARMONICS**0.8]) * np.exp(1j * HARMONICS**2)
        return fft.irfft(spectra) * TABLE / 2


def perform(phrase: Phrase, family: str, clock: Clock, samples: int, rng: np.random.Generator) -> np.ndarray:
    """The phrase in a random key and register, with its tune on an instrument of the `family`."""
    is_sung = family == "sung"
    tonic = int(rng.integers(43, 64) if is_sung else rng.integers(53, 78))
    tuning = rng.uniform(-0.5, 0.5) if is_sung else rng.normal(0, 0.12)
    accompaniment = phrase.in_semitones(phrase.accompaniment, tonic + 12 if is_sung else tonic)
    tune = phrase.in_semitones(phrase.tune, tonic)
    if accompaniment and not is_sung and rng.random() < 0.15:  # The tune goes to the bass.
        tune, accompaniment = _shifted(tune, -24 if tonic > 62 else -12), _shifted(accompaniment, 24)
    lead = Instrument(family, rng)
    track = lead.play(_shifted(tune, tuning), clock, samples)
    if not is_sung and rng.random() < 0.3:  # Another player doubles it.
        second = lead if family == "struck" else Instrument("bowed", rng)
        track += 0.7 * second.play(_shifted(tune, tuning + rng.choice([-12, -12, 0, 12])), clock, samples)
    if accompaniment:
        is_same_player = family == "struck" and rng.random() < 0.8
        others = lead if is_same_player else Instrument(rng.choice(["struck", "bowed"]), rng)
        track += rng.uniform(0.25, 0.9) * others.play(_shifted(accompaniment, tuning), clock, samples)
    if rng.random() < 0.1:
        track += rng.uniform(0.3, 1.5) * _drums(phrase.pulses, clock, samples, rng)
    return _recorded(track, rng)


def _drums(pulses: int, clock: Clock, samples: int, rng: np.random.Generator) -> np.ndarray:
    time = np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    skin = np.sin(2 * np.pi * rng.uniform(50, 200) * time)
    hit = (skin + rng.random() * rng.standard_normal(len(time))) * np.exp(-time / rng.uniform(0.02, 0.1))
    track = np.zeros(samples, np.float32)
    for pulse in range(0, pulses, rng.choice([2, 4])):
        target = track[round(clock(pulse) * SAMPLE_RATE) :][: len(hit)]
        target += rng.random() * hit[: len(target)]
    return track


def _shifted(notes: list[Note], semitones: float) -> list[Note]:
    return [note._replace(pitch=note.pitch + semitones) for note in notes]


def _hertz(pitch: Any) -> Any:
    return 440 * 2 ** ((pitch - 69) / 12)


def _recorded(track: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a room, noise and a microphone."""
    time = np.arange(SAMPLE_RATE, dtype=np.float32) / SAMPLE_RATE
    room = rng.standard_normal(len(time), np.float32) * np.exp(-time / rng.uniform(0.02, 0.3))
    room *= rng.uniform(0, 1.2) ** 2 / np.linalg.norm(room)
    room[0] = 1
    size = fft.next_fast_len(len(track) + len(room), real=True)
    spectrum = fft.rfft(track, size) * fft.rfft(room, size)
    hertz = fft.rfftfreq(size, 1 / SAMPLE_RATE).astype(np.float32) + 20
    noise = rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64) * hertz ** -rng.uniform(0, 1)
    spectrum += noise * np.linalg.norm(spectrum) / np.linalg.norm(noise) * 10 ** (-rng.uniform(10, 60) / 20)
    spectrum /= 1 + (rng.uniform(20, 220) / hertz) ** 2
    if rng.random() < 0.3:
        spectrum /= 1 + (hertz / rng.uniform(2500, 5000)) ** 16
    return fft.irfft(spectrum, size)[: len(track)]
