"""A recording's spectrogram made small enough for a page, as tiles at several scales."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from rhythmseg.config import FrontendConfig
from rhythmseg.detector import Detector
from rhythmseg.detector.exported import ExportedModel
from rhythmseg.detector.windows import Batch, batches
from rhythmseg.report import tiles
from rhythmseg.report.page import data_url

MOST_COLUMNS = 250_000
TILE_COLUMNS = 2048
COARSER = 4  # From one scale to the next.
JPEG_QUALITY = 60


def scales(model: Detector, blocks: Iterable[np.ndarray], duration: float) -> list[dict[str, Any]]:
    """What the model hears, from the finest scale to one that fits a tile. `blocks` have its sample rate."""
    frames = max(1, model.grid.frames(duration))
    pooled = math.ceil(frames / MOST_COLUMNS)
    power = _power(model, blocks, frames, pooled)
    power /= max(float(np.quantile(power.max(0), 0.98)), 1e-20)
    start = -model.grid.frame_seconds / 2  # The first frame is centred on time 0.
    seconds = pooled * model.grid.frame_seconds
    found = []
    while True:
        firsts = range(0, power.shape[1], TILE_COLUMNS)
        pictures = [tiles.as_jpeg(power[:, first : first + TILE_COLUMNS], JPEG_QUALITY) for first in firsts]
        urls = [data_url("image/jpeg", picture) for picture in pictures]
        found.append({"start": start, "columnSeconds": seconds, "tileSeconds": seconds * TILE_COLUMNS, "tiles": urls})
        if len(urls) == 1:
            return found
        power = _coarser(power)
        seconds *= COARSER


def _power(model: Detector, blocks: Iterable[np.ndarray], frames: int, pooled: int) -> np.ndarray:
    """Each column is the mean of `pooled` frames."""
    power_of: Callable[[Batch], np.ndarray]
    if isinstance(model, ExportedModel):
        power_of, margin = model.power, model.margin
    else:
        power_of, margin = _with_torch(model.config.frontend)
    windowing = model.decoder.windowing
    end_to_end = replace(windowing, stride=windowing.frames, pad_mode="constant")
    column_of_frame = np.arange(frames) // pooled
    sums = np.zeros((model.config.frontend.bins, column_of_frame[-1] + 1), np.float32)
    done = 0  # Frames. The last window overlaps the one before it.
    for batch in batches(blocks, end_to_end, margin, most_samples=0):
        first = batch.first_frames[0]
        end = min(frames, first + batch.frames)
        columns, column_starts = np.unique(column_of_frame[done:end], return_index=True)
        new_frames = power_of(batch)[:, done - first : end - first]
        sums[:, columns] += np.add.reduceat(new_frames, column_starts, axis=1)
        done = end
    sums /= np.bincount(column_of_frame)
    return sums


def _with_torch(config: FrontendConfig) -> tuple[Callable[[Batch], np.ndarray], int]:
    """What gives the spectrum of a batch's first window, and the margin that it needs."""
    import torch

    from rhythmseg.model.frontend import Frontend

    frontend = Frontend(config)

    def power_of(batch: Batch) -> np.ndarray:
        power = frontend.power(torch.from_numpy(batch.samples)[None])[0]
        return power.narrow(1, batch.starts[0], batch.frames).numpy()

    return power_of, frontend.margin


def _coarser(power: np.ndarray) -> np.ndarray:
    firsts = np.arange(0, power.shape[1], COARSER)
    widths = np.diff(firsts, append=power.shape[1]).astype(np.float32)
    return np.add.reduceat(power, firsts, axis=1) / widths
