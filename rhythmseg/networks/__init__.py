"""One file for each network. `network.name` is the file, and the other `network` keys go to its `Network`."""

import importlib
import inspect
import pkgutil
from typing import Any

from torch import nn

from rhythmseg.errors import InputError, suggestion

ANCHORS = 3  # For each cell of an interval network.


class BaseNetwork(nn.Module):
    """Takes features as (windows, 1, bins, frames). Each task says what it needs back."""

    task: str
    step = 1  # Frames between one decision and the next.
    multiple = 1  # Bins and frames must both be divisible by this.
    fewest_bins = 1
    smallest_batch = 1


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


def convolution(inputs: int, outputs: int, kernel: Any, **options: Any) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, bias=False, **options),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )
