"""What every format reads into, and writes from."""

import re
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from rhythmseg.audio import stream
from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

# A tier that cannot be read holds the reason, so that the file's other tiers can still be used.
Tiers = dict[str, list[Segment] | InputError]
Recordings = dict[str, Tiers]  # By the name of the audio, which is "" where a file does not give it.


class BadCollection(InputError):
    """A mistake in a file that labels many recordings, and so matters whatever the file is called."""


@dataclass(frozen=True)
class Annotation:
    """One recording's labels.

    Args:
        segments: The labels, in order of time.
        audio_name: The audio's name or path, in the formats that give it.
        duration: The audio's length in seconds, or 0 if that is not known.
        is_prediction: Whether a model made the labels. Label Studio keeps those apart.
        sample_rate: The audio file's own rate, for the formats that count in samples.
        open_section: A last section whose end the file does not give. It is not among the segments.
        tiers: Every tier that the file has for this recording, as it was read.
        leaves_out_others: Whether the file has recordings that were not read, since they lack the chosen tier.
        warnings: What was amiss in the file, but could be put right.
    """

    segments: list[Segment]
    audio_name: str = ""
    duration: float = 0.0
    is_prediction: bool = False
    sample_rate: int | None = None
    open_section: Segment | None = None
    tiers: Tiers = field(default_factory=dict, compare=False, repr=False)
    warnings: list[InputError] = field(default_factory=list, compare=False)
    leaves_out_others: bool = field(default=False, compare=False)

    @property
    def end(self) -> float:
        return max([self.duration, *(segment.end for segment in self.segments)])

    def ending_at(self, duration: float) -> "Annotation":
        """With the open section running to the end of the audio."""
        last = self.open_section
        if last is None:
            return self
        closed = replace(last, end=max(last.start, duration))
        return replace(self, segments=[*self.segments, closed], open_section=None)


def is_audio_name(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in stream.SUFFIXES


def without_suffix(audio_name: str) -> str:
    """`sub/a` for `sub\\a.wav`, but `take.1` for `take.1`."""
    name = re.sub(r"^(\./)+", "", audio_name.replace("\\", "/"))
    return name.rpartition(".")[0] if is_audio_name(name) else name


def stem_of(annotation: Annotation) -> str:
    return without_suffix(annotation.audio_name).rpartition("/")[2]
