"""Working through many audio files in order, with the short ones side by side."""

import contextvars
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from rhythmseg.audio.stream import AudioFile
from rhythmseg.errors import InputError

Result = TypeVar("Result")
AT_ONCE = 2  # Much of a short file's time passes in Python, so more threads would only wait for each other.
MOST_AHEAD = 8


def in_turn(
    work: Callable[[AudioFile], Result], paths: Iterable[Path], short_seconds: float
) -> Iterator[tuple[Path, Callable[[], Result]]]:
    """Each path, with a function that gives its result or raises its error. Call that before taking the next.

    A short file cannot keep the cores busy, so work on it starts ahead of its turn. A long one has them to itself.
    Files never share a batch, since a network rounds differently in a batch of another size.
    """
    ahead: deque[tuple[Path, Callable[[], Result]]] = deque()
    threads = ThreadPoolExecutor(AT_ONCE)
    try:
        for path in paths:
            if sound := _opened_if_short(path, short_seconds):
                started = threads.submit(contextvars.copy_context().run, work, sound)  # So warnings are collected.
                ahead.append((path, started.result))
                if len(ahead) > MOST_AHEAD:
                    yield ahead.popleft()
            else:
                while ahead:
                    yield ahead.popleft()
                yield path, partial(_open_for, work, path)
        yield from ahead
    finally:
        threads.shutdown(cancel_futures=True)


def _opened_if_short(path: Path, short_seconds: float) -> AudioFile | None:
    try:
        sound = AudioFile(path)
    except (InputError, OSError):
        return None  # It fails again in its turn.
    return sound if 0 < sound.duration < short_seconds else None


def _open_for(work: Callable[[AudioFile], Result], path: Path) -> Result:
    return work(AudioFile(path))
