"""The model file. It holds only tensors and plain values, so opening it runs no code."""

import contextlib
import pickle
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from rhythmseg import __version__
from rhythmseg.config import make_config
from rhythmseg.detector.history import History
from rhythmseg.errors import InputError
from rhythmseg.files import atomic
from rhythmseg.model.assembly import Model
from rhythmseg.own_code import OwnCode
from rhythmseg.timeline.evidence import Thresholds

FORMAT_VERSION = 4
DAMAGE = pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError, OSError


def write(path: Path, contents: dict[str, Any]) -> None:
    with atomic(path) as file:
        try:
            torch.save(contents, file)
        except RuntimeError as error:
            if isinstance(error.__context__, OSError):  # torch hides a full disk behind an error of its own.
                raise error.__context__ from None
            raise


def read(file: Path) -> dict[str, Any]:
    with refusing_damage(file):
        contents = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
        if contents["format_version"] > FORMAT_VERSION:
            raise InputError(f"was saved by rhythmseg {contents['package_version']}. Upgrade to open it.", file)
    return contents


@contextlib.contextmanager
def refusing_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except DAMAGE:
        raise InputError("is not a rhythmseg model, or is damaged. Give the model.ckpt of a run.", file) from None


def description(model: Model, thresholds: Thresholds, history: History) -> dict[str, Any]:
    """All that is stored besides the weights."""
    return {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "config": asdict(model.config),
        "labels": model.labels,
        "thresholds": thresholds.as_stored(),
        "encoder": model.encoder_architecture,
        "own_code": model.own_code.checksums,
        **history.as_stored(),
    }


def model_contents(model: Model, thresholds: Thresholds, history: History) -> dict[str, Any]:
    weights = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    return description(model, thresholds, history) | {"state_dict": weights}


def weights_in(contents: dict[str, Any]) -> dict[str, torch.Tensor]:
    return {name.removeprefix("model."): tensor for name, tensor in contents["state_dict"].items()}


def restore(contents: dict[str, Any], file: Path, own_code: OwnCode) -> tuple[Model, Thresholds, History]:
    """From a model file, or from a checkpoint that Lightning wrote of our LightningModule."""
    with refusing_damage(file):
        # Earlier formats lack some keys and thresholds, whose defaults are what those formats did.
        config = make_config(contents["config"])
        labels = list(contents["labels"])
        thresholds = Thresholds.shared(len(labels), **contents["thresholds"])
        history = History.from_stored(contents)
        weights = weights_in(contents)
    own_code = own_code.for_stored_model(config, contents.get("own_code", {}), file)
    model = Model(config, labels, own_code, contents.get("encoder"))
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        cause = "Its class has changed since, or is another one." if own_code.checksums else "The file is damaged."
        raise InputError(f"holds weights that do not fit the network. {cause}", file) from None
    return model, thresholds, history
