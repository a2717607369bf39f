"""How well copies of a recording are recognised, and whether anything else is taken for one.

    python benchmarks/twins.py CORPUS... [--recordings 8] [--seed 0]

All the corpora go into one index. Copies are made from a few recordings of each, and looked up in it as `test` looks
them up in a model's file. Times are CPU seconds.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr
from tabulate import tabulate

from rhythmseg.audio.cache import cached
from rhythmseg.audio.fingerprint import RATE as FINGERPRINT_RATE
from rhythmseg.audio.fingerprint import SAMPLES_IN_A_WORD, Fingerprint, fingerprint_of
from rhythmseg.audio.recognition import SoundIndex
from rhythmseg.audio.stream import SUFFIXES, AudioFile
from rhythmseg.files import find_files

RATE = 48_000
# Each kind of copy has a suffix, a codec, a sample rate, bits a second and a gain.
COPIES = {
    "MP3, 64 kbit/s": (".mp3", "libmp3lame", 44_100, 64_000, 1),
    "AAC, 64 kbit/s": (".m4a", "aac", 44_100, 64_000, 1),
    "Opus, 32 kbit/s": (".opus", "libopus", 48_000, 32_000, 1),
    "Opus, 16 kbit/s": (".opus", "libopus", 48_000, 16_000, 1),
    "resampled to 8 kHz": (".wav", "pcm_s16le", 8000, 0, 1),
    "20 dB quieter": (".wav", "pcm_s16le", 44_100, 0, 0.1),
}
SECONDS = (60, 10, 5, 2, 1)  # A recording that is shorter loses only its first and last moments.


def read(path: Path) -> np.ndarray:
    return np.concatenate(list(AudioFile(path).blocks(RATE)))


def copy_of(samples: np.ndarray, kind: str, folder: Path) -> Fingerprint:
    suffix, codec, rate, bit_rate, gain = COPIES[kind]
    path = folder / f"copy{suffix}"
    with av.open(path, "w") as container:
        stream: Any = container.add_stream(codec, rate, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(soxr.resample(gain * samples, RATE, rate)[None], "flt", "mono")
        frame.sample_rate = rate
        container.mux(stream.encode(frame) + stream.encode(None))
    audio = AudioFile(path)
    return fingerprint_of(audio.blocks(audio.sample_rate), audio.sample_rate)


def excerpt(samples: np.ndarray, seconds: int, rng: np.random.Generator) -> np.ndarray:
    """From a random place, after up to a second of silence."""
    length = min(seconds * RATE, int(0.9 * len(samples)))
    start = rng.integers(len(samples) - length)
    return np.pad(samples[start : start + length], (rng.integers(RATE), 0))


def show_false_matches(files: list[Path], index: SoundIndex) -> None:
    began, matches = time.process_time(), 0
    for number, path in enumerate(files):
        for other in index.twins_of(cached(path, None).fingerprint(), itself=number):
            print(f"{path} is taken for {files[other]}")
            matches += 1
    hours = sum(cached(path, None).duration for path in files) / 3600
    size = sum(len(sketch.as_text()) for sketch in index.sketches)
    print(f"{len(files)} recordings, {hours:.1f} h: {matches} matches, found in {time.process_time() - began:.1f} s.")
    print(f"A model would store {size / hours / 1000:.0f} kB for each hour.")


def show_alike_clips(files: list[Path], seconds: int) -> None:
    """As if each recording were cut into clips, which are easier to mistake."""
    sources, clips = [], []
    for path in files:
        audio = cached(path, None)
        fingerprint = audio.fingerprint()
        for start in range(0, int(audio.duration) - seconds, seconds):
            sources.append(path)
            clips.append(fingerprint.between(start, start + seconds - SAMPLES_IN_A_WORD / FINGERPRINT_RATE))
    index = SoundIndex([clip.sketch() for clip in clips])
    pairs = set()
    for number, clip in enumerate(clips):
        for twin in index.twins_of(clip, itself=number):
            if sources[twin] != sources[number]:
                pairs.add((min(number, twin), max(number, twin)))
    folders = Counter(sources[first].parent.name for first, _ in pairs)
    print(f"{len(clips)} clips of {seconds} s: {len(pairs)} pairs from different recordings match. {dict(folders)}")


def show_cost(files: list[Path]) -> None:
    decoding = fingerprinting = hours = 0.0
    for path in files:
        began = time.process_time()
        audio = AudioFile(path)
        blocks = list(audio.blocks(audio.sample_rate))
        decoded = time.process_time()
        fingerprint_of(blocks, audio.sample_rate)
        decoding += decoded - began
        fingerprinting += time.process_time() - decoded
        hours += audio.duration / 3600
    print(f"An hour takes {decoding / hours:.1f} s to decode, and {fingerprinting / hours:.1f} s to fingerprint.")


def show_recall(files: list[Path], chosen: list[int], index: SoundIndex, rng: np.random.Generator) -> None:
    found: Counter[tuple[str, int]] = Counter()
    mistaken: Counter[int] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for number in chosen:
            samples = read(files[number])
            for kind in COPIES:
                for seconds in SECONDS:
                    twins = index.twins_of(copy_of(excerpt(samples, seconds, rng), kind, Path(folder)))
                    found[kind, seconds] += number in twins
                    mistaken[seconds] += bool(twins - {number})
                    for other in twins - {number}:
                        print(f"{seconds} s of {files[number]} are taken for {files[other]}")
    rows = [[kind, *(found[kind, seconds] for seconds in SECONDS)] for kind in COPIES]
    rows.append(["taken for another recording", *(mistaken[seconds] for seconds in SECONDS)])
    print(tabulate(rows, [f"found, of {len(chosen)}", *(f"{seconds} s" for seconds in SECONDS)], "github"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--recordings", type=int, default=8, help="of each corpus, to make copies from")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    files: list[Path] = []
    chosen: list[int] = []
    for corpus in arguments.corpora:
        own = find_files(corpus, SUFFIXES)
        chosen += (len(files) + rng.permutation(len(own))[: arguments.recordings]).tolist()
        files += own
    index = SoundIndex([cached(path, None).fingerprint().sketch() for path in files])
    show_false_matches(files, index)
    if chosen:
        for seconds in 2, 10, 30:
            show_alike_clips(files, seconds)
        show_cost([files[number] for number in chosen])
        show_recall(files, chosen, index, rng)


if __name__ == "__main__":
    main()
