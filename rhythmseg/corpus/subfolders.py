"""What the names of subfolders say: a split, as in `train/a.wav`, or a class, as in `waltz/a.wav`."""

import math
import re
from pathlib import Path

from rhythmseg.corpus.index import SPLIT_NAMES
from rhythmseg.corpus.recording import Corpus, Recording
from rhythmseg.errors import InputError, some
from rhythmseg.files import composed
from rhythmseg.timeline.segments import Segment


def apply_splits(corpus: Corpus) -> None:
    """A recording outside the split folders gets no split, for which `check_given_splits` refuses it."""
    audible = [Path(each.name) for each in corpus.recordings if each.audio_file]
    if _are_in_split_folders(audible):
        for recording in corpus.recordings:
            recording.split = _split_of(Path(recording.name))


def check_given_splits(corpus: Corpus) -> None:
    """For a corpus that is to be split as its folders and its index say."""
    in_folders = [Path(each.name) for each in corpus.recordings if _split_of(Path(each.name))]
    strays = [each.name for each in corpus.recordings if not each.split]
    if not in_folders or not strays:
        return
    if _are_in_split_folders([Path(each.name) for each in corpus.recordings]):
        remedy = "Move each into one of them, give it a split in recordings.csv, or set data.split to ignore them."
        raise InputError(f"has folders for train, val or test, but these lie outside them: {some(strays)}. {remedy}")
    folder = Path(*in_folders[0].parts[: (_split_depth(in_folders[0]) or 0) + 1])
    message = "is not held out, and its recordings may train. To give a split, make folders train, val and test."
    corpus.warn(message, corpus.root / folder)


def as_clips(sounds: list[Path], root: Path) -> list[Recording]:
    """Each sound as a clip of its folder's class. Empty unless there are two classes or more."""
    paths = [path.relative_to(root) for path in sounds]
    has_splits = _are_in_split_folders(paths)
    classes = [class_of(path, has_splits) for path in paths]
    if len(set(classes) - {""}) < 2:
        return []
    if strays := [path for path, name in zip(paths, classes) if not name]:
        raise InputError(
            f"has no annotation files, and these lie outside the folders of classes: {some(strays)}.", root
        )
    return [
        Recording(composed(path.as_posix()), root / path, None, [Segment(0, math.inf, name)], is_clip=True)
        for path, name in zip(paths, classes)
    ]


def _are_in_split_folders(paths: list[Path]) -> bool:
    """One folder among others that happens to be called test, or after a singer called Val, is no split."""
    splits = set(map(_split_of, paths)) - {""}
    return len(splits) > 1 or all(_split_depth(path) == 0 for path in paths)


def _split_depth(path: Path) -> int | None:
    return next((depth for depth, name in enumerate(path.parent.parts) if _split_named(name)), None)


def _split_of(path: Path) -> str:
    depth = _split_depth(path)
    return "" if depth is None else _split_named(path.parts[depth])


def _split_named(folder: str) -> str:
    """From `test`, `Testing`, `test_set` or `2 test data`."""
    word = re.sub(r"^\d*[ _.-]*|[ _-]?(set|data|split|files|audio)$", "", folder.lower())
    return SPLIT_NAMES.get(word, "")


def class_of(path: Path, has_splits: bool) -> str:
    """From `class/a.wav`, `train/class/a.wav` or `class/train/a.wav`."""
    folders = list(path.parent.parts)
    depth = _split_depth(path)
    if has_splits and depth is not None:
        folders = folders[depth + 1 :] or folders[:depth][-1:]
    return composed(folders[0]) if folders else ""
