"""Small networks that turn the features of a pretrained encoder into sections or events.

Hidden values have the shape (windows, channels, 1, frames), since 2-D convolutions are the fastest on a CPU.
"""

import torch
from torch import Tensor, nn

from rhythmseg.networks.base import Network
from rhythmseg.networks.layers import CentreLayer, Residual, as_channels_last, convolution

FEATURE_DROPOUT = 0.3
DROPOUT = 0.2


class Head(Network):
    """What both share: features brought to one scale, and layers that follow them over time.

    Args:
        channels: Of the encoder's features.
        width: The channels of the layers over time.
        dilations: One for each of those layers.
    """

    takes_encoder = True

    def __init__(self, channels: int, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.scale = nn.Sequential(nn.BatchNorm2d(channels, affine=False), nn.Dropout2d(FEATURE_DROPOUT))
        blocks = [Residual(width, dilation, kernel=3, dropout=DROPOUT) for dilation in dilations]
        self.context = nn.Sequential(convolution(channels, width, 1), *blocks, nn.ReLU())

    def scaled(self, features: Tensor) -> Tensor:
        return self.scale(as_channels_last(features.transpose(1, 2)))


class SectionHead(Head):
    """Gives two opinions on each frame's class: a linear layer's, and one that also weighs the seconds around it.

    Args:
        classes: The number of labels.
        channels, width: As for `Head`.
    """

    task = "boundary"

    def __init__(self, classes: int, channels: int, width: int = 64) -> None:
        super().__init__(channels, width, dilations=(1, 2, 4, 8))
        self.by_frame = nn.Conv2d(channels, classes, 1)
        self.by_context = nn.Conv2d(width, classes, 1)
        self.changes = nn.Conv2d(width, 1, 1)
        nn.init.zeros_(self.by_frame.weight)
        nn.init.constant_(self.changes.get_parameter("bias"), -4)  # Changes are rare.

    def output_layers(self) -> list[nn.Module]:
        return [self.by_frame, self.by_context, self.changes]

    def forward(self, features: Tensor) -> Tensor:
        scaled = self.scaled(features)
        context = self.context(scaled)
        opinions = torch.cat([self.by_frame(scaled), self.by_context(context)], 2)
        changes = self.changes(context).expand(-1, -1, 2, -1)
        return torch.cat([opinions, changes], 1)


class EventHead(Head):
    """Marks the centres and edges of events.

    Args:
        classes: The number of labels.
        channels, width: As for `Head`.
    """

    task = "centre"

    def __init__(self, classes: int, channels: int, width: int = 128) -> None:
        super().__init__(channels, width, dilations=(1, 2, 4, 8, 16, 32))
        self.head = CentreLayer(width, classes)

    def output_layers(self) -> list[nn.Module]:
        return [self.head]

    def output_classes(self, classes: int) -> list[int | None]:
        return CentreLayer.output_classes(classes)

    def forward(self, features: Tensor) -> Tensor:
        return self.head.by_class(self.context(self.scaled(features)))
