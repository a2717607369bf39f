"""The light install lacks what only training needs."""

import contextlib
from collections.abc import Iterator

from rhythmseg.errors import InputError

ONLY_IN_THE_FULL_INSTALL = {"torch", "torchmetrics", "lightning", "wandb", "huggingface_hub"}
ONLY_IN_THE_FULL_INSTALL |= {"flask", "waitress", "matplotlib", "koreanize_matplotlib"}


@contextlib.contextmanager
def needing_full_install() -> Iterator[None]:
    """Turns the lack of such a library into a message."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        if library not in ONLY_IN_THE_FULL_INSTALL:
            raise
        raise InputError(
            f"this needs {library}, which is not installed. The light install runs only exported .onnx models. "
            "For all else, run `pip install .` in the clone."
        ) from None
