"""Which audio a name stands for: the name of an annotation file, or a name within one."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, BadCollection
from rhythmseg.audio import stream
from rhythmseg.errors import InputError, some
from rhythmseg.files import composed, name_key

ADDED_BY_EDITORS = re.compile(r"(\.audacity|(\.table\.\d+)?\.selections)$", re.IGNORECASE)
ADDED_BY_PEOPLE = re.compile(
    r"(?<=[^/])[ _.-](annotations?|annot|anno|labels?|segments|sections|events|regions|boundaries)$", re.IGNORECASE
)


class Sounds:
    """The audio files of a corpus, each known by its stem: its path from `root`, less its ending.

    Args:
        root: The corpus's folder.
        files: Its files, of any kind.
    """

    def __init__(self, root: Path, files: Collection[Path]) -> None:
        self.root = root
        self.by_key: dict[str, list[Path]] = {}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for path in files:
            if path.suffix.lower() in stream.SUFFIXES:
                self.by_key.setdefault(name_key(self._plain_stem(path)), []).append(path)
        for key in self.by_key:
            for ending in endings(_upload_key(key)):
                self._by_ending[ending].append(key)
        self._names = frozenset(ending for key in self.by_key for ending in endings(key))
        self._folders = {_upload_key(posixpath.dirname(key)) for key in self.by_key} - {""}
        self._all_stems = {name_key(self._plain_stem(path)) for path in files}
        self._in_folder: dict[Path, Sounds] = {}

    @classmethod
    def beside(cls, path: Path) -> "Sounds":
        """Those in the same folder as one file."""
        return cls(path.parent, [file for file in sorted(path.parent.glob("[!.]*")) if file.is_file()])

    def __bool__(self) -> bool:
        return bool(self.by_key)

    def files(self, stem: str) -> list[Path]:
        return self.by_key.get(name_key(stem), [])

    def stem_for(self, path: Path) -> str:
        """`sub/a` for `sub/a.csv`, `sub/a.wav.csv` and `sub/a_annotations.csv`."""
        stem = self._plain_stem(path)
        if self.files(stem):
            return stem
        stem = annotations.without_suffix(ADDED_BY_EDITORS.sub("", stem))
        if self.files(stem):
            return stem
        shorter = annotations.without_suffix(ADDED_BY_PEOPLE.sub("", stem))
        if self.files(shorter) or (not self and name_key(shorter) not in self._all_stems):
            return shorter
        return stem

    def names_for(self, path: Path, others: frozenset[str] = frozenset()) -> frozenset[str] | None:
        """The `audio_names` with which to read an annotation file. `others` are known from elsewhere."""
        if self.files(self.stem_for(path)):
            return None
        return self._names | others if others else self._names

    def file_for(self, annotation: Annotation, path: Path, is_alone: bool) -> Path | None:
        """The audio of a file that is read on its own, outside a corpus: where it says, or else beside it."""
        named = self.root / annotations.without_suffix(annotation.audio_name)
        is_in_subfolder = self.root.absolute() in named.absolute().parent.parents
        sounds = self
        if is_in_subfolder and named.parent.is_dir():
            if named.parent not in self._in_folder:
                self._in_folder[named.parent] = Sounds.beside(named)
            sounds = self._in_folder[named.parent]
        files = sounds.files(annotations.stem_of(annotation))
        if is_alone and not files:
            files = self.files(self.stem_for(path))
        return next(iter(files), None)

    def owner(self, annotation: Annotation, path: Path, is_alone: bool) -> str:
        """The stem of an annotation's audio. `is_alone` says that its file holds no other."""
        stem = self.stem_for(path)
        if is_alone and not (annotation.audio_name and self):
            return stem
        written = annotations.without_suffix(annotation.audio_name)
        from_here = posixpath.normpath(posixpath.join(posixpath.dirname(stem), written))
        is_named_after_audio = is_alone and bool(self.files(stem))
        if is_named_after_audio and _upload_key(Path(stem).name) == _upload_key(annotations.stem_of(annotation)):
            return stem
        named = from_here if self.files(from_here) else self._with_longest_ending(written, path)
        if is_named_after_audio:
            if named and name_key(named) != name_key(stem):
                raise InputError(f"is named after one recording, but labels {annotation.audio_name}. Rename it.", path)
            return stem
        is_elsewhere = from_here.startswith(("/", "..")) or ":" in written
        return named or (annotations.stem_of(annotation) if is_elsewhere else from_here)

    def _with_longest_ending(self, name: str, path: Path) -> str | None:
        """An export may give paths on another machine."""
        for ending in endings(_upload_key(name)):
            matches = self._by_ending.get(ending, [])
            if len(matches) > 1:
                raise BadCollection(f"{name} could be any of {some(matches)}. Give its folder too.", path)
            if matches and (ending == _upload_key(matches[0]) or not self._is_other_folder(name, ending)):
                return matches[0]
        return None

    def _is_other_folder(self, name: str, ending: str) -> bool:
        """`kim/a` is not `lee/a` in a corpus that has a folder called kim."""
        folder = _upload_key(name).removesuffix(ending).strip("/")
        return folder in self._folders

    def _plain_stem(self, path: Path) -> str:
        return composed(path.relative_to(self.root).with_suffix("").as_posix())


def endings(name: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = name.split("/")
    return ["/".join(parts[first:]) for first in range(len(parts))]


def _upload_key(name: str) -> str:
    """Label Studio turns the spaces of an uploaded name into underscores, and drops its punctuation."""
    return re.sub(r"[^\w./-]", "", name_key(name).replace(" ", "_"))
