"""Learn to mark up long recordings with sections or events."""

from os import PathLike
from typing import TYPE_CHECKING

from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

if TYPE_CHECKING:
    from rhythmseg.model.model import Model

__version__ = "0.2.0"
__all__ = ["InputError", "Segment", "load"]


def load(path: str | PathLike[str], device: str | None = None) -> "Model":
    """Open a model file or a run folder. Unless `device` is given, it runs on the GPU if there is one."""
    from rhythmseg.model.model import Model

    return Model.load(path, device)
