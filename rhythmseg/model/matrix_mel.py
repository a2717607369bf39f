"""The Mel and pitch spectra by matrix products alone, for an export. ONNX Runtime's own FFT is slow."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from rhythmseg.model.frontend import Mel


class MatrixMel(nn.Module):
    """One step of Cooley and Tukey's FFT: it lays a frame out as a table, and transforms the columns, then the rows.

    Args:
        mel: The transform whose results it gives.
    """

    window: Tensor
    down_columns: Tensor
    along_rows: Tensor
    to_bands: Tensor

    def __init__(self, mel: Mel) -> None:
        super().__init__()
        self.hop = mel.hop
        self.size = size = mel.n_fft
        self.columns = columns = max(count for count in range(1, math.isqrt(size) + 1) if size % count == 0)
        self.rows = rows = size // columns
        self.register_buffer("window", mel.window[:, None])

        coarse = torch.arange(rows // 2 + 1)  # Samples are real, so the other half would only mirror this one.
        real, imaginary = _waves(coarse[:, None] * torch.arange(rows), rows)
        self.register_buffer("down_columns", torch.stack([real, imaginary], 1).flatten(0, 1))

        bins = coarse[:, None] + rows * torch.arange(columns)  # Which FFT bin each cell of the result is.
        real, imaginary = _waves(bins[:, :, None] * torch.arange(columns), size)
        complex_product = [torch.cat([real, -imaginary], 2), torch.cat([imaginary, real], 2)]
        self.register_buffer("along_rows", torch.cat(complex_product, 1))

        unmirrored = torch.minimum(bins, size - bins)
        copies = unmirrored.flatten().bincount()[unmirrored]
        weights = mel.basis[unmirrored] / copies[:, :, None]
        self.register_buffer("to_bands", weights.flatten(0, 1).T.contiguous())

    def energy(self, samples: Tensor) -> Tensor:
        """For one window of whole hops. Time is the last axis throughout, so that nothing needs transposing."""
        table = (self._frames(samples[0]) * self.window).reshape(self.rows, -1)
        halfway = (self.down_columns @ table).reshape(len(self.along_rows), 2 * self.columns, -1)
        spectra = self.along_rows @ halfway
        real, imaginary = (spectra * spectra).chunk(2, 1)
        return (self.to_bands @ (real + imaginary).flatten(0, 1))[None]

    def _frames(self, samples: Tensor) -> Tensor:
        """(size, frames), as slices of whole hops. `unfold` would be exported as a look-up for each sample."""
        frames = samples.shape[0] // self.hop
        hops = math.ceil(self.size / self.hop)
        before = self.size // 2
        blocks = pad(samples, (before, hops * self.hop - before)).reshape(-1, self.hop).T
        return torch.cat([blocks[: self.size - hop * self.hop].narrow(1, hop, frames) for hop in range(hops)])


def _waves(steps: Tensor, period: int) -> tuple[Tensor, Tensor]:
    """The real and imaginary parts of the Fourier transform's factors."""
    angles = -2 * math.pi * steps.double() / period
    return angles.cos().float(), angles.sin().float()
