"""In a Trainer of one's own, any data or checkpoint can meet any module. Those that do not fit are refused."""

from dataclasses import asdict
from typing import Any

from rhythmseg.config import Config, flatten, make_config
from rhythmseg.errors import InputError, some
from rhythmseg.model.assembly import Model
from rhythmseg.own_code import own_names
from rhythmseg.tasks import Task

PRECISIONS = "32-true", "bf16-mixed", "16-mixed"


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise InputError(f"the front-end needs float32, so precision={precision} cannot be used. Use a mixed one.")


def check_targets(drawn_by: Task, task: Task) -> None:
    """Training windows and their targets must be those that the module's own task would draw."""
    if drawn_by.labels != task.labels:
        raise InputError(f"this module was built for the labels {some(task.labels)}, not for {some(drawn_by.labels)}.")
    for setting in "name", "grid", "step", "training_frames":
        if getattr(drawn_by, setting) != getattr(task, setting):
            raise InputError(
                f"these windows are for a task whose {setting} is {getattr(drawn_by, setting)}, but the module's is "
                f"{getattr(task, setting)}. Build both with the same settings."
            )


def check_checkpoint(checkpoint: dict[str, Any], model: Model) -> None:
    """Weights of the same shapes would load in silence, and mean something else."""
    if checkpoint["labels"] != model.labels:
        raise InputError(f"the checkpoint has the labels {some(checkpoint['labels'])}, which are not this module's.")
    if changed := changed_settings(make_config(checkpoint["config"]), model.config, "window.training"):
        raise InputError(f"the checkpoint has {some(changed)}. Build the module with the same settings.")


def changed_settings(earlier: Config, config: Config, *further_keys: str) -> list[str]:
    """Those of the earlier network and front-end that the config does not share, as key=value."""
    theirs, ours = dict(flatten(asdict(earlier))), dict(flatten(asdict(config)))
    keys = [key for key in theirs | ours if key.startswith(("network.", "frontend.", *further_keys))]
    if "network" in own_names(config) and "network" in own_names(earlier):
        keys.remove("network.name")  # The user's file may have moved.
    return [f"{key}={theirs.get(key)}" for key in keys if theirs.get(key) != ours.get(key)]
