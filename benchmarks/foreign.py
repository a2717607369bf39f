"""How much a model labels in sound that is of none of its classes.

    python benchmarks/foreign.py MODEL applause.flac other-corpus ...

A folder stands for all its audio, or for one split of it if it has a recordings.csv. Plain noise is always added.
"""

import argparse
import csv
import logging
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import rhythmseg
from rhythmseg.audio.stream import AudioFile
from rhythmseg.tables import table

RATE, SECONDS = 44_100, 120


def plain_noises():
    """Made in other ways than the sound that trains the gate."""
    rng = np.random.default_rng(0)
    white = rng.normal(0, 0.02, RATE * SECONDS)
    phase = 2 * np.pi * np.arange(len(white)) / RATE
    yield "silence", np.zeros(len(white))
    yield "dither", rng.integers(-1, 2, len(white)) / 2**15
    yield "hiss", white
    yield "rumble", lfilter([0.1], [1, -0.995], white)
    yield "hum", 0.05 * np.abs(np.sin(50 * phase)) + 0.05 * np.sin(50 * phase) + white / 30
    yield "buzz", 0.05 * np.sin(60 * phase).clip(-0.3, 0.3) + white / 100


def files_of(path, split):
    if path.is_file():
        return [path]
    if not (path / "recordings.csv").exists():
        return [file for file in sorted(path.iterdir()) if file.suffix in (".wav", ".flac", ".opus", ".mp3")]
    with (path / "recordings.csv").open(encoding="utf-8") as index:
        return [path / row["file"] for row in csv.DictReader(index) if row["split"] == split]


def row(name, model, found, seconds):
    if model.kind == "events":
        return [name, f"{seconds / 60:.0f}", len(found), f"{3600 * len(found) / seconds:.0f}"]
    labelled = sum(segment.duration for segment in found)
    return [name, f"{seconds / 60:.0f}", f"{labelled:.0f}", f"{labelled / seconds:.1%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("foreign", type=Path, nargs="*")
    parser.add_argument("--split", default="test")
    parser.add_argument("--minutes", type=float, default=20, help="no further file of a folder is begun after these")
    parser.add_argument("--no-gate", action="store_true", help="as after `tune thresholds.foreign=1`")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    model = rhythmseg.load(args.model)
    if args.no_gate:
        model.thresholds = model.thresholds.changed(foreign=1)

    results = {name: (model.predict(samples, RATE), SECONDS) for name, samples in plain_noises()}
    for path in args.foreign:
        found, seconds = [], 0
        for file in files_of(path, args.split):
            if seconds < 60 * args.minutes:
                sound = AudioFile(file)
                found += model.predict(sound)
                seconds += sound.duration
        results[path.stem] = found, seconds
    everything = [each for found, _ in results.values() for each in found], sum(each[1] for each in results.values())
    header = ["events", "an hour"] if model.kind == "events" else ["seconds labelled", "share"]
    rows = [row(name, model, *result) for name, result in (results | {"all": everything}).items()]
    print(table([["sound", "minutes", *header], *rows]))


if __name__ == "__main__":
    main()
