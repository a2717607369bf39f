"""Audio decoded and resampled once, on disk, and read back a piece at a time."""

import json
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
import xxhash
from filelock import FileLock

from rhythmseg.audio.stream import BLOCK, AudioFile
from rhythmseg.files import as_json, atomic, write_text
from rhythmseg.timeline.timing import samples_in

SAMPLE_BYTES = 4


def folder() -> Path:
    return Path(os.environ.get("RHYTHMSEG_CACHE") or platformdirs.user_cache_dir("rhythmseg")).absolute()


@dataclass(frozen=True)
class CachedAudio:
    """`digest` is a hash of the decoded sound, so it survives a new name, new tags or another lossless container."""

    file: Path
    duration: float
    digest: str

    def read(self, first: int, count: int) -> np.ndarray:
        """Fewer samples come back at the end. A memory map would make the process grow with the corpus."""
        return np.fromfile(self.file, np.float32, count, offset=first * SAMPLE_BYTES)


@dataclass
class Excerpt:
    """Cached audio as a source for the window loop. It is only ever read at the rate it was cached at."""

    audio: CachedAudio
    start: float
    duration: float

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        first, last = samples_in(self.start, sample_rate), samples_in(self.start + self.duration, sample_rate)
        return (self.audio.read(start, min(BLOCK, last - start)) for start in range(first, last, BLOCK))


def cached(path: Path, sample_rate: int | None) -> CachedAudio:
    """Decode the file unless it is known and unchanged. With no rate, only its length and digest are kept."""
    entry = folder() / "audio" / xxhash.xxh3_128_hexdigest(os.fsencode(path.resolve()))
    facts, samples = entry / "facts.json", entry / f"{sample_rate}.f32"
    status = path.stat()
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    entry.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        known = json.loads(facts.read_text()) if facts.exists() else {}
        if known.get("stamp") != stamp or (sample_rate and not samples.exists()):
            for stale in list(entry.glob("*" if known.get("stamp") != stamp else "*.partial")):
                stale.unlink()
            audio = AudioFile(path)
            if sample_rate:
                with atomic(samples) as file:
                    file.writelines(block.data for block in audio.blocks(sample_rate))
            else:
                deque(audio.blocks(audio.sample_rate), maxlen=0)
            known = {"stamp": stamp, "duration": audio.duration, "digest": audio.digest}
            write_text(facts, as_json(known))
    return CachedAudio(samples, known["duration"], known["digest"])
