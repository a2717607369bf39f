"""A recording's spectrogram made small enough for a page, as tiles at several scales."""

import math
from typing import Any

import numpy as np
import torch
from torch.nn.functional import avg_pool1d

from rhythmseg.audio.stream import AudioFile
from rhythmseg.detector import Detector
from rhythmseg.detector.windows import slide
from rhythmseg.model.frontend import Frontend
from rhythmseg.report import tiles
from rhythmseg.report.page import data_url

MOST_COLUMNS = 250_000
TILE_COLUMNS = 2048
COARSER = 4  # From one scale to the next.
JPEG_QUALITY = 60


def scales(model: Detector, sound: AudioFile) -> list[dict[str, Any]]:
    """What the model hears, from the finest scale to one that fits a tile."""
    frames = max(1, model.grid.frames(sound.duration))
    pooled = math.ceil(frames / MOST_COLUMNS)
    power = _power(model, sound, math.ceil(frames / pooled), pooled)
    power /= max(float(np.quantile(power.amax(0), 0.98)), 1e-20)
    start = -model.grid.frame_seconds / 2  # The first frame is centred on time 0.
    seconds = pooled * model.grid.frame_seconds
    found = []
    while True:
        pictures = [tiles.as_jpeg(tile.numpy(), JPEG_QUALITY) for tile in power.split(TILE_COLUMNS, 1)]
        urls = [data_url("image/jpeg", picture) for picture in pictures]
        found.append({"start": start, "columnSeconds": seconds, "tileSeconds": seconds * TILE_COLUMNS, "tiles": urls})
        if len(urls) == 1:
            return found
        power = avg_pool1d(power, COARSER, ceil_mode=True)
        seconds *= COARSER


def _power(model: Detector, sound: AudioFile, columns: int, pooled: int) -> torch.Tensor:
    """Each column is the mean of `pooled` frames."""
    frontend = Frontend(model.config.frontend)
    column_samples = pooled * model.grid.hop
    size = TILE_COLUMNS * column_samples
    margin_frames = frontend.margin // model.grid.hop
    power = torch.zeros(model.config.frontend.bins, columns)
    blocks = sound.blocks(model.grid.sample_rate)
    for firsts, _, samples in slide(blocks, size, size, column_samples, 1, frontend.margin):
        frames = frontend.power(torch.from_numpy(samples)[None])[0, :, margin_frames:]
        rest = power[:, firsts[0] // column_samples :]
        found = avg_pool1d(frames, pooled, ceil_mode=True)[:, : rest.shape[1]]
        rest[:, : found.shape[1]] = found
    return power
