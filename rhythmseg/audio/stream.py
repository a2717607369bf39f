"""Audio and video files, or arrays, as a stream of mono blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import av
import numpy as np
import soxr
import xxhash

from rhythmseg.audio import containers
from rhythmseg.audio.channels import Channels, mixed
from rhythmseg.audio.frames import BLOCK, channel_blocks
from rhythmseg.errors import InputError
from rhythmseg.files import is_empty
from rhythmseg.timeline.timing import duration_of

SUFFIXES = {
    *(".wav", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au", ".sph", ".wv", ".ape"),
    *(".mp3", ".mp2", ".ogg", ".oga", ".opus", ".m4a", ".m4b", ".aac", ".ac3", ".amr", ".wma", ".mka", ".weba"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".ogv", ".avi", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".vob", ".mts", ".m2ts", ".m2t", ".ts", ".mxf", ".dv"),
}
MAX_HOURS = 24
MISSING_SECONDS = 0.15  # Lossy codecs state lengths that are off by up to this much.
# A name is never a URL, and a playlist in disguise reaches no network.
OPTIONS = {"protocol_whitelist": "file"}
WAV_OPTIONS = OPTIONS | {"max_probe_packets": "1"}  # One packet tells all.
SMALLEST_WAV_PACKET = 2**15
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
        return resampled(mixed(self._channel_blocks), self.sample_rate, sample_rate)

    def _channel_blocks(self) -> Iterator[Channels]:
        for start in range(0, self.channels.shape[1], BLOCK):
            yield [channel.astype(np.float32, copy=False) for channel in self.channels[:, start : start + BLOCK]]


class AudioFile:
    """The first sound track of a file. Reading it to the end sets `duration` and `digest`, or names the damage."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError("there is no such file. Check the path.", path)
        self.path = path
        self.digest = ""
        with self._open() as container:
            self.sample_rate = container.streams.audio[0].codec_context.sample_rate
            self.stated_duration = containers.stated_duration(path, container)
            self.delay = containers.sound_delay(container)
            self.duration = self.stated_duration or 0.0
            self._check_length(self.duration + self.delay)
            if not self.sample_rate or containers.lacks_its_end(path, container):
                raise InputError("is cut off before its end. Copy or export it again.", path)

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        return resampled(self._decoded(), self.sample_rate, sample_rate)

    def _open(self) -> Any:
        options = OPTIONS
        if self.path.suffix.lower() == ".wav":
            # Large packets are quicker to read. But FFmpeg searches the first for other formats, at 20 ms a megabyte.
            packet_bytes = np.clip(self.path.stat().st_size // 256, SMALLEST_WAV_PACKET, BLOCK)
            options = WAV_OPTIONS | {"max_size": str(packet_bytes)}
        try:
            container = av.open(str(self.path.absolute()), options=options, **ANY_TAGS)
        except av.FFmpegError as error:
            cause = "is empty" if is_empty(self.path) else f"is not audio, or is cut off ({error.strerror})"
            raise InputError(f"{cause}. Copy or export it again.", self.path) from None
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            container.close()
            raise InputError("has no sound track that can be decoded. Export it again with one.", self.path)
        return container

    def _decoded(self) -> Iterator[np.ndarray]:
        digest, count = xxhash.xxh3_128(), 0
        for block in mixed(self._channel_blocks, self.path):
            digest.update(block.data)
            count += len(block)
            yield block
        self.duration, self.digest = duration_of(count, self.sample_rate), digest.hexdigest()
        if self.duration < 0.001:
            raise InputError("holds no sound. Copy or export it again.", self.path)
        if self.stated_duration and self.duration - self.delay < self.stated_duration - MISSING_SECONDS:
            lengths = f"{self.duration:.1f} s of its {self.stated_duration:.1f} s"
            raise InputError(f"is cut off: it holds {lengths}. Copy or export it again.", self.path)

    def _channel_blocks(self) -> Iterator[Channels]:
        count = 0
        with self._open() as container:
            for channels in channel_blocks(container, self.path):
                count += len(channels[0])
                self._check_length(count / self.sample_rate)
                yield channels

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_HOURS * 3600:
            raise InputError(f"is over the limit of {MAX_HOURS} hours for one recording. Split it.", self.path)


def resampled(blocks: Iterable[np.ndarray], from_rate: int, to_rate: int) -> Iterator[np.ndarray]:
    if from_rate == to_rate:
        yield from blocks
        return
    resampler = soxr.ResampleStream(from_rate, to_rate, 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
