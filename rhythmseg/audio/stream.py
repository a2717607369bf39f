"""Audio and video files, or arrays, as a stream of mono blocks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import av
import numpy as np
import soxr
import xxhash

from rhythmseg.audio import containers
from rhythmseg.errors import InputError
from rhythmseg.files import is_empty
from rhythmseg.timeline.timing import duration_of, samples_in

SUFFIXES = {
    *(".wav", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac"),
    *(".wma", ".mka", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv"),
}
MAX_HOURS = 24
BLOCK = 2**18
MISSING_SECONDS = 0.15  # Lossy codecs state lengths that are off by up to this much.
# A name is never a URL, and a playlist in disguise reaches no network.
OPTIONS = {"protocol_whitelist": "file"}
WAV_OPTIONS = OPTIONS | {"max_size": str(BLOCK), "max_probe_packets": "1"}  # Large packets, one of which tells all.
# Before version 19, PyAV refuses a file whose tags are not UTF-8.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


class Source(Protocol):
    """Sound that can be read at any rate. `duration` is exact once it has been read to the end."""

    duration: float

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]: ...


class Samples:
    """An array of samples: mono, or with channels along its shorter axis."""

    def __init__(self, samples: Any, sample_rate: int) -> None:
        array = np.asarray(samples)
        if array.ndim not in (1, 2) or array.size == 0 or array.dtype.kind not in "fi" or not sample_rate > 0:
            raise InputError(
                "samples must be floats or signed integers with one or two axes, not empty, at a positive "
                f"sample_rate; these are {array.dtype} of shape {array.shape} at {sample_rate}."
            )
        self.channels = array.T if array.ndim == 2 and array.shape[0] > array.shape[1] else np.atleast_2d(array)
        self.sample_rate = sample_rate
        self.duration = duration_of(self.channels.shape[1], self.sample_rate)

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        starts = range(0, self.channels.shape[1], BLOCK)
        mono = (_mono(self.channels[:, start : start + BLOCK])[0] for start in starts)
        return _resampled(mono, self.sample_rate, sample_rate)


class AudioFile:
    """The first sound track of a file. Reading it to the end sets `duration` and `digest`, or names the damage."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError("there is no such file. Check the path.", path)
        self.path = path
        self.digest = ""
        with self._open() as container:
            self.sample_rate = container.streams.audio[0].rate
            self.stated_duration = containers.stated_duration(container)
            self.delay = containers.sound_delay(container)
            self.duration = self.stated_duration or 0.0
            self._check_length(self.duration + self.delay)
            if not self.sample_rate or containers.lacks_its_end(path, container):
                raise InputError("is cut off before its end. Copy or export it again.", path)

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        return _resampled(self._decoded(), self.sample_rate, sample_rate)

    def _open(self) -> Any:
        options = WAV_OPTIONS if self.path.suffix.lower() == ".wav" else OPTIONS
        try:
            container = av.open(str(self.path.absolute()), options=options, **ANY_TAGS)
        except av.FFmpegError as error:
            cause = "is empty" if is_empty(self.path) else f"is not audio, or is cut off ({error.strerror})"
            raise InputError(f"{cause}. Copy or export it again.", self.path) from None
        if not container.streams.audio:
            container.close()
            raise InputError("has no sound track. Export it again with one.", self.path)
        return container

    def _decoded(self) -> Iterator[np.ndarray]:
        digest, count = xxhash.xxh3_128(), 0
        for block in self._mixed():
            digest.update(block.data)
            count += len(block)
            self._check_length(count / self.sample_rate)
            yield block
        self.duration, self.digest = duration_of(count, self.sample_rate), digest.hexdigest()
        if self.duration < 0.001:
            raise InputError("holds no sound. Copy or export it again.", self.path)
        if self.stated_duration and self.duration - self.delay < self.stated_duration - MISSING_SECONDS:
            lengths = f"{self.duration:.1f} s of its {self.stated_duration:.1f} s"
            raise InputError(f"is cut off: it holds {lengths}. Copy or export it again.", self.path)

    def _mixed(self) -> Iterator[np.ndarray]:
        silence = samples_in(self.delay, self.sample_rate)
        yield from (np.zeros(min(BLOCK, silence - start), np.float32) for start in range(0, silence, BLOCK))
        to_floats: Any = av.AudioResampler(format="fltp", frame_size=BLOCK)
        channel_peak = mixed_peak = 0.0
        with self._open() as container:
            for block in (block for frame in self._frames(container) for block in to_floats.resample(frame)):
                channels = [np.frombuffer(plane, np.float32, block.samples) for plane in block.planes]
                mono, peak = _mono(channels, self.path)
                channel_peak, mixed_peak = max(channel_peak, channels[0].max()), max(mixed_peak, peak)
                yield mono
        if mixed_peak < channel_peak / 30 and channel_peak > 0.001:
            raise InputError("has channels that cancel each other out. Invert one, or export only one.", self.path)

    def _frames(self, container: Any) -> Iterator[av.AudioFrame | None]:
        """Tags at either end of a file may fail to decode. Damage between them would shift all later times."""
        form, damaged = None, False
        for packet in container.demux(container.streams.audio[0]):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                frames, damaged = [], form is not None
            for frame in frames:
                previous, form = form, (frame.rate, frame.format.name, frame.layout.name)
                if damaged or frame.rate != self.sample_rate or previous not in (None, form):
                    cause = "is damaged" if damaged else "changes its rate or channels"
                    raise InputError(f"{cause} part of the way through. Export it again as WAV or FLAC.", self.path)
                frame.pts = None
                yield frame
        yield None

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_HOURS * 3600:
            raise InputError(f"is over the limit of {MAX_HOURS} hours for one recording. Split it.", self.path)


def _mono(channels: Any, path: Path | None = None) -> tuple[np.ndarray, float]:
    """The mean of the channels, and its peak."""
    mono = channels[0].astype(np.float32)
    for channel in channels[1:]:
        mono += channel
    mono /= len(channels)
    if not math.isfinite(peak := max(mono.max(), -mono.min())):
        raise InputError("the samples include NaN or infinity. Export the audio again.", path)
    return mono, peak


def _resampled(blocks: Iterable[np.ndarray], from_rate: int, to_rate: int) -> Iterator[np.ndarray]:
    if from_rate == to_rate:
        yield from blocks
        return
    resampler = soxr.ResampleStream(from_rate, to_rate, 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
