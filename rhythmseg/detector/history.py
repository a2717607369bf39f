"""The recordings that a detector has met, and in which role."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath
from typing import Any, Self

import xxhash

from rhythmseg.corpus.recording import Recording
from rhythmseg.corpus.twins import annotated_sound
from rhythmseg.detector.silence import audible_labels
from rhythmseg.files import name_key
from rhythmseg.timeline.segments import as_rows


@dataclass(frozen=True)
class KnownRecording:
    """What is remembered of one recording.

    Args:
        file: Its name in the corpus.
        split: Its role: train, val or test.
        start, end: The stretch that had that role, in seconds.
        digest: A hash of its decoded sound.
        duration: The length of the whole file.
        likeness: A hash of its name and label times.
        fingerprint: A sketch of how the stretch sounds, as text. Models of format 1 and 2 have none.
        performer, piece: Its groups, where the corpus gave them.
        tuned_later: Whether it was met in `tune`, and not in `fit`.
        inherited: Whether it was met by the model that this one started from, or gave `find` an example.
        checked: Its checked stretches as start, end and label, if it had a checked file.
    """

    file: str
    split: str
    start: float
    end: float
    digest: str
    duration: float
    likeness: str
    fingerprint: str = field(default="", repr=False)
    performer: str = ""
    piece: str = ""
    tuned_later: bool = False
    inherited: bool = False
    checked: tuple[tuple[float, float, str], ...] | None = None

    @classmethod
    def of(cls, recording: Recording) -> Self:
        return cls(
            file=recording.name,
            split=recording.split,
            start=recording.start,
            end=recording.end,
            digest=recording.audio.digest,
            duration=recording.audio.duration,
            likeness=likeness(recording),
            fingerprint=annotated_sound(recording).sketch().as_text(),
            performer=recording.performer,
            piece=recording.piece,
            checked=None if recording.checked is None else as_rows(recording.checked),
        )

    @property
    def is_own(self) -> bool:
        """Whether it is of the corpus that `fit` split."""
        return not self.tuned_later and not self.inherited


@dataclass
class History:
    """What a detector's scores depend on, besides the detector.

    Args:
        grouping: What `data.labels` came to, so that the labels of other corpora are grouped alike.
        recordings: All that trained, validated, tuned or tested it.
        audible_labels: The classes that were never labelled in silence, and so are never found there.
    """

    grouping: Any = None
    recordings: list[KnownRecording] = field(default_factory=list)
    audible_labels: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, grouping: Any, recordings: Sequence[Recording]) -> Self:
        trained_on = [each for each in recordings if each.split == "train" and each.audio.sample_rate]
        return cls(grouping, [KnownRecording.of(recording) for recording in recordings], audible_labels(trained_on))

    @property
    def own_recordings(self) -> list[KnownRecording]:
        return [known for known in self.recordings if known.is_own]

    @property
    def has_validation(self) -> bool:
        return any(known.split == "val" for known in self.own_recordings)

    @property
    def is_split_by_time(self) -> bool:
        """Whether stretches of one file had different roles."""
        roles = {(known.file, known.split) for known in self.own_recordings}
        return len(roles) > len({file for file, _ in roles})

    def as_stored(self) -> dict[str, Any]:
        """Plain values only, which load without running any code."""
        entries = [asdict(known) for known in self.recordings]
        for entry in entries:
            if entry["checked"] is None:
                del entry["checked"]
        return {"grouping": self.grouping, "recordings": entries, "audible_labels": self.audible_labels}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        recordings = [KnownRecording(**entry) for entry in stored["recordings"]]
        return cls(stored["grouping"], recordings, list(stored.get("audible_labels", [])))


def likeness(recording: Recording) -> str:
    """A hash of the stem and the label times, which a lossy or louder copy keeps."""
    starts = [round(float(segment.start), 2) for segment in recording.segments]
    return xxhash.xxh3_64_hexdigest(f"{name_key(PurePosixPath(recording.name).stem)} {starts}".encode())
