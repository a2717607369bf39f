"""The layers of our section networks that listen for strokes, for their periods, and for changes.

They take a spectrum of a few bands with its onsets, as (windows, 2 * BANDS, 1, frames). Given a `first_stride` of 2,
that has 50 frames a second, and else 25.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, avg_pool2d, cosine_similarity, pad

from rhythmseg.networks.layers import Average, Residual, as_channels_last, average, convolution_1d, rises

WIDTH = 96
DROPOUT = 0.2
BANDS = 32
STEPS_IN_A_CELL = 4  # Onsets are followed in 25 steps a second.


def stroke_layers(first_stride: int) -> nn.Sequential:
    return nn.Sequential(
        convolution_1d(2 * BANDS, 48, 3, stride=first_stride),
        Residual(48, 1, dropout=DROPOUT),
        Residual(48, 2, dropout=DROPOUT),
        convolution_1d(48, 64, 3, stride=2),
        Residual(64, 2, dropout=DROPOUT),
        Residual(64, 4, dropout=DROPOUT),
        Residual(64, 8, dropout=DROPOUT),
        convolution_1d(64, WIDTH, 1),
        Average(2),
    )


class Periodicity(nn.Module):
    """Autocorrelations of learnt onset curves. Lags are on a log scale, where a change of tempo is only a shift."""

    WINDOW = 256  # Steps in each autocorrelation.
    HOP = 64
    SHORTEST_LAG = 3
    LAGS = 128
    to_log_lags: Tensor

    def __init__(self, first_stride: int) -> None:
        super().__init__()
        self.curves = nn.Sequential(convolution_1d(2 * BANDS, 32, 3, stride=first_stride), convolution_1d(32, 16, 3))
        self.shapes = nn.Sequential(convolution_1d(16, 32, 9, stride=2), convolution_1d(32, 32, 7, stride=2))
        self.tempo = nn.Parameter(torch.zeros(32, 1, self.LAGS // 4))  # Tells each lag from the others.
        self.meter = convolution_1d(32, WIDTH, 7)
        self.register_buffer("to_log_lags", self._log_lag_filters(), persistent=False)

    def _log_lag_filters(self) -> Tensor:
        """Triangles, as in a Mel filter bank, from linear lags to logarithmic ones."""
        lags = torch.arange(self.WINDOW // 2)[:, None]
        ratio = (len(lags) - 1) / self.SHORTEST_LAG
        centres = self.SHORTEST_LAG * ratio ** torch.linspace(0, 1, self.LAGS)
        widths = (centres / 40).clamp(min=1)
        triangles = (1 - (lags - centres).abs() / widths).relu()
        return triangles / triangles.sum(0)

    def forward(self, spectrum: Tensor) -> Tensor:
        size, hop = self.WINDOW, self.HOP
        curves = self.curves(spectrum)[:, :, 0].float()
        overhang = (size - hop) // 2
        pieces = pad(curves, (overhang, overhang)).unfold(2, size, hop)
        correlations = autocorrelation(pieces, lags=size // 2) @ self.to_log_lags
        hidden = self.shapes(as_channels_last(correlations))
        meters = self.meter(hidden + self.tempo.to(hidden.dtype))
        at_any_tempo = meters.amax(3)
        return at_any_tempo[:, :, None]


def autocorrelation(curves: Tensor, lags: int) -> Tensor:
    """Along the last axis, by FFT, of curves that are first centred and scaled to unit energy."""
    centred = curves - curves.mean(3, keepdim=True)
    energy = centred.square().sum(3, keepdim=True)
    scaled = centred * (energy + 0.01).rsqrt()
    if torch.compiler.is_exporting():
        return _autocorrelation_by_matrices(scaled, lags)
    spectra = torch.fft.rfft(scaled, curves.shape[3] + lags)
    return torch.fft.irfft(spectra * spectra.conj())[..., :lags]


def _autocorrelation_by_matrices(curves: Tensor, lags: int) -> Tensor:
    """The same two transforms, since ONNX Runtime's own FFT is slow."""
    steps = curves.shape[3]
    size = steps + lags
    bins = np.arange(size // 2 + 1)
    angles = 2 * np.pi * np.outer(np.arange(steps), bins) / size
    real = curves @ curves.new_tensor(np.cos(angles))
    imaginary = curves @ curves.new_tensor(np.sin(angles))
    copies = np.where(2 * bins % size == 0, 1, 2)  # Most bins stand for their mirror images too.
    inverse = (copies * np.cos(angles[:lags]) / size).T
    return (real * real + imaginary * imaginary) @ curves.new_tensor(inverse)


class Changes(nn.Module):
    """Compares what comes before each cell with what comes after it.

    Args:
        heard: The channels that it takes from other layers, for each cell.
        cell: The frames in a cell.
    """

    CONTEXTS = (8, 24, 64)  # Cells on either side.
    REPETITION_CHANNELS = 3

    def __init__(self, heard: int, cell: int) -> None:
        super().__init__()
        self.cell = cell
        self.local = nn.Sequential(convolution_1d(heard + 2 * BANDS, 48, 1), Residual(48, 1), Residual(48, 3))
        channels = 48 * (1 + len(self.CONTEXTS)) + self.REPETITION_CHANNELS
        self.compared = nn.Sequential(
            convolution_1d(channels, 48, 1), Residual(48, 1), Residual(48, 4), Residual(48, 16), nn.ReLU()
        )
        self.head = nn.Conv2d(48, 1, 1)
        nn.init.constant_(self.head.get_parameter("bias"), -4)  # Changes are rare.

    def forward(self, heard: Tensor, spectrum: Tensor, bands: Tensor) -> Tensor:
        local = self.local(torch.cat([heard, avg_pool2d(spectrum, (1, self.cell))], 1))
        channels = [local]
        for cells in self.CONTEXTS:
            before, after = means_on_either_side(local, cells)
            channels.append((before - after).abs())
        channels.append(repetition(bands, self.cell // STEPS_IN_A_CELL).to(local.dtype))
        return self.head(self.compared(torch.cat(channels, 1)))


def means_on_either_side(values: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """The mean of that many cells before each cell, and of that many from it on."""
    means = average(pad(values, (cells, cells - 1)), cells, stride=1)
    return means[..., :-cells], means[..., cells:]


def repetition(bands: Tensor, step: int, cells: int = 24) -> Tensor:
    """Whether the onsets after a cell repeat the past at the same lags as those before it did."""
    before, after = means_on_either_side(lag_profiles(bands, step), cells)
    later = pad(after[..., cells:], (0, min(cells, after.shape[3])))
    strongest_before, strongest_after = before.amax(1), after.amax(1)
    strength = strongest_after / (strongest_before.abs() + strongest_after.abs() + 1e-6)
    measures = [cosine_similarity(before, after), cosine_similarity(before, later), strength]
    return 3 * torch.stack(measures, 3).movedim(3, 1)


def lag_profiles(bands: Tensor, step: int, lags: int = 120, nearest_lag: int = 8) -> Tensor:
    """For each cell, how well its onsets match those at each lag in the past. The nearest lags say little."""
    amplitude = 10 ** (bands[:, 0] / 2)
    onsets = avg_pool2d(rises(amplitude), (BANDS // 8, step))  # Eight wider bands.
    onsets = onsets - avg_pool1d(onsets, 25, stride=1, padding=12)
    with torch.autocast(onsets.device.type, enabled=False):
        matches = _products_with_the_past(onsets.float(), lags + nearest_lag)[..., :lags]
    lags_as_channels = matches[:, None].permute(0, 3, 1, 2)
    return avg_pool2d(lags_as_channels, (1, STEPS_IN_A_CELL))


def _products_with_the_past(curves: Tensor, reach: int) -> Tensor:
    """From (windows, bands, steps) to (windows, steps, reach), with the farthest past first.

    A block of steps is multiplied with all that it reaches back to. The wanted products then lie on diagonals.
    """
    block = Periodicity.HOP  # The networks pad their steps to a multiple of this.
    present = curves.unflatten(2, (-1, block)).permute(0, 2, 3, 1)
    past = pad(curves, (reach, 0)).unfold(2, reach + block, block).transpose(1, 2)
    products = (present @ past).flatten(2)
    diagonals_as_columns = pad(products, (0, block)).unflatten(2, (block, reach + block + 1))
    return diagonals_as_columns[..., :reach].flatten(1, 2)
