"""Timing whole processes, and making the files that they read."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import soundfile

from rhythmseg.audio.stream import SUFFIXES, AudioFile

RATE = 44_100
OURS = ("-m", "rhythmseg")


@dataclass(order=True)
class Cost:
    seconds: float
    gigabytes: float
    printed: str
    cpu_seconds: float


def python(*arguments: object) -> Cost:
    """A new process, from its start to its exit. Linux only, for its peak memory."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        out.seek(0)
        err.seek(0)
        if status:
            sys.exit(err.read())
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e9, out.read(), usage.ru_utime + usage.ru_stime)


def _endless(corpus: Path) -> Iterator[np.ndarray]:
    paths = sorted(path for path in corpus.glob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        sys.exit(f"{corpus} holds no audio files.")
    while True:
        for path in paths:
            yield from filter(len, AudioFile(path).blocks(RATE))


def _stereo(corpus: Path, seconds: float) -> Iterator[np.ndarray]:
    left = round(seconds * RATE)
    for block in _endless(corpus):
        yield np.stack([block[:left], 0.8 * block[:left]])
        left -= len(block)
        if left <= 0:
            return


def make_audio(path: Path, corpus: Path, seconds: float) -> Path:
    """A corpus's recordings, one after the other and over again, in 44.1 kHz stereo."""
    if path.suffix != ".m4a":  # PyAV 19.2 cannot finish a long MP3.
        with soundfile.SoundFile(path, "w", RATE, channels=2) as sound:
            for block in _stereo(corpus, seconds):
                sound.write(block.T)
        return path
    with av.open(path, "w") as file:
        stream = file.add_stream("aac", RATE, {"aac_coder": "fast"}, layout="stereo")
        for block in _stereo(corpus, seconds):
            frame = av.AudioFrame.from_ndarray(block, "fltp", "stereo")
            frame.sample_rate = RATE
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path
