"""From the `trainer.*` keys to Lightning's Trainer."""

import inspect
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.plugins import TorchCheckpointIO

from rhythmseg.config import BUDGET_KEYS, Config
from rhythmseg.errors import InputError, suggestion
from rhythmseg.model import storage
from rhythmseg.model.hardware import training_precision
from rhythmseg.runs import BEST, RESUME
from rhythmseg.training.callbacks import Budget, KeepBest, Survive
from rhythmseg.training.extras import Extras
from rhythmseg.training.processes import placement, refusing_bad_settings

DEFAULT_EPOCHS = 120  # When no budget is given.
PRECISIONS = ["32-true", "bf16-mixed", "16-mixed", "32", "bf16", "16"]
EPOCH_KEYS = {"limit_train_batches", "val_check_interval", "check_val_every_n_epoch"}
COUNT_KEYS = {*EPOCH_KEYS, "max_steps", "max_epochs", "accumulate_grad_batches"}
# Each would undo something that a run relies on.
RESERVED_KEYS = {"callbacks", "logger", "plugins", "default_root_dir", "enable_checkpointing", "barebones"}
RESERVED_KEYS |= {"use_distributed_sampler", "fast_dev_run", "overfit_batches", "min_epochs", "min_steps"}
RESERVED_KEYS |= {"sync_batchnorm"}  # It drops the activations that timm keeps inside its batch norms.


def check_trainer_keys(settings: dict[str, Any]) -> None:
    known = [f"trainer.{key}" for key in sorted(inspect.signature(Trainer).parameters.keys() - RESERVED_KEYS)]
    for key, value in settings.items():
        name = f"trainer.{key}"
        is_endless = value == -1 and key in BUDGET_KEYS
        is_count = type(value) is int and (value > 0 or is_endless)
        if key in ("callbacks", "logger"):
            raise InputError(f"{name} cannot be set here. Use the keys `callbacks` and `loggers`.")
        if key in RESERVED_KEYS:
            raise InputError(f"{name} cannot be set here. Leave it out.")
        if name not in known:
            raise InputError(f"unknown key {name}. {suggestion(name, known)}")
        if key in COUNT_KEYS and value is not None and not is_count:
            raise InputError(f"{name} must be a whole number above 0, not {value}.")
        if key == "precision" and str(value or 32) not in PRECISIONS:
            raise InputError(f"{name}={value} cannot be used. Choose from: {', '.join(PRECISIONS)}.")
    _seconds(settings.get("max_time"))


@dataclass(frozen=True)
class Training:
    """A Trainer, with the callbacks whose results `fit` needs afterwards."""

    trainer: Trainer
    budget: Budget
    best: KeepBest

    def stopped_by(self) -> str:
        """What ended training: `steps`, `patience`, `time`, or else a `callback` of the user's."""
        if self.trainer.global_step == self.trainer.max_steps:
            return "steps"
        if self.best.is_out_of_patience(self.trainer.global_step):
            return "patience"
        remaining = self.budget.time_remaining()
        return "time" if remaining is not None and remaining <= 0 else "callback"


class Checkpoints(TorchCheckpointIO):
    """Lightning's own save passes through the system's temporary folder, so it is not atomic across disks."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        storage.write(Path(path), checkpoint)

    def load_checkpoint(self, path: Any, map_location: Any = "cpu", weights_only: bool | None = True) -> dict[str, Any]:
        try:
            if zipfile.ZipFile(path).testzip():  # torch itself does not notice changed bytes.
                raise zipfile.BadZipFile
            return torch.load(path, map_location="cpu", weights_only=True)
        except (zipfile.BadZipFile, *storage.DAMAGE):
            remedy = f"Restore it from a copy, or delete it to train again from the start. {BEST} may still open."
            raise InputError(f"is damaged or cut off, so the run cannot resume. {remedy}", path) from None


def make_training(config: Config, fabric: Fabric, epoch_batches: int, folder: Path, extras: Extras) -> Training:
    """Budgets and validation are counted in steps, which stay exact wherever a run is stopped and resumed."""
    settings = {key: value for key, value in config.trainer.items() if value is not None}
    accumulated = accumulated_batches(config)
    epoch_steps = epoch_batches // accumulated
    interval = settings.get("val_check_interval", epoch_steps * settings.get("check_val_every_n_epoch", 1))
    epochs = settings.get("max_epochs", -1 if BUDGET_KEYS & settings.keys() else DEFAULT_EPOCHS)
    step_limits = [limit for limit in (settings.get("max_steps", -1), epochs * epoch_steps) if limit > 0]

    budget = Budget(_seconds(settings.get("max_time")))
    best = KeepBest(config.patience, interval, folder / BEST)
    options = {
        "precision": training_precision(fabric.device),
        "log_every_n_steps": 10,
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        **{key: value for key, value in settings.items() if key not in BUDGET_KEYS | EPOCH_KEYS},
        **placement(settings),
        "limit_test_batches": None,  # A test score is always of the whole split.
        # Lightning's own bar writes to stdout, so Budget draws ours.
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in extras.callbacks),
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in extras.callbacks),
    }
    with refusing_bad_settings(ValueError, TypeError):
        trainer = Trainer(
            **options,
            max_epochs=-1,
            max_steps=min(step_limits, default=-1),
            val_check_interval=interval * accumulated,
            check_val_every_n_epoch=None,
            default_root_dir=folder,
            logger=extras.loggers,
            callbacks=[budget, best, *extras.callbacks, Survive(folder / RESUME, interval)],
            plugins=[Checkpoints()],
        )
    return Training(trainer, budget, best)


def accumulated_batches(config: Config) -> int:
    return config.trainer.get("accumulate_grad_batches") or 1


def _seconds(max_time: Any) -> float | None:
    if max_time is None:
        return None
    match = re.fullmatch(r"(\d+):(\d+):(\d+):(\d+)", str(max_time))
    seconds = sum(int(part) * unit for part, unit in zip(match.groups(), (86_400, 3600, 60, 1))) if match else 0
    if not seconds:
        raise InputError(f"trainer.max_time={max_time} is not days:hours:minutes:seconds. Ten minutes is 00:00:10:00.")
    return seconds
