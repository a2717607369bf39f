"""Waveform to features: nnAudio's transforms with their own kernels applied faster, then a loudness-free log."""

import math

import torch
from nnAudio import features
from torch import Tensor, nn
from torchaudio.functional import amplitude_to_DB

from rhythmseg.config import FrontendConfig
from rhythmseg.errors import InputError
from rhythmseg.timeline.timing import Grid

FLOOR_DB = -40  # Below the mean. Dither and codec noise lie under it, so they change little.
CACHE_SAMPLES = 2**18
GPU_FRAMES = 2**16
SILENCE = -2.0  # The feature value at that floor. The mean has the value 0.


def _keep_out_of_checkpoints(layer: nn.Module) -> None:
    """The settings give the kernels again, and they would add over 10 MB to each model."""
    for module in layer.modules():
        for name, buffer in list(module.named_buffers(recurse=False)):
            module.register_buffer(name, buffer, persistent=False)


class Mel(features.MelSpectrogram):
    """With an FFT in place of the stock layer's convolution. For the kind `pitch`, its bands are semitones."""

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
        bands = _semitone_bands(config) if config.kind == "pitch" else self.mel_basis.T
        self.register_buffer("basis_for_pairs", bands.repeat_interleave(2, 0))  # Real and imaginary.
        self.reach = math.ceil(config.n_fft / 2 / config.hop)  # Hops on either side of a frame's centre.
        _keep_out_of_checkpoints(self)

    def forward(self, samples: Tensor) -> Tensor:
        half = self.n_fft // 2
        frames = nn.functional.pad(samples, (half, half)).unfold(1, self.n_fft, self.stride)
        fit_in_cache = max(1, CACHE_SAMPLES // self.n_fft // len(frames))  # A CPU is fastest on pieces of this size.
        window = self.stft.window_mask.flatten()
        parts = []
        for piece in frames.split(fit_in_cache if frames.is_cpu else GPU_FRAMES, 1):
            squares = torch.view_as_real(torch.fft.rfft(piece * window)).square_()
            parts.append(squares.flatten(2) @ self.basis_for_pairs)
        return torch.cat(parts, 1).mT

    def energy(self, samples: Tensor) -> Tensor:
        return self(samples)


def _semitone_bands(config: FrontendConfig) -> Tensor:
    """Triangles, as (FFT bins, semitones). Low ones are widened to the FFT's own resolution."""
    centres = config.fmin * 2 ** (torch.arange(config.bins) / 12)
    widths = (centres * (2 ** (1 / 12) - 1)).clamp(min=config.sample_rate / config.n_fft)
    hertz = torch.fft.rfftfreq(config.n_fft, 1 / config.sample_rate)
    return (1 - (hertz[:, None] - centres).abs() / widths).relu()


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
        self.reach = math.ceil(centre / hop)  # Blocks on either side of a frame's centre.
        real_and_imaginary = torch.cat([self.cqt_kernels_real, self.cqt_kernels_imag], 1)
        kernels = real_and_imaginary * self.lenghts.sqrt()[:, None, None]  # nnAudio's spelling.
        to_whole_blocks = self.reach * hop - centre
        kernels = nn.functional.pad(kernels, (to_whole_blocks, to_whole_blocks))
        kernels = kernels.unflatten(2, (-1, hop))  # (bins, 2, blocks, hop)
        self.bands = nn.ModuleList()
        for band in kernels.split(self.BINS_TOGETHER):
            holder = nn.Module()
            holder.register_buffer("weight", _as_convolution(_without_empty_blocks(band)))
            self.bands.append(holder)
        _keep_out_of_checkpoints(self)

    def forward(self, samples: Tensor) -> Tensor:
        return self.energy(samples).sqrt()

    def energy(self, samples: Tensor) -> Tensor:
        hop = self.hop_length
        frames = samples.shape[1] // hop + 1
        padding = self.reach * hop, (frames + self.reach) * hop - samples.shape[1]
        blocks = nn.functional.pad(samples, padding).unflatten(1, (1, -1, hop))
        blocks = blocks.permute(0, 3, 1, 2)  # (windows, hop, 1, blocks)
        parts = []
        for weight in self.bands.buffers():
            first = self.reach - weight.shape[3] // 2
            parts.append(torch.conv2d(blocks, weight)[:, :, 0, first : first + frames])
        real_and_imaginary = torch.cat(parts, 1).unflatten(1, (-1, 2))
        return real_and_imaginary.square().sum(2)


def _without_empty_blocks(band: Tensor) -> Tensor:
    """Equally many go from either end, so that the kernels stay centred."""
    blocks = band.shape[2]
    used = band.abs().sum((0, 1, 3)).nonzero()
    empty = min(int(used.min()), blocks - 1 - int(used.max()))
    return band[:, :, empty : blocks - empty]


def _as_convolution(band: Tensor) -> Tensor:
    """From (bins, 2, blocks, hop) to the weights (2 * bins, hop, 1, blocks)."""
    return band.flatten(0, 1).mT[:, :, None].contiguous(memory_format=torch.channels_last)


class Frontend(nn.Module):
    """(windows, samples) to (windows, 1, bins, frames), always in float32.

    Args:
        config: The kind of spectrum, its resolution, and how much audio sets the level.
    """

    def __init__(self, config: FrontendConfig) -> None:
        super().__init__()
        if config.kind != "mel" and not 0 < config.fmin * 2 ** ((config.bins - 1) / 12) <= config.sample_rate / 2:
            raise InputError("semitones need frontend.fmin above 0, and all frontend.bins below half the sample rate.")
        self.transform = CQT(config) if config.kind == "cqt" else Mel(config)
        self.hop = config.hop
        self.margin = self.transform.reach * config.hop  # Samples beyond a window that its frames depend on.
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
        sounding_frames = self._sum_around((frame_power > 0).float())
        mean = self._sum_around(frame_power) / sounding_frames.clamp(min=1)
        floored = power / mean.clamp(min=1e-30) + 10 ** (FLOOR_DB / 10)
        decibels = amplitude_to_DB(floored[:, None], multiplier=10, amin=0, db_multiplier=0)
        return decibels * (SILENCE / FLOOR_DB)

    def _sum_around(self, values: Tensor) -> Tensor:
        """Over the frames that set each frame's level."""
        reach = self.level_reach
        if not reach:
            return values.sum(2, keepdim=True)
        return moving_sum(values, reach)


def moving_sum(values: Tensor, reach: int) -> Tensor:
    """Over each frame and `reach` on either side.

    A difference of running totals would lose a quiet passage after a loud one, unless in float64, which Apple's GPU
    lacks. So the frames are cut into blocks as wide as a sum. Each sum is the tail of one and the head of the next.
    """
    frames = values.shape[-1]
    width = 2 * reach + 1
    blocks = math.ceil(frames / width) + 1
    padded = nn.functional.pad(values, (reach, blocks * width - frames - reach)).unflatten(-1, (blocks, width))
    tails = padded.flip(-1).cumsum(-1).flip(-1)  # From each frame on.
    heads = nn.functional.pad(padded[..., :-1], (1, 0)).cumsum(-1)  # Before each frame.
    sums = tails[..., :-1, :] + heads[..., 1:, :]
    return sums.flatten(-2)[..., :frames]
