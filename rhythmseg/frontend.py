"""Waveform to features: nnAudio's transforms with their own kernels applied faster, then a loudness-free log."""

import torch
from nnAudio import features
from torch import Tensor, nn
from torchaudio.functional import amplitude_to_DB

from rhythmseg.config import FrontendConfig
from rhythmseg.errors import InputError

FLOOR_DB = -40  # Below a window's mean. Dither and codec noise lie under it, so they change little.
SILENCE = -2.0  # The feature value at that floor. The mean has the value 0.


def _keep_out_of_checkpoints(layer: nn.Module) -> None:
    """The settings give the kernels again, and they would add over 10 MB to each model."""
    for module in layer.modules():
        for name, buffer in list(module.named_buffers(recurse=False)):
            module.register_buffer(name, buffer, persistent=False)


class Mel(features.MelSpectrogram):
    """With an FFT in place of the stock layer's convolution."""

    def __init__(self, config: FrontendConfig) -> None:
        super().__init__(
            sr=config.sample_rate,
            n_fft=config.n_fft,
            n_mels=config.bins,
            hop_length=config.hop,
            fmin=config.fmin,
            pad_mode="constant",
            verbose=False,
        )
        _keep_out_of_checkpoints(self)

    def forward(self, samples: Tensor) -> Tensor:
        window = self.stft.window_mask.flatten()
        spectrum = torch.stft(samples, self.n_fft, self.stride, window=window, pad_mode="constant", return_complex=True)
        return self.mel_basis @ (spectrum.real.square() + spectrum.imag.square())

    def energy(self, samples: Tensor) -> Tensor:
        return self(samples)


class CQT(features.CQT1992v2):
    """The stock layer pads every kernel to the length of the lowest. This one skips most of those zeros.

    The signal is cut into blocks of one hop, which become the channels of a short convolution.
    """

    BINS_TOGETHER = 16

    def __init__(self, config: FrontendConfig) -> None:
        super().__init__(
            sr=config.sample_rate,
            hop_length=config.hop,
            fmin=config.fmin,
            n_bins=config.bins,
            pad_mode="constant",
            verbose=False,
        )
        hop, centre = config.hop, self.kernel_width // 2
        self.reach = -(-centre // hop)  # In blocks on either side of a frame's centre.
        kernels = torch.cat([self.cqt_kernels_real, self.cqt_kernels_imag], 1) * self.lenghts.sqrt()[:, None, None]
        kernels = nn.functional.pad(kernels, (self.reach * hop - centre,) * 2).unflatten(2, (-1, hop))
        self.bands = nn.ModuleList()
        for band in kernels.split(self.BINS_TOGETHER):
            used = band.abs().sum((0, 1, 3)).nonzero()
            unused = min(int(used.min()), 2 * self.reach - 1 - int(used.max()))
            weight = band.flatten(0, 1)[:, unused : 2 * self.reach - unused].mT[:, :, None]
            self.bands.append(nn.Module())
            self.bands[-1].register_buffer("weight", weight.contiguous(memory_format=torch.channels_last))
        _keep_out_of_checkpoints(self)

    def forward(self, samples: Tensor) -> Tensor:
        return self.energy(samples).sqrt()

    def energy(self, samples: Tensor) -> Tensor:
        hop, frames = self.hop_length, samples.shape[1] // self.hop_length + 1
        padded = nn.functional.pad(samples, (self.reach * hop, (frames + self.reach) * hop - samples.shape[1]))
        blocks = padded.unflatten(1, (1, -1, hop)).permute(0, 3, 1, 2)
        parts = []
        for weight in self.bands.buffers():
            first = self.reach - weight.shape[3] // 2
            parts.append(torch.conv2d(blocks, weight)[:, :, 0, first : first + frames])
        return torch.cat(parts, 1).square().unflatten(1, (-1, 2)).sum(2)


class Frontend(nn.Module):
    """(windows, samples) to (windows, 1, bins, frames), always in float32."""

    def __init__(self, config: FrontendConfig) -> None:
        super().__init__()
        if config.kind == "cqt" and not 0 < config.fmin * 2 ** ((config.bins - 1) / 12) <= config.sample_rate / 2:
            raise InputError("a CQT needs frontend.fmin above 0, and all frontend.bins below half the sample rate.")
        self.transform = CQT(config) if config.kind == "cqt" else Mel(config)
        self.hop = config.hop

    def forward(self, samples: Tensor) -> Tensor:
        with torch.autocast(samples.device.type, enabled=False):
            power = self.transform.energy(samples.float())[:, None, :, : samples.shape[1] // self.hop]
            # Each window is measured against its own mean. Padding and digital silence do not lower that.
            frame_power = power.mean(2, keepdim=True)
            sounding = (frame_power > 0).sum(3, keepdim=True).clamp(min=1)
            mean = (frame_power.sum(3, keepdim=True) / sounding).clamp(min=1e-30)
            decibels = amplitude_to_DB(power / mean + 10 ** (FLOOR_DB / 10), multiplier=10, amin=0, db_multiplier=0)
            return decibels * (SILENCE / FLOOR_DB)


def shift_pitch(cqt: Tensor, most: int) -> Tensor:
    """Move each window up or down by up to `most` semitones, which on a CQT are bins."""
    windows, _, bins, _ = cqt.shape
    shifted = nn.functional.pad(cqt, (0, 0, most, most), value=SILENCE).unfold(2, bins, 1)
    return shifted[torch.arange(windows), :, torch.randint(2 * most + 1, (windows,))].mT
