"""Working on several batches side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST = 8  # More threads would only wait for the audio, and hold memory.


def usable_cores() -> int:
    """As torch does, it heeds OMP_NUM_THREADS and the cores that a job was given."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    if wanted.isdecimal() and int(wanted):
        return int(wanted)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_words(threads: int) -> str:
    return "1 CPU thread" if threads == 1 else f"{threads} CPU threads"


def in_order(work: Callable[[Item], Result], items: Iterable[Item], pool: Executor, threads: int) -> Iterator[Result]:
    """The pool's results, while the caller's thread reads the next items. It reads only a little ahead."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)
    finally:
        wait(pending)  # After an error too, so that no work runs on beside the next recording's.
