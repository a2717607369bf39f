"""Audio decoded and resampled once, on disk, and read back a piece at a time.

All that is read from the cache is checked against a checksum as it is read, and made again if it is damaged.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import platformdirs
import xxhash
from filelock import FileLock

from rhythmseg.audio import sample_file, sealed
from rhythmseg.audio.fingerprint import Fingerprint, Fingerprinter
from rhythmseg.audio.stream import BLOCK, AudioFile, resampled
from rhythmseg.errors import InputError
from rhythmseg.timeline.timing import samples_in

VERSION = 2  # Raise it when a file would decode differently, or when an entry changes its form.
Found = TypeVar("Found")


def folder() -> Path:
    return Path(os.environ.get("RHYTHMSEG_CACHE") or platformdirs.user_cache_dir("rhythmseg")).absolute()


@dataclass(frozen=True)
class CachedAudio:
    """The sound of the file `source`, as `length` samples at `sample_rate`, in the cache's folder `entry`.

    `digest` is a hash of the decoded sound, so it survives a new name, new tags or another lossless container.
    """

    source: Path
    entry: Path
    stamp: str
    sample_rate: int | None
    length: int
    duration: float
    digest: str

    def read(self, first: int, count: int) -> np.ndarray:
        """Fewer samples come back at the end."""
        count = min(count, self.length - first)
        if count <= 0:
            return np.zeros(0, np.float32)
        path = _samples_path(self.entry, self.sample_rate)
        return self._intact(lambda: sample_file.read(path, first, count, f"{self.stamp} {self.sample_rate}"))

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(*self._intact(lambda: sealed.read_arrays(self.entry / "fingerprint.npz", self.stamp)))

    def _intact(self, read: Callable[[], Found | None]) -> Found:
        """`read` gives None for what is damaged."""
        if (found := read()) is not None:
            return found
        with _lock(self.entry):
            if _stamp(self.source) != self.stamp:
                raise InputError("has changed while it was in use. Run the command again.", self.source)
            if read() is None:  # Another process may have mended it meanwhile.
                _decode(self.source, self.entry, self.stamp, self.sample_rate)
            if (found := read()) is None:
                raise InputError("does not keep what is written to it. Point RHYTHMSEG_CACHE elsewhere.", folder())
        return found


@dataclass
class Excerpt:
    """Cached audio as a source for the window loop. It is only ever read at the rate it was cached at."""

    audio: CachedAudio
    start: float
    duration: float

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        if sample_rate != self.audio.sample_rate:
            rates = f"was loaded at {self.audio.sample_rate} Hz, but the model needs {sample_rate} Hz"
            raise InputError(f"{rates}. Load it with the model's frontend.sample_rate.", self.audio.source)
        first, last = samples_in(self.start, sample_rate), samples_in(self.start + self.duration, sample_rate)
        return (self.audio.read(start, min(BLOCK, last - start)) for start in range(first, last, BLOCK))


def cached(path: Path, sample_rate: int | None) -> CachedAudio:
    """Decode the file unless it is known and unchanged. With no rate, its samples are not kept."""
    entry = folder() / "audio" / xxhash.xxh3_128_hexdigest(os.fsencode(path.resolve()))
    stamp = _stamp(path)
    with _lock(entry):
        facts = sealed.read_json(entry / "facts.json", stamp)
        if facts is None or not _has_samples(entry, facts, sample_rate):
            facts = _decode(path, entry, stamp, sample_rate)
    length = facts["lengths"].get(str(sample_rate), 0)
    return CachedAudio(path.absolute(), entry, stamp, sample_rate, length, facts["duration"], facts["digest"])


def _lock(entry: Path) -> FileLock:
    entry.mkdir(parents=True, exist_ok=True)
    return FileLock(entry.with_suffix(".lock"))


def _samples_path(entry: Path, sample_rate: int | None) -> Path:
    return entry / f"{sample_rate}.f32"


def _stamp(path: Path) -> str:
    """It changes with the file and with the way in which files are decoded, and every checksum depends on it."""
    status = path.stat()
    return f"{VERSION} {os.fsencode(path.resolve())!r} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _has_samples(entry: Path, facts: dict[str, Any], sample_rate: int | None) -> bool:
    if sample_rate is None:
        return True
    length = facts["lengths"].get(str(sample_rate))
    return length is not None and sample_file.has_length(_samples_path(entry, sample_rate), length)


def _decode(path: Path, entry: Path, stamp: str, sample_rate: int | None) -> dict[str, Any]:
    """Writes the entry, keeping its samples at other rates if the file is unchanged, and returns its facts."""
    known = sealed.read_json(entry / "facts.json", stamp)
    for stale in list(entry.glob("*.partial" if known else "*")):
        stale.unlink()
    lengths = known["lengths"] if known else {}
    audio = AudioFile(path)
    fingerprinter = Fingerprinter(audio.sample_rate)
    blocks = fingerprinter.passing(audio.blocks(audio.sample_rate))
    if sample_rate:
        blocks = resampled(blocks, audio.sample_rate, sample_rate)
        key = f"{stamp} {sample_rate}"
        lengths[str(sample_rate)] = sample_file.write(_samples_path(entry, sample_rate), blocks, key)
    else:
        deque(blocks, maxlen=0)
    fingerprint = fingerprinter.result()
    arrays = [fingerprint.words, fingerprint.firm, fingerprint.weakest]
    sealed.write_arrays(entry / "fingerprint.npz", arrays, stamp)
    facts = {"duration": audio.duration, "digest": audio.digest, "lengths": lengths}
    sealed.write_json(entry / "facts.json", facts, stamp)
    return facts
