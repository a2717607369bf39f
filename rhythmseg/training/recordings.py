"""Whole recordings, as the batches of validation, test and prediction."""

import math
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DataLoader, Dataset, DistributedSampler

from rhythmseg.corpus.recording import Recording
from rhythmseg.timeline.segments import Segment
from rhythmseg.training.processes import rank_and_world


class RecordingBatch:
    """One recording, or none for a process that has run out. It is no dataclass, since Lightning copies those."""

    def __init__(self, recording: Recording | None) -> None:
        self.recording = recording


class Prediction:
    """What `trainer.predict` gives for each recording.

    Args:
        file: The recording's name in its corpus.
        segments: What the model finds in it.
    """

    def __init__(self, file: str, segments: list[Segment]) -> None:
        self.file = file
        self.segments = segments

    def __repr__(self) -> str:
        return f"Prediction({self.file!r}, {len(self.segments)} segments)"


class WholeRecordings(Dataset):
    def __init__(self, recordings: list[Recording]) -> None:
        self.recordings = recordings

    def __len__(self) -> int:
        return len(self.recordings)

    def __getitem__(self, number: int) -> RecordingBatch:
        return RecordingBatch(self.recordings[number] if number < len(self.recordings) else None)


class EachOnce(DistributedSampler):
    """Lightning's own sampler would repeat recordings to even out the processes, and so skew the scores.

    Args:
        dataset: The recordings.
        evened_out: Give every process equally many steps, which DDP needs, by adding empty batches.
    """

    def __init__(self, dataset: WholeRecordings, evened_out: bool) -> None:
        super().__init__(dataset, num_replicas=1, rank=0, shuffle=False)
        rank, world = rank_and_world()
        count = math.ceil(len(dataset) / world) * world if evened_out else len(dataset)
        self.numbers = range(rank, count, world)

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[int]:
        return iter(self.numbers)


def recording_loader(recordings: list[Recording], evened_out: bool = True) -> DataLoader:
    dataset = WholeRecordings(recordings)
    return DataLoader(dataset, batch_size=None, sampler=EachOnce(dataset, evened_out))


def recordings_of(loader: Any) -> list[Recording]:
    """All that a loader holds, in whichever process."""
    dataset = getattr(loader, "dataset", None)
    if not isinstance(dataset, WholeRecordings):
        raise TypeError("Scores are of whole recordings, so they need one loader from a DataModule of rhythmseg.")
    return dataset.recordings
