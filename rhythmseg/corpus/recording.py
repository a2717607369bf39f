"""What a corpus is made of."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from rhythmseg.audio.cache import CachedAudio
from rhythmseg.errors import InputError, located
from rhythmseg.timeline.segments import Segment

PARTS = ("train", "val", "test")


@dataclass
class Recording:
    """Only the stretch from `start` to `end` was annotated. A clip has one label for all of it."""

    name: str
    audio_file: Path | None
    labels_file: Path | None
    segments: list[Segment]
    performer: str = ""
    piece: str = ""
    split: str = ""
    start: float = 0.0
    end: float = math.inf
    is_clip: bool = False
    is_draft: bool = False  # Its labels are still exactly a model's output.
    decoded: CachedAudio | None = None

    @property
    def audio(self) -> CachedAudio:
        assert self.decoded, "load_corpus decodes every recording that has audio"
        return self.decoded

    @property
    def annotated(self) -> list[Segment]:
        """The segments, cut to the annotated stretch."""
        spans = ((max(each.start, self.start), min(each.end, self.end), each.label) for each in self.segments)
        return [Segment(start, end, label) for start, end, label in spans if end - start >= 0.001]

    @property
    def groups(self) -> list[tuple[str, str]]:
        return [(by, name) for by, name in (("performer", self.performer), ("piece", self.piece)) if name]

    @property
    def seconds(self) -> float:
        return self.end - self.start if self.decoded else 0.0


@dataclass(frozen=True)
class Problem:
    """An error would make a result wrong. Anything less is a warning."""

    severity: str
    message: str
    file: Path | str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.severity}: {located(self.message, self.file, self.line)}"


@dataclass
class Corpus:
    """`classes` gives each label as written its class, or None. `left_out` holds the segments that have none."""

    root: Path
    is_ring: bool = False
    has_audio: bool = False
    recordings: list[Recording] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    choice: object = None
    classes: dict[str, str | None] = field(default_factory=dict)
    left_out: list[Segment] = field(default_factory=list)
    twins: list[tuple[str, str]] | None = None  # Kept here by `twins.twin_names`.

    @property
    def labels(self) -> list[str]:
        return sorted({segment.label for recording in self.recordings for segment in recording.segments})

    def part(self, split: str) -> list[Recording]:
        return [recording for recording in self.recordings if recording.split == split]

    def warn(self, message: str, file: Path | str | None = None, line: int | None = None) -> None:
        self.problems.append(Problem("warning", message, file, line))

    def fail(self, error: InputError) -> None:
        self.problems += [Problem("error", each.message, error.file, each.line) for each in [error, *error.others]]

    def grouping(self) -> list[str]:
        """Sentences on what was grouped or left out."""
        moved = [f"{label} → {name}" for label, name in self.classes.items() if name not in (label, None)]
        left_out = [f"{label} ({count})" for label, count in Counter(each.label for each in self.left_out).items()]
        return [f"{what}: {', '.join(items)}" for what, items in (("Grouped", moved), ("Left out", left_out)) if items]
