"""Starting or joining the processes of a run."""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import SLURMEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities import rank_zero_only
from torch import distributed, nn

from rhythmseg.errors import InputError
from rhythmseg.evaluation.scorer import Item, Processes
from rhythmseg.model import hardware
from rhythmseg.progress import log

QUIET_LOGS = "lightning.pytorch", "lightning.fabric", "lightning.pytorch.utilities.rank_zero"
# Lightning's advice about things that a run of ours has taken care of.
QUIET_WARNINGS = (
    "Total length of `list` across ranks is zero",  # A run with no validation.
    ".*does not have many workers",
    ".*LeafSpec",
    "Experiment logs directory",
    "You're resuming from a checkpoint that ended before",
    "The number of training batches .* is smaller than the logging interval",
)


def rank_and_world() -> tuple[int, int]:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def is_first_process() -> bool:
    return rank_and_world()[0] == 0


class AllProcesses(Processes):
    """Those that torch.distributed has joined. Each must make the same calls."""

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        rank, world = rank_and_world()
        return items[rank::world]

    def gather(self, items: list[Item]) -> list[Item]:
        _, world = rank_and_world()
        if world == 1:
            return items
        shares: list[list[Item]] = [[] for _ in range(world)]
        distributed.all_gather_object(shares, items)
        return [item for share in shares for item in share]


ALL_PROCESSES = AllProcesses()


def share_buffers(network: nn.Module) -> None:
    """Each process keeps batch statistics of its own. Scores use the first one's, which a checkpoint holds."""
    if rank_and_world()[1] > 1:
        for buffer in network.buffers():
            distributed.broadcast(buffer, src=0)


@contextlib.contextmanager
def quiet_lightning() -> Iterator[None]:
    """Only the first process speaks, and Lightning's tips about parts that we do not use are left out."""
    logs = [logging.getLogger(name) for name in QUIET_LOGS]
    levels = [each.level for each in logs]
    for each in logs:
        each.setLevel(logging.WARNING)
    for pattern in QUIET_WARNINGS:
        warnings.filterwarnings("ignore", pattern)
    _silence_other_processes()
    try:
        yield
    finally:
        for each, level in zip(logs, levels):
            each.setLevel(level)


def _silence_other_processes() -> None:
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
    _silence_other_processes()
    if settings.get("accelerator") in (None, "auto") and fabric.device.type == "cpu":
        hardware.mention_unused_gpu()
    return fabric


def _check_process_count(fabric: Fabric) -> None:
    """Lightning would go on with fewer processes than were asked for, or with one run for each."""
    strategy: Any = fabric.strategy
    wanted = len(getattr(strategy, "parallel_devices", [None])) * getattr(strategy, "num_nodes", 1)
    started = int(os.environ.get("WORLD_SIZE") or (os.environ["SLURM_NTASKS"] if SLURMEnvironment.detect() else wanted))
    if wanted > 1 and hasattr(sys, "ps1"):
        raise InputError("a notebook cannot start several processes. Use one device, a script or the command line.")
    if started != wanted:
        raise InputError(
            f"torchrun or SLURM started {started} processes, but trainer.devices × trainer.num_nodes is {wanted}. "
            "Start one process for each device."
        )


def placement(settings: dict[str, Any]) -> dict[str, Any]:
    """One device unless asked for more: all of a shared machine's GPUs would be a surprise."""
    defaults = {"accelerator": hardware.default_accelerator(), "devices": 1, "num_nodes": 1}
    chosen = {key: settings.get(key, default) for key, default in defaults.items()}
    return chosen | {"strategy": settings.get("strategy", "ddp" if chosen["num_nodes"] != 1 else "auto")}
