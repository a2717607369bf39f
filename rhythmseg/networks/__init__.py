"""One file for each network. `network.name` is the file, and the other `network` keys go to its `Network`."""

import copy
import importlib
import inspect
import itertools
import pkgutil
from typing import Any

import torch
from torch import Tensor, nn

from rhythmseg.errors import InputError, suggestion

ANCHORS = 3  # For each cell of an interval network.


class BaseNetwork(nn.Module):
    """Takes features as (windows, 1, bins, frames). Each task says what it needs back."""

    task: str
    step = 1  # Frames between one decision and the next.
    multiple = 1  # Bins and frames must both be divisible by this.
    fewest_bins = 1
    smallest_batch = 1

    def span(self, frames: int) -> None:
        """Told once how long a training window is."""


def build_network(settings: dict[str, Any], classes: int) -> BaseNetwork:
    options = dict(settings)
    name, names = str(options.pop("name", "")), [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in names:
        raise InputError(f"network.name={name} is not known. {suggestion(name, names)}")
    network = importlib.import_module(f"{__name__}.{name}").Network
    defaults = {key: parameter.default for key, parameter in inspect.signature(network).parameters.items()}
    del defaults["classes"]
    for key, value in options.items():
        if key not in defaults:
            known = [f"network.{option}" for option in ["name", *defaults]]
            raise InputError(f"unknown key network.{key}. {suggestion(f'network.{key}', known)}")
        if type(value) is not type(defaults[key]) or (type(value) is int and value < 1):
            raise InputError(f"network.{key}={value} cannot be used. Give a value like {defaults[key]}.")
    return network(classes, **options)


def for_prediction(network: nn.Module, precision: torch.dtype) -> nn.Module:
    """A copy with its weights converted once, and with batch norms folded into the convolutions before them."""
    shared = {id(weight): nn.Parameter(weight.detach(), False) for weight in network.parameters()}  # Until converted.
    network = copy.deepcopy(network, shared).eval()
    for layers in [module for module in network.modules() if type(module) is nn.Sequential]:
        for at, (layer, norm) in enumerate(itertools.pairwise(list(layers))):
            if type(layer) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                layers[at], layers[at + 1] = nn.utils.fuse_conv_bn_eval(layer, norm), nn.Identity()
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.to(precision)
    return network.requires_grad_(False)


def convolution(inputs: int, outputs: int, kernel: Any, **options: Any) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, bias=False, **options),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )


def with_onsets(features: Tensor) -> Tensor:
    """The features, and as a second channel how much each has just risen."""
    return torch.cat([features, 2 * nn.functional.pad(features.diff(dim=3), (1, 0)).relu()], 1)


class Residual(nn.Module):
    """Two convolutions over time, on (windows, channels, 1, frames). The first skips `gap` frames between taps."""

    def __init__(self, width: int, gap: int = 1, kernel: int = 1, dropout: float = 0.1) -> None:
        super().__init__()
        self.wide = convolution(width, width, (1, 3))
        self.near = nn.Sequential(
            nn.Dropout2d(dropout),
            nn.Conv2d(width, width, (1, kernel), padding=(0, kernel // 2), bias=False),
            nn.BatchNorm2d(width),
        )
        self.widen(gap)

    def widen(self, gap: int) -> None:
        layer: Any = self.wide[0]
        layer.dilation, layer.padding = (1, gap), (0, gap)

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.near(self.wide(hidden))
