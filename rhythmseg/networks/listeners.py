"""Our section model: four small networks listen for strokes, rhythm, melody and voice, and a fifth finds changes.

Hidden values have the shape (windows, channels, 1, time), since 2-D convolutions are the fastest on a CPU.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pad

from rhythmseg.networks.base import Network
from rhythmseg.networks.layers import (
    Partials,
    Residual,
    as_channels_last,
    average,
    convolution,
    convolution_1d,
    for_each_frame,
    shape_layers,
    stack_harmonics,
    with_onsets,
)
from rhythmseg.networks.rhythm import BANDS, DROPOUT, WIDTH, Changes, Periodicity, stroke_layers

CELL = 4  # Frames. The config has 25 a second.
SEMITONES = 84
NOTES = 48  # The lowest semitones, which may hold a note's fundamental.
HARMONICS = (0, 12, 19, 24, 28)  # The first five, in semitones above a note.
MEL_KNEE = 42  # The semitone below which Mel bands are about equally wide in Hz.


class Melody(nn.Module):
    """Small figures at every pitch, the best match at any pitch, then their course over some ten seconds."""

    def __init__(self) -> None:
        super().__init__()
        self.notes = nn.Sequential(
            convolution(2 * len(HARMONICS), 16, 3, stride=(1, 2), padding=1),
            convolution(16, 32, (5, 3), stride=(2, 1), padding=(2, 1)),
        )
        self.figures = convolution(32, 32, (5, 3), dilation=2, padding=(4, 2))
        self.patterns = nn.Conv2d(32, WIDTH, 1, bias=False)
        blocks = [Residual(WIDTH, dilation) for dilation in (1, 2, 4, 8, 16)]
        self.course = nn.Sequential(nn.BatchNorm2d(WIDTH), convolution_1d(WIDTH, WIDTH, 1), *blocks, nn.ReLU())

    def forward(self, partials: Tensor) -> Tensor:
        hidden = self.notes(stack_harmonics(with_onsets(partials), HARMONICS, NOTES))
        hidden = hidden + self.figures(hidden)
        return self.course(max_pool2d(self.patterns(hidden), (hidden.shape[2], 2)))


class Voice(nn.Module):
    """How partials glide, waver and hold, in a low, a middle and a high register. That tells voices and instruments."""

    STEADY = 25  # Frames. What holds for this long is taken out of the second channel.

    def __init__(self) -> None:
        super().__init__()
        self.shapes = nn.Sequential(*shape_layers(), nn.MaxPool2d((5, 1), stride=(3, 1)))
        blocks = [Residual(WIDTH, dilation, dropout=DROPOUT) for dilation in (1, 2)]
        self.course = nn.Sequential(convolution_1d(3 * 32, WIDTH, 1), *blocks, nn.ReLU())

    def forward(self, partials: Tensor) -> Tensor:
        pitches_as_channels = as_channels_last(partials.transpose(1, 2))  # The layout in which averages are fast.
        steady = average(pitches_as_channels, self.STEADY, stride=1, padding=self.STEADY // 2).transpose(1, 2)
        registers = self.shapes(as_channels_last(torch.cat([partials, partials - steady], 1)))
        return self.course(as_channels_last(registers.flatten(1, 2)[:, :, None]))


class Unheard(nn.Module):
    """Stands in for a listener whose opinion counts for nothing."""

    def forward(self, features: Tensor) -> Tensor:
        return features.new_zeros(features.shape[0], WIDTH, 1, features.shape[3] // Periodicity.HOP)


class Listeners(Network):
    """Gives four opinions on the class of each frame, and the chance that a section starts there.

    Each listener trains by itself. One that has only learnt the training recordings by heart shows that on
    validation, and is then trusted little or not at all.

    Args:
        classes: The number of labels.
    """

    task = "boundary"
    step = CELL
    fewest_bins = SEMITONES
    channels_last = True
    opinions = ("strokes", "rhythm", "melody", "voice")
    POOLED = (15, 1, 9, 9)  # Cells that each opinion is averaged over.
    to_bands: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.partials = Partials(SEMITONES)
        self.strokes = stroke_layers(first_stride=1)
        self.rhythm: nn.Module = Periodicity(first_stride=1)
        self.melody: nn.Module = Melody()
        self.voice = Voice()
        self.changes = Changes(2 * WIDTH, CELL)
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Dropout2d(DROPOUT), nn.Conv2d(WIDTH, classes, 1)) for _ in self.opinions
        )
        self.register_buffer("trust", torch.ones(len(self.opinions)))
        self.register_buffer("to_bands", _mel_like_bands(), persistent=False)

    def drop_unused_layers(self) -> None:
        """Strokes and voice always stay, since changes are found from them."""
        trust = dict(zip(self.opinions, self.trust.tolist()))
        if not trust["rhythm"]:
            self.rhythm = Unheard()
        if not trust["melody"]:
            self.melody = Unheard()

    def output_layers(self) -> list[nn.Module]:
        return [self.heads, self.changes.head]

    def forward(self, features: Tensor) -> Tensor:
        frames = features.shape[3]
        features = pad(features[:, :, :SEMITONES], (0, -frames % Periodicity.HOP, 0, 0), "replicate")
        with torch.autocast(features.device.type, enabled=False):
            bands = (self.to_bands @ (features * 4.6).exp()).log() / 4.6  # Features are logs, and powers add up.
        spectrum = as_channels_last(with_onsets(bands).flatten(1, 2)[:, :, None])
        partials = self.partials(features)

        strokes, voice = self.strokes(spectrum), self.voice(partials)
        heard = strokes, self.rhythm(spectrum), self.melody(partials), voice
        # Changes are easier to learn than classes, and would take over a listener that they may change.
        changes = self.changes(torch.cat([strokes, voice.detach()], 1), spectrum, bands)
        changes = for_each_frame(changes, features.shape[3])

        opinions = []
        for hidden, head, cells, trust in zip(heard, self.heads, self.POOLED, self.trust):
            logits = average(head(hidden), cells, stride=1, padding=cells // 2).float()
            if not self.training:
                logits = logits * trust
            opinions.append(torch.cat([for_each_frame(logits, features.shape[3]), changes], 1))
        return torch.stack(opinions, 2)[..., :frames]


def _mel_like_bands() -> Tensor:
    """Triangles that gather the semitones into bands, as (bands, semitones)."""
    mels = torch.log1p(2 ** ((torch.arange(SEMITONES) - MEL_KNEE) / 12))
    places = (BANDS - 1) * (mels - mels[0]) / (mels[-1] - mels[0])
    triangles = (1 - (places - torch.arange(BANDS)[:, None]).abs()).relu()
    return triangles / triangles.sum(1, keepdim=True)
