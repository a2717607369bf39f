"""The two ways in which sounds are compared: by melody, in any key, or by timbre."""

import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchaudio.functional import create_dct, melscale_fbanks

from rhythmseg.examples import embedding
from rhythmseg.examples.embedding import SAMPLE_RATE, Embedding, Spectrum, limited, power_spectrum

CONTEXT_SECONDS = 1  # A frame's features depend on no more than this on either side.


class Features(nn.Module):
    """Samples to (frames, features). Each frame has the length 1, so the product of two is their similarity."""

    hop: ClassVar[int]
    border: ClassVar[int] = 0  # Frames on either side of an example that are matched with it.

    def in_keys(self, frames: Tensor) -> Tensor:
        """(..., features) to (..., keys, features): the same frames in each key that is searched."""
        return frames[..., None, :]

    def chance(self, seconds: float) -> float:
        """The similarity at which a match to an example of this length is as likely wrong as right."""
        raise NotImplementedError


class Melody(Features):
    """For pitched sounds: the embedding's pitch, and then its shape."""

    hop = embedding.HOP
    PITCH_FEATURES = 12 * embedding.PITCH_CHANNELS

    def __init__(self) -> None:
        super().__init__()
        self.spectrum = Spectrum()
        self.embedding = Embedding().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, samples: Tensor) -> Tensor:
        pitch, shape = self.embedding(self.spectrum(samples[None]))
        return functional.normalize(torch.cat([pitch[0].flatten(1), shape[0]], 1))

    def in_keys(self, frames: Tensor) -> Tensor:
        pitch, shape = frames[..., : self.PITCH_FEATURES], frames[..., self.PITCH_FEATURES :]
        keys = [torch.cat([pitch.roll(key * embedding.PITCH_CHANNELS, -1), shape], -1) for key in range(12)]
        return torch.stack(keys, -2)

    def chance(self, seconds: float) -> float:
        """A few notes agree by accident more easily than many."""
        return 0.57 - 0.095 * math.log(min(seconds, 8) / 2)

    def pitchedness(self, samples: Tensor) -> float:
        """The share of the spectrum that lies in narrow peaks which hold for 80 ms."""
        spectrum = self.spectrum(samples[None])[0, :, 0]
        peaks = spectrum - functional.avg_pool1d(spectrum, 19, 1, 9, count_include_pad=False)
        spectrum, peaks = spectrum[:, 70:230], peaks[:, 70:230]  # From 155 Hz to 3.4 kHz, above the ring of drums.
        return float((peaks[2:] * peaks[:-2]).sum() / spectrum.square().sum().clamp(min=1e-9))


class Timbre(Features):
    """For unpitched and very short sounds: the colour of the spectrum, the loudness, and how they change."""

    hop = 80
    border = 3  # So that a short sound does not match the middle of a long one.
    FFT_SIZE, BANDS = 256, 56
    COLOURS, CHANGES = 24, 12  # Cepstral coefficients.
    LEVEL_REACH = 20  # Frames on either side whose loudest sets the level.
    FLOOR = 1e-3  # Of that level.

    def __init__(self) -> None:
        super().__init__()
        bands = melscale_fbanks(
            self.FFT_SIZE // 2 + 1, 40, SAMPLE_RATE / 2, self.BANDS, SAMPLE_RATE, mel_scale="slaney"
        )
        self.register_buffer("bands", bands, persistent=False)
        self.register_buffer("cosines", create_dct(self.COLOURS + 1, self.BANDS, "ortho"), persistent=False)
        self.register_buffer("window", torch.hann_window(self.FFT_SIZE), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        power = power_spectrum(samples, self.get_buffer("window"), self.hop) @ self.get_buffer("bands")
        level = functional.max_pool1d(power.mean(1)[None], 2 * self.LEVEL_REACH + 1, 1, self.LEVEL_REACH)[0]
        power = power / (level[:, None] + 1e-12)
        cepstrum = (power + self.FLOOR).log() @ self.get_buffer("cosines")
        colour = limited(cepstrum[:, 1:], softness=0.01)
        # As an angle, so that two loudnesses agree the more, the closer they are.
        angle = (power.mean(1) + self.FLOOR).log() * math.pi / math.log(self.FLOOR)
        loudness = torch.stack([angle.cos(), angle.sin()], 1)
        change = limited(torch.gradient(cepstrum[:, : self.CHANGES], dim=0)[0], softness=6)
        return functional.normalize(torch.cat([colour, 0.6 * loudness, 0.7 * change], 1))

    def chance(self, seconds: float) -> float:
        """A very short sound is like any click. The frames of a long one are averages, and like any steady sound."""
        return float(np.interp(math.log(seconds), np.log([0.02, 0.08, 0.12, 4]), [0.78, 0.65, 0.65, 0.8]))


def pooled(frames: Tensor, pooling: int) -> Tensor:
    """One frame for every `pooling` of them."""
    return functional.normalize(functional.avg_pool1d(frames.T, pooling, ceil_mode=True).T)
