"""A recording's spectrogram, one tile at a time. A tile costs about the same however much time it shows."""

import functools
import math
from typing import Any

import numpy as np

from rhythmseg.report import tiles
from rhythmseg.review.sound import Sound

TILE_COLUMNS = 256
ROWS = 256
FINEST_SECONDS = 0.00125  # For one column. Each further scale doubles it.
LONGEST_WINDOW = 0.1  # Seconds.
COLUMNS_TO_A_WINDOW = 12
MOST_WINDOWS = 2  # For one column. A wider one is sampled at its middle.
LOWEST_HZ, HIGHEST_HZ = 45, 10_000
MIDDLE_C_HZ = 261.63
LOUDNESS_COLUMNS = 64


class Spectrogram:
    """Pitch runs upwards in equal octaves.

    Args:
        sound: The recording.
    """

    def __init__(self, sound: Sound) -> None:
        self.sound = sound
        spread = self._power(0, sound.duration / LOUDNESS_COLUMNS, LOUDNESS_COLUMNS)
        self.loudest = max(float(np.quantile(spread.max(axis=0), 0.95)), 1e-7)

    def scales(self) -> list[dict[str, float]]:
        """From the finest to one at which a tile holds all."""
        count = 1 + max(0, math.ceil(math.log2(self.sound.duration / (FINEST_SECONDS * TILE_COLUMNS))))
        columns = [FINEST_SECONDS * 2**scale for scale in range(count)]
        return [{"columnSeconds": seconds, "tileSeconds": seconds * TILE_COLUMNS} for seconds in columns]

    def pitches(self) -> list[dict[str, Any]]:
        """Each C, with its height from 0 to 1."""
        octaves = math.log2(_row_hertz(self.sound.sample_rate)[-1] / LOWEST_HZ)
        heights = {octave: (math.log2(MIDDLE_C_HZ / LOWEST_HZ) + octave - 4) / octaves for octave in range(1, 10)}
        return [{"name": f"C{octave}", "height": height} for octave, height in heights.items() if 0.03 < height < 0.97]

    def tile(self, scale: int, number: int) -> bytes:
        seconds = FINEST_SECONDS * 2**scale
        power = self._power(number * TILE_COLUMNS * seconds, seconds, TILE_COLUMNS)
        return tiles.as_jpeg(power / self.loudest, quality=80)

    def _power(self, start: float, column_seconds: float, columns: int) -> np.ndarray:
        rate = self.sound.sample_rate
        window_seconds = min(LONGEST_WINDOW, COLUMNS_TO_A_WINDOW * column_seconds)
        size = 2 ** max(4, round(math.log2(window_seconds * rate)))
        windows = min(MOST_WINDOWS, math.ceil(column_seconds * rate / size))
        centres = start + (np.arange(columns) + 0.5) * column_seconds
        firsts = np.round(centres * rate).astype(int) - windows * size // 2
        samples = self.sound.stretches(firsts, windows * size).reshape(columns, windows, size)
        spectra = np.fft.rfft(samples * (np.hanning(size) / size).astype(np.float32))
        power = np.square(np.abs(spectra)).mean(axis=1)
        return _rows_from_bins(size, rate) @ power.T


def _row_hertz(rate: int) -> np.ndarray:
    return np.geomspace(LOWEST_HZ, min(HIGHEST_HZ, rate / 2), ROWS)


@functools.lru_cache(maxsize=16)
def _rows_from_bins(size: int, rate: int) -> np.ndarray:
    """Triangles that are one row wide, or one bin where bins are wider than rows."""
    bins, rows = np.fft.rfftfreq(size, 1 / rate), _row_hertz(rate)
    widths = np.maximum(np.gradient(rows), bins[1])
    distances = np.abs(bins - rows[:, None]) / widths[:, None]
    return (1 - distances).clip(0).astype(np.float32)
