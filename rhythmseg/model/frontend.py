"""Waveform to features: nnAudio's transforms with their own kernels applied faster, then a loudness-free log."""

import math
from typing import Any

import torch
from nnAudio.librosa_functions import get_mel
from torch import Tensor, nn
from torchaudio.functional import amplitude_to_DB

from rhythmseg.config import FrontendConfig
from rhythmseg.errors import InputError
from rhythmseg.timeline.timing import Grid

FLOOR_DB = -40  # Below the mean. Dither and codec noise lie under it, so they change little.
BINS_TOGETHER = 16
CACHE_SAMPLES = 2**18
GPU_FRAMES = 2**16
SILENCE = -2.0  # The feature value at that floor. The mean has the value 0.


class Band(nn.Module):
    """The weights of a few neighbouring bins, cut to where they are not zero.

    Args:
        weight: It stays out of checkpoints, since the settings give it again.
        first: The first of the inputs that it applies to.
    """

    weight: Tensor

    def __init__(self, weight: Tensor, first: int) -> None:
        super().__init__()
        self.register_buffer("weight", weight, persistent=False)
        self.first = first


class Mel(nn.Module):
    """nnAudio's MelSpectrogram, with an FFT in place of its convolution. For the kind `pitch`, bands are semitones."""

    window: Tensor
    basis: Tensor  # (FFT bins, bands)

    def __init__(self, config: FrontendConfig) -> None:
        super().__init__()
        self.n_fft = config.n_fft
        self.hop = config.hop
        self.reach = math.ceil(config.n_fft / 2 / config.hop)  # Hops on either side of a frame's centre.
        basis = _semitone_bands(config) if config.kind == "pitch" else _mel_bands(config)
        self.register_buffer("basis", basis, persistent=False)
        self.register_buffer("window", torch.hann_window(config.n_fft), persistent=False)
        for_pairs = basis.repeat_interleave(2, 0)  # Real and imaginary.
        self.bands: Any = nn.ModuleList(map(_without_empty_rows, for_pairs.split(BINS_TOGETHER, 1)))

    def forward(self, samples: Tensor) -> Tensor:
        half = self.n_fft // 2
        frames = nn.functional.pad(samples, (half, half)).unfold(1, self.n_fft, self.hop)
        fit_in_cache = max(1, CACHE_SAMPLES // self.n_fft // len(frames))  # A CPU is fastest on pieces of this size.
        parts = []
        for piece in frames.split(fit_in_cache if frames.is_cpu else GPU_FRAMES, 1):
            squares = torch.view_as_real(torch.fft.rfft(piece * self.window)).square_().flatten(2)
            powers = [squares.narrow(2, band.first, len(band.weight)) @ band.weight for band in self.bands]
            parts.append(torch.cat(powers, 2).mT)
        return torch.cat(parts, 2)

    def energy(self, samples: Tensor) -> Tensor:
        return self(samples)


def _without_empty_rows(weight: Tensor) -> Band:
    used = weight.any(1).nonzero()
    first, last = (int(used.min()), int(used.max())) if len(used) else (0, 0)
    return Band(weight[first : last + 1].contiguous(), first)


def _mel_bands(config: FrontendConfig) -> Tensor:
    return torch.from_numpy(get_mel(config.sample_rate, config.n_fft, config.bins, config.fmin)).T


def _semitone_bands(config: FrontendConfig) -> Tensor:
    """Triangles, as (FFT bins, semitones). Low ones are widened to the FFT's own resolution."""
    centres = config.fmin * 2 ** (torch.arange(config.bins) / 12)
    widths = (centres * (2 ** (1 / 12) - 1)).clamp(min=config.sample_rate / config.n_fft)
    hertz = torch.fft.rfftfreq(config.n_fft, 1 / config.sample_rate)
    return (1 - (hertz[:, None] - centres).abs() / widths).relu()


class CQT(nn.Module):
    """nnAudio's CQT1992v2 pads every kernel to the length of the lowest. This one skips most of those zeros.

    The signal is cut into blocks of one hop, which become the channels of a short convolution.
    """

    def __init__(self, config: FrontendConfig) -> None:
        from nnAudio.features import CQT1992v2  # It imports much of SciPy, which other front-ends need not wait for.

        super().__init__()
        stock = CQT1992v2(config.sample_rate, config.hop, config.fmin, n_bins=config.bins, verbose=False)
        self.hop = hop = config.hop
        centre = stock.kernel_width // 2
        self.reach = math.ceil(centre / hop)  # Blocks on either side of a frame's centre.
        real_and_imaginary = torch.cat([stock.cqt_kernels_real, stock.cqt_kernels_imag], 1)
        kernels = real_and_imaginary * stock.lenghts.sqrt()[:, None, None]  # nnAudio's spelling.
        to_whole_blocks = self.reach * hop - centre
        kernels = nn.functional.pad(kernels, (to_whole_blocks, to_whole_blocks))
        kernels = kernels.unflatten(2, (-1, hop))  # (bins, 2, blocks, hop)
        self.bands: Any = nn.ModuleList()
        for band in kernels.split(BINS_TOGETHER):
            weight = _as_convolution(_without_empty_blocks(band))
            self.bands.append(Band(weight, first=self.reach - weight.shape[3] // 2))

    def forward(self, samples: Tensor) -> Tensor:
        return self.energy(samples).sqrt()

    def energy(self, samples: Tensor) -> Tensor:
        hop = self.hop
        frames = samples.shape[1] // hop + 1
        padding = self.reach * hop, (frames + self.reach) * hop - samples.shape[1]
        blocks = nn.functional.pad(samples, padding).unflatten(1, (1, -1, hop))
        blocks = blocks.permute(0, 3, 1, 2)  # (windows, hop, 1, blocks)
        parts = []
        for band in self.bands:
            parts.append(torch.conv2d(blocks, band.weight)[:, :, 0].narrow(2, band.first, frames))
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
    blocks = (frames - 1) // width + 2
    padded = nn.functional.pad(values, (reach, blocks * width - frames - reach)).unflatten(-1, (blocks, width))
    tails = padded.flip(-1).cumsum(-1).flip(-1)  # From each frame on.
    heads = nn.functional.pad(padded[..., :-1], (1, 0)).cumsum(-1)  # Before each frame.
    sums = tails[..., :-1, :] + heads[..., 1:, :]
    return sums.flatten(-2)[..., :frames]
