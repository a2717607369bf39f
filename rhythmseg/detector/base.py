"""The interface of whatever finds sections or events, and the only loop over a recording's windows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from rhythmseg.audio.stream import AudioFile, Samples, Source
from rhythmseg.config import Config
from rhythmseg.detector.decoders import Decoder, Summary
from rhythmseg.detector.history import History
from rhythmseg.detector.silence import Silence
from rhythmseg.detector.windows import Batch, batches
from rhythmseg.errors import InputError, located
from rhythmseg.progress import progress, warn
from rhythmseg.timeline.evidence import DEFAULTS, Evidence, Frames, Thresholds
from rhythmseg.timeline.intervals import UNLABELLED, Intervals
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.timing import DECIMALS

Summarised = tuple[Batch, list[np.ndarray]]
NOTABLE_FOREIGN = 0.25


class Detector(ABC):
    """Finds sections or events in audio of any length. A subclass says what it makes of a few windows.

    Args:
        config: The settings that it was made with.
        decoder: Its labels, its windows, and how the windows' summaries become segments.
        thresholds: Those that decoding uses. By default, the same untuned ones for every class.
        history: The recordings that it has met, so that none of them can flatter a score.
    """

    margin = 0  # Samples on either side of a window that its first and last frames depend on.
    batch_samples = 2**20  # Enough to keep a device busy, while memory stays flat.
    parameter_count = 0
    float32 = False  # Set it to do without bfloat16, where that would be used.

    def __init__(
        self, config: Config, decoder: Decoder, thresholds: Thresholds | None = None, history: History | None = None
    ) -> None:
        self.config = config
        self.decoder = decoder
        self.labels = decoder.labels
        self.kind = decoder.kind
        self.grid = decoder.windowing.grid
        self.thresholds = thresholds or Thresholds.shared(len(self.labels))
        self.history = history or History()
        # For scoring only: the classes that a test's `data.labels` joins to others, or leaves out.
        self.regrouping: dict[str, str | None] = {}

    @abstractmethod
    def summarise(self, batch: Batch) -> list[np.ndarray]:
        """For each window of the batch, the rows that the decoder merges. Several threads may call this at once."""

    @abstractmethod
    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `rhythmseg.load` opens."""

    @abstractmethod
    def checksum(self) -> str:
        """Equal for two detectors only if they give the same evidence."""

    def to(self, device: Any) -> Self:
        """Move to another device, if this detector can use one."""
        return self

    @property
    def runs_on(self) -> str:
        """The device and the precision, in words."""
        return "the CPU in float32"

    @property
    def batch_seconds(self) -> float:
        """A shorter recording makes a single batch."""
        windowing = self.decoder.windowing
        return windowing.seconds + (windowing.per_batch(self.batch_samples) - 1) * windowing.stride_seconds

    def map_batches(self, work: Callable[[Batch], Summarised], queue: Iterable[Batch]) -> Iterator[Summarised]:
        """Results in order. A subclass may work on several batches side by side."""
        return map(work, queue)

    def evidence(self, audio: Any, sample_rate: int | None = None) -> Evidence:
        """Frame probabilities or scored candidates for a file, or for an array of samples at `sample_rate`."""
        return self.evidence_from(_as_source(audio, sample_rate))

    def evidence_from(self, source: Source) -> Evidence:
        """Validation, testing, tuning and prediction all run through this loop."""
        silence = Silence(self.grid.sample_rate)
        heeds_silence = self.kind == "events" and bool(self.history.audible_labels)
        blocks = source.blocks(self.grid.sample_rate)
        if heeds_silence:
            blocks = silence.passing(blocks)
        queue = batches(blocks, self.decoder.windowing, self.margin, self.batch_samples)
        frames = 1

        def summaries() -> Iterator[Summary]:
            nonlocal frames
            is_one_step = 0 < source.duration < self.batch_seconds
            with progress(
                None, "Listening", is_shown=not is_one_step, total=round(source.duration) or None, unit="s"
            ) as bar:
                for batch, rows in self.map_batches(lambda batch: (batch, self.summarise(batch)), queue):
                    yield from map(Summary, batch.first_frames, rows)
                    frames = max(frames, batch.end_frame)
                    bar.update(int(frames * self.grid.frame_seconds) - bar.n)

        gathered = self.decoder.gather(summaries())
        evidence = self.decoder.as_evidence(gathered, frames, source.duration)
        if heeds_silence:
            return silence.cleared(evidence, np.isin(self.labels, self.history.audible_labels))
        return evidence

    def predict(self, audio: Any, sample_rate: int | None = None, threshold: float | None = None) -> list[Segment]:
        """Segments in order of start. With a `threshold`, they are those that reach this confidence."""
        thresholds = self.thresholds_for(threshold)
        evidence = self.evidence(audio, sample_rate)
        found = self.decoder.decode(evidence, thresholds)
        self._tell_of_foreign_sound(evidence, found, thresholds, _path_of(audio))
        if self.kind == "sections" and threshold:
            found = found[found.confidence >= threshold]
        return found.segments(self.labels)

    def _tell_of_foreign_sound(
        self, evidence: Evidence, found: Intervals, thresholds: Thresholds, file: Path | None
    ) -> None:
        """Or else a recording that is merely unlike the training set would seem to hold little."""
        if evidence.foreign is None:
            return
        if self.kind == "sections":
            what, share = "the time", 1 - (found.end - found.start).sum() / max(evidence.duration, 1e-9)
        else:
            in_any_sound = len(self.decoder.decode(evidence, thresholds.changed(foreign=1)))
            what, share = f"{in_any_sound} possible events", (in_any_sound - len(found)) / max(in_any_sound, 1)
        if share > NOTABLE_FOREIGN:
            cause = f"{share:.0%} of {what} got no label, since the sound is unlike the training recordings."
            remedy = "If it is your music, label some of it, and train or `tune` with that."
            warn(located(f"{cause} {remedy}", file, None))

    def classify(self, audio: Any, sample_rate: int | None = None) -> Segment | None:
        """One label for the whole recording: the class with the highest mean probability. None for foreign sound.

        Its confidence is that mean, in which foreign sound counts as 0. Validation has nothing to calibrate it on.
        """
        self.check_can_classify()
        frames = self.evidence(audio, sample_rate)
        assert isinstance(frames, Frames)
        is_labelled = np.ones(len(frames.probabilities), bool)
        if frames.foreign is not None:
            sections = self.decoder.decode(frames, self.thresholds)
            is_labelled = sections.label_at(frames.times) != UNLABELLED
        if not is_labelled.any():
            return None
        mean = frames.probabilities.mean(0, dtype=np.float64, where=is_labelled[:, None])
        confidence = round(float(mean.max() * is_labelled.mean()), DECIMALS)
        return Segment(0.0, frames.duration, self.labels[mean.argmax()], confidence)

    def check_can_classify(self) -> None:
        if self.kind != "sections":
            raise InputError("this model finds events, so it cannot give one label for a whole recording.")

    def examples_in(self, sound: AudioFile) -> list[Segment]:
        """The examples that it was given in this sound, which has been read. Finding those again is no success."""
        return []

    def thresholds_for(self, threshold: float | None) -> Thresholds:
        """The tuned thresholds, or one confidence for all classes if it is given."""
        if threshold is None:
            return self.thresholds
        if not 0 <= threshold <= 1:
            raise InputError(f"a threshold lies between 0 and 1, and {threshold} does not.")
        return self.thresholds.changed(confidence=threshold, nms_iou=DEFAULTS["nms_iou"])


def _path_of(audio: Any) -> Path | None:
    if isinstance(audio, AudioFile):
        return audio.path
    return Path(audio) if isinstance(audio, str | PathLike) else None


def _as_source(audio: Any, sample_rate: int | None) -> Source:
    if isinstance(audio, AudioFile):
        return audio
    if isinstance(audio, str | PathLike):
        return AudioFile(Path(audio))
    if sample_rate is None:
        raise InputError("an array of samples needs its sample_rate.")
    is_tensor = hasattr(audio, "detach")
    return Samples(audio.detach().cpu() if is_tensor else audio, sample_rate)
