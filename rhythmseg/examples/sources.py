"""From what a user gives as EXAMPLES to labelled recordings."""

import math
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.audio import stream
from rhythmseg.corpus import Corpus, Recording, checked, checks, folder, read_labels, stop_on_errors, subfolders
from rhythmseg.corpus.labels import tidy
from rhythmseg.corpus.names import Sounds
from rhythmseg.errors import InputError, some
from rhythmseg.files import composed, find_files
from rhythmseg.progress import log, warn
from rhythmseg.timeline.segments import Segment


def labelled_recordings(path: Path, tier: str | None, encoding: str | None) -> list[Recording]:
    """`path` is a table, a labelled recording, a corpus, a clip or a folder of clips."""
    if not path.exists():
        raise InputError("there is no such file or folder of examples. Check the path.", path)
    if path.suffix == ".ckpt":
        raise InputError("is a model, and not a table of examples. Search with it by `rhythmseg predict`.", path)
    corpus = _from_folder(path, tier, encoding) if path.is_dir() else _from_file(path, tier, encoding)
    stop_on_errors(corpus)
    return corpus.recordings


def _from_folder(root: Path, tier: str | None, encoding: str | None) -> Corpus:
    files = find_files(root)
    if not any(file.suffix.lower() in annotations.SUFFIXES for file in files):
        sounds = [file for file in files if file.suffix.lower() in stream.SUFFIXES]
        corpus = Corpus(root, recordings=[_clip(sound, root) for sound in sounds])
        checked.apply(corpus, [], encoding)
        subfolders.apply_splits(corpus)
    else:
        corpus = read_labels(root, tier, encoding)
    corpus.recordings = [recording for recording in corpus.recordings if recording.audio_file]
    if drafts := [recording.name for recording in corpus.recordings if recording.is_draft]:
        warn(f"taking no examples from {some(drafts)}, whose labels are predictions that nobody has checked.")
        corpus.recordings = [recording for recording in corpus.recordings if not recording.is_draft]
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
    checked.apply_beside(corpus, encoding)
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
