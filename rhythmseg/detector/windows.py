"""Cutting a stream of audio into overlapping windows, a few at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rhythmseg.timeline.timing import Grid

LENGTH_STEP = 128  # Frames. Short recordings are rounded up to this, since each new length costs a set-up.


@dataclass(frozen=True)
class Windowing:
    """How much a detector takes in at once.

    Args:
        grid: The sample rate and the hop between frames.
        frames: The length of a window.
        stride: The frames from the start of one window to the start of the next.
        takes_any_length: Whether a short recording may make a shorter window.
        pad_mode: How NumPy's `pad` fills a window that the audio is too short for.
    """

    grid: Grid
    frames: int
    stride: int
    takes_any_length: bool = False
    pad_mode: Any = "constant"

    @property
    def samples(self) -> int:
        return self.frames * self.grid.hop

    @property
    def seconds(self) -> float:
        return self.grid.sample_seconds(self.samples)

    @property
    def stride_seconds(self) -> float:
        return self.grid.sample_seconds(self.stride * self.grid.hop)

    def per_batch(self, most_samples: int) -> int:
        """How many neighbouring windows fit into that many samples. At least one does."""
        return max(1, (most_samples - self.samples) // (self.stride * self.grid.hop) + 1)

    def pad(self, samples: np.ndarray, size: int) -> np.ndarray:
        missing = size - len(samples)
        return np.pad(samples, (0, missing), self.pad_mode) if missing else samples

    def pad_short_recording(self, samples: np.ndarray) -> np.ndarray:
        size = self.samples
        if self.takes_any_length:
            step = LENGTH_STEP * self.grid.hop
            size = min(size, (len(samples) // step + 1) * step)
        if not len(samples):
            return np.zeros(size, np.float32)
        return self.pad(samples, size)


@dataclass(frozen=True)
class Batch:
    """Neighbouring windows as one piece of audio, so that they can share one spectrum.

    Args:
        samples: The audio of all the windows, with the detector's margin on either side.
        starts: The frame of `samples` at which each window starts.
        frames: The length of each window.
        first_frames: The frame of the recording at which each window starts.
        end_frame: The frame of the recording at which the real audio of these windows ends.
    """

    samples: np.ndarray
    starts: list[int]
    frames: int
    first_frames: list[int]
    end_frame: int


class Piece(NamedTuple):
    """The first sample of each of some windows, where the last one ends, and their audio with its margins."""

    firsts: list[int]
    end: int
    samples: np.ndarray


def batches(blocks: Iterable[np.ndarray], windowing: Windowing, margin: int, most_samples: int) -> Iterator[Batch]:
    """`margin` is a whole number of hops."""
    hop = windowing.grid.hop
    stride = windowing.stride * hop
    together = windowing.per_batch(most_samples)
    for firsts, end, samples in slide(blocks, windowing.samples, stride, hop, together, margin):
        frames = windowing.frames
        if end < windowing.samples:
            padded = windowing.pad_short_recording(samples[margin : margin + end])
            frames = len(padded) // hop
            samples = np.pad(padded, margin)
        starts = [(first - firsts[0] + margin) // hop for first in firsts]
        first_frames = [first // hop for first in firsts]
        yield Batch(samples, starts, frames, first_frames, windowing.grid.frames_in(end))


def slide(
    blocks: Iterable[np.ndarray], size: int, stride: int, hop: int, together: int, margin: int
) -> Iterator[Piece]:
    """Windows of `size` samples, `together` at a time. Only the audio that they need is held in memory."""
    held = _HeldAudio(margin)
    next_first = 0
    covered = 0  # Up to here, every sample has been in a window.
    for block in blocks:
        held.append(block)
        while True:
            firsts = [next_first + number * stride for number in range(together)]
            end = firsts[-1] + size
            if end + margin > held.end:
                break
            yield Piece(firsts, end, held.between(firsts[0] - margin, end + margin))
            held.drop_before(firsts[-1] - margin)  # The last window of all may have to reach back this far.
            next_first = firsts[-1] + stride
            covered = end

    length = held.end
    firsts = list(range(next_first, length - size + 1, stride))
    if firsts:
        covered = firsts[-1] + size
    if covered < length or length == 0:
        # One more window, moved back to end with the audio, so that it needs next to no padding.
        firsts.append(max(0, math.ceil((length - size) / hop) * hop))
    if firsts:
        held.append(np.zeros(margin, np.float32))
        yield Piece(firsts, length, held.between(firsts[0] - margin, length + margin))


class _HeldAudio:
    """The part of a stream that is still needed, addressed by the recording's own sample numbers."""

    def __init__(self, silence_before: int) -> None:
        self.blocks = [np.zeros(silence_before, np.float32)]
        self.start = -silence_before
        self.end = 0

    def append(self, block: np.ndarray) -> None:
        self.blocks.append(block)
        self.end += len(block)

    def between(self, start: int, end: int) -> np.ndarray:
        if len(self.blocks) > 1:
            self.blocks = [np.concatenate(self.blocks)]
        return self.blocks[0][start - self.start : end - self.start]

    def drop_before(self, start: int) -> None:
        self.blocks = [self.between(start, self.end)]
        self.start = start
