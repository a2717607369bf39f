"""One file for each network. `network.name` picks one, and the other `network` keys go to its constructor."""

import importlib
import inspect
from typing import Any

import torch

from rhythmseg.config import Config
from rhythmseg.errors import InputError, suggestion
from rhythmseg.networks.base import Network
from rhythmseg.own_code import OwnCode

__all__ = ["Network", "build_network", "network_class"]

# Each file with its class. Some import libraries that take seconds to load, so only the chosen one is imported.
NETWORKS = {
    "deeplab": "DeepLab",
    "events": "EventNetwork",
    "framewise": "FramewiseNetwork",
    "glocal": "GlocalMuseNet",
    "hrnet": "HRNet",
    "sections": "SectionNetwork",
    "yolo": "Yolo",
}


def network_class(config: Config, own_code: OwnCode) -> type[Network]:
    name = str(config.network.get("name", ""))
    if own_code.network:
        if not issubclass(own_code.network, Network):
            raise InputError(f"{name} must be a subclass of rhythmseg.Network.")
        return own_code.network
    if name not in NETWORKS:
        raise InputError(f"network.name={name} is not known. {suggestion(name, NETWORKS)} Or write FILE.py:Class.")
    return getattr(importlib.import_module(f"{__name__}.{name}"), NETWORKS[name])


def build_network(chosen: type[Network], settings: dict[str, Any], classes: int) -> Network:
    options = {key: value for key, value in settings.items() if key != "name"}
    _check_options(chosen, options)
    constructor: Any = chosen
    network = constructor(classes=classes, **options)
    if not isinstance(getattr(network, "task", None), str):
        raise InputError(f'{chosen.__name__} must name the task that its output is for, such as task = "activity".')
    if network.channels_last:
        network.to(memory_format=torch.channels_last)
    return network


def _check_options(chosen: type[Network], options: dict[str, Any]) -> None:
    parameters = inspect.signature(chosen).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    defaults = {parameter.name: parameter.default for parameter in named}
    takes_any_key = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
    if "classes" not in defaults:
        raise InputError(f"the constructor of {chosen.__name__} must take `classes`, the number of classes.")
    del defaults["classes"]
    for key, default in defaults.items():
        if default is inspect.Parameter.empty and key not in options:
            raise InputError(f"{chosen.__name__} needs a value for network.{key}.")
    for key, value in options.items():
        if key not in defaults and not takes_any_key:
            known = [f"network.{option}" for option in ["name", *defaults]]
            raise InputError(f"unknown key network.{key}. {suggestion(f'network.{key}', known)}")
        is_ours = chosen.__module__.startswith(f"{__name__}.")
        if is_ours and not _is_like(value, defaults[key]):
            raise InputError(f"network.{key}={value} cannot be used. Give a value like {defaults[key]}.")


def _is_like(value: Any, default: Any) -> bool:
    """The numbers that our networks take are all sizes."""
    return type(value) is type(default) and not (type(value) is int and value < 1)
