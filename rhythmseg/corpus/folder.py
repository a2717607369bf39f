"""A folder of audio files, each with an annotation file of the same stem, or in a subfolder named after its class."""

import math
import re
from collections import defaultdict
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, NotAnnotations
from rhythmseg.audio import stream
from rhythmseg.corpus import index
from rhythmseg.corpus.recording import Corpus, Recording
from rhythmseg.errors import InputError, some
from rhythmseg.files import composed, is_empty, name_key
from rhythmseg.timeline.segments import Segment, are_alike

ADDED_BY_EDITORS = re.compile(r"(\.audacity|(\.table\.\d+)?\.selections)$", re.IGNORECASE)
MAY_BE_NOTES = (".txt", ".json")


def find_recordings(corpus: Corpus, files: list[Path], tier: str | None) -> None:
    """Labels without audio become recordings too, since `score` needs none."""
    sounds: dict[str, list[Path]] = defaultdict(list)
    for path in (path for path in files if path.suffix.lower() in stream.SUFFIXES):
        sounds[name_key(_stem(path, corpus))].append(path)
    corpus.has_audio, endings = bool(sounds), _by_ending(sounds)
    recordings: dict[str, Recording] = {}
    unreadable = set()
    # Empty files come last, so that a stray one yields to the labels beside it.
    for path in sorted((path for path in files if path.suffix.lower() in annotations.SUFFIXES), key=is_empty):
        stem = _stem(path, corpus)
        if path.name.lower() == index.NAME or (is_empty(path) and name_key(stem) in recordings):
            continue
        try:
            found = annotations.read(path, tier)
            for annotation in found:
                own = _owner(annotation, stem if len(found) == 1 else None, sounds, endings, path)
                _add(recordings, own, path, annotation, sounds.get(name_key(own), []), corpus)
        except InputError as error:
            if _is_stray(path, error, has_audio=not sounds or name_key(stem) in sounds):
                corpus.warn(f"is ignored: {error.message}", path, error.line)
            else:
                corpus.fail(error)
                unreadable.add(name_key(stem))
    corpus.recordings = [recordings[key] for key in sorted(recordings)]
    unlabelled = [path for key in sorted(sounds.keys() - recordings.keys() - unreadable) for path in sounds[key]]
    has_labels = unreadable or any(each.segments or each.audio_file for each in corpus.recordings)
    if not has_labels and _are_in_class_folders(unlabelled, corpus.root):
        corpus.recordings = [_clip(path, corpus.root) for path in unlabelled]
    else:
        for path in unlabelled:
            corpus.warn(f"has no labels, and is left out. Put them beside it as {path.stem}.csv.", path)
    splits = [_class_and_split(Path(recording.name))[1] for recording in corpus.recordings]
    # One folder that happens to be called test is no split.
    if all(split for split, recording in zip(splits, corpus.recordings) if recording.audio_file):
        for split, recording in zip(splits, corpus.recordings):
            recording.split = split


def labels_beside(sound: Path) -> list[Path]:
    corpus = Corpus(sound.parent)
    files = (path for path in sorted(sound.parent.iterdir()) if path.suffix.lower() in annotations.SUFFIXES)
    return [path for path in files if name_key(_stem(path, corpus)) == name_key(_stem(sound, corpus))]


def _is_stray(path: Path, error: InputError, has_audio: bool) -> bool:
    """A file that is named after no audio cannot spoil a result, unless it is an export for many recordings."""
    suffix = path.suffix.lower()
    if isinstance(error, NotAnnotations) and suffix in MAY_BE_NOTES:
        return True
    return not has_audio and not (suffix == ".json" and b'"annotations"' in _head(path))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(10_000)


def _owner(
    annotation: Annotation, stem: str | None, sounds: dict[str, list[Path]], endings: dict[str, list[str]], path: Path
) -> str:
    """The stem of an annotation's audio. `stem` is the file's own, if it holds just this one."""
    if stem and (not annotation.audio_name or not sounds):
        return stem
    beside = stem if stem and name_key(stem) in sounds else None
    if beside and _upload_key(Path(beside).name) == _upload_key(annotations.stem_of(annotation)):
        return beside
    named = _named_audio(annotation, endings, path)
    if named and beside and named != name_key(beside):
        raise InputError(f"is named after one recording, but labels {annotation.audio_name}. Rename it.", path)
    return named or beside or annotations.stem_of(annotation)


def _stem(path: Path, corpus: Corpus) -> str:
    """`sub/a` for `sub/a.wav`, `sub/a.csv` and `sub/a.wav.csv`."""
    stem = path.relative_to(corpus.root).with_suffix("")
    if path.suffix.lower() in annotations.SUFFIXES:
        stem = Path(ADDED_BY_EDITORS.sub("", stem.as_posix()))
        stem = stem.with_suffix("") if stem.suffix.lower() in stream.SUFFIXES else stem
    return composed(stem.as_posix())


def _add(
    recordings: dict[str, Recording], stem: str, path: Path, annotation: Annotation, sounds: list[Path], corpus: Corpus
) -> None:
    if len(sounds) > 1:
        raise InputError(f"could belong to any of {some(sound.name for sound in sounds)}. Keep one of those.", path)
    name = composed(sounds[0].relative_to(corpus.root).as_posix()) if sounds else stem
    first = recordings.setdefault(
        name_key(stem), Recording(name, sounds[0] if sounds else None, path, annotation.segments)
    )
    if not are_alike(first.segments, annotation.segments):
        raise InputError(f"and {first.labels_file} give different labels for {name}. Keep one of them.", path)


def _upload_key(name: str) -> str:
    """Label Studio turns the spaces of an uploaded name into underscores, and drops its punctuation."""
    return re.sub(r"[^\w./-]", "", name_key(name).replace(" ", "_"))


def _by_ending(sounds: dict[str, list[Path]]) -> dict[str, list[str]]:
    endings = defaultdict(list)
    for key in sounds:
        parts = _upload_key(key).split("/")
        for first in range(len(parts)):
            endings["/".join(parts[first:])].append(key)
    return endings


def _named_audio(annotation: Annotation, endings: dict[str, list[str]], path: Path) -> str | None:
    """The audio file that shares the longest end of its path with the name in an export."""
    parts = _upload_key(annotation.audio_name).rsplit(".", 1)[0].split("/")
    for first in range(len(parts)):
        matches = endings.get("/".join(parts[first:]), [])
        if len(matches) > 1:
            raise InputError(
                f"{annotation.audio_name} could be any of {some(matches)}. Give those different names.", path
            )
        if matches:
            return matches[0]
    return None


def _are_in_class_folders(sounds: list[Path], root: Path) -> bool:
    paths = [_class_and_split(path.relative_to(root))[0] for path in sounds]
    return all(paths) and len(set(paths)) > 1


def _class_and_split(path: Path) -> tuple[str, str]:
    """From `class/a.wav` or `train/class/a.wav`."""
    folders = [*path.parent.parts, ""]
    split = index.SPLIT_NAMES[folders.pop(0).lower()] if folders[0].lower() in index.SPLIT_NAMES else ""
    return composed(folders[0]), split


def _clip(path: Path, root: Path) -> Recording:
    label, _ = _class_and_split(path.relative_to(root))
    name = composed(path.relative_to(root).as_posix())
    return Recording(name, path, None, [Segment(0, math.inf, label)], is_clip=True)
