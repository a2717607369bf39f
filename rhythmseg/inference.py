"""The one window loop: validation, test, tuning and prediction all run through it."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from rhythmseg.audio import Source
from rhythmseg.errors import InputError
from rhythmseg.evidence import Evidence
from rhythmseg.progress import progress
from rhythmseg.tasks import Task

BATCH_SAMPLES = 2**21  # Enough to keep a device busy, while memory stays flat.


def gather_evidence(
    network: Callable[[torch.Tensor], torch.Tensor], task: Task, source: Source, device: torch.device
) -> Evidence:
    """Always in float32, so that scores do not depend on the precision that a model was trained in."""
    windows = slide(
        source.blocks(task.grid.sample_rate), task.window_samples, task.stride_frames * task.grid.hop, task.grid.hop
    )
    summaries, frames = [], 1
    with progress(None, "Listening", total=round(source.duration) or None, unit="s") as bar:
        while batch := list(itertools.islice(windows, max(1, BATCH_SAMPLES // task.window_samples))):
            samples = torch.from_numpy(np.stack([task.fill(window) for _, window in batch])).to(device)
            with torch.inference_mode(), torch.autocast(device.type, enabled=False):
                summary = task.summarise(network(samples)).cpu().numpy()
            if not np.isfinite(summary).all():
                raise InputError("the network gives NaN. If it is being trained, lower optimizer.lr.")
            summaries += [(first // task.grid.hop, each.copy()) for (first, _), each in zip(batch, summary)]
            frames = task.grid.frames_in(batch[-1][0] + len(batch[-1][1]))
            bar.update(int(frames * task.grid.frame_seconds) - bar.n)
    return task.merge(summaries, frames, source.duration)


def slide(blocks: Iterable[np.ndarray], size: int, stride: int, hop: int) -> Iterator[tuple[int, np.ndarray]]:
    """Windows and their first samples. The last is moved back to end with the audio, so it needs next to no padding."""
    buffer, buffer_start, first, covered = np.zeros(0, np.float32), 0, 0, 0
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while first + size <= buffer_start + len(buffer):
            buffer, buffer_start = buffer[first - buffer_start :], first
            yield first, buffer[:size]
            first, covered = first + stride, first + size
    total = buffer_start + len(buffer)
    if covered < total or not total:
        first = max(0, -(-(total - size) // hop) * hop)
        yield first, buffer[first - buffer_start :] if total else np.zeros(1, np.float32)
