"""The leitmotif paper's baseline: dilated convolutions with an output for each frame."""

from torch import Tensor, nn

from rhythmseg.networks.base import Network
from rhythmseg.networks.layers import convolution


class FramewiseNetwork(Network):
    """Convolutions over pitch and time, then over time alone.

    Args:
        classes: The number of labels.
    """

    task = "activity"
    fewest_bins = 81
    channels_last = True

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.spectral, inputs = nn.Sequential(), 1
        for widths, dilation in ((16, 64), 1), ((128, 64), 3), ((256, 128), 9):
            for outputs in widths:
                self.spectral.append(convolution(inputs, outputs, 3, dilation=(1, dilation), padding=(1, dilation)))
                inputs = outputs
            self.spectral.append(nn.MaxPool2d((3, 1)))
        self.spectral.append(convolution(inputs, 256, (3, 1)))
        self.temporal = nn.Sequential(
            convolution(256, 512, (1, 3), dilation=(1, 27), padding=(0, 27)),
            convolution(512, 512, (1, 3), dilation=(1, 27), padding=(0, 27)),
            convolution(512, 512, 1),
        )
        self.head = nn.Conv2d(512, classes, 1)
        nn.init.constant_(self.head.get_parameter("bias"), -4)  # Most classes are silent most of the time.

    def output_layers(self) -> list[nn.Module]:
        return [self.head]

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.temporal(self.spectral(features).amax(2, keepdim=True)))[:, :, 0]
