"""What can be wrong with a corpus whose files all open."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rhythmseg.corpus import drafts
from rhythmseg.corpus.labels import loose, tidy
from rhythmseg.corpus.recording import PARTS, Corpus, Recording
from rhythmseg.corpus.twins import twin_names
from rhythmseg.errors import InputError, some
from rhythmseg.files import is_empty
from rhythmseg.timeline.segments import Segment

SLACK_SECONDS = 0.5  # How far a hand may slip: past the end of the audio, or into the next section.
NOTHING_CHECKED = (
    "has no checked stretch to score. Single accepted and rejected events do not count, since they would flatter. "
    "Go through a stretch, and add it to the recording's .checked.csv."
)


def keep_usable_labels(corpus: Corpus, recording: Recording) -> None:
    """Points mark no time, and a label with no name belongs to no class."""
    points = [segment for segment in recording.segments if not segment.duration]
    recording.segments = [replace(each, label=tidy(each.label)) for each in recording.segments if each.duration]
    if points and not recording.segments:
        message = "has only point labels. Give each label a start and an end."
        corpus.fail(InputError(message, recording.labels_file, points[0].line))
    elif points:
        corpus.warn(f"has {len(points)} point labels, which are left out.", recording.labels_file, points[0].line)
    for segment in [segment for segment in recording.segments if not segment.label][:1]:
        message = f"the label at {segment.start:g} s has no name. Name it or delete it."
        corpus.fail(InputError(message, recording.labels_file, segment.line))


def fit_labels_to_length(recording: Recording, duration: float) -> None:
    last = max(recording.segments, key=lambda segment: segment.end, default=None)
    if last and not recording.is_clip and last.end > duration + SLACK_SECONDS:
        ratio = last.end / duration
        cause = "Check that these labels belong to this audio, and that the audio is whole."
        if ratio > 20:
            cause = f"The times look like {'milliseconds' if ratio <= 1001 else 'samples'}: make them seconds."
        message = f"a label ends at {last.end:g} s, but {recording.name} lasts {duration:g} s. {cause}"
        raise InputError(message, recording.labels_file, last.line)
    if recording.start >= duration or math.ceil(duration) + SLACK_SECONDS < recording.end < math.inf:
        message = f"lasts {duration:g} s, but recordings.csv gives it {recording.start:g} to {recording.end:g} s."
        raise InputError(
            f"{message} Correct that row: times are in seconds, and may be left empty.", recording.audio_file
        )
    recording.end = min(recording.end, duration)
    recording.segments = [
        replace(each, end=min(each.end, duration)) for each in recording.segments if each.start < duration
    ]


def check_labels(corpus: Corpus, kind: str | None) -> None:
    check_spellings(corpus)
    for recording in corpus.recordings:
        if recording.is_draft:
            message = f"is still exactly a model's output for {recording.name}, so it can never validate or test."
            corpus.warn(message, recording.labels_file)
        elif drafts.has_confidences(recording.segments):
            corpus.warn("has confidences, so it may hold predictions that nobody has checked.", recording.labels_file)
        check_rows(corpus, recording)
    if kind != "events":
        check_overlaps(corpus, kind)


def check_spellings(corpus: Corpus) -> None:
    spellings = defaultdict(list)
    for label in corpus.labels:
        spellings[loose(label)].append(label)
    for alike in (labels for labels in spellings.values() if len(labels) > 1):
        recording, segment = next((r, s) for r in corpus.recordings for s in r.segments if s.label == alike[-1])
        message = (
            f"the labels {some(map(repr, alike))} differ only in case, spaces or hyphens, and are separate classes."
        )
        corpus.warn(
            f"{message} If they are one, respell them or map them with data.labels.",
            recording.labels_file,
            segment.line,
        )


def check_rows(corpus: Corpus, recording: Recording) -> None:
    file = recording.labels_file
    if file and is_empty(file):
        corpus.warn("is empty, so it says that nothing occurs. If an export failed, repeat it.", file)
    repeats = [b for a, b in zip(recording.segments, recording.segments[1:]) if a == b]
    if repeats:
        corpus.warn(f"repeats {len(repeats)} labels exactly, and each counts.", file, repeats[0].line)


def one_class_message(label: str) -> str:
    return (
        f"has sections of one class only ({label}). Unlabelled time is not scored, so naming that class everywhere "
        "would score 1. Label the time between as well, for example as `other`, or treat the labels as events."
    )


def check_two_classes(corpus: Corpus, parts: Sequence[str]) -> None:
    """For sections. `parts` are the splits that need two classes each."""
    if len(corpus.labels) == 1:
        corpus.fail(InputError(one_class_message(corpus.labels[0]), corpus.root))
        return
    for part in parts:
        labels = _labels_in(corpus, part)
        if len(labels) == 1:
            message = f"the {part} split has one class only ({labels.pop()}), so naming it everywhere would score 1."
            corpus.fail(InputError(f"{message} Label more recordings, or change the split.", corpus.root))


def _labels_in(corpus: Corpus, part: str) -> set[str]:
    """Those that are learnt or scored there."""
    segments = (each.annotated if part == "train" else corpus.scored(each) for each in corpus.part(part))
    return {segment.label for own in segments for segment in own}


def check_overlaps(corpus: Corpus, kind: str | None) -> None:
    for recording in corpus.recordings:
        for earlier, later in _overlaps(recording.segments):
            message = f"{later.label} at {later.start:g} s overlaps {earlier.label}, which ends at {earlier.end:g} s."
            if kind is None:
                hint = "Events may overlap, sections may not: `--as sections` lists every such place."
                return corpus.warn(f"{message} {hint}", recording.labels_file, later.line)
            remedy = "Sections cannot overlap: move one, or treat the labels as events."
            corpus.fail(InputError(f"{message} {remedy}", recording.labels_file, later.line))


def _overlaps(segments: list[Segment]) -> Iterator[tuple[Segment, Segment]]:
    latest = None
    for segment in segments:
        if latest and latest.label != segment.label and min(latest.end, segment.end) - segment.start > SLACK_SECONDS:
            yield latest, segment
        if not latest or segment.end > latest.end:
            latest = segment


def check_splits(corpus: Corpus) -> None:
    _check_twins(corpus)
    try:
        drafts.refuse([each for each in corpus.recordings if each.is_draft and each.split in PARTS[1:]], "be held out")
    except InputError as error:
        corpus.fail(InputError(f"{error.message} Or give them the split train.", corpus.root))
    labels = set(corpus.labels)
    for part in (part for part in PARTS if corpus.part(part)):
        if missing := sorted(labels - _labels_in(corpus, part)):
            effect = "cannot be learnt" if part == "train" else "will be shown as absent"
            remedy = "Label more recordings, change the split, or narrow data.labels."
            corpus.warn(f"the {part} split has no {some(missing, 20)}, which {effect}. {remedy}", corpus.root)


def _check_twins(corpus: Corpus) -> None:
    recordings = {recording.name: recording for recording in corpus.recordings if recording.split}
    if not recordings:
        return
    earlier_twins = defaultdict(list)
    for earlier, later in twin_names(corpus):
        if earlier in recordings and later in recordings:
            earlier_twins[later].append(recordings[earlier])

    by_labels: dict[tuple, Recording] = {}
    for name, recording in recordings.items():
        alike = by_labels.setdefault((round(recording.audio.duration), *recording.segments), recording)
        parted = [twin for twin in earlier_twins[name] if twin.split != recording.split]
        if parted:
            message = f"({recording.split}) {_relation(recording, parted[0])} ({parted[0].split})."
            corpus.fail(InputError(f"{message} Remove one of them, or give both one split.", recording.audio_file))
        elif earlier_twins[name]:
            corpus.warn(f"{_relation(recording, earlier_twins[name][0])}, so it counts twice.", recording.audio_file)
        elif alike.split != recording.split and len(recording.segments) > 2:
            message = f"({recording.split}) has the length and labels of {alike.name} ({alike.split})."
            corpus.warn(f"{message} If it is a copy, remove it.", recording.audio_file)


def _relation(recording: Recording, twin: Recording) -> str:
    if recording.audio.digest == twin.audio.digest:
        return f"is the same audio as {twin.name}"
    return f"is the same audio, in a copy or an excerpt, as {twin.name}"
