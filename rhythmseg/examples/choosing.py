"""The examples that labelled recordings give: which of them are used, and whether they can be."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rhythmseg.audio.cache import cached
from rhythmseg.corpus import Recording, checks
from rhythmseg.errors import InputError, some
from rhythmseg.examples.embedding import SAMPLE_RATE
from rhythmseg.progress import progress, warn
from rhythmseg.timeline.timing import samples_in

SHORTEST_SECONDS, LONGEST_SECONDS = 0.02, 60
MOST_OF_A_LABEL, MOST_LABELS, MOST_EXAMPLES = 20, 200, 1000
SILENT = 1e-5  # A third of the smallest step of 16-bit audio.
CLIP_EDGE = 0.01  # What is quieter than this share of a clip's peak is trimmed from its ends.


@dataclass(frozen=True)
class Example:
    """A stretch that is a `label` or, if it `is_rejected`, that is not one. `line` is that of its label file."""

    label: str
    is_rejected: bool
    recording: Recording
    start: float
    end: float
    line: int | None

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def sound(self, context: float = 0) -> np.ndarray:
        """With `context` seconds on either side, which are silent where they lie outside the recording."""
        first = samples_in(self.start - context, SAMPLE_RATE)
        count = samples_in(self.seconds + 2 * context, SAMPLE_RATE)
        missing = max(0, -first)
        samples = self.recording.audio.read(first + missing, count - missing)
        return np.pad(samples, (missing, count - missing - len(samples)))


def examples_in(recordings: Sequence[Recording], source: Path) -> list[Example]:
    """Only the recordings that give an example are decoded. `source` is named in messages."""
    chosen = _choose([replace(recording) for recording in recordings], source)
    examples = []
    for example in progress(chosen, "Reading examples", unit="example"):
        recording = example.recording
        if not recording.decoded or recording.decoded.sample_rate != SAMPLE_RATE:
            assert recording.audio_file
            recording.decoded = cached(recording.audio_file, SAMPLE_RATE)
            recording.end = min(recording.end, recording.audio.duration)
        examples.append(_checked(example))
    return examples


def _choose(recordings: Sequence[Recording], source: Path) -> list[Example]:
    """Of a label with too many examples, some that are evenly spread."""
    kinds: dict[tuple[str, bool], list[Example]] = defaultdict(list)
    for recording in recordings:
        for is_rejected, segments in (False, recording.segments), (True, recording.rejected):
            for each in segments:
                if recording.start < each.end and each.start < recording.end:
                    example = Example(each.label, is_rejected, recording, each.start, each.end, each.line)
                    kinds[each.label, is_rejected].append(example)
    labels = {label for label, is_rejected in kinds if not is_rejected}
    if not labels:
        raise InputError("holds no example to search for. Give a table with the columns file,start,end,label.", source)
    if only_rejected := sorted({label for label, _ in kinds} - labels):
        warn(f"not searching for {some(only_rejected)}, since the examples show only what these are not.")
    kinds = {kind: own for kind, own in sorted(kinds.items()) if kind[0] in labels}

    chosen = []
    for own in kinds.values():
        if len(own) > MOST_OF_A_LABEL:  # With plenty to choose from, one of a bad length need not stop the search.
            own = [each for each in own if SHORTEST_SECONDS <= each.seconds <= LONGEST_SECONDS] or own
        count = min(len(own), MOST_OF_A_LABEL)
        chosen += [own[number * len(own) // count] for number in range(count)]
    if len(chosen) > MOST_EXAMPLES or len(labels) > MOST_LABELS:
        given = f"gives {len(chosen):,} examples of {len(labels):,} labels"
        limits = f"the limits are {MOST_EXAMPLES:,} examples and {MOST_LABELS} labels"
        raise InputError(f"{given}, and {limits}. Search for fewer at a time, or train a model with `fit`.", source)
    if plentiful := sorted({label for (label, _), own in kinds.items() if len(own) > MOST_OF_A_LABEL}):
        message = f"using only {MOST_OF_A_LABEL} evenly spread examples of each of {some(plentiful)}."
        warn(f"{message} `rhythmseg fit` would learn from all of them.")
    return chosen


def _checked(example: Example) -> Example:
    """The example, cut to its audio."""
    recording, duration = example.recording, example.recording.audio.duration
    subject = "this clip" if recording.is_clip else f"the example of {example.label!r} at {example.start:g} s"

    def refuse(cause: str) -> InputError:
        return InputError(f"{subject} {cause}", recording.labels_file or recording.audio_file, example.line)

    if not recording.is_clip and (example.start >= duration or example.end > duration + checks.SLACK_SECONDS):
        raise refuse(f"ends at {example.end:g} s, but {recording.name} lasts {duration:g} s. Times are in seconds.")
    example = replace(example, end=min(example.end, duration))
    if example.seconds > LONGEST_SECONDS:
        remedy = "Mark examples in it, in a label file" if recording.is_clip else "Mark its most telling part"
        raise refuse(f"lasts {example.seconds:g} s, and the limit is {LONGEST_SECONDS} s. {remedy}.")
    if example.seconds >= SHORTEST_SECONDS and not example.is_rejected:
        sound = example.sound()
        levels = np.abs(sound - sound.mean())
        if levels.max() < SILENT:
            raise refuse("is silent. Check the file and the times.")
        if recording.is_clip:
            loud = np.flatnonzero(levels >= CLIP_EDGE * levels.max()) / SAMPLE_RATE
            example = replace(example, start=float(loud[0]), end=float(loud[-1]))
    if round(example.seconds, 3) < SHORTEST_SECONDS:
        raise refuse(f"lasts only {example.seconds:.3f} s. Mark at least {SHORTEST_SECONDS} s.")
    return example
