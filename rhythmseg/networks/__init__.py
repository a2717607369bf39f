"""One file for each network. `network.name` picks one, and the other `network` keys go to its constructor."""

import importlib
import inspect
from typing import Any

import torch

from rhythmseg.config import Config
from rhythmseg.errors import InputError, suggestion
from rhythmseg.networks.base import Network
from rhythmseg.networks.heads import EventHead, SectionHead
from rhythmseg.own_code import OwnCode

__all__ = ["Network", "build_network", "check_input", "network_class"]

# Each file with its class. Some import libraries that take seconds to load, so only the chosen one is imported.
NETWORKS = {
    "deeplab": "DeepLab",
    "events": "EventNetwork",
    "framewise": "FramewiseNetwork",
    "glocal": "GlocalMuseNet",
    "hrnet": "HRNet",
    "listeners": "Listeners",
    "sections": "SectionNetwork",
    "yolo": "Yolo",
}
# Those that follow a pretrained encoder.
HEADS = {"event_head": EventHead, "section_head": SectionHead}


def network_class(config: Config, own_code: OwnCode) -> type[Network]:
    name = str(config.network.get("name", ""))
    if own_code.network:
        if not issubclass(own_code.network, Network):
            raise InputError(f"{name} must be a subclass of rhythmseg.Network.")
        return own_code.network
    if name in HEADS:
        return HEADS[name]
    if name not in NETWORKS:
        nearest = suggestion(name, [*NETWORKS, *HEADS])
        raise InputError(f"network.name={name} is not known. {nearest} Or write FILE.py:Class.")
    return getattr(importlib.import_module(f"{__name__}.{name}"), NETWORKS[name])


def check_input(chosen: type[Network], config: Config) -> None:
    """A network takes either a spectrum or an encoder's features."""
    name = config.network.get("name")
    if chosen.takes_encoder and not config.encoder.name:
        raise InputError(f"network.name={name} needs an encoder.name, such as openai/whisper-base.")
    if config.encoder.name and not chosen.takes_encoder:
        raise InputError(f"network.name={name} cannot follow an encoder. Use --config pretrained or pretrained_events.")


def build_network(
    chosen: type[Network], settings: dict[str, Any], classes: int, channels: int | None = None
) -> Network:
    """`channels` are those of the pretrained encoder, if there is one."""
    options = {key: value for key, value in settings.items() if key != "name"}
    sizes = {"classes": classes, "channels": channels} if chosen.takes_encoder else {"classes": classes}
    _check_options(chosen, options, list(sizes))
    constructor: Any = chosen
    network = constructor(**sizes, **options)
    if not isinstance(getattr(network, "task", None), str):
        raise InputError(f'{chosen.__name__} must name the task that its output is for, such as task = "activity".')
    if network.channels_last:
        network.to(memory_format=torch.channels_last)
    return network


def _check_options(chosen: type[Network], options: dict[str, Any], sizes: list[str]) -> None:
    parameters = inspect.signature(chosen).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    defaults = {parameter.name: parameter.default for parameter in named}
    takes_any_key = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
    for size in sizes:
        if size not in defaults:
            raise InputError(f"the constructor of {chosen.__name__} must take `{size}`, the number of {size}.")
        del defaults[size]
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
