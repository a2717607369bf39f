"""The leitmotif paper's one-dimensional YOLO."""

import torch
from torch import Tensor, nn

from rhythmseg.networks.base import Network
from rhythmseg.networks.layers import convolution
from rhythmseg.tasks.interval import ANCHORS

# Channels, kernel, stride and padding, as (frequency, time) where the two differ.
LAYERS = [
    (16, 7, 2, 3),
    (32, 3, 2, 1),
    (64, 3, 1, 1),
    (32, 1, 1, 0),
    (64, 3, 2, 1),
    (128, 3, (1, 2), 1),
    (64, 1, 1, 0),
    (128, 3, 2, 1),
    (256, 3, 2, 1),
    (512, 3, 1, (0, 1)),
]


class Yolo(Network):
    """Strided convolutions down to one cell for every 64 frames.

    Args:
        classes: The number of labels.
    """

    task = "interval"
    step = 64
    fewest_bins = 65
    channels_last = True

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.body, inputs = nn.Sequential(), 1
        for outputs, kernel, stride, padding in LAYERS:
            self.body.append(convolution(inputs, outputs, kernel, stride=stride, padding=padding))
            inputs = outputs
        self.hidden = nn.Sequential(nn.Linear(inputs, 512), nn.LeakyReLU(0.1))
        self.head = nn.Linear(512, ANCHORS * (3 + classes))
        with torch.no_grad():
            self.head.bias.view(ANCHORS, -1)[:, 0] = -2  # Most slots are empty.

    def output_layers(self) -> list[nn.Module]:
        return [self.head]

    def output_classes(self, classes: int) -> list[int | None]:
        of_one_anchor = [None, None, None, *range(classes)]
        return of_one_anchor * ANCHORS

    def forward(self, features: Tensor) -> Tensor:
        cells = self.body(features).amax(2).mT  # The paper's 84 bins leave only one.
        return self.head(self.hidden(cells)).unflatten(2, (ANCHORS, -1))
