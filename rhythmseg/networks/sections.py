"""The section network of model format 2 and 3, which listens only for strokes and their periods."""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, pad

from rhythmseg.networks.base import Network
from rhythmseg.networks.layers import as_channels_last, average, for_each_frame, with_onsets
from rhythmseg.networks.rhythm import BANDS, DROPOUT, WIDTH, Changes, Periodicity, stroke_layers

CELL = 8  # Frames, of which it takes 50 a second.


class SectionNetwork(Network):
    """Gives two opinions on the class of each frame, and the chance that a section starts there.

    Args:
        classes: The number of labels.
    """

    task = "boundary"
    step = CELL
    fewest_bins = BANDS
    channels_last = True
    POOLED = 15  # Cells that the strokes are averaged over.

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.strokes = stroke_layers(first_stride=2)
        self.periodicity = Periodicity(first_stride=2)
        self.changes = Changes(WIDTH, CELL)
        self.heads = nn.ModuleList(nn.Sequential(nn.Dropout2d(DROPOUT), nn.Conv2d(WIDTH, classes, 1)) for _ in range(2))

    def output_layers(self) -> list[nn.Module]:
        return [self.heads, self.changes.head]

    def forward(self, features: Tensor) -> Tensor:
        bins, frames = features.shape[2:]
        if bins > BANDS:
            features = adaptive_avg_pool2d(features, (BANDS, frames))
        missing_frames = -frames % (2 * Periodicity.HOP)
        features = pad(features, (0, missing_frames, 0, 0), "replicate")
        bands_as_channels = with_onsets(features).flatten(1, 2)[:, :, None]
        spectrum = as_channels_last(bands_as_channels)

        strokes = self.strokes(spectrum)
        by_strokes = self.heads[0](strokes)
        by_strokes = average(by_strokes, self.POOLED, stride=1, padding=self.POOLED // 2)
        by_periodicity = self.heads[1](self.periodicity(spectrum))
        changes = self.changes(strokes, spectrum, features)

        padded = frames + missing_frames
        changes = for_each_frame(changes, padded)
        opinions = [torch.cat([for_each_frame(each, padded), changes], 1) for each in (by_strokes, by_periodicity)]
        return torch.stack(opinions, 2)[..., :frames]
