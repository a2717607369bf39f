"""A small network beside the main one, which says how foreign the sound is to the training recordings."""

import math

import torch
from torch import Tensor, nn

from rhythmseg.config import Config, FrontendConfig
from rhythmseg.model.frontend import SILENCE, Frontend
from rhythmseg.networks.layers import (
    Partials,
    Residual,
    as_channels_last,
    average,
    convolution,
    for_each_frame,
    rises,
    shape_layers,
)

CELL = 4  # Frames.
POOLED = 31  # Cells that its judgement is averaged over: 5 or 6 s, or half a second for short events.
# An encoder takes no spectrum, so its gate has one of its own.
BESIDE_AN_ENCODER = FrontendConfig("pitch", 16_000, hop=640, bins=84, n_fft=1024, fmin=62, level_seconds=20)


class Gate(nn.Module):
    """Features to the logit, for each cell, that the sound is foreign. Untrained, it lets everything pass.

    Args:
        config: Has the front-end whose features it takes.
    """

    is_trained: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.own_frontend = Frontend(BESIDE_AN_ENCODER) if config.encoder.name else None
        self.frontend_config = BESIDE_AN_ENCODER if config.encoder.name else config.frontend
        bins = self.frontend_config.bins
        self.partials = Partials(bins)
        self.shapes = nn.Sequential(*shape_layers()).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        registers = math.ceil(bins / 8)
        self.course = nn.Sequential(convolution(32 * registers, 64, 1), Residual(64, 1), Residual(64, 2), nn.ReLU())
        self.head = nn.Conv2d(64, 1, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.get_parameter("bias"), -1)
        self.register_buffer("is_trained", torch.tensor(False))
        self.requires_grad_(False)  # A copy of it is trained before the main network is.

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.shapes(as_channels_last(torch.cat([self.partials(features), 2 * rises(features)], 1)))
        return self.head(self.course(as_channels_last(hidden.flatten(1, 2)[:, :, None]))).float()

    def foreign(self, features: Tensor, frames: int) -> Tensor:
        """The probability for each frame, as (windows, frames). It takes whatever the model's front-end gives."""
        if self.own_frontend:
            features = self.own_frontend(features)
        logits = self(features)
        # Silence at the end counts only where there is nothing else, or a short clip's padding would outvote it.
        is_sounding = features[..., ::CELL].amax(2, keepdim=True)[..., : logits.shape[3]] > SILENCE + 0.01
        sounding_so_far = is_sounding.float().cumsum(3)
        is_before_the_end = is_sounding | (sounding_so_far < sounding_so_far[..., -1:])
        weights = is_before_the_end.float() + 1e-4
        total, weight = (average(each, POOLED, stride=1, padding=POOLED // 2) for each in (logits * weights, weights))
        return for_each_frame(total / weight, frames)[:, 0].sigmoid()
