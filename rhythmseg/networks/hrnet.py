"""HRNet-W18 with the Pansori paper's three heads."""

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from rhythmseg.errors import InputError, suggestion
from rhythmseg.networks import BaseNetwork, convolution

CHANNELS = 18 + 36 + 72 + 144
POOLS = ["none", "max", "average", "global"]


class Network(BaseNetwork):
    """`pool` is none for a 2-D mask, max or average over frequency for 2Dto1D, and global for the classifier."""

    step = 4
    multiple = 32

    def __init__(self, classes: int, pool: str = "none") -> None:
        super().__init__()
        if pool not in POOLS:
            raise InputError(f"network.pool={pool} is not known. {suggestion(pool, POOLS)}")
        self.pool, self.task = pool, "clip" if pool == "global" else "mask"
        self.backbone = timm.create_model(
            "hrnet_w18", in_chans=1, features_only=True, feature_location="", out_indices=(1, 2, 3, 4)
        )
        self.head = nn.Linear(CHANNELS, classes) if pool == "global" else _mask_head(classes)

    def forward(self, features: Tensor) -> Tensor:
        branches = self.backbone(features)
        if self.pool == "global":
            return self.head(torch.cat([branch.mean((2, 3)) for branch in branches], 1))
        joined = torch.cat([interpolate(branch, branches[0].shape[2:], mode="bilinear") for branch in branches], 1)
        bins, frames = features.shape[2:]
        if self.pool != "none":
            joined, bins = (torch.amax if self.pool == "max" else torch.mean)(joined, 2, keepdim=True), 1
        return interpolate(self.head(joined), (bins, frames), mode="bilinear")


def _mask_head(classes: int) -> nn.Module:
    return nn.Sequential(convolution(CHANNELS, CHANNELS, 1), nn.Conv2d(CHANNELS, classes, 1))
