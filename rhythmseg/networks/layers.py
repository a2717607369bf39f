"""Layers that several networks use."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pad


def convolution(inputs: int, outputs: int, kernel: Any, **options: Any) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, bias=False, **options),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )


def convolution_1d(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """Over time, on (windows, channels, 1, frames)."""
    return convolution(inputs, outputs, (1, kernel), stride=(1, stride), padding=(0, kernel // 2))


def as_channels_last(hidden: Tensor) -> Tensor:
    return hidden.contiguous(memory_format=torch.channels_last)


def for_each_frame(logits: Tensor, frames: int) -> Tensor:
    """From (windows, channels, 1, cells) to (windows, channels, frames), along straight lines."""
    # On CUDA, mode="linear" has no deterministic gradient.
    return interpolate(logits.float().contiguous(), (1, frames), mode="bilinear")[:, :, 0]


def stack_harmonics(spectrum: Tensor, harmonics: tuple[int, ...], notes: int) -> Tensor:
    """Each of the lowest `notes` bins gets the bins that lie `harmonics` above it as its channels."""
    by_bin = spectrum.permute(0, 2, 3, 1)  # The order in which channels-last memory lies.
    padded = pad(by_bin, (0, 0, 0, 0, 0, notes + harmonics[-1] - spectrum.shape[2]))
    stacked = torch.cat([padded.narrow(1, above, notes) for above in harmonics], 3)
    return stacked.permute(0, 3, 1, 2)


def rises(values: Tensor) -> Tensor:
    """How much each value has grown since the frame before."""
    return pad(values.diff(dim=-1), (1, 0)).relu()


def with_onsets(features: Tensor) -> Tensor:
    """The features, and their rises as a second channel."""
    return torch.cat([features, 2 * rises(features)], 1)


def average(values: Tensor, frames: int, stride: int, padding: int = 0) -> Tensor:
    """Means over time, which leave the padding out. Use it for whatever has gradients.

    On channels-last tensors, torch's own gets them wrong: on CUDA if it pads, and on Apple's GPU even if it does not.
    """
    if not values.is_cpu:
        values = values.contiguous()
    return avg_pool2d(values, (1, frames), (1, stride), (0, padding), count_include_pad=False)


class Average(nn.Module):
    """One mean for every so many frames."""

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.frames = frames

    def forward(self, hidden: Tensor) -> Tensor:
        return average(hidden, self.frames, stride=self.frames)


class Partials(nn.Module):
    """Each bin against those around it. That keeps the partials, and drops the colour of a microphone or a mix."""

    REACH = 8  # Bins on either side.
    contrast: Tensor

    def __init__(self, bins: int) -> None:
        super().__init__()
        neighbours = torch.arange(bins)[:, None] + torch.arange(-self.REACH, self.REACH + 1)
        around = torch.eye(bins)[neighbours.clamp(0, bins - 1)].mean(1)
        self.register_buffer("contrast", torch.eye(bins) - around, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.contrast @ features


def shape_layers() -> list[nn.Module]:
    """From two channels of a spectrum to 32 of small shapes, on an eighth of the bins and a quarter of the frames."""
    return [
        convolution(2, 16, (5, 4), stride=2, padding=(2, 1)),
        convolution(16, 32, 3, stride=(2, 1), padding=1),
        convolution(32, 32, 3, stride=2, padding=1),
    ]


class CentreLayer(nn.Conv2d):
    """The last layer of a network for the task `centre`."""

    # Where each of the five outputs for a class begins: most cells hold no centre, start or end.
    FIRST_OUTPUTS = (-5.0, -5.0, -5.0, 2.0, 2.0)

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width, len(self.FIRST_OUTPUTS) * classes, 1)
        with torch.no_grad():
            self.weight /= 10
            self.get_parameter("bias").copy_(torch.tensor(self.FIRST_OUTPUTS).repeat_interleave(classes))

    @classmethod
    def output_classes(cls, classes: int) -> list[int | None]:
        return [number for _ in cls.FIRST_OUTPUTS for number in range(classes)]

    def by_class(self, hidden: Tensor) -> Tensor:
        """(windows, 5, classes, cells)."""
        return self(hidden)[:, :, 0].unflatten(1, (len(self.FIRST_OUTPUTS), -1))


class Residual(nn.Module):
    """Two convolutions over time, on (windows, channels, 1, frames).

    Args:
        width: The number of channels.
        dilation: The frames between the taps of the first convolution.
        kernel: The taps of the second.
        dropout: The share of channels that training drops between them.
    """

    def __init__(self, width: int, dilation: int = 1, kernel: int = 1, dropout: float = 0.1) -> None:
        super().__init__()
        self.wide = convolution(width, width, (1, 3))
        self.near = nn.Sequential(
            nn.Dropout2d(dropout),
            nn.Conv2d(width, width, (1, kernel), padding=(0, kernel // 2), bias=False),
            nn.BatchNorm2d(width),
        )
        self.set_dilation(dilation)

    def set_dilation(self, dilation: int) -> None:
        layer: Any = self.wide[0]
        layer.dilation = (1, dilation)
        layer.padding = (0, dilation)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.near(self.wide(hidden))
