"""A piece of a spectrogram as a picture."""

import io

import numpy as np
from PIL import Image

RANGE_DB = 60
LEVELS = 256
# Even steps along the colour map magma, by Smith and van der Walt (CC0). The light install has no Matplotlib.
MAGMA = (
    "000003 0b0824 1f114b 3b0f6f 57147d 711f81 8c2980 a7317d c33b74 dd4968 f0605d fa7f5e fd9f6c febe83 fddd9f fbfcbf"
)


def as_jpeg(power: np.ndarray, quality: int) -> bytes:
    """`power` has a row for each pitch, from the lowest, and is 1 where it is to be brightest."""
    decibels = 10 * np.log10(power.clip(1e-20))
    brightness = (1 + decibels / RANGE_DB).clip(0, 1)
    levels = ((LEVELS - 1) * brightness[::-1]).round().astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(_palette()[levels]).save(file, "JPEG", quality=quality)
    return file.getvalue()


def _palette() -> np.ndarray:
    """Red, green and blue for each level."""
    steps = np.frombuffer(bytes.fromhex(MAGMA), np.uint8).reshape(-1, 3)
    places = np.linspace(0, len(steps) - 1, LEVELS)
    channels = [np.interp(places, np.arange(len(steps)), channel) for channel in steps.T]
    return np.stack(channels, 1).astype(np.uint8)
