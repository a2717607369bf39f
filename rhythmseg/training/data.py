"""LightningDataModules that hand out random windows of waveform, with targets drawn on the fly."""

import math
import signal
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from rhythmseg.config import Config
from rhythmseg.corpus import Recording, load_corpus, split_and_check, stop_on_errors
from rhythmseg.corpus.demo import demo_corpus
from rhythmseg.corpus.splits import keep_earlier_split
from rhythmseg.errors import InputError, some
from rhythmseg.model.hardware import my_share
from rhythmseg.progress import log
from rhythmseg.tasks import TASKS, Task
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment

FEWEST_EPOCH_STEPS = 50
SHORTEST_SPLICE = 0.1  # Of a window.
# A window's centre is drawn from the segment, and its audio stays within the recording's annotated stretch.
Span = tuple[Recording, Segment]


class Windows(Dataset):
    """Window number n depends on the seed and on n alone, so ranks never share one and a resumed run loses none."""

    def __init__(self, spans: list[Span], weights: np.ndarray, task: Task, config: Config) -> None:
        self.spans, self.task, self.seed, self.augment = spans, task, config.seed, config.augment
        self.shares = weights.cumsum() / weights.sum()
        recordings = {id(recording): recording for recording, _ in spans}
        truths = {key: Intervals.of(recording.segments, task.labels) for key, recording in recordings.items()}
        self.span_truths = [truths[id(recording)] for recording, _ in spans]
        self.size = math.ceil(task.training_frames * self.augment.tempo) * task.grid.hop  # Enough for any tempo.

    def __getitem__(self, number: int) -> tuple[np.ndarray, float, np.ndarray]:
        """Samples, the rate at which to play them, and the target that then holds."""
        rng, grid = np.random.default_rng([self.seed, number]), self.task.grid
        chosen = min(int(self.shares.searchsorted(rng.random())), len(self.spans) - 1)
        (recording, span), truth = self.spans[chosen], self.span_truths[chosen]
        rate = self.augment.tempo ** rng.uniform(-1, 1)
        size = math.ceil(self.task.training_frames * rate) * grid.hop
        earliest, latest = grid.samples(recording.start), grid.samples(recording.end)
        first = self.place(grid.samples(span.start), grid.samples(span.end), earliest, latest, size, rng)
        samples = recording.audio.read(first, max(1, min(self.size, latest - first)))
        seconds = grid.sample_seconds(len(samples))
        nearby = truth.near(grid.sample_seconds(first), seconds)
        if rng.random() < self.augment.splice:
            # A cut to elsewhere in the recording, and perhaps back, changes the music but not the players or the room.
            cut = int(rng.uniform(0.1, 0.9) * min(size, len(samples)))
            other = int(rng.integers(earliest, max(earliest, latest - len(samples)) + 1))
            piece = recording.audio.read(
                other + cut, min(len(samples) - cut, int(size * SHORTEST_SPLICE ** rng.random()))
            )
            samples[cut : cut + len(piece)] = piece
            start, end = grid.sample_seconds(cut), grid.sample_seconds(cut + len(piece))
            inserted = truth.near(grid.sample_seconds(other), seconds).clipped(start, end)
            nearby = Intervals.join([nearby.clipped(0, start), inserted, nearby.clipped(end, seconds)])
        nearby = replace(nearby, start=nearby.start / rate, end=nearby.end / rate)
        return self.task.fill(samples, self.size), rate, self.task.target(nearby, seconds / rate)

    @staticmethod
    def place(start: int, end: int, earliest: int, latest: int, size: int, rng: np.random.Generator) -> int:
        """The first sample of a window that holds a random moment of the span, at a random place."""
        moment = int(rng.integers(start, max(end, start + 1)))
        return int(rng.integers(max(earliest, moment - size + 1), max(earliest, min(moment, latest - size)) + 1))


