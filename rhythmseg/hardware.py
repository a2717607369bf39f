"""Which device to use, what it can do, and how work is shared among processes."""

from collections.abc import Sequence
from typing import TypeVar, cast

import torch
from torch import distributed

from rhythmseg.errors import InputError

Item = TypeVar("Item")


def pick_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"there is no device {name!r} here. Use cpu, or cuda or cuda:1 with an NVIDIA GPU.") from None


def has_bf16(device: torch.device) -> bool:
    """Where it is only emulated, bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"


def rank_and_world() -> tuple[int, int]:
    is_running = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if is_running else (0, 1)


def my_share(items: Sequence[Item]) -> Sequence[Item]:
    """Each item goes to exactly one process. A share may be empty."""
    rank, world = rank_and_world()
    return items[rank::world]


def gather(item: Item) -> list[Item]:
    """Every process's item, in every process."""
    items: list[Item | None] = [item] * rank_and_world()[1]
    if len(items) > 1:
        distributed.all_gather_object(items, item)
    return cast(list[Item], items)
