"""A small network that hears a tune through its instrument and accompaniment. `pretraining` makes its weights."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

SAMPLE_RATE, HOP = 16_000, 640
FFT_SIZES = 2560, 1024  # A long window tells low notes apart, and a short one fast notes.
LOWEST_NOTE, OCTAVES = 28, 6  # The MIDI number of E1. Notes are heard from there to E7.
BINS_PER_SEMITONE = 3
OCTAVE = 12 * BINS_PER_SEMITONE
HARMONICS = 0.5, 1, 2, 3, 4, 5
BINS = 90 * BINS_PER_SEMITONE  # Up to 7.5 kHz.
LEVEL_REACH = 12  # Frames on either side whose loudest sets the level.
PITCH_CHANNELS, SHAPE_CHANNELS = 4, 24


def power_spectrum(samples: Tensor, window: Tensor, hop: int) -> Tensor:
    """(..., samples) to (..., frames, bins). Frame i is centred on sample i * hop."""
    size = len(window)
    frames = functional.pad(samples, (size // 2, size // 2 - 1)).unfold(-1, size, hop)
    squares = torch.view_as_real(torch.fft.rfft(frames * window)).square_()
    return squares[..., 0] + squares[..., 1]


class Spectrum(nn.Module):
    """(batch, samples) to (batch, frames, FFT sizes, bins): compressed magnitudes on a scale of pitch."""

    def __init__(self) -> None:
        super().__init__()
        pitches = LOWEST_NOTE + (torch.arange(BINS) - 1) / BINS_PER_SEMITONE
        centres = 440 * 2 ** ((pitches - 69) / 12)
        for size in FFT_SIZES:
            widths = (centres * (2 ** (1 / 12 / BINS_PER_SEMITONE) - 1)).clamp(min=SAMPLE_RATE / size)
            distances = (torch.fft.rfftfreq(size, 1 / SAMPLE_RATE)[:, None] - centres).abs()
            self.register_buffer(f"filters{size}", (1 - distances / widths).clamp(min=0), persistent=False)
            self.register_buffer(f"window{size}", torch.hann_window(size) / size, persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        powers = []
        for size in FFT_SIZES:
            power = power_spectrum(samples, self.get_buffer(f"window{size}"), HOP)
            powers.append(power @ self.get_buffer(f"filters{size}"))
        power = torch.stack(powers, 2)
        level = functional.max_pool1d(power.amax((2, 3))[:, None], 2 * LEVEL_REACH + 1, 1, LEVEL_REACH)
        level = functional.avg_pool1d(level.sqrt(), 9, 1, 4, count_include_pad=False)[:, 0, :, None, None]
        return torch.log1p(50 * power.sqrt() / (level + 1e-7)) / 2


class Embedding(nn.Module):
    """A spectrum to the `pitch` and the `shape` of each frame, as vectors of length 1.

    Every layer treats all notes alike. So a change of key only turns `pitch` round, which is (batch, frames, 12,
    PITCH_CHANNELS). It leaves `shape` as it is, which is (batch, frames, SHAPE_CHANNELS) and tells rhythm and contour.
    Inside, the axes are (batch, frames, notes, channels).
    """

    def __init__(self, width: int = 16, folded: int = 48) -> None:
        super().__init__()
        self.notes = nn.Linear(len(HARMONICS) * len(FFT_SIZES) * BINS_PER_SEMITONE, width)
        self.onsets = Convolution(width, width, frames=3, pitches=1)
        self.neighbours = Convolution(width, width, frames=3, pitches=3)
        self.below = nn.Linear(width, width)
        self.all_notes = nn.Linear(width, width)
        self.steps = Convolution(width, 2 * width, frames=3, pitches=5, spacing=2)
        self.fold = nn.Linear(2 * width, folded)
        self.context = Convolution(folded, folded, frames=3, pitches=3, spacing=2)
        self.whole = Convolution(folded, 2 * folded, frames=5, pitches=1)
        self.shape = Convolution(2 * folded, SHAPE_CHANNELS, frames=3, pitches=1, spacing=2)
        self.gates = nn.Linear(2 * folded, folded)
        self.pitch = nn.Linear(folded, PITCH_CHANNELS, bias=False)
        self.shortcut = nn.Linear(width, PITCH_CHANNELS, bias=False)
        self.register_buffer("harmonic_bins", _harmonic_bins(), persistent=False)

    def forward(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        bins = functional.pad(spectrum, (OCTAVE, OCTAVE)).flatten(2).flatten(0, 1)
        harmonics = bins.index_select(1, self.get_buffer("harmonic_bins"))
        notes = self.notes(harmonics.view(*spectrum.shape[:2], 12 * OCTAVES, -1)).relu()
        notes = self.onsets(notes).relu()
        notes = notes + self.neighbours(notes).relu()
        # How much of the sound lies below a note tells the top voice from the bass.
        below = notes.cumsum(2) / 12
        voices = (notes + self.below(below) + self.all_notes(below[:, :, -1:])).relu()
        classes = self.fold(_pitch_classes(self.steps(voices).relu())).relu()
        wrapped = torch.cat([classes[:, :, -1:], classes, classes[:, :, :1]], 2)
        classes = classes + self.context(wrapped)[:, :, 1:-1].relu()
        whole = self.whole(classes.mean(2, keepdim=True)).relu()
        pitch = self.pitch(classes * self.gates(whole).sigmoid()) + self.shortcut(_pitch_classes(notes))
        pitch = pitch.float() - pitch.float().mean(2, keepdim=True)
        return limited(pitch.flatten(2), 0.05).view_as(pitch), limited(self.shape(whole).float()[:, :, 0], 0.05)


class Convolution(nn.Conv2d):
    """Over `frames` that are `spacing` apart and over `pitches`, with the channels on the last axis."""

    def __init__(self, inputs: int, outputs: int, frames: int, pitches: int, spacing: int = 1) -> None:
        super().__init__(
            inputs, outputs, (frames, pitches), padding=(frames // 2 * spacing, pitches // 2), dilation=(spacing, 1)
        )

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def _harmonic_bins() -> Tensor:
    """For each note in turn, the bins around each of its harmonics, in a spectrum padded by an octave at both ends."""
    notes = torch.arange(0, OCTAVES * OCTAVE, BINS_PER_SEMITONE)
    sizes = torch.arange(len(FFT_SIZES)) * (BINS + 2 * OCTAVE)
    harmonics = torch.tensor([OCTAVE + round(OCTAVE * math.log2(harmonic)) for harmonic in HARMONICS])
    return torch.cartesian_prod(notes, sizes, harmonics, torch.arange(BINS_PER_SEMITONE)).sum(1)


def _pitch_classes(notes: Tensor) -> Tensor:
    return notes.unflatten(2, (OCTAVES, 12)).sum(2)


def limited(vectors: Tensor, softness: float) -> Tensor:
    """Along the last axis, long vectors get the length 1, while those near zero stay there."""
    return vectors * (vectors.square().sum(-1, keepdim=True) + softness).rsqrt()
