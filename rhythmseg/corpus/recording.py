"""What a corpus is made of."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rhythmseg.annotations import Annotation
from rhythmseg.audio.cache import CachedAudio
from rhythmseg.errors import InputError, located
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.stretches import Stretches

PARTS = ("train", "val", "test")
ALL_LABELS = "*"


@dataclass
class Recording:
    """An audio file with its labels, or a stretch of one.

    Args:
        name: The audio's path in the corpus.
        audio_file, labels_file: Where they were found.
        segments: The true sections or events. One outside the checked time is a single accepted one.
        performer, piece, split: From recordings.csv, or from the split.
        start, end: The annotated stretch. Nothing outside it is learnt or scored.
        is_clip: Whether it has one label for all of it.
        is_draft: Whether its labels are still exactly a model's output.
        decoded: Its sound, once that has been read.
        checked: The stretches that a person has gone through, each for one label or for ALL_LABELS.
            None says that the whole annotated stretch is checked, for all labels.
        rejected: Events that are known not to be of their label.
        checked_file: Where `checked` was found.
        spellings: The performer and the piece, which are kept in lower case, as recordings.csv spells them.
        sources: Each file that labels it, with what was read from that. They all agree.
    """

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
    is_draft: bool = False
    decoded: CachedAudio | None = None
    checked: list[Segment] | None = None
    rejected: list[Segment] = field(default_factory=list)
    checked_file: Path | None = None
    spellings: dict[str, str] = field(default_factory=dict)
    sources: dict[Path, Annotation] = field(default_factory=dict, compare=False, repr=False)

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

    @property
    def is_checked_in_parts(self) -> bool:
        return self.checked is not None and self.checked_time() != Stretches.between(self.start, self.end)

    @property
    def checked_for_any(self) -> Stretches:
        """The time that is checked for at least one label."""
        annotated = Stretches.between(self.start, self.end)
        if self.checked is None:
            return annotated
        return annotated & Stretches.of((row.start, row.end) for row in self.checked)

    def known_time(self, label: str) -> Stretches:
        """Where training knows if the label sounds: its checked time, and its accepted and rejected events."""
        accepted = [event for event in self.segments if event.label == label]
        rejected = [event for event in self.rejected if event.label in (label, ALL_LABELS)]
        decided = Stretches.of((event.start, event.end) for event in accepted + rejected)
        return self.checked_time(label) | (decided & Stretches.between(self.start, self.end))

    def scored_segments(self, labels: Sequence[str], kind: str) -> list[Segment]:
        """Those that a score counts. `labels` must hold all of this recording's."""
        if self.checked is None:
            return self.annotated
        segments = Intervals.of(self.segments, labels)
        if kind == "sections":
            return self.checked_for_each(labels).parts_of(segments).segments(labels)
        return self.counted(segments, labels)[1].segments(labels)

    def checked_time(self, label: str = ALL_LABELS) -> Stretches:
        """Where every occurrence of the label is marked. By default, where those of any label at all are."""
        annotated = Stretches.between(self.start, self.end)
        if self.checked is None:
            return annotated
        return annotated & Stretches.of(
            (row.start, row.end) for row in self.checked if row.label in (label, ALL_LABELS)
        )

    def checked_for_each(self, labels: Sequence[str]) -> Stretches:
        """The time that is checked for every one of these labels."""
        shared = self.checked_time(labels[0] if labels else ALL_LABELS)
        for label in labels[1:] if self.checked else []:
            shared &= self.checked_time(label)
        return shared

    def checked_seconds(self, label: str = ALL_LABELS) -> float:
        """Infinite if all is checked and the length of the audio is not known."""
        return self.checked_time(label).seconds

    def is_checked(self, event: Segment) -> bool:
        """Whether its centre lies in time that is checked for its label."""
        return bool(self.checked_time(event.label).hold(np.array((event.start + event.end) / 2)))

    def counted(self, events: Intervals, labels: Sequence[str]) -> tuple[np.ndarray, Intervals]:
        """The rows of the events that are centred in their label's checked time, and those events cut to it."""
        if self.checked is None or not len(events):
            return self.checked_time().counted(events)
        rows, parts = [], []
        for label in np.unique(events.label):
            of_label = np.flatnonzero(events.label == label)
            inside, cut = self.checked_time(labels[label]).counted(events[of_label])
            rows.append(of_label[inside])
            parts.append(cut)
        order = np.concatenate(rows).argsort()
        return np.concatenate(rows)[order], Intervals.join(parts)[order]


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
    kind: str | None = None  # Sections or events, if that is known.
    learnt: set[str] = field(default_factory=set)  # Names of recordings that an earlier model has learnt from.

    @property
    def labels(self) -> list[str]:
        return sorted({segment.label for recording in self.recordings for segment in recording.segments})

    def part(self, split: str) -> list[Recording]:
        return [recording for recording in self.recordings if recording.split == split]

    def scored(self, recording: Recording) -> list[Segment]:
        """The recording's labels that a score would count."""
        if recording.checked is None:
            return recording.annotated
        if self.kind == "sections" and any(row.label != ALL_LABELS for row in recording.checked):
            return recording.scored_segments(self.labels, self.kind)
        # Other labels make no difference here, and listing them would take a pass over the whole corpus.
        own_labels = sorted({segment.label for segment in recording.segments})
        return recording.scored_segments(own_labels, self.kind or "events")

    def can_be_scored(self, recording: Recording) -> bool:
        """Neither a draft can, nor a recording of which only single decisions are known."""
        if recording.is_draft:
            return False
        return not recording.is_checked_in_parts or bool(self.scored(recording))

    def warn(self, message: str, file: Path | str | None = None, line: int | None = None) -> None:
        self.problems.append(Problem("warning", message, file, line))

    def fail(self, error: InputError) -> None:
        self.problems += [Problem("error", each.message, error.file, each.line) for each in [error, *error.others]]

    def grouping(self) -> list[str]:
        """Sentences on what was grouped or left out."""
        moved = [f"{label} → {name}" for label, name in self.classes.items() if name not in (label, None)]
        left_out = [f"{label} ({count})" for label, count in Counter(each.label for each in self.left_out).items()]
        return [f"{what}: {', '.join(items)}" for what, items in (("Grouped", moved), ("Left out", left_out)) if items]


def labelled_by_class(recordings: Iterable[Recording]) -> dict[str, list[tuple[Recording, Segment]]]:
    """Each class's sections or events with their recordings, in the order in which they are met."""
    by_class = defaultdict(list)
    for recording in recordings:
        for segment in recording.annotated:
            by_class[segment.label].append((recording, segment))
    return dict(by_class)