class CorpusDataModule(LightningDataModule):
    """Loads, checks and splits the corpus. Subclasses say where training windows come from."""

    task: Task  # Set once the labels have given the model its shape.

    def __init__(self, config: Config, earlier_split: dict[str, str]) -> None:
        super().__init__()
        self.config, kind = config, TASKS[config.task].kind
        if config.data.root is None:
            log.info(
                "No data.root is given, so this run uses synthetic demo audio. Its scores say nothing about music."
            )
        root = Path(config.data.root).expanduser() if config.data.root else demo_corpus(config.data.demo, kind)
        self.corpus = load_corpus(replace(config.data, root=str(root)), kind, config.frontend.sample_rate)
        is_kept = keep_earlier_split(self.corpus, earlier_split)
        split_and_check(self.corpus, replace(config.data, split=None, fold=None) if is_kept else config.data)
        for sentence in self.corpus.grouping():
            log.info(sentence)
        for part in "train", "val":
            if self.corpus.part(part) and not any(each.annotated for each in self.corpus.part(part)):
                self.corpus.fail(InputError(f"the {part} split has no labels. Label more, or change the split.", root))
        stop_on_errors(self.corpus)
        self.labelled = [(each, segment) for each in self.corpus.part("train") for segment in each.annotated]

    @cached_property
    def training_labels(self) -> Intervals:
        return Intervals.of([segment for _, segment in self.labelled], self.corpus.labels)

    def spans(self) -> tuple[list[Span], np.ndarray]:
        """Where windows come from, and how often."""
        raise NotImplementedError

    def labelled_spans(self, weights: np.ndarray) -> np.ndarray:
        """`weights` for the labelled spans, scaled under `data.balanced` so that every class is drawn equally."""
        _, classes = np.unique([segment.label for _, segment in self.labelled], return_inverse=True)
        return weights / np.bincount(classes, weights)[classes] if self.config.data.balanced else weights

    def use(self, task: Task) -> None:
        self.task = task
        _check_lengths(self.training_labels, task, self.config)
        task.fit(self.training_labels)

    def epoch_steps(self, world_size: int) -> int:
        """As many as hear the training audio once. Validation follows each epoch."""
        seconds = sum(recording.seconds for recording in self.corpus.part("train"))
        windows = seconds / self.task.training_seconds / self.config.data.batch_size / world_size
        return max(FEWEST_EPOCH_STEPS, math.ceil(windows))

    def train_dataloader(self) -> DataLoader:
        assert self.trainer
        on_gpu = self.trainer.strategy.root_device.type == "cuda"
        workers = self.config.data.workers
        return DataLoader(
            Windows(*self.spans(), self.task, self.config),
            batch_sampler=Batches(self),
            num_workers=(4 if on_gpu else 0) if workers is None else workers,
            worker_init_fn=_leave_signals_to_the_parent,
            pin_memory=on_gpu,
        )

    def val_dataloader(self) -> list[list[int]]:
        """Numbers of recordings. DDP needs equally many steps on each rank, so some may be empty."""
        assert self.trainer
        count = len(self.corpus.part("val"))
        mine = [[number] for number in my_share(range(count))]
        steps = mine + [[]] * (math.ceil(count / self.trainer.world_size) - len(mine))
        return DataLoader(steps, batch_size=None)  # type: ignore[arg-type, return-value]


class PansoriMaskDataModule(CorpusDataModule):
    """Windows over labelled time, for any corpus of sections."""

    def spans(self) -> tuple[list[Span], np.ndarray]:
        return self.labelled, self.labelled_spans(np.array([segment.duration for _, segment in self.labelled]))


class PansoriClipDataModule(CorpusDataModule):
    """Each section, or each file in a class's folder, is one clip, as in the paper."""

    def spans(self) -> tuple[list[Span], np.ndarray]:
        clips = [(replace(each, start=s.start, end=s.end, segments=[s]), s) for each, s in self.labelled]
        return clips, self.labelled_spans(np.ones(len(clips)))


class WagnerRingDataModule(CorpusDataModule):
    """Windows from anywhere, since unlabelled time is a negative. For the Ring or any other corpus of events."""

    def spans(self) -> tuple[list[Span], np.ndarray]:
        whole = [(each, Segment(each.start, each.end, "")) for each in self.corpus.part("train")]
        weights = np.array([span.duration for _, span in whole])
        if not self.config.data.balanced:
            return whole, weights
        on_events = self.labelled_spans(np.ones(len(self.labelled)))  # Half of the windows, so negatives remain.
        return whole + self.labelled, np.concatenate([weights / weights.sum(), on_events / on_events.sum()])


def data_module(config: Config, earlier_split: dict[str, str]) -> CorpusDataModule:
    of_sections = PansoriClipDataModule if config.task == "clip" else PansoriMaskDataModule
    return (WagnerRingDataModule if TASKS[config.task].kind == "events" else of_sections)(config, earlier_split)


class Batches:
    """Window numbers without end, from wherever training stands."""

    def __init__(self, data: CorpusDataModule) -> None:
        assert data.trainer
        self.trainer, self.size = data.trainer, data.config.data.batch_size

    def __iter__(self) -> Iterator[list[int]]:
        batch = self.trainer.global_step * self.trainer.accumulate_grad_batches
        while True:
            first = (batch * self.trainer.world_size + self.trainer.global_rank) * self.size
            yield list(range(first, first + self.size))
            batch += 1


def _leave_signals_to_the_parent(worker: int) -> None:
    """Ctrl-C and schedulers signal every process, and the parent still needs its workers until it has saved."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)


def _check_lengths(training: Intervals, task: Task, config: Config) -> None:
    (shortest, longest), lengths = task.label_seconds, training.end - training.start
    typical = float(np.median(lengths))
    keys = (
        "window.seconds and window.stride"
        if config.task == "clip"
        else "frontend.hop, window.seconds and window.stride"
    )
    if not shortest <= typical <= longest:
        too, change, limit = ("short", "Lower", shortest) if typical < shortest else ("long", "Raise", longest)
        factor = 2 ** math.ceil(math.log2(max(typical / limit, limit / typical)) + 1)
        raise InputError(
            f"the labels typically last {typical:.3g} s, far too {too} for this config, whose limit is {limit:.3g} s. "
            f"{change} {keys} by a factor of about {factor}, or use another config."
        )
    medians = {task.labels[label]: np.median(lengths[training.label == label]) for label in np.unique(training.label)}
    if odd := [label for label, median in medians.items() if not shortest <= median <= longest]:
        log.warning(f"warning: the labels of {some(odd)} are too short or too long to be found well. See {keys}.")
