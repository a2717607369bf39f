"""Which device to use, what it can do, and how its cores are kept busy."""

import contextlib
import ctypes
import itertools
import os
import platform
import subprocess
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch

from rhythmseg.detector import threads
from rhythmseg.errors import InputError
from rhythmseg.progress import log, warn

Item = TypeVar("Item")
Result = TypeVar("Result")
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
NVIDIA_GPUS = Path("/proc/driver/nvidia/gpus")  # Linux's driver lists them here, even if its libraries do not match.
FIRST_WITH_BF16 = 8, 0  # The compute capability of NVIDIA's Ampere.
# One for the whole process, since cuDNN makes its plans anew for each thread, and never frees them.
GPU_THREAD = ThreadPoolExecutor(1)


def pick_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        name = default_accelerator()
        mention_unused_gpu()
    try:
        return torch.zeros(1, device=name).cpu().to(name).device  # The device `meta` holds no numbers to copy.
    except (RuntimeError, AssertionError, ImportError):
        remedy = "Use cpu. An NVIDIA GPU would be cuda or cuda:1, and Apple's mps."
        raise InputError(f"there is no device {name!r} here. {_gpu_fault() or remedy}") from None


def default_accelerator() -> str:
    """Apple's GPU has to be asked for, since its results have not been compared with a CPU's."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def mention_unused_gpu() -> None:
    """For when the user has named no device, and may count on a GPU."""
    if fault := _gpu_fault():
        warn(f"this runs on the CPU. {fault}")
    elif torch.backends.mps.is_available():
        log.info("To try this Mac's GPU, add --device mps, or trainer.accelerator=mps for `fit` and `test`.")


def _gpu_fault() -> str | None:
    """Why torch cannot use an NVIDIA GPU that is present."""
    is_hidden_on_purpose = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if torch.cuda.is_available() or is_hidden_on_purpose or not _has_nvidia_gpu():
        return None
    if torch.version.cuda is None:
        return "There is an NVIDIA GPU, but this torch was built without CUDA. Install one that has it."
    return (
        f"There is an NVIDIA GPU, but torch cannot use it. Check that `nvidia-smi` shows CUDA {torch.version.cuda} "
        "or later, or install a torch for an earlier CUDA. A container or a cluster's job must also be given the GPU."
    )


def _has_nvidia_gpu() -> bool:
    if any(NVIDIA_GPUS.glob("*")):
        return True
    try:
        listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.stdout.startswith(b"GPU ")


def has_bf16(device: torch.device) -> bool:
    """Where it is only emulated, bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= FIRST_WITH_BF16
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def use_full_float32() -> None:
    """For a process of our own. By default, cuDNN keeps only 10 of a float32's 23 bits in a convolution."""
    torch.backends.cudnn.allow_tf32 = False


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
    if device.type == "cpu":
        return threads.in_words(torch.get_num_threads())
    return f"{torch.cuda.get_device_name(device)} ({device})" if device.type == "cuda" else str(device)


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> Iterator[Result]:
    """Results in order, while the caller's thread reads the next items."""
    items = iter(items)
    first_two = list(itertools.islice(items, 2))
    items = itertools.chain(first_two, items)
    has_one_core = device.type == "cpu" and torch.get_num_threads() == 1
    if has_one_core or len(first_two) < 2:
        yield from map(work, items)
        return
    with _workers(device) as (pool, count):
        yield from threads.in_order(work, items, pool, count)


@contextlib.contextmanager
def _workers(device: torch.device) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """Small networks use a CPU's cores better with an item for each than with all cores on each item."""
    if device.type != "cpu":
        yield GPU_THREAD, 1
        return
    cores = torch.get_num_threads()
    count = min(cores, threads.MOST)
    try:
        with ThreadPoolExecutor(count, initializer=_take_cores, initargs=(cores // count,)) as pool:
            yield pool, count
    finally:
        torch.set_num_threads(cores)  # Or else later threads would inherit the workers' share.


def _take_cores(count: int) -> None:
    torch.get_num_threads()  # A thread's first call copies the shared setting, and would undo ours later.
    torch.set_num_threads(count)
