"""`convert`: an annotation file in another format."""

import functools
import sys
from dataclasses import replace
from pathlib import Path, PurePosixPath

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, Format
from rhythmseg.audio.cache import cached
from rhythmseg.audio.stream import AudioFile
from rhythmseg.corpus import drafts
from rhythmseg.corpus.names import Sounds
from rhythmseg.errors import InputError, located
from rhythmseg.files import name_key, write_text
from rhythmseg.progress import log
from rhythmseg.timeline.segments import Segment


def convert(source: Path, target: str, format_name: str | None, tier: str | None, encoding: str | None) -> None:
    """A file for many recordings becomes one such file or, if `target` is a folder, a file for each."""
    sounds = Sounds.beside(source)
    found = annotations.read(source, tier, encoding, sounds.names_for(source))
    path = Path(target)
    is_printed = target == "-"
    is_many = len(found) > 1
    is_folder = not is_printed and (path.is_dir() or target.endswith("/") or (is_many and not path.suffix))
    if format_name or is_folder or is_printed:
        format_ = annotations.format_named(format_name or "csv")
    else:
        format_ = annotations.format_of(path)
    found = [_completed(annotation, source, sounds, format_, is_alone=not is_many) for annotation in found]
    # Labels that nobody has checked stay drafts in their new format.
    found = [replace(each, is_prediction=True) if drafts.is_draft(each.segments, source) else each for each in found]
    if is_folder:
        files = _files_in(path, found, format_.suffix, source)
        _write({file: [annotation] for file, annotation in zip(files, found)}, format_)
        return
    if is_many and not format_.write_many:
        raise InputError(f"holds {len(found)} recordings. Give a folder to write them to.", source)
    if is_printed:
        drafts.remember(_drafts_among(found, format_))
        sys.stdout.write(_text(found, format_))
    else:
        _write({path: found}, format_)


def _completed(annotation: Annotation, source: Path, sounds: Sounds, format_: Format, is_alone: bool) -> Annotation:
    """With what the format needs to know of the audio, which is looked for beside the source."""

    def warn(message: str, line: int | None = None) -> None:
        log.warning(f"warning: {located(message, source, line)}")

    for warning in annotation.warnings:
        warn(warning.message, warning.line)
    sound = sounds.file_for(annotation, source, is_alone)
    if not annotation.audio_name:
        annotation = replace(annotation, audio_name=sound.name if sound else f"{sounds.stem_for(source)}.wav")
    if last := annotation.open_section:
        if sound:
            annotation = annotation.ending_at(cached(sound, None).duration)
        else:
            warn(f"does not say where {last.label!r} ends. With no audio beside it, that becomes a point.", last.line)
            annotation = annotation.ending_at(last.start)
    if format_ is annotations.FORMATS["svl"]:
        if sound:
            return replace(annotation, sample_rate=AudioFile(sound).sample_rate)
        warn("has no audio beside it, so the layer will fit only audio at 44,100 Hz.")
    if format_ is annotations.FORMATS["raven"] and not is_alone:
        if sound:
            return replace(annotation, duration=cached(sound, None).duration)
        warn(f"has no {annotation.audio_name} beside it, so Raven will misplace the selections of later files.")
    return annotation


def _files_in(folder: Path, found: list[Annotation], suffix: str, source: Path) -> list[Path]:
    """Recordings of one name keep the folders that tell them apart. No name can lead out of `folder`."""
    names = [annotations.stem_of(annotation) for annotation in found]
    if len(set(map(name_key, names))) < len(names):
        names = [annotations.without_suffix(annotation.audio_name) for annotation in found]
    files: dict[str, Path] = {}
    for name in names:
        parts = [part.replace(":", "") for part in PurePosixPath(f"{name}{suffix}").parts if part.strip("/.")]
        file = folder.joinpath(*parts)
        if files.setdefault(name_key(str(file)), file) is not file:
            raise InputError(f"holds several recordings called {file.stem}. Export them apart.", source)
    return list(files.values())


def _text(found: list[Annotation], format_: Format) -> str:
    return annotations.write_many(format_, found) if len(found) > 1 else format_.write(found[0])


def _drafts_among(found: list[Annotation], format_: Format) -> list[list[Segment]]:
    return drafts.as_read_back([annotation for annotation in found if annotation.is_prediction], format_)


def _write(files: dict[Path, list[Annotation]], format_: Format) -> None:
    texts = {file: _text(found, format_) for file, found in files.items()}
    for file in files:
        if file.exists():
            raise InputError("exists already, and is never replaced. Choose another name.", file)
    list_in = functools.cache(drafts.DraftList)
    for file, found in files.items():
        if unchecked := _drafts_among(found, format_):
            list_in(file.parent).write(file, texts[file], unchecked)
        else:
            write_text(file, texts[file])
