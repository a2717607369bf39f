"""Any stretch of a recording, exact to the sample. A browser's own seeking can be seconds off."""

import io
import threading
from pathlib import Path

import numpy as np
import soundfile

from rhythmseg.audio.cache import CachedAudio, cached
from rhythmseg.audio.channels import mixed
from rhythmseg.audio.stream import AudioFile
from rhythmseg.errors import InputError
from rhythmseg.timeline.timing import duration_of, samples_in

SEEKABLE_SUFFIXES = (".wav", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".mp3")
LOSSLESS_SUBTYPES = ("PCM_", "FLOAT", "DOUBLE")
MP3_LOWEST_RATE = 32_000  # Below it, the decoder complains at each seek.
MP3_RUN_UP = 4608  # Samples. A frame may depend on the few before it.
CACHED_RATE = 22_050
CLIP_SECONDS = 5
CLIP_MARGIN = 0.05  # The browser resamples each clip, and so needs to see past its edges.


class InPlace:
    """A file that libsndfile can read from any sample.

    Args:
        file: It stays open, since an MP3's frames are counted only once for each opening.
        path: For messages.
    """

    def __init__(self, file: soundfile.SoundFile, path: Path) -> None:
        self.file = file
        self.path = path
        self.length = file.frames
        self.run_up = MP3_RUN_UP if file.format == "MP3" else 0
        self.lock = threading.Lock()

    @staticmethod
    def of(audio: AudioFile) -> "InPlace | None":
        """Only if it gives the times that `fit` and `predict` see, for which both decoders must find one length."""
        if audio.path.suffix.lower() not in SEEKABLE_SUFFIXES or not audio.stated_duration:
            return None
        try:
            file = soundfile.SoundFile(audio.path)
        except (soundfile.SoundFileError, UnicodeError):
            return None
        is_mp3 = file.subtype == "MPEG_LAYER_III" and file.format == "MP3" and file.samplerate >= MP3_LOWEST_RATE
        has_same_length = file.frames == samples_in(audio.stated_duration, audio.sample_rate)
        if has_same_length and (is_mp3 or file.subtype.startswith(LOSSLESS_SUBTYPES)):
            return InPlace(file, audio.path)
        return None

    def read(self, first: int, count: int) -> np.ndarray:
        run_up = min(first, self.run_up)
        try:
            with self.lock:
                self.file.seek(first - run_up)
                channels = self.file.read(run_up + count, "float32", always_2d=True)[run_up:].T
        except soundfile.SoundFileError as error:
            raise InputError(f"is damaged ({error}). Copy or export it again.", self.path) from None
        if channels.shape[1] < count:
            raise InputError("is cut off before its end. Copy or export it again.", self.path)
        return next(mixed(lambda: [list(channels)], self.path))


class Sound:
    """A recording that is read in place if it can be, and is otherwise decoded into the cache once.

    Args:
        path: An audio or video file.
    """

    def __init__(self, path: Path) -> None:
        audio = AudioFile(path)
        in_place = InPlace.of(audio)
        self.source: InPlace | CachedAudio = in_place or cached(path, CACHED_RATE)
        self.sample_rate = audio.sample_rate if in_place else CACHED_RATE
        self.duration = duration_of(self.source.length, self.sample_rate)

    def stretches(self, firsts: np.ndarray, count: int) -> np.ndarray:
        """A row of `count` samples from each of the ascending `firsts`. Outside the recording there is silence."""
        span = int(firsts[-1] - firsts[0]) + count
        if span > 4 * count * len(firsts):
            return np.stack([self._padded(int(first), count) for first in firsts])
        samples = self._padded(int(firsts[0]), span)
        return np.lib.stride_tricks.sliding_window_view(samples, count)[firsts - firsts[0]]

    def clip(self, number: int) -> bytes:
        """The page plays a recording as a row of these WAV files."""
        first = samples_in(number * CLIP_SECONDS - CLIP_MARGIN, self.sample_rate)
        samples = self._padded(first, samples_in(CLIP_SECONDS + 2 * CLIP_MARGIN, self.sample_rate))
        file = io.BytesIO()
        soundfile.write(file, samples.clip(-1, 1), self.sample_rate, "PCM_16", format="WAV")
        return file.getvalue()

    def _padded(self, first: int, count: int) -> np.ndarray:
        samples = np.zeros(count, np.float32)
        start, end = max(first, 0), min(first + count, self.source.length)
        if start < end:
            samples[start - first : end - first] = self.source.read(start, end - start)
        return samples
