"""From what a user gives as EXAMPLES to the sound of each example."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rhythmseg import annotations
from rhythmseg.audio import stream
from rhythmseg.audio.cache import cached
from rhythmseg.corpus import Corpus, Recording, checks, folder, read_labels, stop_on_errors, subfolders
from rhythmseg.corpus.labels import tidy
from rhythmseg.corpus.names import Sounds
from rhythmseg.errors import InputError, some
from rhythmseg.files import composed, find_files
from rhythmseg.progress import log, progress, warn
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.timing import samples_in

NOT_THIS = "!"
SHORTEST_SECONDS, LONGEST_SECONDS = 0.02, 60
MOST_OF_A_LABEL, MOST_EXAMPLES = 20, 1000
SILENT = 1e-5  # A third of the smallest step of 16-bit audio.
CLIP_EDGE = 0.01  # What is quieter than this share of a clip's peak is trimmed from its ends.


@dataclass(frozen=True)
class Example:
    """A stretch that is a `label` or, if it `is_rejected`, that is not one."""

    label: str
    is_rejected: bool
    recording: Recording
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def sound(self, context: float = 0) -> np.ndarray:
        """With `context` seconds on either side, which are silent where they lie outside the recording."""
        audio = self.recording.audio
        assert audio.sample_rate
        first = samples_in(self.start - context, audio.sample_rate)
        count = samples_in(self.seconds + 2 * context, audio.sample_rate)
        missing = max(0, -first)
        samples = audio.read(first + missing, count - missing)
        return np.pad(samples, (missing, count - missing - len(samples)))


def read_examples(path: Path, sample_rate: int, tier: str | None, encoding: str | None) -> list[Example]:
    """`path` is a table, a labelled recording, a corpus, a clip or a folder of clips."""
    if not path.exists():
        raise InputError("there is no such file or folder of examples. Check the path.", path)
    corpus = _from_folder(path, tier, encoding) if path.is_dir() else _from_file(path, tier, encoding)
    stop_on_errors(corpus)
    chosen = _choose(corpus.recordings, path)
    examples = []
    for recording, segment in progress(chosen, "Reading examples", unit="example"):
        if not recording.decoded:
            assert recording.audio_file
            recording.decoded = cached(recording.audio_file, sample_rate)
            recording.end = min(recording.end, recording.audio.duration)
        examples.append(_checked(recording, segment))
    return examples


def _from_folder(root: Path, tier: str | None, encoding: str | None) -> Corpus:
    files = find_files(root)
    if not any(file.suffix.lower() in annotations.SUFFIXES for file in files):
        sounds = [file for file in files if file.suffix.lower() in stream.SUFFIXES]
        corpus = Corpus(root, recordings=[_clip(sound, root) for sound in sounds])
        subfolders.apply_splits(corpus)
    else:
        corpus = read_labels(root, tier, encoding)
    corpus.recordings = [recording for recording in corpus.recordings if recording.audio_file]
    if training := corpus.part("train"):
        log.info(f"Taking examples only from the {len(training)} training recordings of {root}")
        corpus.recordings = training
    return corpus


def _clip(sound: Path, root: Path) -> Recording:
    """A clip is named after its subfolder or, if it has none, after its file."""
    path = sound.relative_to(root)
    label = subfolders.class_of(path, has_splits=True) or composed(path.stem)
    return Recording(composed(path.as_posix()), sound, None, [Segment(0, math.inf, tidy(label))], is_clip=True)


def _from_file(path: Path, tier: str | None, encoding: str | None) -> Corpus:
    corpus = Corpus(path.parent)
    if path.suffix.lower() not in stream.SUFFIXES:
        for annotation in annotations.read(path, tier, encoding):
            sound = _sound_of(path, annotation.audio_name)
            name = composed(sound.name if Path(annotation.audio_name).is_absolute() else annotation.audio_name)
            corpus.recordings.append(folder.as_recording(corpus, name or sound.name, sound, path, annotation))
    elif beside := folder.labels_beside(path):
        folder.find_recordings(corpus, [path, *beside], folder.Reading(tier, encoding))
    else:
        corpus.recordings = [_clip(path, path.parent)]
    for recording in corpus.recordings:
        checks.keep_usable_labels(corpus, recording)
    return corpus


def _sound_of(table: Path, audio_name: str) -> Path:
    """The file that a table names, from the table's folder, or else the audio that has the table's own name."""
    named = table.parent / audio_name.replace("\\", "/")
    if audio_name and named.is_file():
        return named
    if not audio_name:
        beside = Sounds.beside(table)
        sounds = beside.files(beside.stem_for(table))
    else:
        is_from_another_machine = Path(audio_name).is_absolute() or ":" in audio_name
        beside = Sounds.beside(table if is_from_another_machine else named)
        sounds = beside.files(annotations.without_suffix(named.name))
    if len(sounds) == 1:
        return sounds[0]
    if sounds:
        raise InputError(
            f"could mean any of {some(sound.name for sound in sounds)}. Name one in a `file` column.", table
        )
    if audio_name:
        raise InputError(f"names {audio_name}, which is not there. Paths start from the table's folder.", table)
    raise InputError("does not say which audio it labels. Give it the columns file,start,end,label.", table)


def _choose(recordings: list[Recording], path: Path) -> list[tuple[Recording, Segment]]:
    """Of a label with too many examples, some that are evenly spread."""
    by_label = defaultdict(list)
    for recording in recordings:
        for segment in recording.segments:
            by_label[_written(segment)].append((recording, segment))
    if not by_label:
        raise InputError("holds no examples. Give a table with the columns file,start,end,label.", path)
    for label, rows in by_label.items():
        recording, segment = rows[0]
        meant = label.removeprefix(NOT_THIS)
        if meant not in by_label or meant.startswith(NOT_THIS):
            message = f"{label!r} marks what is not a {meant!r}, but there is no example of what is one. Add one."
            raise InputError(message, recording.labels_file or recording.audio_file, segment.line)
    chosen = []
    for label in sorted(by_label):
        rows = by_label[label]
        count = min(len(rows), MOST_OF_A_LABEL)
        chosen += [rows[number * len(rows) // count] for number in range(count)]
    if len(chosen) > MOST_EXAMPLES:
        message = f"gives {len(chosen):,} examples, and the limit is {MOST_EXAMPLES:,}."
        raise InputError(f"{message} Search for fewer labels at a time, or train a model with `fit`.", path)
    if plentiful := [label for label, rows in by_label.items() if len(rows) > MOST_OF_A_LABEL]:
        message = f"Using only {MOST_OF_A_LABEL} evenly spread examples of each of {some(plentiful)}."
        warn(f"{message} `rhythmseg fit` would learn from all of them.")
    return chosen


def _written(segment: Segment) -> str:
    """The label, with no space after a mark of rejection."""
    if segment.label.startswith(NOT_THIS):
        return NOT_THIS + segment.label.removeprefix(NOT_THIS).strip()
    return segment.label


def _checked(recording: Recording, segment: Segment) -> Example:
    duration, written = recording.audio.duration, _written(segment)
    example = Example(
        label=written.removeprefix(NOT_THIS),
        is_rejected=written.startswith(NOT_THIS),
        recording=recording,
        start=segment.start,
        end=min(segment.end, duration),
    )

    def refuse(cause: str) -> InputError:
        subject = "this clip" if recording.is_clip else f"the example of {written!r} at {segment.start:g} s"
        return InputError(f"{subject} {cause}", recording.labels_file or recording.audio_file, segment.line)

    if not recording.is_clip and (segment.start >= duration or segment.end > duration + checks.SLACK_SECONDS):
        raise refuse(f"ends at {segment.end:g} s, but {recording.name} lasts {duration:g} s. Times are in seconds.")
    if example.seconds > LONGEST_SECONDS:
        remedy = "Mark examples in it" if recording.is_clip else "Mark the part that tells it best"
        raise refuse(f"lasts {example.seconds:g} s, and the limit is {LONGEST_SECONDS} s. {remedy}.")
    sound = example.sound()
    levels = np.abs(sound - sound.mean()) if len(sound) else np.zeros(1)
    if example.seconds >= SHORTEST_SECONDS and levels.max() < SILENT:
        raise refuse("is silent. Check the file and the times.")
    if recording.is_clip:
        loud = np.flatnonzero(levels >= CLIP_EDGE * levels.max()) * example.seconds / len(levels)
        example = replace(example, start=float(loud[0]), end=float(loud[-1]))
    if round(example.seconds, 3) < SHORTEST_SECONDS:
        raise refuse(f"lasts only {example.seconds:.3f} s. Mark at least {SHORTEST_SECONDS} s.")
    return example
