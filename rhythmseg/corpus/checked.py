"""`a.checked.csv` beside `a.wav`: the stretches that a person has gone through, and the events that they rejected."""

import functools
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation
from rhythmseg.corpus.labels import tidy
from rhythmseg.corpus.recording import ALL_LABELS, Corpus, Recording
from rhythmseg.errors import InputError, some
from rhythmseg.files import is_empty, name_key
from rhythmseg.timeline.segments import Segment, in_order
from rhythmseg.timeline.stretches import Stretches

MARK = ".checked"
REJECTED = "!"
HEADER = "start,end,label\n"


def file_for(sound: Path) -> Path:
    return sound.with_name(f"{sound.stem}{MARK}.csv")


def as_text(checked: Iterable[Segment], rejected: Iterable[Segment] = ()) -> str:
    """The text of a checked file. Stretches of one label that touch become one row."""
    by_label = defaultdict(list)
    for stretch in checked:
        by_label[stretch.label or ALL_LABELS].append((stretch.start, stretch.end))
    rows = [Segment(start, end, label) for label, pairs in by_label.items() for start, end in Stretches.of(pairs)]
    rows += [Segment(event.start, event.end, REJECTED + event.label) for event in rejected]
    return annotations.FORMATS["csv"].write(Annotation(in_order(rows))) if rows else HEADER


def is_checked_file(path: Path) -> bool:
    return path.suffix.lower() in annotations.SUFFIXES and path.stem.lower().endswith(MARK)


def owner_key(path: Path) -> str:
    """Of a checked file: equal to the `key` of its audio or of its label file."""
    return key(path.with_name(path.stem[: -len(MARK)] or MARK))


def key(path: Path) -> str:
    return name_key(annotations.without_suffix(path.absolute().as_posix()))


def apply(corpus: Corpus, files: Iterable[Path], encoding: str | None, is_whole_folder: bool = True) -> None:
    """Give each recording its checked stretches and its rejected events. `files` may be of any kind."""
    for recording in corpus.recordings:
        recording.segments, recording.rejected = part_rejected(recording.segments)
    owners = _owners(corpus)
    tables = {key(each.labels_file.with_suffix("")) for each in corpus.recordings if each.labels_file}
    for path in filter(is_checked_file, files):
        try:
            if owner := owners.get(owner_key(path)):
                _read_into(owner, path, encoding, corpus)
            elif is_whole_folder or owner_key(path) in tables:
                # Or else the recording that it was meant for would count as checked throughout.
                raise InputError(f"belongs to no recording. Name it after its audio, as a{MARK}.csv for a.wav.", path)
        except InputError as error:
            corpus.fail(error)


def apply_beside(corpus: Corpus, encoding: str | None) -> None:
    """For recordings that were read on their own, outside their folder."""
    files = (file for each in corpus.recordings for file in (_place(each, corpus), each.labels_file))
    folders = {file.absolute().parent for file in files if file}
    beside = sorted(path for folder in folders for path in folder.glob("[!.]*"))
    apply(corpus, beside, encoding, is_whole_folder=False)


def part_rejected(rows: Sequence[Segment]) -> tuple[list[Segment], list[Segment]]:
    """The ordinary rows, and the rejected events under their plain labels."""
    ordinary, rejected = [], []
    for row in rows:
        if row.label.startswith(REJECTED) and row.label != REJECTED:
            rejected.append(replace(row, label=tidy(row.label.removeprefix(REJECTED))))
        else:
            ordinary.append(row)
    return ordinary, [event for event in rejected if event.duration]


def named_labels(corpus: Corpus) -> set[str]:
    """Those that some stretch was checked for, or some event was rejected as."""
    rows = (row for each in corpus.recordings for row in [*(each.checked or []), *each.rejected])
    return {row.label for row in rows} - {ALL_LABELS}


def group(corpus: Corpus, classes: dict[str, str | None]) -> None:
    """Rename labels to their classes. Where several make one class, it is known only where all of them are."""
    members = defaultdict(list)
    for label, name in classes.items():
        if name:
            members[name].append(label)
    for recording in corpus.recordings:
        if recording.checked:
            recording.checked = _grouped(recording.checked, members)
        if recording.rejected:
            recording.rejected = _grouped(recording.rejected, members)


def check(corpus: Corpus) -> None:
    """A name that no label has is likely to be misspelt."""
    if unknown := sorted(named_labels(corpus) - set(corpus.labels)):
        message = f"{some(unknown)} have been checked or rejected, but are marked nowhere. Check their spelling."
        corpus.warn(message, corpus.root)


def fit_to_length(recording: Recording, duration: float, slack: float) -> None:
    for rows, file in (recording.checked or [], recording.checked_file), (recording.rejected, None):
        last = max(rows, key=lambda row: row.end, default=None)
        if last and last.end > duration + slack:
            message = f"a row ends at {last.end:g} s, but {recording.name} lasts {duration:g} s. Times are in seconds."
            raise InputError(message, file or recording.checked_file or recording.labels_file, last.line)


def _place(recording: Recording, corpus: Corpus) -> Path:
    """Where its audio is or, going by its name, would be."""
    folder = corpus.root.parent if corpus.root.is_file() else corpus.root
    return recording.audio_file or folder / recording.name.replace("\\", "/")


def _owners(corpus: Corpus) -> dict[str, Recording]:
    """A checked file is named after the audio, or after a label file that is for one recording."""
    recordings = corpus.recordings
    uses = Counter(recording.labels_file for recording in recordings)
    owners = {}
    for recording in recordings:
        if recording.labels_file and not recording.audio_file:
            owners[key(recording.labels_file.parent / Path(recording.name).name)] = recording
        if recording.labels_file and uses[recording.labels_file] == 1:
            owners[key(recording.labels_file.with_suffix(""))] = recording
    return owners | {key(_place(recording, corpus)): recording for recording in recordings}


def _read_into(recording: Recording, path: Path, encoding: str | None, corpus: Corpus) -> None:
    if recording.checked_file:
        raise InputError(f"and {recording.checked_file} both say what is checked in {recording.name}. Keep one.", path)
    rows: list[Segment] = []
    if not is_empty(path):
        annotation, *others = annotations.read(path, annotations.ALL_TIERS, encoding, audio_names=None)
        if others or annotation.open_section:
            raise InputError(f"must be for one recording, with the columns {HEADER.strip()}.", path)
        for warning in annotation.warnings:
            corpus.warn(warning.message, path, warning.line)
        rows = annotation.segments
    stretches, rejected = part_rejected(rows)
    if stretches and recording.labels_file == path:
        remedy = f"If nothing occurs in them, add a label file with only the line {HEADER.strip()}."
        corpus.warn(f"has no label file beside it, so its stretches are not used. {remedy}", path)
        stretches = []
    recording.checked = [replace(each, label=tidy(each.label) or ALL_LABELS) for each in stretches]
    recording.rejected += rejected
    recording.checked_file = path


def _grouped(rows: list[Segment], members: dict[str, list[str]]) -> list[Segment]:
    by_label = defaultdict(list)
    for row in rows:
        by_label[row.label].append(row)
    grouped = list(by_label[ALL_LABELS])
    for name, labels in members.items():
        if len(labels) == 1:
            grouped += [replace(row, label=name) for row in by_label[labels[0]]]
        else:
            times = [Stretches.of((row.start, row.end) for row in by_label[label]) for label in labels]
            grouped += [Segment(start, end, name) for start, end in functools.reduce(operator.and_, times)]
    return in_order(grouped)
