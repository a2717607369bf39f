"""HRNet-W18 with the Pansori paper's three heads."""

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from rhythmseg.errors import InputError, suggestion
from rhythmseg.networks.base import Backbone, Network
from rhythmseg.networks.layers import convolution

BACKBONE = "hrnet_w18"
CHANNELS = 18 + 36 + 72 + 144
POOLS = ["none", "max", "average", "global"]


class HRNet(Network):
    """timm's backbone, with one input channel.

    Args:
        classes: The number of labels.
        pool: none for a 2-D mask, max or average over frequency for 2Dto1D, or global for the classifier.
        weights: What the backbone starts from: none, imagenet, a folder, or a name on the Hugging Face hub.
    """

    step = 4
    multiple = 32
    channels_last = True

    def __init__(self, classes: int, pool: str = "none", weights: str = "none") -> None:
        super().__init__()
        if pool not in POOLS:
            raise InputError(f"network.pool={pool} is not known. {suggestion(pool, POOLS)}")
        self.pool = pool
        self.weights = weights
        self.task = "clip" if pool == "global" else "mask"
        self.backbone = timm.create_model(
            BACKBONE, in_chans=1, features_only=True, feature_location="", out_indices=(1, 2, 3, 4)
        )
        self.head = nn.Linear(CHANNELS, classes) if pool == "global" else _mask_head(classes)

    def pretrained_backbone(self) -> Backbone | None:
        return None if self.weights == "none" else Backbone(self.backbone, BACKBONE, self.weights)

    def output_layers(self) -> list[nn.Module]:
        return [self.head]

    def forward(self, features: Tensor) -> Tensor:
        branches = self.backbone(features)
        if self.pool == "global":
            return self.head(torch.cat([branch.mean((2, 3)) for branch in branches], 1))
        joined = torch.cat([interpolate(branch, branches[0].shape[2:], mode="bilinear") for branch in branches], 1)
        bins, frames = features.shape[2:]
        if self.pool != "none":
            joined = joined.amax(2, keepdim=True) if self.pool == "max" else joined.mean(2, keepdim=True)
            bins = 1
        return interpolate(self.head(joined), (bins, frames), mode="bilinear")


def _mask_head(classes: int) -> nn.Module:
    return nn.Sequential(convolution(CHANNELS, CHANNELS, 1), nn.Conv2d(CHANNELS, classes, 1))
