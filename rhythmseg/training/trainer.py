"""From the `trainer.*` keys to Lightning's Trainer."""

import inspect
import math
import re
from pathlib import Path
from typing import Any

from lightning.fabric import Fabric
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import Logger

from rhythmseg.config import BUDGET_KEYS, Config
from rhythmseg.errors import InputError, suggestion
from rhythmseg.model.hardware import has_bf16
from rhythmseg.runs import BEST
from rhythmseg.training.callbacks import AtomicCheckpoints, Budget, KeepBest, Survive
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
        name, is_count = f"trainer.{key}", type(value) is int and (value > 0 or (value == -1 and key in BUDGET_KEYS))
        if key in RESERVED_KEYS:
            raise InputError(f"{name} cannot be set here. Leave it out.")
        if name not in known:
            raise InputError(f"unknown key {name}. {suggestion(name, known)}")
        if key in COUNT_KEYS and value is not None and not is_count:
            raise InputError(f"{name} must be a whole number above 0, not {value}.")
        if key == "precision" and str(value or 32) not in PRECISIONS:
            raise InputError(f"{name}={value} cannot be used. Choose from: {', '.join(PRECISIONS)}.")
    _seconds(settings.get("max_time"))


def make_trainer(
    config: Config, fabric: Fabric, epoch_steps: int, checkpoint: Path, loggers: list[Logger]
) -> tuple[Trainer, Budget, KeepBest]:
    """Lightning sees one endless epoch, so that a run can stop and resume at any step. Epochs are counted here."""
    settings = {key: value for key, value in config.trainer.items() if value is not None}
    accumulate = settings.get("accumulate_grad_batches", 1)
    epoch_steps = math.ceil(settings.get("limit_train_batches", epoch_steps) / accumulate)
    interval = settings.get("val_check_interval", epoch_steps * settings.get("check_val_every_n_epoch", 1))
    epochs = settings.get("max_epochs", -1 if BUDGET_KEYS & settings.keys() else DEFAULT_EPOCHS)
    limits = [settings.get("max_steps", -1), epochs * epoch_steps]
    budget = Budget(min((limit for limit in limits if limit > 0), default=math.inf), _seconds(settings.get("max_time")))
    best = KeepBest(config.patience, interval, checkpoint.with_name(BEST))
    options = {
        "precision": "bf16-mixed" if has_bf16(fabric.device) else "32-true",
        "log_every_n_steps": 10,
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        **{key: value for key, value in settings.items() if key not in BUDGET_KEYS | EPOCH_KEYS},
        **placement(settings),
        "enable_progress_bar": False,  # Lightning's writes to stdout; Budget draws ours.
    }
    with refusing_bad_settings(ValueError, TypeError):
        trainer = Trainer(
            **options,
            max_epochs=1,
            val_check_interval=interval * accumulate,
            check_val_every_n_epoch=None,
            use_distributed_sampler=False,
            enable_checkpointing=False,
            default_root_dir=checkpoint.parent,
            logger=loggers,
            callbacks=[budget, best, Survive(checkpoint, interval)],
            plugins=[AtomicCheckpoints()],
        )
    return trainer, budget, best


def _seconds(max_time: Any) -> float:
    if max_time is None:
        return math.inf
    match = re.fullmatch(r"(\d+):(\d+):(\d+):(\d+)", str(max_time))
    seconds = sum(int(part) * unit for part, unit in zip(match.groups(), (86_400, 3600, 60, 1))) if match else 0
    if not seconds:
        raise InputError(f"trainer.max_time={max_time} is not days:hours:minutes:seconds. Ten minutes is 00:00:10:00.")
    return seconds
