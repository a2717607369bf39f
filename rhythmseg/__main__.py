"""The program: settings that suit a process of our own, and that a library must leave alone."""

import gc
import sys
from importlib.util import find_spec

from rhythmseg.cli import main


def start() -> None:
    if sys.argv[1:2] == ["fit"] and find_spec("torch"):
        from rhythmseg.model.hardware import keep_freed_memory

        keep_freed_memory()
    if sys.argv[1:2] in (["predict"], ["report"]):
        sys.modules["wandb"] = None  # type: ignore[assignment]  # timm imports it if it can, which takes a second.
    main()
    gc.freeze()  # Or else every object is searched for garbage once more on the way out.


if __name__ == "__main__":
    start()
