"""Random windows of waveform for training, with their targets drawn on the fly."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from torch.utils.data import Dataset, DistributedSampler

from rhythmseg.config import Config
from rhythmseg.corpus.recording import Recording
from rhythmseg.tasks import Task
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.stretches import Stretches
from rhythmseg.training.processes import rank_and_world

SHORTEST_SPLICE = 0.1  # Of a window.


@dataclass(frozen=True)
class Region:
    """Where windows come from. A window holds a moment of the region, and stays within the annotated stretch.

    Args:
        recording: The audio and its labels.
        start, end: In seconds.
        weight: How often it is drawn, against the other regions.
    """

    recording: Recording
    start: float
    end: float
    weight: float


def equal_for_each_label(regions: list[Region], labels: list[str]) -> list[Region]:
    """The regions, reweighted so that those of each label weigh 1 in all."""
    totals: dict[str, float] = defaultdict(float)
    for region, label in zip(regions, labels):
        totals[label] += region.weight
    return [replace(region, weight=region.weight / totals[label]) for region, label in zip(regions, labels)]


@dataclass(frozen=True)
class Truth:
    """What is known of one recording.

    Args:
        segments: Its sections or events.
        known: For each class, the time in which it is decided. None if the whole recording is checked.
    """

    segments: Intervals
    known: list[Stretches] | None

    @staticmethod
    def of(recording: Recording, labels: list[str]) -> "Truth":
        known = [recording.known_time(label) for label in labels] if recording.is_checked_in_parts else None
        return Truth(Intervals.of(recording.segments, labels), known)


class TrainingWindows(Dataset):
    """Window number n depends on the seed and on n alone, so processes never share one and a resumed run loses none.

    Args:
        regions: Where the windows come from.
        task: Sets their length, and draws their targets.
        config: Has the seed and the augmentation.
    """

    def __init__(self, regions: list[Region], task: Task, config: Config) -> None:
        self.regions = regions
        self.task = task
        self.seed = config.seed
        self.augment = config.augment
        weights = np.array([region.weight for region in regions])
        self.cumulative_shares = weights.cumsum() / weights.sum()
        recordings = {id(region.recording): region.recording for region in regions}
        self.recordings = list(recordings.values())
        truths = {key: Truth.of(recording, task.labels) for key, recording in recordings.items()}
        self.truths = [truths[id(region.recording)] for region in regions]
        self.size = self._samples_at(self.augment.tempo)  # Enough for the fastest tempo.

    def __len__(self) -> int:
        """As many as hold the audio once, for a sampler that asks. Higher numbers give further windows."""
        return math.ceil(sum(recording.seconds for recording in self.recordings) / self.task.training_seconds)

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.float32, np.ndarray]:
        """Samples, the rate at which to play them, and the target that then holds."""
        rng = np.random.default_rng([self.seed, number])
        grid = self.task.grid
        chosen = self._choose_region(rng)
        region, truth = self.regions[chosen], self.truths[chosen]
        rate = self.augment.tempo ** rng.uniform(-1, 1)
        played = self._samples_at(rate)

        first = self._place(region, played, rng)
        available = grid.samples(region.recording.end) - first
        samples = region.recording.audio.read(first, max(1, min(self.size, available)))
        seconds = grid.sample_seconds(len(samples))
        labels = truth.segments.near(grid.sample_seconds(first), seconds)
        times = grid.sample_seconds(first) + self.task.training_times * rate  # Of each frame, in the recording.
        if rng.random() < self.augment.splice:
            labels = self._splice(samples, labels, times, region.recording, truth.segments, played, rng)
        target = self._target(labels.played_at(rate), seconds / rate, truth, times)
        return self.task.windowing.pad(samples, self.size), np.float32(rate), target  # Apple's GPU has no float64.

    def _choose_region(self, rng: np.random.Generator) -> int:
        return min(int(self.cumulative_shares.searchsorted(rng.random())), len(self.regions) - 1)

    def _target(self, labels: Intervals, seconds: float, truth: Truth, times: np.ndarray) -> np.ndarray:
        """With what nobody has checked marked as unknown. `times` are those of the frames in the recording."""
        target = self.task.target(labels, seconds)
        if truth.known is None:
            return target
        return self.task.mark_unknown(target, np.stack([known.hold(times) for known in truth.known]))

    def _samples_at(self, rate: float) -> int:
        return math.ceil(self.task.training_frames * rate) * self.task.grid.hop

    def _place(self, region: Region, size: int, rng: np.random.Generator) -> int:
        """The first sample of a window that holds a random moment of the region, at a random place."""
        to_samples = self.task.grid.samples
        start, end = to_samples(region.start), to_samples(region.end)
        earliest, latest = to_samples(region.recording.start), to_samples(region.recording.end) - size
        moment = int(rng.integers(start, max(end, start + 1)))
        lowest = max(earliest, moment - size + 1)
        highest = max(earliest, min(moment, latest))
        return int(rng.integers(lowest, highest + 1))

    def _splice(
        self,
        samples: np.ndarray,
        labels: Intervals,
        times: np.ndarray,
        recording: Recording,
        truth: Intervals,
        played: int,
        rng: np.random.Generator,
    ) -> Intervals:
        """Cut to elsewhere in the recording, and perhaps back. That changes the music, but not the players or the room.

        `samples` and their frames' `times` are changed in place, and the new labels are returned.
        """
        grid = self.task.grid
        earliest, latest = grid.samples(recording.start), grid.samples(recording.end) - len(samples)
        cut = int(rng.uniform(0.1, 0.9) * min(played, len(samples)))
        elsewhere = int(rng.integers(earliest, max(earliest, latest) + 1))
        length = min(len(samples) - cut, int(played * SHORTEST_SPLICE ** rng.random()))
        piece = recording.audio.read(elsewhere + cut, length)
        samples[cut : cut + len(piece)] = piece

        seconds = grid.sample_seconds(len(samples))
        start, end = grid.sample_seconds(cut), grid.sample_seconds(cut + len(piece))
        into_window = times - times[0]
        is_inserted = (start <= into_window) & (into_window < end)
        times[is_inserted] = grid.sample_seconds(elsewhere) + into_window[is_inserted]
        inserted = truth.near(grid.sample_seconds(elsewhere), seconds).clipped(start, end)
        return Intervals.join([labels.clipped(0, start), inserted, labels.clipped(end, seconds)])


class WindowNumbers(DistributedSampler):
    """This process's window numbers for one epoch. As a DistributedSampler, Lightning leaves it in place.

    Args:
        batch_size: Windows in each batch.
        batches: Batches in an epoch.
        batches_done: Says how far training has come, or None if no Trainer is known.
    """

    def __init__(self, batch_size: int, batches: int, batches_done: Callable[[], int | None]) -> None:
        super().__init__(range(batch_size * batches), num_replicas=1, rank=0)  # type: ignore[arg-type]
        self.batch_size = batch_size
        self.batches = batches
        self.batches_done = batches_done
        self.next_batch = 0

    def __iter__(self) -> Iterator[int]:
        rank, world = rank_and_world()
        done = self.batches_done()
        start = self.next_batch if done is None else done
        self.next_batch = start + self.batches
        for batch in range(start, start + self.batches):
            first = (batch * world + rank) * self.batch_size
            yield from range(first, first + self.batch_size)
