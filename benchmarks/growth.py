"""Time each command at its usual size and at ten times that. None may take more than ten times as long."""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from measure import OURS, Cost, make_audio, python

from rhythmseg.tables import table

RING_LABELS, RING_ACTS = 57_104, 176
LOW_RATE = 1000  # Hz. A warm cache is not read before the first step, so it need not fill a disk.
API = """
import sys, soundfile, rhythmseg
rhythmseg.load(sys.argv[1]).predict(*soundfile.read(sys.argv[2], dtype="float32"))
"""
FIRST_STEP = """
import os, sys, rhythmseg.cli, rhythmseg.training.module
rhythmseg.training.module.Learner.training_step = lambda *_: os._exit(0)
rhythmseg.cli.main(sys.argv[1:])
"""


def write_labels(path: Path, count: int, rng: np.random.Generator) -> None:
    """Spread over an hour, with the Ring's number of classes."""
    path.parent.mkdir(exist_ok=True)
    starts = np.sort(rng.uniform(0, 3590, count))
    path.write_text("".join(f"{at:.3f},{at + rng.uniform(1, 6):.3f},motif {rng.integers(20)}\n" for at in starts))


def jobs(model: Path, corpus: Path, folder: Path) -> dict[str, Callable[[int], Cost]]:
    rng = np.random.default_rng(0)

    def one_file(suffix: str, seconds: int) -> Callable[[int], Cost]:
        return lambda n: python(*OURS, "predict", model, make_audio(folder / f"a{suffix}", corpus, seconds * n))

    def many_files(n: int) -> Cost:
        (clips := folder / f"clips{n}").mkdir()
        clip = make_audio(folder / "clip.wav", corpus, 10)
        for number in range(100 * n):
            os.link(clip, clips / f"{number}.wav")
        return python(*OURS, "predict", model, clips, "--output", folder / f"found{n}")

    def labels(n: int) -> Path:
        for act in range(RING_ACTS * n // 10):
            write_labels(folder / f"labels{n}" / f"{act}.csv", RING_LABELS // RING_ACTS, rng)
        return folder / f"labels{n}"

    def score(n: int) -> Cost:
        return python(*OURS, "score", folder / f"labels{n}", folder / f"labels{n}", "--as", "events")

    def first_step(n: int) -> Cost:
        for hour in range(20 * n):
            write_labels(folder / f"hours{n}" / f"{hour}.csv", 300, rng)
            soundfile.write(
                folder / f"hours{n}" / f"{hour}.wav", rng.integers(99, size=3600 * LOW_RATE, dtype="i2"), LOW_RATE
            )
        low = [f"frontend.sample_rate={LOW_RATE}", "frontend.hop=48", "frontend.bins=36"]
        fit = ["-c", FIRST_STEP, "fit", "--config", "events", f"data.root={folder}/hours{n}", *low]
        return [python(*fit, f"run_dir={folder}/run{n}-{state}") for state in ("cold", "warm")][1]

    def tune(n: int) -> Cost:
        (other := folder / f"tuning{n}").mkdir()
        for number, path in enumerate(sorted(corpus.glob("*.flac"))[:n]):
            samples, rate = soundfile.read(path)
            soundfile.write(other / f"{number}.wav", samples, rate * 9 // 10)  # Slower, or it would be a copy.
            shutil.copy(path.with_suffix(".csv"), other / f"{number}.csv")
        return python(*OURS, "tune", model, f"data.root={other}", "--dry-run")

    return {
        "`predict` on a WAV of 10 s": one_file(".wav", 10),
        "`predict` on 100 such files": many_files,
        "`predict` on 6 min of MP3": one_file(".mp3", 360),
        "`predict` on 6 min of M4A": one_file(".m4a", 360),
        "`model.predict` on an array of 6 min": lambda n: python(
            "-c", API, model, make_audio(folder / "a.wav", corpus, 360 * n)
        ),
        "`report` on 6 min": lambda n: python(
            *OURS, "report", model, make_audio(folder / "a.wav", corpus, 360 * n), "--output", folder / f"{n}.html"
        ),
        "`check` on 5,500 labels": lambda n: python(*OURS, "check", labels(n)),
        "`score` on the same": score,
        "`tune` on one recording": tune,
        "`fit` up to its first step on 20 h, with a warm cache": first_step,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a model of events")
    parser.add_argument("corpus", type=Path, help="its corpus, as FLAC and CSV files")
    args = parser.parse_args()
    rows = [["work", "this size", "ten times"], ["`--help`", f"{python(*OURS, '--help').seconds:.2f} s", ""]]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RHYTHMSEG_CACHE"] = f"{folder}/cache"
        for name, job in jobs(args.model, args.corpus, Path(folder)).items():
            rows.append([name, *(f"{cost.seconds:.1f} s, {cost.gigabytes:.2f} GB" for cost in (job(1), job(10)))])
    print(table(rows))


if __name__ == "__main__":
    main()
