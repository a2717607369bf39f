"""The program: settings that suit a process of our own, and that a library must leave alone."""

import ctypes
import gc
import platform
import sys

from rhythmseg.cli import main

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def start() -> None:
    if sys.argv[1:2] == ["fit"] and platform.libc_ver()[0] == "glibc":
        # It would hand each large tensor's memory back to the system, and fetch it again in the next step.
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**30)
    if sys.argv[1:2] in (["predict"], ["report"]):
        sys.modules["wandb"] = None  # type: ignore[assignment]  # timm imports it if it can, which takes a second.
    main()
    gc.freeze()  # Or else every object is searched for garbage once more on the way out.


if __name__ == "__main__":
    start()
