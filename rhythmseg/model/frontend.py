"""Waveform to features: nnAudio's transforms with their own kernels applied faster, then a loudness-free log."""

import torch
from nnAudio import features
from torch import Tensor, nn
from torchaudio.functional import amplitude_to_DB

from rhythmseg.config import FrontendConfig
from rhythmseg.errors import InputError
from rhythmseg.timeline.timing import Grid

FLOOR_DB = -40  # Below the mean. Dither and codec noise lie under it, so they change little.
CACHE_SAMPLES = 2**18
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
        self.register_buffer("basis_for_pairs", self.mel_basis.T.repeat_interleave(2, 0))  # Real and imaginary.
        self.reach = -(-config.n_fft // (2 * config.hop))  # In hops on either side of a frame's centre.
        _keep_out_of_checkpoints(self)

    def forward(self, samples: Tensor) -> Tensor:
        frames = nn.functional.pad(samples, (self.n_fft // 2,) * 2).unfold(1, self.n_fft, self.stride)
        # A CPU is fastest on pieces that fit its cache.
        pieces = frames.split(max(1, CACHE_SAMPLES // self.n_fft // len(frames)) if frames.is_cpu else 2**16, 1)
        window, parts = self.stft.window_mask.flatten(), []
        for piece in pieces:
            squares = torch.view_as_real(torch.fft.rfft(piece * window)).square_()
            parts.append(squares.flatten(2) @ self.basis_for_pairs)
        return torch.cat(parts, 1).mT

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
        self.margin = self.transform.reach * config.hop  # Samples beyond a window that its frames hear.
        self.level_reach = Grid(config.sample_rate, config.hop).frames((config.level_seconds or 0) / 2)

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    def forward(self, samples: Tensor) -> Tensor:
        return self.features(self.power(samples)[..., : samples.shape[1] // self.hop])

    def power(self, samples: Tensor) -> Tensor:
        with torch.autocast(samples.device.type, enabled=False):
            return self.transform.energy(samples.float())

    def features(self, power: Tensor) -> Tensor:
        """Decibels against the mean power around each frame. Padding and digital silence do not lower that."""
        frame_power = power.mean(1, keepdim=True)
        mean = self._around(frame_power) / self._around((frame_power > 0).float()).clamp(min=1)
        floored = power / mean.clamp(min=1e-30) + 10 ** (FLOOR_DB / 10)
        return amplitude_to_DB(floored[:, None], multiplier=10, amin=0, db_multiplier=0) * (SILENCE / FLOOR_DB)

    def _around(self, values: Tensor) -> Tensor:
        if not (reach := self.level_reach):
            return values.sum(2, keepdim=True)
        totals = nn.functional.pad(values, (reach + 1, reach)).double().cumsum(2)
        return (totals[..., 2 * reach + 1 :] - totals[..., : -2 * reach - 1]).float()
