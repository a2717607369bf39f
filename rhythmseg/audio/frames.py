"""The frames of a sound track, each at the time at which a media player plays it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from rhythmseg.audio import containers
from rhythmseg.audio.channels import Channels
from rhythmseg.errors import InputError
from rhythmseg.timeline.timing import samples_in

BLOCK = 2**18
# These formats give each packet a time, which players follow. In any other, a jump in time is damage.
TIMED_FORMATS = {"matroska", "mov", "mpegts", "mpeg", "flv", "asf", "avi"}
JITTER_SECONDS = 0.04  # The times of packets are often off by a little, with no sound missing.
RESTART_SECONDS = 1.0  # A clock that goes back by more has started again, as where two files were joined.


def channel_blocks(container: Any, path: Path) -> Iterator[Channels]:
    """The first sound track, with silence wherever the file has none for a while."""
    rate = container.streams.audio[0].codec_context.sample_rate
    is_timed = container.format.name.split(",")[0] in TIMED_FORMATS
    clock = _Clock(rate)
    to_floats = _float_converter()
    to_skip = 0
    for number, frame in enumerate(_frames(container, rate, path)):
        gap = clock.gap_before(frame) if is_timed else 0
        if number == 0:
            gap = samples_in(containers.sound_delay(container), rate)
        if gap:
            yield from _blocks(to_floats.resample(None))
            to_floats = _float_converter()
            yield from _silence(gap, len(frame.layout.channels))
            to_skip += max(0, -gap)
        frame.pts = None
        if to_skip:
            if to_skip < frame.samples:
                (channels,) = _blocks(_float_converter(frame.samples).resample(frame))
                yield [channel[to_skip:] for channel in channels]
            to_skip = max(0, to_skip - frame.samples)
        else:
            yield from _blocks(to_floats.resample(frame))
    yield from _blocks(to_floats.resample(None))


class _Clock:
    """Compares the time that each frame states with the number of samples before it."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.due: float | None = None  # When the next frame should start.

    def gap_before(self, frame: av.AudioFrame) -> int:
        """The samples that are missing before the frame. It is negative where the frame overlaps earlier ones."""
        gap = 0
        if frame.time is not None:
            if self.due is None or frame.time < self.due - RESTART_SECONDS:
                self.due = frame.time
            if abs(frame.time - self.due) > JITTER_SECONDS:
                gap = round((frame.time - self.due) * self.rate)
        if self.due is not None:
            self.due += (gap + frame.samples) / self.rate
        return gap


def _float_converter(frame_size: int = BLOCK) -> Any:
    return av.AudioResampler(format="fltp", frame_size=frame_size)


def _blocks(frames: Iterable[Any]) -> Iterator[Channels]:
    for frame in frames:
        yield [np.frombuffer(plane, np.float32, frame.samples) for plane in frame.planes]


def _silence(samples: int, channels: int) -> Iterator[Channels]:
    for start in range(0, samples, BLOCK):
        yield [np.zeros(min(BLOCK, samples - start), np.float32)] * channels


def _frames(container: Any, rate: int, path: Path) -> Iterator[av.AudioFrame]:
    """Tags at either end of a file may fail to decode. Damage between them would shift all later times."""
    packets = container.demux(container.streams.audio[0])
    if container.format.name == "mp3":
        packets = containers.without_mp3_tags(packets)
    form, is_damaged = None, False
    for packet in packets:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            frames, is_damaged = [], form is not None
        for frame in frames:
            previous, form = form, (frame.sample_rate, frame.format.name, frame.layout.name)
            if is_damaged or frame.sample_rate != rate or previous not in (None, form):
                cause = "is damaged" if is_damaged else "changes its rate or channels"
                raise InputError(f"{cause} part of the way through. Export it again as WAV or FLAC.", path)
            yield frame
