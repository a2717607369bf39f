"""The program: settings that suit a process of our own, and that a library must leave alone."""

import ctypes
import gc
import platform

from rhythmseg.cli import main

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def start() -> None:
    gc.set_threshold(200_000)  # Importing torch makes a million objects, and no garbage.
    if platform.libc_ver()[0] == "glibc":  # It would hand each large tensor's memory back, and fetch it again.
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**30)
    main()
    gc.freeze()  # Or else they are all searched once more on the way out.


if __name__ == "__main__":
    start()
