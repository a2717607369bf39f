"""The user's own callbacks and loggers, as objects or as the `callbacks` and `loggers` of a config."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import lightning.pytorch as lightning
from lightning.fabric.utilities.exceptions import MisconfigurationException

from rhythmseg.config import Config
from rhythmseg.errors import InputError, suggestion
from rhythmseg.own_code import import_class, is_own_name

FOLDER_ARGUMENT = {"CSVLogger": "save_dir", "TensorBoardLogger": "save_dir", "ModelCheckpoint": "dirpath"}
PLAIN_VALUES = int, float, str, dict
ONLY_WATCH = lightning.callbacks.Checkpoint, lightning.callbacks.ProgressBar, lightning.callbacks.LearningRateMonitor


@dataclass(frozen=True)
class Extras:
    """Lightning callbacks and loggers, which join those of `fit` itself."""

    callbacks: Sequence[lightning.Callback] = ()
    loggers: Sequence[lightning.loggers.Logger] = ()

    def __post_init__(self) -> None:
        if any(isinstance(callback, lightning.callbacks.StochasticWeightAveraging) for callback in self.callbacks):
            raise InputError(
                "`fit` keeps the weights that validate best, and StochasticWeightAveraging validates none of its own. "
                "Use WeightAveraging, or a Trainer of your own."
            )

    def described(self) -> list[str]:
        """Each callback that may change the model, with those of its arguments that it keeps as plain values."""
        descriptions = []
        for callback in self.callbacks:
            if not isinstance(callback, ONLY_WATCH):
                kept = {name: getattr(callback, name, None) for name in inspect.signature(type(callback)).parameters}
                plain = [f"{name}={value}" for name, value in kept.items() if isinstance(value, PLAIN_VALUES)]
                descriptions.append(f"{type(callback).__name__}({', '.join(plain)})")
        return descriptions

    def with_those_of(self, config: Config, folder: Path) -> "Extras":
        """Stock classes that write files do so below the run's `folder`, unless the config says where."""
        callbacks = [_make(entry, lightning.callbacks, lightning.Callback, folder) for entry in config.callbacks]
        loggers = [_make(entry, lightning.loggers, lightning.loggers.Logger, folder) for entry in config.loggers]
        return Extras([*self.callbacks, *callbacks], [*self.loggers, *loggers])


def _make(entry: Any, stock: ModuleType, base: type, folder: Path) -> Any:
    arguments = dict(entry) if isinstance(entry, dict) else {"class": entry}
    name = str(arguments.pop("class", ""))
    if is_own_name(name):
        chosen = import_class(name)
    elif name in stock.__all__:
        chosen = getattr(stock, name)
    else:
        hint = suggestion(name, stock.__all__)
        raise InputError(f"Lightning has no {base.__name__.lower()} called {name!r}. {hint} Or write FILE.py:Class.")
    if not issubclass(chosen, base):
        raise InputError(f"{name} must be a subclass of Lightning's {base.__name__}.")
    if name in FOLDER_ARGUMENT:
        arguments.setdefault(FOLDER_ARGUMENT[name], str(folder / name))
    try:
        return chosen(**arguments)
    except (TypeError, ValueError, ModuleNotFoundError, MisconfigurationException) as error:
        raise InputError(f"cannot make {name}: {error}") from None
