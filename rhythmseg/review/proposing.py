"""Running a detector over the recordings, and the table that holds what it proposes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from rhythmseg import annotations
from rhythmseg.annotations import Annotation
from rhythmseg.audio.cache import Excerpt
from rhythmseg.audio.stream import AudioFile, Source
from rhythmseg.corpus import Recording, drafts
from rhythmseg.detector import Detector
from rhythmseg.errors import InputError, explained
from rhythmseg.files import write_text
from rhythmseg.progress import log, warn
from rhythmseg.review.proposals import FOLDER, TABLE, Proposals
from rhythmseg.timeline.segments import Segment, in_order

LEAST_CONFIDENCE = 0.1
DECIMALS = 3


def read_table(root: Path) -> Proposals:
    path = root / FOLDER / TABLE
    if not path.is_file():
        return {}
    return {each.audio_name: each.segments for each in annotations.read(path, encoding="utf-8")}


def write_table(root: Path, proposals: Proposals) -> None:
    """They are noted as drafts first, so that a copy of them never passes for a person's labels."""
    results = [Annotation(in_order(segments), name) for name, segments in proposals.items()]
    drafts.remember([result.segments for result in results])
    write_text(root / FOLDER / TABLE, annotations.write_many(annotations.FORMATS["csv"], results))


def run_over(detector: Detector, recordings: list[Recording], progress: Callable[[float], None]) -> Proposals:
    """A file that cannot be read is passed over, unless none can be."""
    log.info(f"Running on {detector.runs_on}")
    proposals: Proposals = {}
    failures = []
    for number, recording in enumerate(recordings):
        try:
            source = _source(recording, detector.grid.sample_rate)
            proposals[recording.name] = _proposals(detector, _Reporting(source, number, len(recordings), progress))
        except (InputError, OSError) as error:
            failures.append(explained(error))
            warn(f"{failures[-1]} It gets no proposals.")
    if not proposals:
        raise InputError(failures[0] if failures else "The folder holds no recordings.")
    return proposals


class _Reporting:
    """A source that says how far the whole job has come, since one recording may last for hours."""

    def __init__(self, source: Source, number: int, count: int, progress: Callable[[float], None]) -> None:
        self.source = source
        self.duration = source.duration
        self.report = lambda share: progress((number + share) / count)

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        seconds = 0.0
        for block in self.source.blocks(sample_rate):
            self.report(seconds / max(seconds, self.duration, 1))
            seconds += len(block) / sample_rate
            yield block
        self.duration = self.source.duration


def _source(recording: Recording, sample_rate: int) -> Source:
    """Audio is streamed, unless it has been decoded at this rate already."""
    if recording.decoded and recording.decoded.sample_rate == sample_rate:
        return Excerpt(recording.audio, 0, recording.audio.duration)
    assert recording.audio_file
    return AudioFile(recording.audio_file)


def _proposals(detector: Detector, source: Source) -> list[Segment]:
    """For events, the odds are scaled so that each label's threshold lies at one half, whatever the detector."""
    evidence = detector.evidence_from(source)
    if detector.kind == "sections":
        return detector.decoder.decode(evidence, detector.thresholds).segments(detector.labels)
    threshold = detector.thresholds.confidence.clip(0.01, 0.99)
    lowest = _with_odds_scaled(np.full_like(threshold, LEAST_CONFIDENCE), threshold)
    found = detector.decoder.decode(evidence, replace(detector.thresholds, confidence=lowest))
    confidence = _with_odds_scaled(found.confidence, 1 - threshold[found.label])
    return replace(found, confidence=confidence.round(DECIMALS)).segments(detector.labels)


def _with_odds_scaled(chance: np.ndarray, by: np.ndarray) -> np.ndarray:
    """The chance whose odds are those of `chance` times those of `by`."""
    return chance * by / (chance * by + (1 - chance) * (1 - by))
