"""Our section model. One branch names the class from strokes, one from periodicity, and a third hears changes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, avg_pool2d, cosine_similarity, interpolate, pad

from rhythmseg.networks import BaseNetwork, Residual, convolution, with_onsets

CELL = 8  # Frames. The config has 50 a second.
WIDTH, DROPOUT = 96, 0.2
BANDS = 32


def along(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return convolution(inputs, outputs, (1, kernel), stride=(1, stride), padding=(0, kernel // 2))


def channels_last(hidden: Tensor) -> Tensor:
    return hidden.contiguous(memory_format=torch.channels_last)


class Periodicity(nn.Module):
    """Autocorrelations of learnt onset curves. Lags are on a log scale, where a change of tempo is only a shift."""

    HEARD, EVERY = 512, 128  # Frames.
    SHORTEST_LAG, LAGS = 3, 128
    to_log_lags: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.curves = nn.Sequential(along(2 * BANDS, 32, 3, 2), along(32, 16, 3))
        self.shapes = nn.Sequential(along(16, 32, 9, 2), along(32, 32, 7, 2))
        self.tempo = nn.Parameter(torch.zeros(32, 1, self.LAGS // 4))  # Tells each lag from the others.
        self.meter = along(32, WIDTH, 7)
        lags = torch.arange(self.HEARD // 4)[:, None]
        centres = self.SHORTEST_LAG * ((len(lags) - 1) / self.SHORTEST_LAG) ** torch.linspace(0, 1, self.LAGS)
        triangles = (1 - (lags - centres).abs() / (centres / 40).clamp(min=1)).relu()
        self.register_buffer("to_log_lags", triangles / triangles.sum(0), persistent=False)

    def forward(self, sound: Tensor) -> Tensor:
        size, hop = self.HEARD // 2, self.EVERY // 2  # The curves have half the frame rate.
        curves = pad(self.curves(sound)[:, :, 0].float(), ((size - hop) // 2,) * 2).unfold(2, size, hop)
        curves = curves - curves.mean(3, keepdim=True)
        spectra = torch.fft.rfft(curves * (curves.square().sum(3, keepdim=True) + 0.01).rsqrt(), size + size // 2)
        correlations = torch.fft.irfft(spectra * spectra.conj())[..., : size // 2] @ self.to_log_lags
        hidden = self.shapes(channels_last(correlations))
        return self.meter(hidden + self.tempo.to(hidden.dtype)).amax(3)[:, :, None]


class Changes(nn.Module):
    """Compares what comes before each cell with what comes after it."""

    SPANS = (8, 24, 64)  # Cells.

    def __init__(self) -> None:
        super().__init__()
        self.local = nn.Sequential(along(WIDTH + 2 * BANDS, 48, 1), Residual(48, 1), Residual(48, 3))
        self.compared = nn.Sequential(
            along(48 * (1 + len(self.SPANS)) + 3, 48, 1), *(Residual(48, gap) for gap in (1, 4, 16)), nn.ReLU()
        )
        self.head = nn.Conv2d(48, 1, 1)
        nn.init.constant_(self.head.get_parameter("bias"), -4)  # Changes are rare.

    def forward(self, strokes: Tensor, sound: Tensor, features: Tensor) -> Tensor:
        local = self.local(torch.cat([strokes, avg_pool2d(sound, (1, CELL))], 1))
        contrasts = [torch.sub(*either_side(local, span)).abs() for span in self.SPANS]
        return self.head(self.compared(torch.cat([local, *contrasts, repetition(features).to(local.dtype)], 1)))


def either_side(values: Tensor, span: int) -> tuple[Tensor, Tensor]:
    """The mean of the `span` cells before each cell, and of the `span` from it on."""
    means = avg_pool2d(pad(values, (span, span - 1)), (1, span), 1)
    return means[..., :-span], means[..., span:]


def repetition(features: Tensor, lags: int = 120, span: int = 24) -> Tensor:
    """Whether the onsets after a cell repeat the past at the same lags as those before it did."""
    rises = avg_pool2d(pad((10 ** (features[:, 0] / 2)).diff(dim=2), (1, 0)).relu(), (BANDS // 8, 2))
    rises = rises - avg_pool1d(rises, 25, 1, 12)
    past = pad(rises, (lags + 8, 0)).unfold(2, lags, 1)[:, :, : rises.shape[2]]  # The nearest lags say little.
    matches = past[:, 0] * rises[:, 0, :, None]
    for band in range(1, rises.shape[1]):
        matches.addcmul_(past[:, band], rises[:, band, :, None])
    before, after = either_side(avg_pool2d(matches[:, None].permute(0, 3, 1, 2), (1, CELL // 2)), span)
    later = pad(after[..., span:], (0, min(span, after.shape[3])))
    strength = after.amax(1) / (before.amax(1).abs() + after.amax(1).abs() + 1e-6)
    return 3 * torch.stack([cosine_similarity(before, after), cosine_similarity(before, later), strength], 3).movedim(
        3, 1
    )


class Network(BaseNetwork):
    task = "boundary"
    step = CELL
    fewest_bins = BANDS
    POOLED = 15  # Cells that the strokes are averaged over.

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.strokes = nn.Sequential(
            along(2 * BANDS, 48, 3, 2),
            *(Residual(48, gap, dropout=DROPOUT) for gap in (1, 2)),
            along(48, 64, 3, 2),
            *(Residual(64, gap, dropout=DROPOUT) for gap in (2, 4, 8)),
            along(64, WIDTH, 1),
            nn.AvgPool2d((1, 2)),
        )
        self.periodicity, self.changes = Periodicity(), Changes()
        self.heads = nn.ModuleList(nn.Sequential(nn.Dropout2d(DROPOUT), nn.Conv2d(WIDTH, classes, 1)) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        frames = features.shape[3]
        features = (
            nn.functional.adaptive_avg_pool2d(features, (BANDS, frames)) if features.shape[2] > BANDS else features
        )
        features = pad(features, (0, -frames % Periodicity.EVERY, 0, 0), "replicate")
        sound = channels_last(with_onsets(features).flatten(1, 2)[:, :, None])
        strokes = self.strokes(sound)
        pooled = avg_pool2d(self.heads[0](strokes), (1, self.POOLED), 1, (0, self.POOLED // 2), count_include_pad=False)
        parts = pooled, self.heads[1](self.periodicity(sound)), self.changes(strokes, sound, features)
        first, second, changes = (
            interpolate(part[:, :, 0].float(), features.shape[3], mode="linear") for part in parts
        )
        return torch.stack([torch.cat([opinion, changes], 1) for opinion in (first, second)], 2)[..., :frames]
