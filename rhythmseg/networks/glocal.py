"""GlocalMuseNet, reconstructed from the text of the Pansori paper. docs/pansori.md has a diagram."""

import torch
from torch import Tensor, nn

from rhythmseg.networks.base import Network
from rhythmseg.networks.layers import convolution

WIDTHS = [2, 4, 8, 16, 34]  # Of the blocks, in multiples of the first layer's filters.
DENSE_LAYERS = 3


def split_filter(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    """A square filter as one along time and one along frequency."""
    return nn.Sequential(
        convolution(inputs, outputs, (1, size), stride=(1, stride), padding=(0, size // 2)),
        convolution(outputs, outputs, (size, 1), stride=(stride, 1), padding=(size // 2, 0)),
    )


class DenseResidualBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        growth = width // 2
        self.widen = convolution(inputs, width, 1)
        self.layers = nn.ModuleList(split_filter(width + number * growth, growth, 5) for number in range(DENSE_LAYERS))
        self.fuse = convolution(width + DENSE_LAYERS * growth, width, 1)
        self.attention = nn.Sequential(nn.Conv2d(width, 1, 1), nn.Sigmoid())

    def forward(self, features: Tensor) -> Tensor:
        seen = entry = self.widen(features)
        for layer in self.layers:
            seen = torch.cat([seen, layer(seen)], 1)
        fused = self.fuse(seen)
        return entry + fused * self.attention(fused)


class GlocalMuseNet(Network):
    """Five dense residual blocks, whose means all reach the classifier.

    Args:
        classes: The number of labels.
        filters: The channels of the first layer. All others grow with it.
    """

    task = "clip"
    channels_last = True

    def __init__(self, classes: int, filters: int = 8) -> None:
        super().__init__()
        widths = [filters * multiple for multiple in WIDTHS]
        self.stem = split_filter(1, filters, 5, stride=2)
        self.blocks = nn.ModuleList(map(DenseResidualBlock, [filters, *widths], widths))
        self.head = nn.Linear(sum(widths), classes)

    def output_layers(self) -> list[nn.Module]:
        return [self.head]

    def forward(self, features: Tensor) -> Tensor:
        features, skips = self.stem(features), []
        for block in self.blocks:
            features = block(nn.functional.max_pool2d(features, 2, ceil_mode=True))
            skips.append(features.mean((2, 3)))
        return self.head(torch.cat(skips, 1))
