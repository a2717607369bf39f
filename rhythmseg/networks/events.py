"""Our event detector: patterns in pitch and time, the best match at any pitch, then their course over time."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pad

from rhythmseg.networks import BaseNetwork, Residual, convolution, with_onsets

HARMONICS = (0, 12, 19, 24)  # The first four, in semitones above a note.
BLOCKS = 6


class Network(BaseNetwork):
    task = "centre"
    step = 2
    fewest_bins = HARMONICS[-1] + 1

    def __init__(self, classes: int, width: int = 192, filters: int = 48) -> None:
        super().__init__()
        self.notes = nn.Sequential(
            convolution(2 * len(HARMONICS), 16, 3, stride=(1, 2), padding=1),
            convolution(16, filters, (5, 3), stride=(2, 1), padding=(2, 1)),
        )
        self.figures = nn.ModuleList(
            convolution(filters, filters, (5, 3), dilation=gap, padding=(2 * gap, gap)) for gap in (1, 2)
        )
        self.patterns = nn.Conv2d(filters, width, 1, bias=False)
        self.course = nn.Sequential(nn.BatchNorm2d(width), convolution(width, width, 1))
        self.blocks: Any = nn.Sequential(*(Residual(width, kernel=3) for _ in range(BLOCKS)))
        self.head = nn.Conv2d(width, 5 * classes, 1)
        with torch.no_grad():
            self.head.weight /= 10
            self.head.get_parameter("bias").copy_(
                torch.tensor([-5.0, -5, -5, 2, 2]).repeat_interleave(classes)
            )  # Most cells are empty.

    def span(self, frames: int) -> None:
        """The blocks see about one training window, whether that holds a syllable or a 30 s motif."""
        widest = max(1, frames / self.step / 4)
        for number, block in enumerate(self.blocks):
            block.widen(round(widest ** (number / (BLOCKS - 1))))

    def forward(self, features: Tensor) -> Tensor:
        sound = pad(with_onsets(features).permute(0, 2, 3, 1), (0, 0, 0, 0, 0, HARMONICS[-1]))
        stacked = torch.cat([sound.narrow(1, above, features.shape[2]) for above in HARMONICS], 3)
        hidden = self.notes(stacked.permute(0, 3, 1, 2))
        for layer in self.figures:
            hidden = hidden + layer(hidden)
        anywhere = max_pool2d(self.patterns(hidden), (hidden.shape[2], 1))  # From here on, the key is unknown.
        return self.head(self.blocks(self.course(anywhere)).relu())[:, :, 0].unflatten(1, (5, -1))
