"""Starting or joining the processes of a run."""

import contextlib
import logging
import os
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import SLURMEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities import rank_zero_only

from rhythmseg.errors import InputError
from rhythmseg.progress import log


def quieten() -> None:
    """Only the first process speaks, and Lightning's tips about parts that we do not use are left out."""
    for name in "lightning.pytorch", "lightning.fabric":
        logging.getLogger(name).setLevel(logging.WARNING)
    for pattern in ".*does not have many workers", ".*LeafSpec", "Experiment logs directory":
        warnings.filterwarnings("ignore", pattern)
    if rank_zero_only.rank:  # type: ignore[attr-defined]
        log.setLevel(logging.ERROR)


@contextlib.contextmanager
def refusing_bad_settings(*also: type[Exception]) -> Iterator[None]:
    """Lightning's complaints about `trainer.*`, as a user's mistake."""
    try:
        yield
    except InputError:
        raise
    except (MisconfigurationException, *also) as error:  # type: ignore[misc]
        raise InputError(f"cannot use these trainer settings: {error}") from None


def launch(settings: dict[str, Any]) -> Fabric:
    """Start or join the other processes before there is a Trainer, so that they can agree on a run folder."""
    with refusing_bad_settings(ValueError, TypeError, RuntimeError):
        fabric = Fabric(**placement(settings))
        _check_process_count(fabric)
        fabric.launch()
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


def placement(settings: dict[str, Any]) -> dict[str, Any]:
    """One device unless asked for more: all of a shared machine's GPUs would be a surprise."""
    defaults = {"accelerator": "cuda" if torch.cuda.is_available() else "cpu", "devices": 1, "num_nodes": 1}
    chosen = {key: settings.get(key, default) for key, default in defaults.items()}
    return chosen | {"strategy": settings.get("strategy", "ddp" if chosen["num_nodes"] != 1 else "auto")}
