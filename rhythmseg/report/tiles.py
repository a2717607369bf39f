"""A piece of a spectrogram as a picture."""

import io

import matplotlib
import numpy as np
from PIL import Image

RANGE_DB = 60


def as_jpeg(power: np.ndarray, quality: int) -> bytes:
    """`power` has a row for each pitch, from the lowest, and is 1 where it is to be brightest."""
    decibels = 10 * np.log10(power.clip(1e-20))
    brightness = (1 + decibels / RANGE_DB).clip(0, 1)
    colours = matplotlib.colormaps["magma"](brightness[::-1], bytes=True)
    file = io.BytesIO()
    Image.fromarray(colours[..., :3]).save(file, "JPEG", quality=quality)
    return file.getvalue()
