"""Any stretch of a recording, exact to the sample. A browser's own seeking can be seconds off."""

import contextlib
import functools
import io
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from rhythmseg.audio.cache import cached
from rhythmseg.audio.channels import mixed
from rhythmseg.audio.stream import AudioFile
from rhythmseg.errors import InputError
from rhythmseg.timeline.timing import duration_of, samples_in

PLAIN_SUFFIXES = (".wav", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff")
PLAIN_SUBTYPES = ("PCM_", "FLOAT", "DOUBLE")
CACHED_RATE = 22_050
CLIP_SECONDS = 5
CLIP_MARGIN = 0.05  # The browser resamples each clip, and so needs to see past its edges.

Reader = Callable[[int, int], np.ndarray]  # From a first sample and a count, to mono samples.


class Sound:
    """Plain formats are read in place. Any other is decoded into the cache once.

    Args:
        path: An audio or video file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        AudioFile(path)  # It names any damage that shows at once.
        if info := _plain_info(path):
            self.decoded = None
            self.sample_rate = info.samplerate
            self.length = info.frames
        else:
            self.decoded = cached(path, CACHED_RATE)
            self.sample_rate = CACHED_RATE
            self.length = self.decoded.length
        self.duration = duration_of(self.length, self.sample_rate)

    def stretches(self, firsts: np.ndarray, count: int) -> np.ndarray:
        """A row of `count` samples from each of the ascending `firsts`. Outside the recording there is silence."""
        span = int(firsts[-1] - firsts[0]) + count
        with self._reader() as read:
            if span > 4 * count * len(firsts):
                return np.stack([self._padded(read, int(first), count) for first in firsts])
            samples = self._padded(read, int(firsts[0]), span)
        return np.lib.stride_tricks.sliding_window_view(samples, count)[firsts - firsts[0]]

    def clip(self, number: int) -> bytes:
        """The page plays a recording as a row of these WAV files."""
        first = samples_in(number * CLIP_SECONDS - CLIP_MARGIN, self.sample_rate)
        count = samples_in(CLIP_SECONDS + 2 * CLIP_MARGIN, self.sample_rate)
        (samples,) = self.stretches(np.array([first]), count)
        file = io.BytesIO()
        soundfile.write(file, samples.clip(-1, 1), self.sample_rate, "PCM_16", format="WAV")
        return file.getvalue()

    def _padded(self, read: Reader, first: int, count: int) -> np.ndarray:
        samples = np.zeros(count, np.float32)
        start, end = max(first, 0), min(first + count, self.length)
        if start < end:
            found = read(start, end - start)
            samples[start - first :][: len(found)] = found
        return samples

    @contextlib.contextmanager
    def _reader(self) -> Iterator[Reader]:
        if self.decoded:
            yield self.decoded.read
            return

        def read(first: int, count: int) -> np.ndarray:
            file.seek(first)
            channels = file.read(count, "float32", always_2d=True).T
            if channels.shape[1] < count:
                raise InputError("is cut off before its end. Copy or export it again.", self.path)
            return next(mixed(lambda: [list(channels)], self.path))

        try:
            with soundfile.SoundFile(self.path) as file:
                yield read
        except soundfile.SoundFileError as error:
            raise InputError(f"is damaged ({error}). Copy or export it again.", self.path) from None


def length(path: Path) -> float:
    """In seconds, from the header if that tells it."""
    return _length(path, path.stat().st_mtime_ns)


@functools.lru_cache(maxsize=64)
def _length(path: Path, stamp: int) -> float:
    return round(AudioFile(path).duration or cached(path, None).duration, 6)


def _plain_info(path: Path) -> "soundfile._SoundFileInfo | None":
    if path.suffix.lower() not in PLAIN_SUFFIXES:
        return None
    try:
        info = soundfile.info(path)
    except (soundfile.SoundFileError, UnicodeError):
        return None
    states_its_length = 0 < info.frames < 2**62  # A file that was written to a pipe may not.
    return info if info.subtype.startswith(PLAIN_SUBTYPES) and states_its_length else None
