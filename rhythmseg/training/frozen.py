"""Training on a frozen encoder: each recording is encoded once, and training windows are cut from its features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from filelock import FileLock

from rhythmseg.audio import cache
from rhythmseg.audio.cache import Excerpt
from rhythmseg.config import Config
from rhythmseg.corpus.recording import Recording
from rhythmseg.detector.windows import batches
from rhythmseg.errors import InputError
from rhythmseg.model import hardware
from rhythmseg.model.assembly import Model
from rhythmseg.model.feature_cache import CachedWindow
from rhythmseg.progress import progress
from rhythmseg.tasks import Task
from rhythmseg.training.windows import Region, TrainingWindows


@dataclass(frozen=True)
class Encoded:
    """The features of some audio, in the overlapping windows that prediction uses too.

    Args:
        first_frames: Where each window starts.
        windows: Their features.
    """

    first_frames: list[int]
    windows: list[CachedWindow]

    def read(self, first: int, count: int) -> np.ndarray:
        """(count, channels). Each frame comes from the window whose middle is nearest, and the last is repeated."""
        ends = [start + window.frames for start, window in zip(self.first_frames, self.windows)]
        mid_overlaps = [(end + next_start) // 2 for end, next_start in zip(ends, self.first_frames[1:])]
        handovers = [0, *mid_overlaps, ends[-1]]
        parts = []
        for start, window, earliest, latest in zip(self.first_frames, self.windows, handovers, handovers[1:]):
            low, high = max(first, earliest), min(first + count, latest)
            if low < high:
                parts.append(_intact(window.read(low - start, high - low)))
        features = np.concatenate(parts)
        return np.pad(features, ((0, count - len(features)), (0, 0)), "edge")


def _intact(features: np.ndarray | None) -> np.ndarray:
    if features is None:
        raise InputError("lost some features during training. Run the command again.", cache.folder())
    return features


class Encoding:
    """Fills the cache of a model's frozen encoder, which validation and testing then read too."""

    def __init__(self, model: Model) -> None:
        assert model.encoder
        self.model = model
        self.encoder = model.encoder
        self.cache = self.encoder.open_cache()
        self.uses_bf16 = hardware.has_bf16(model.device) and not model.config.wants_float32  # As in prediction.

    def of_excerpts(self, excerpts: list[Excerpt]) -> list[Encoded]:
        return [
            self.of_blocks(excerpt.blocks(self.model.task.grid.sample_rate))
            for excerpt in progress(excerpts, "Encoding", unit="recording")
        ]

    def of_blocks(self, blocks: Iterable[np.ndarray]) -> Encoded:
        first_frames, windows = [], []
        frontend = self.model.frontend
        for batch in batches(blocks, self.model.task.windowing, frontend.margin, most_samples=0):
            frames = frontend.power(torch.from_numpy(batch.samples)[None].to(self.model.device))
            for first, start in zip(batch.first_frames, batch.starts):
                first_frames.append(first)
                windows.append(self._stored(frontend.features(frames.narrow(2, start, batch.frames))))
        return Encoded(first_frames, windows)

    @torch.no_grad()
    def _stored(self, samples: torch.Tensor) -> CachedWindow:
        with torch.autocast(samples.device.type, torch.bfloat16, enabled=self.uses_bf16):
            window = self.cache.entry(samples[0])
            with FileLock(window.path.with_suffix(".lock")):
                if window.read() is None:
                    window.write(self.encoder.encode(samples)[0].cpu().numpy())
        return window


class FeatureWindows(TrainingWindows):
    """Training windows as features of the shape (frames, channels), in place of samples.

    Args:
        regions, task, config: As for `TrainingWindows`.
        model: Has the frozen encoder.
        held_out: The recordings to be scored, which are encoded ahead as well.
    """

    def __init__(
        self, regions: list[Region], task: Task, config: Config, model: Model, held_out: list[Recording]
    ) -> None:
        super().__init__(regions, task, config)
        # Of a training recording only its own stretch is heard, since the rest of its file may be held out.
        trained = [Excerpt(each.audio, each.start, each.seconds) for each in self.recordings]
        scored = [Excerpt(each.audio, 0, each.audio.duration) for each in held_out]
        encoded = dict(zip(map(id, self.recordings), Encoding(model).of_excerpts(trained + scored)))
        self.encoded = [encoded[id(region.recording)] for region in regions]

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.float32, np.ndarray]:
        rng = np.random.default_rng([self.seed, number])
        grid = self.task.grid
        chosen = self._choose_region(rng)
        region, truth = self.regions[chosen], self.truths[chosen]
        recording = region.recording

        first = (self._place(region, self.size, rng) - grid.samples(recording.start)) // grid.hop
        features = self.encoded[chosen].read(first, self.task.training_frames)
        start = recording.start + first * grid.frame_seconds
        seconds = min(self.task.training_seconds, recording.end - start)
        target = self._target(truth.segments.near(start, seconds), seconds, truth, start + self.task.training_times)
        return features, np.float32(1), target
