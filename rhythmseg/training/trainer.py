"""From the `trainer.*` keys to Lightning's processes and Trainer."""

import inspect
import logging
import math
import os
import re
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import SLURMEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from rhythmseg.config import BUDGET_KEYS, Config
from rhythmseg.errors import InputError, suggestion
from rhythmseg.hardware import has_bf16
from rhythmseg.progress import log
from rhythmseg.runs import BEST
from rhythmseg.training.callbacks import AtomicCheckpoints, Budget, KeepBest, Survive

DEFAULT_EPOCHS = 120
PRECISIONS = ["32-true", "bf16-mixed", "16-mixed", "32", "bf16", "16"]
EPOCH_KEYS = {"limit_train_batches", "val_check_interval", "check_val_every_n_epoch"}
# Each would undo something that a run relies on.
RESERVED_KEYS = {
    "callbacks",
    "logger",
    "plugins",
    "default_root_dir",
    "enable_checkpointing",
    "use_distributed_sampler",
}
RESERVED_KEYS |= {"sync_batchnorm"}  # It drops the activations that timm keeps inside its batch norms.
RESERVED_KEYS |= {"num_sanity_val_steps", "fast_dev_run", "overfit_batches", "barebones", "min_epochs", "min_steps"}


def check_trainer_keys(settings: dict[str, Any]) -> None:
    known = sorted(inspect.signature(Trainer).parameters.keys() - RESERVED_KEYS)
    for key, value in settings.items():
        if key in RESERVED_KEYS:
            raise InputError(f"trainer.{key} cannot be set here. Leave it out.")
        if key not in known:
            raise InputError(
                f"unknown key trainer.{key}. {suggestion(f'trainer.{key}', (f'trainer.{k}' for k in known))}"
            )
        is_count = key in {*EPOCH_KEYS, "max_steps", "max_epochs", "accumulate_grad_batches"}
        if (
            is_count
            and value is not None
            and not (type(value) is int and (value > 0 or (value == -1 and key in BUDGET_KEYS)))
        ):
            raise InputError(f"trainer.{key} must be a whole number above 0, not {value}.")
    if str(settings.get("precision") or 32) not in PRECISIONS:
        raise InputError(
            f"trainer.precision={settings['precision']} cannot be used. Choose from: {', '.join(PRECISIONS)}."
        )
    _seconds(settings.get("max_time"))


def quieten() -> None:
    """Only the first process speaks, and Lightning's tips about parts that we do not use are left out."""
    for name in "lightning.pytorch", "lightning.fabric":
        logging.getLogger(name).setLevel(logging.WARNING)
    for pattern in ".*does not have many workers", ".*LeafSpec", "Experiment logs directory":
        warnings.filterwarnings("ignore", pattern)
    if rank_zero_only.rank:  # type: ignore[attr-defined]
        log.setLevel(logging.ERROR)


def launch(settings: dict[str, Any]) -> Fabric:
    """Start or join the other processes before there is a Trainer, so that they can agree on a run folder."""
    try:
        fabric = Fabric(**_placement(settings))
        _check_process_count(fabric)
        fabric.launch()
    except InputError:
        raise
    except (ValueError, TypeError, RuntimeError, MisconfigurationException) as error:
        raise InputError(f"cannot use these trainer settings: {error}") from None
    quieten()
    return fabric


def _check_process_count(fabric: Fabric) -> None:
    """Lightning would go on with fewer processes than were asked for, or with one run for each."""
    strategy: Any = fabric.strategy
    wanted = len(getattr(strategy, "parallel_devices", [None])) * getattr(strategy, "num_nodes", 1)
    started = int(os.environ.get("WORLD_SIZE") or (os.environ["SLURM_NTASKS"] if SLURMEnvironment.detect() else wanted))
    if started != wanted:
        raise InputError(
            f"torchrun or SLURM started {started} processes, but trainer.devices × trainer.num_nodes is {wanted}. "
            "Start one process for each device."
        )


def _placement(settings: dict[str, Any]) -> dict[str, Any]:
    """One device unless asked for more: all of a shared machine's GPUs would be a surprise."""
    defaults = {"accelerator": "cuda" if torch.cuda.is_available() else "cpu", "devices": 1, "num_nodes": 1}
    placement = {key: settings.get(key, default) for key, default in defaults.items()}
    return placement | {"strategy": settings.get("strategy", "ddp" if placement["num_nodes"] != 1 else "auto")}


def make_trainer(
    config: Config, fabric: Fabric, epoch_steps: int, checkpoint: Path, loggers: list[Logger]
) -> tuple[Trainer, Budget, KeepBest]:
    """Lightning sees one endless epoch, so that a run can stop and resume at any step. Epochs are counted here."""
    settings = {key: value for key, value in config.trainer.items() if value is not None}
    accumulate = settings.get("accumulate_grad_batches", 1)
    epoch_steps = math.ceil(settings.get("limit_train_batches", epoch_steps) / accumulate)
    interval = settings.get("val_check_interval", epoch_steps * settings.get("check_val_every_n_epoch", 1))
    limits = [settings.get("max_steps", -1), settings.get("max_epochs", DEFAULT_EPOCHS) * epoch_steps]
    budget = Budget(min((limit for limit in limits if limit > 0), default=math.inf), _seconds(settings.get("max_time")))
    best = KeepBest(config.patience, interval, checkpoint.with_name(BEST))
    options = {
        "precision": "bf16-mixed" if has_bf16(fabric.device) else "32-true",
        "log_every_n_steps": 10,
        "enable_model_summary": False,
        **{key: value for key, value in settings.items() if key not in BUDGET_KEYS | EPOCH_KEYS},
        **_placement(settings),
        "enable_progress_bar": False,  # Lightning's writes to stdout; Budget draws ours.
    }
    try:
        trainer = Trainer(
            **options,
            max_epochs=1,
            val_check_interval=interval * accumulate,
            check_val_every_n_epoch=None,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            enable_checkpointing=False,
            default_root_dir=checkpoint.parent,
            logger=loggers,
            callbacks=[budget, best, Survive(checkpoint, interval)],
            plugins=[AtomicCheckpoints()],
        )
    except (ValueError, TypeError, MisconfigurationException) as error:
        raise InputError(f"cannot use these trainer settings: {error}") from None
    return trainer, budget, best


def _seconds(max_time: Any) -> float:
    if max_time is None:
        return math.inf
    match = re.fullmatch(r"(\d+):(\d+):(\d+):(\d+)", str(max_time))
    seconds = sum(int(part) * unit for part, unit in zip(match.groups(), (86_400, 3600, 60, 1))) if match else 0
    if not seconds:
        raise InputError(f"trainer.max_time={max_time} is not days:hours:minutes:seconds. Ten minutes is 00:00:10:00.")
    return seconds
