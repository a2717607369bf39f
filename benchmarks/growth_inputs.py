"""The files that growth.py runs the commands on. Each is made when it is first asked for."""

import functools
import itertools
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import yaml
from measure import RATE, make_audio

from rhythmseg import annotations, runs

RING_ACT_LABELS = 324  # The mean of the Ring's 176 acts.
LOW_RATE = 1000  # Hz. Hours of audio need not fill a disk.
SOURCE_SECONDS = 1800
CLIP_SECONDS = 10
SEEDS = 5


def made_once(make: Callable[..., None]) -> Callable[..., Path]:
    """For a method that fills a path. It then gives that path, which ends with the last of its arguments."""

    @functools.wraps(make)
    def path_of(self: "Inputs", *arguments: Any) -> Path:
        path = self.folder / "-".join(map(str, [make.__name__, *arguments]))
        if not path.exists():
            make(self, path, *arguments)
        return path

    return path_of


class Inputs:
    """Audio is streamed, since a process's peak memory starts from that of the one that launched it.

    Args:
        folder: Where they are written.
        model: The run folder of a model of events.
        corpus: Its recordings, as FLAC and CSV files.
        seed: Another one gives other labels, lengths and noise.
    """

    def __init__(self, folder: Path, model: Path, corpus: Path, seed: int) -> None:
        self.folder, self.model, self.corpus = folder, model, corpus
        self.recordings = sorted(corpus.glob("*.flac"))
        self.rng = np.random.default_rng(seed)

    @made_once
    def encoded(self, path: Path, seconds: int, suffix: str) -> None:
        make_audio(path, self.corpus, seconds)

    def wav(self, seconds: int) -> Path:
        return self._repeated(seconds, ".wav")

    @made_once
    def _repeated(self, path: Path, seconds: int, _: str) -> None:
        """Copying samples is much quicker than decoding more of the corpus."""
        with soundfile.SoundFile(path, "w", RATE, channels=2) as sound:
            for start in range(0, seconds, CLIP_SECONDS):
                sound.write(self._piece(start % SOURCE_SECONDS, min(CLIP_SECONDS, seconds - start)))

    def _piece(self, start: float, seconds: float) -> np.ndarray:
        source = self.encoded(SOURCE_SECONDS, ".wav")
        return soundfile.read(source, round(seconds * RATE), round(start * RATE), dtype="int16")[0]

    @made_once
    def clips(self, folder: Path, count: int) -> None:
        """The audio of `wav`, in files of 10 s."""
        folder.mkdir()
        for number in range(count):
            first_use = number % (SOURCE_SECONDS // CLIP_SECONDS)
            if first_use == number:
                soundfile.write(folder / f"{number}.wav", self._piece(number * CLIP_SECONDS, CLIP_SECONDS), RATE)
            else:
                os.link(folder / f"{first_use}.wav", folder / f"{number}.wav")

    @made_once
    def archive(self, folder: Path, count: int) -> None:
        """Files of 1 to 30 s, in several formats, rates and folders."""
        for number in range(count):
            samples = self._piece(self.rng.uniform(0, SOURCE_SECONDS - 30), 30 ** self.rng.random())
            path = folder / str(number % 7) / f"{number}{self.rng.choice(['.wav', '.flac', '.aiff'])}"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, samples[:, : self.rng.integers(1, 3)], self.rng.choice([32_000, RATE, 48_000]))

    def examples(self) -> Path:
        """The first five labels of the first recording."""
        sound, table = self.recordings[0], self.folder / "examples.csv"
        segments = annotations.read(sound.with_suffix(".csv"))[0].segments[:5]
        if not table.exists():
            shutil.copy(sound, self.folder / "example.flac")
            rows = [f"example.flac,{each.start},{each.end},{each.label}\n" for each in segments]
            table.write_text("".join(["file,start,end,label\n", *rows]), encoding="utf-8")
        return table

    @made_once
    def table(self, path: Path, count: int, _: str) -> None:
        """Labels that are spread over an hour, with the Ring's number of classes."""
        starts = np.sort(self.rng.uniform(0, 3590, count))
        rows = [f"{at:.3f},{at + self.rng.uniform(1, 6):.3f},motif {self.rng.integers(20)}\n" for at in starts]
        path.write_text("".join(rows))

    @made_once
    def acts(self, folder: Path, count: int, annotator: str) -> None:
        """Label files with no audio."""
        folder.mkdir()
        for act in range(count):
            self.table(RING_ACT_LABELS, ".csv").rename(folder / f"{act}.csv")

    @made_once
    def hours(self, folder: Path, count: int) -> None:
        """A corpus of noise, in recordings of half an hour."""
        folder.mkdir()
        for number in range(2 * count):
            self._add_noise(folder / f"{number}.wav", 1800, LOW_RATE, labels=150)

    @made_once
    def snippets(self, folder: Path, count: int) -> None:
        """A corpus of noise, in recordings of 2 to 3 s by 50 performers. Half of them are checked only in part."""
        folder.mkdir()
        for number in range(count):
            self._add_noise(folder / f"{number}.wav", self.rng.uniform(2, 3), 8000, labels=1)
            if number % 2:
                (folder / f"{number}.checked.csv").write_text("start,end,label\n0,1.9,*\n")
        rows = [f"{number}.wav,performer {self.rng.integers(50)}\n" for number in range(count)]
        (folder / "recordings.csv").write_text("".join(["file,performer\n", *rows]))

    def _add_noise(self, path: Path, seconds: float, rate: int, labels: int) -> None:
        soundfile.write(path, self.rng.integers(-999, 999, round(seconds * rate), np.int16), rate)
        starts = np.sort(self.rng.uniform(0, seconds - 1.5, labels))
        rows = [f"{at:.3f},{at + self.rng.uniform(1, 1.5):.3f},motif {self.rng.integers(5)}\n" for at in starts]
        path.with_suffix(".csv").write_text("".join(rows))

    @made_once
    def new_recordings(self, folder: Path, count: int) -> None:
        """The corpus's first ones, a tenth slower, or the model would know them."""
        folder.mkdir()
        for number, path in zip(range(count), itertools.cycle(self.recordings)):
            slower = soundfile.info(path).samplerate * 9 // 10
            with soundfile.SoundFile(folder / f"{number}.wav", "w", slower, soundfile.info(path).channels) as sound:
                for block in soundfile.blocks(path, 2**18, dtype="int16"):
                    sound.write(block)
            shutil.copy(path.with_suffix(".csv"), folder / f"{number}.csv")

    @made_once
    def grid(self, folder: Path, count: int) -> None:
        """Copies of the model's run, as if it had been made with several learning rates and seeds."""
        config = runs.Run(self.model).read(runs.CONFIG)
        for number in range(count):
            run = folder / str(number)
            run.mkdir(parents=True)
            config["seed"], config["optimizer"]["lr"] = number % SEEDS, 0.001 * (1 + number // SEEDS)
            (run / runs.CONFIG).write_text(yaml.safe_dump(config))
            for name in runs.FACTS, runs.METRICS:
                shutil.copy(self.model / name, run)
