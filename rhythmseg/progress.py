"""Messages and progress bars, on stderr."""

import contextlib
import logging
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

log = logging.getLogger("rhythmseg")
_collecting: ContextVar[tuple[list[str], ...]] = ContextVar("collecting", default=())


@contextlib.contextmanager
def shown_by_default() -> Iterator[None]:
    """For long calls from Python: show our messages and bars, unless the caller has set a level for our log."""
    if log.level != logging.NOTSET:
        yield
        return
    handler = logging.NullHandler() if log.hasHandlers() else logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


def warn(message: str, is_shown: bool = True) -> None:
    """Something that bears on a result. A run keeps these in its folder, whatever the log shows."""
    if is_shown:
        log.warning(f"warning: {message}")
    for messages in _collecting.get():
        messages.append(message)


@contextlib.contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """A list that grows with each call of `warn` in this thread."""
    messages: list[str] = []
    token = _collecting.set((*_collecting.get(), messages))
    try:
        yield messages
    finally:
        _collecting.reset(token)


def progress(items: Iterable[Any] | None, description: str, is_shown: bool = True, **options: Any) -> tqdm:
    """Shown only for work that takes a while, seldom in a log file, and wherever our log is shown."""
    return tqdm(
        items,
        description,
        delay=1,
        leave=False,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        disable=not is_shown or not log.isEnabledFor(logging.INFO),
        **options,
    )
