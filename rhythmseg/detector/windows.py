"""The one window loop: validation, test, tuning and prediction all run through it."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from rhythmseg.audio.stream import Source
from rhythmseg.errors import InputError
from rhythmseg.model.frontend import Frontend
from rhythmseg.model.hardware import side_by_side
from rhythmseg.progress import progress
from rhythmseg.tasks import Task
from rhythmseg.tasks.base import Window
from rhythmseg.timeline.evidence import Evidence

CPU_SAMPLES, GPU_SAMPLES = 2**20, 2**23  # In a stretch: enough to keep the device busy, while memory stays flat.
# The first sample of each of some windows, where the last one ends, and their audio with a margin on either side.
Stretch = tuple[list[int], int, np.ndarray]


def gather_evidence(
    frontend: Frontend, network: Callable[[torch.Tensor], torch.Tensor], task: Task, source: Source
) -> Evidence:
    """Windows that overlap share one spectrum."""
    grid, margin = task.grid, frontend.margin
    stride = task.stride_frames * grid.hop

    @torch.inference_mode()
    def hear(stretch: Stretch) -> tuple[list[Window], int]:
        firsts, end, samples = stretch
        size = task.window_samples
        if end < size:
            size = len(filled := task.fill_to_predict(samples[margin:-margin]))
            samples = np.pad(filled, margin)
        power = frontend.power(torch.from_numpy(samples)[None].to(frontend.device))[0]
        starts = [(first - firsts[0] + margin) // grid.hop for first in firsts]
        output = network(frontend.features(torch.stack([power.narrow(1, at, size // grid.hop) for at in starts])))
        if not output.sum().isfinite():
            raise InputError("the network gives NaN. If it is being trained, lower optimizer.lr.")
        summaries = [each.cpu().numpy() for each in task.summarise(output)]
        return [(first // grid.hop, each) for first, each in zip(firsts, summaries)], grid.frames_in(end)

    most = CPU_SAMPLES if frontend.device.type == "cpu" else GPU_SAMPLES
    together = max(1, (most - task.window_samples) // stride + 1)
    stretches = slide(source.blocks(grid.sample_rate), task.window_samples, stride, grid.hop, together, margin)
    windows, frames = [], 1
    with progress(None, "Listening", total=round(source.duration) or None, unit="s") as bar:
        for heard, frames in side_by_side(hear, stretches, frontend.device):
            windows += heard
            bar.update(int(frames * grid.frame_seconds) - bar.n)
    return task.merge(windows, max(1, frames), source.duration)


def slide(
    blocks: Iterable[np.ndarray], size: int, stride: int, hop: int, together: int, margin: int
) -> Iterator[Stretch]:
    """The last window is moved back to end with the audio, so it needs next to no padding."""
    silence = np.zeros(margin, np.float32)
    pieces, start, end = [silence], -margin, 0  # The samples that are held, and where they lie.
    first = covered = 0
    for block in blocks:
        pieces.append(block)
        end += len(block)
        while (last := first + (together - 1) * stride) + size + margin <= end:
            held, covered = np.concatenate(pieces), last + size
            yield list(range(first, last + 1, stride)), covered, held[first - margin - start : covered + margin - start]
            pieces, start, first = [held[last - margin - start :]], last - margin, last + stride
    firsts = list(range(first, end - size + 1, stride))
    if not end or (firsts[-1] + size if firsts else covered) < end:
        firsts.append(max(0, -(-(end - size) // hop) * hop))
    if firsts:
        yield firsts, end, np.concatenate([*pieces, silence])[firsts[0] - margin - start :]
