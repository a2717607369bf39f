"""A folder of audio files, with annotation files for each or for many, or with a subfolder for each class."""

from dataclasses import dataclass
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, BadCollection, NotAnnotations
from rhythmseg.audio.cache import cached
from rhythmseg.corpus import checked, drafts, index, other_files, own_tables, subfolders
from rhythmseg.corpus.names import Sounds
from rhythmseg.corpus.recording import Corpus, Recording
from rhythmseg.errors import InputError, some
from rhythmseg.files import composed, is_empty, name_key
from rhythmseg.timeline.segments import are_alike

MAY_BE_NOTES = (".txt", ".json", ".xlsx")
COME_WITH_MEDIA = (".srt", ".cue")


@dataclass(frozen=True)
class Reading:
    """How annotation files are to be read.

    Args:
        tier: Which tier or annotator, in the files that have several.
        encoding: The encoding of text files. By default it is detected.
        predictions: Whether to take what a file itself calls a model's predictions.
        audio_names: Recordings that tables may name, for a folder with no audio of its own.
    """

    tier: str | None = None
    encoding: str | None = None
    predictions: bool = False
    audio_names: frozenset[str] = frozenset()


def find_recordings(corpus: Corpus, files: list[Path], reading: Reading) -> None:
    """Labels without audio become recordings too, since `score` needs none."""
    sounds = Sounds(corpus.root, files)
    corpus.has_audio = bool(sounds)
    recordings: dict[str, Recording] = {}
    unreadable = set()
    for path in sorted(filter(_is_annotation_file, files), key=_may_yield):
        stem = sounds.stem_for(path)
        if _may_yield(path) and name_key(stem) in recordings:
            if not is_empty(path):
                corpus.warn(f"is ignored, since {recordings[name_key(stem)].labels_file} gives the labels.", path)
            continue
        try:
            _read_into(recordings, path, sounds, reading, corpus)
        except InputError as error:
            if _is_stray(path, error, has_audio=not sounds or bool(sounds.files(stem))):
                corpus.warn(f"is ignored: {error.message}", path, error.line)
            else:
                corpus.fail(error)
                unreadable.add(name_key(stem))
    # Audio in which events were only rejected has no label file.
    checked_files = {checked.owner_key(path): path for path in files if checked.is_checked_file(path)}
    for key in sounds.by_key.keys() - recordings.keys() - unreadable if checked_files else ():
        sound = sounds.files(key)[0]
        if checked_file := checked_files.get(checked.key(sound)):
            recordings[key] = Recording(composed(sound.relative_to(corpus.root).as_posix()), sound, checked_file, [])
    corpus.recordings = [recordings[key] for key in sorted(recordings)]
    unlabelled_keys = sorted(sounds.by_key.keys() - recordings.keys() - unreadable)
    unlabelled = [path for key in unlabelled_keys for path in sounds.files(key)]
    has_labels = unreadable or any(each.audio_file for each in corpus.recordings)
    if not has_labels and (clips := _clips(corpus, unlabelled, files, sounds)):
        corpus.recordings = clips
    else:
        for path in unlabelled:
            corpus.warn(f"has no labels, and is left out. Put them beside it as {path.stem}.csv.", path)
    subfolders.apply_splits(corpus)


def labels_beside(sound: Path) -> list[Path]:
    sounds = Sounds.beside(sound)
    files = filter(_is_annotation_file, sorted(sound.parent.iterdir()))
    return [path for path in files if name_key(sounds.stem_for(path)) == name_key(sound.stem)]


def as_recording(corpus: Corpus, name: str, sound: Path | None, path: Path, annotation: Annotation) -> Recording:
    """`path` is the annotation's file. What was amiss in it is noted in `corpus`."""
    for warning in annotation.warnings:
        corpus.warn(warning.message, path, warning.line)
    if last := annotation.open_section:
        if sound:
            annotation = annotation.ending_at(cached(sound, None).duration)
        else:
            message = (
                f"does not say where {last.label!r}, from {last.start:g} s, ends. Without the audio it is left out."
            )
            corpus.warn(message, path, last.line)
    is_draft = annotation.is_prediction or drafts.is_draft(annotation.segments, path)
    return Recording(name, sound, path, annotation.segments, is_draft=is_draft, sources={path: annotation})


def _is_annotation_file(path: Path) -> bool:
    if path.name.lower() == index.NAME or checked.is_checked_file(path) or own_tables.is_ours(path):
        return False
    return path.suffix.lower() in annotations.SUFFIXES


def _may_yield(path: Path) -> bool:
    """A stray empty file, or the subtitles of a video, give way to the labels that someone put beside them."""
    return is_empty(path) or path.suffix.lower() in COME_WITH_MEDIA


def _read_into(recordings: dict[str, Recording], path: Path, sounds: Sounds, reading: Reading, corpus: Corpus) -> None:
    found = annotations.read(path, reading.tier, reading.encoding, sounds.names_for(path, reading.audio_names))
    if found[0].is_prediction and not reading.predictions:
        corpus.warn("is ignored: it holds predictions. Check them in Label Studio, submit them, and export.", path)
        return
    stems = [sounds.owner(annotation, path, is_alone=len(found) == 1) for annotation in found]
    # From here on a mistake concerns a known recording, whatever this file is called.
    kind = BadCollection if found[0].audio_name else InputError
    for stem, annotation in zip(stems, found):
        files = sounds.files(stem)
        if len(files) > 1:
            raise kind(f"could belong to any of {some(file.name for file in files)}. Keep one of those.", path)
        sound = files[0] if files else None
        name = composed(sound.relative_to(corpus.root).as_posix()) if sound else stem
        recording = as_recording(corpus, name, sound, path, annotation)
        first = recordings.setdefault(name_key(stem), recording)
        if not are_alike(first.segments, recording.segments):
            unchecked = [each.labels_file for each in (first, recording) if each.is_draft]
            remedy = f"Move {unchecked[0]} away: it is a model's draft." if unchecked else "Keep one of them."
            raise kind(f"and {first.labels_file} give different labels for {name}. {remedy}", path)
        first.sources |= recording.sources


def _is_stray(path: Path, error: InputError, has_audio: bool) -> bool:
    """A file that is named after no audio cannot spoil a result, unless it is for many recordings."""
    suffix = path.suffix.lower()
    if isinstance(error, NotAnnotations) and suffix in MAY_BE_NOTES:
        return True
    if has_audio or isinstance(error, BadCollection):
        return False
    if suffix != ".json" or not path.is_file():
        return True
    with path.open("rb") as file:
        return b'"annotations"' not in file.read(other_files.BYTES_TO_SAMPLE)


def _clips(corpus: Corpus, unlabelled: list[Path], files: list[Path], sounds: Sounds) -> list[Recording]:
    """Subfolders are as likely to name performers as classes, so any sign of other labels rules them out."""
    try:
        clips = subfolders.as_clips(unlabelled, corpus.root)
    except InputError as error:
        corpus.fail(error)
        return []
    candidates = [path.relative_to(corpus.root) for path in files if other_files.could_be_annotation(path, sounds)]
    if clips and candidates:
        cause = f"holds no audio with labels that can be used, though these could be annotations: {some(candidates)}."
        remedy = "Mend or rename them. Or, if the subfolders' names are the labels, move them out of the folder."
        corpus.fail(InputError(f"{cause} {remedy}", corpus.root))
        return []
    return clips
