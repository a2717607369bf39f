"""Progress bars, on stderr."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

log = logging.getLogger("rhythmseg")


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """Shown only for work that takes a while, seldom in a log file, and wherever our log is shown."""
    return tqdm(
        items,
        description,
        delay=1,
        leave=False,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        disable=not log.isEnabledFor(logging.INFO),
        **options,
    )
