"""A recording made small enough for a page: its spectrogram as tiles at several scales, and its sound as Opus."""

import io
import math
from typing import Any

import av
import matplotlib
import numpy as np
import torch
from PIL import Image
from torch.nn.functional import avg_pool1d

from rhythmseg.audio.stream import AudioFile
from rhythmseg.detector import Detector
from rhythmseg.detector.windows import slide
from rhythmseg.model.frontend import Frontend
from rhythmseg.progress import progress
from rhythmseg.report.page import data_url

MOST_COLUMNS = 250_000
TILE_COLUMNS = 2048
COARSER = 4  # From one scale to the next.
RANGE_DB = 60
OPUS_RATE, OPUS_BITS = 24_000, 32_000


def spectrogram(model: Detector, sound: AudioFile) -> list[dict[str, Any]]:
    """What the model hears, from the finest scale to one that fits a tile."""
    grid = model.grid
    frontend = Frontend(model.config.frontend)
    frames = max(1, grid.frames(sound.duration))
    pooled = math.ceil(frames / MOST_COLUMNS)
    size, margin = TILE_COLUMNS * pooled * grid.hop, frontend.margin
    power = torch.zeros(model.config.frontend.bins, math.ceil(frames / pooled))
    for firsts, _, samples in slide(sound.blocks(grid.sample_rate), size, size, pooled * grid.hop, 1, margin):
        heard = frontend.power(torch.from_numpy(samples)[None])[0, :, margin // grid.hop :]
        target = power[:, firsts[0] // grid.hop // pooled :]
        columns = avg_pool1d(heard, pooled, ceil_mode=True)[:, : target.shape[1]]
        target[:, : columns.shape[1]] = columns
    loudest = max(float(np.quantile(power.amax(0), 0.98)), 1e-20)
    scales, seconds = [], pooled * grid.frame_seconds
    while True:
        tiles = [_picture(tile / loudest) for tile in power.split(TILE_COLUMNS, 1)]
        scales.append({"columnSeconds": seconds, "tileSeconds": seconds * TILE_COLUMNS, "tiles": tiles})
        if len(tiles) == 1:
            return scales
        power, seconds = avg_pool1d(power, COARSER, ceil_mode=True), seconds * COARSER


def _picture(power: torch.Tensor) -> str:
    brightness = (1 + 10 * power.clamp(min=1e-20).log10() / RANGE_DB).clamp(0, 1).flip(0).numpy()
    file = io.BytesIO()
    Image.fromarray(matplotlib.colormaps["magma"](brightness, bytes=True)[..., :3]).save(file, "JPEG", quality=60)
    return data_url("image/jpeg", file.getvalue())


def compact_sound(sound: AudioFile) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", "webm") as container:
        options = {"compression_level": "3", "frame_duration": "60"}
        stream: Any = container.add_stream("libopus", OPUS_RATE, options, layout="mono", bit_rate=OPUS_BITS)
        for block in progress(sound.blocks(OPUS_RATE), "Packing the sound", unit="block"):
            if len(block):
                frame = av.AudioFrame.from_ndarray(block[None], "flt", "mono")
                frame.sample_rate = OPUS_RATE
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()
