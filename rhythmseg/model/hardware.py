"""Which device to use, what it can do, and how its cores are kept busy."""

import ctypes
import itertools
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import torch

from rhythmseg.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_THREADS = 8  # More would only wait for the audio, and hold memory.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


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


def training_precision(device: torch.device) -> Any:
    """The default, in Lightning's words."""
    return "bf16-mixed" if has_bf16(device) else "32-true"


def batch_samples(device: torch.device) -> int:
    """How much audio keeps the device busy, while memory stays flat."""
    return 2**20 if device.type == "cpu" else 2**23


def keep_freed_memory() -> None:
    """For a process of our own that trains. Or else glibc hands back each large tensor's memory after every step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**30)


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> Iterator[Result]:
    """Results in order. Small networks use cores better with an item for each than with all cores on each item."""
    cores = torch.get_num_threads()
    threads = min(cores, MOST_THREADS) if device.type == "cpu" else 1
    items = iter(items)
    first_two = list(itertools.islice(items, 2))
    items = itertools.chain(first_two, items)
    if cores == 1 or len(first_two) < 2:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        with ThreadPoolExecutor(threads, initializer=_take_cores, initargs=(cores // threads,)) as pool:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > threads:
                    yield pending.popleft().result()
            yield from (each.result() for each in pending)
    finally:
        torch.set_num_threads(cores)  # Or else later threads would inherit the workers' share.


def _take_cores(count: int) -> None:
    torch.get_num_threads()  # A thread's first call copies the shared setting, and would undo ours later.
    torch.set_num_threads(count)
