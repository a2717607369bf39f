"""Our event detector: patterns in pitch and time, the best match at any pitch, then their course over time."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from rhythmseg.networks.base import Network
from rhythmseg.networks.layers import CentreLayer, Residual, convolution, stack_harmonics, with_onsets

HARMONICS = (0, 12, 19, 24)  # The first four, in semitones above a note.
BLOCKS = 6


class EventNetwork(Network):
    """Finds motifs in any key.

    Args:
        classes: The number of labels.
        width: The channels of the layers over time.
        filters: The channels of the layers over pitch and time.
    """

    task = "centre"
    step = 2
    fewest_bins = HARMONICS[-1] + 1
    channels_last = True

    def __init__(self, classes: int, width: int = 192, filters: int = 48) -> None:
        super().__init__()
        self.notes = nn.Sequential(
            convolution(2 * len(HARMONICS), 16, 3, stride=(1, 2), padding=1),
            convolution(16, filters, (5, 3), stride=(2, 1), padding=(2, 1)),
        )
        self.figures = nn.ModuleList(
            convolution(filters, filters, (5, 3), dilation=dilation, padding=(2 * dilation, dilation))
            for dilation in (1, 2)
        )
        self.patterns = nn.Conv2d(filters, width, 1, bias=False)
        self.course = nn.Sequential(nn.BatchNorm2d(width), convolution(width, width, 1))
        self.blocks: Any = nn.Sequential(*(Residual(width, kernel=3) for _ in range(BLOCKS)))
        self.head = CentreLayer(width, classes)

    def set_receptive_field(self, frames: int) -> None:
        """The blocks see about one training window, whether that holds a syllable or a 30 s motif."""
        largest_dilation = max(1, frames / self.step / 4)
        for number, block in enumerate(self.blocks):
            block.set_dilation(round(largest_dilation ** (number / (BLOCKS - 1))))

    def output_layers(self) -> list[nn.Module]:
        return [self.head]

    def output_classes(self, classes: int) -> list[int | None]:
        return CentreLayer.output_classes(classes)

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.notes(stack_harmonics(with_onsets(features), HARMONICS, features.shape[2]))
        for layer in self.figures:
            hidden = hidden + layer(hidden)
        pitches = hidden.shape[2]
        in_any_key = max_pool2d(self.patterns(hidden), (pitches, 1))
        hidden = self.blocks(self.course(in_any_key))
        return self.head.by_class(hidden.relu())
