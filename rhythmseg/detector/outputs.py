"""`predict`: where results go, without ever replacing a user's labels."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, Format, NotAnnotations
from rhythmseg.audio import stream
from rhythmseg.audio.stream import AudioFile
from rhythmseg.errors import InputError
from rhythmseg.files import composed, find_files, name_key, write_text
from rhythmseg.progress import log, progress
from rhythmseg.timeline.segments import Segment

Predict = Callable[[AudioFile], list[Segment]]


def predict_files(
    predict: Predict, inputs: Sequence[Path], folder: Path | None, format_: Format, overwrite: bool
) -> None:
    """One bad file does not stop the rest."""

    def annotate(path: Path) -> Annotation:
        sound = AudioFile(path)
        return Annotation(predict(sound), composed(path.name), sound.duration)

    if folder is None:
        if len(inputs) > 1 or inputs[0].is_dir():
            raise InputError("several files or a folder need somewhere to go. Add --output FOLDER.")
        sys.stdout.write(format_.write(annotate(inputs[0])))
        return
    if folder.is_file():
        raise InputError("is a file. Give --output a folder.", folder)
    jobs, failures = _jobs(inputs, folder, format_.suffix), 0
    for source, target in progress(jobs, "Predicting", unit="file"):
        try:
            if target.exists() and not overwrite:
                raise InputError(
                    "exists already. Choose another --output, or replace results with --overwrite.", target
                )
            annotation = annotate(source)
            if target.exists() and _may_hold_labels(target, format_, annotation):
                raise InputError("may hold your own labels, which are never replaced. Choose another --output.", target)
            write_text(target, format_.write(annotation))
        except (InputError, OSError) as error:
            log.error(f"error: {error}")
            failures += 1
    if failures:
        raise InputError(
            f"{failures} of {len(jobs)} files were not done." + f" The rest are in {folder}" * (failures < len(jobs))
        )
    log.info(f"Wrote {jobs[0][1]}" if len(jobs) == 1 else f"Wrote {len(jobs)} files to {folder}")


def _jobs(inputs: Sequence[Path], folder: Path, suffix: str) -> list[tuple[Path, Path]]:
    sources: dict[Path, Path] = {}
    for path in inputs:
        found = find_files(path, stream.SUFFIXES) if path.is_dir() else [path]
        if not found:
            raise InputError("holds no audio files. Check the path.", path)
        sources |= {file: folder / file.relative_to(path if path.is_dir() else path.parent) for file in found}
    # a.wav and a.mp3 become a.wav.csv and a.mp3.csv.
    stems = Counter(name_key(str(target.with_suffix(""))) for target in sources.values())
    jobs: dict[str, tuple[Path, Path]] = {}
    for source, target in sources.items():
        target = target.with_suffix(
            (target.suffix if stems[name_key(str(target.with_suffix("")))] > 1 else "") + suffix
        )
        other, _ = jobs.setdefault(name_key(str(target)), (source, target))
        if other != source:
            raise InputError(f"and {other} would both be written to {target}. Give the folder above them.", source)
    return list(jobs.values())


def _may_hold_labels(target: Path, format_: Format, new: Annotation) -> bool:
    """A file beside its audio belongs to a corpus. Elsewhere, a result is one that we would write just as it is."""
    stem = target.with_suffix("")
    if stem.is_file() or any(
        Path(f"{stem}{suffix}").exists() for suffix in {Path(new.audio_name).suffix, *stream.SUFFIXES}
    ):
        return True
    try:
        old = annotations.read(target, annotations.ALL_TIERS)[0].segments
    except InputError as error:
        return not isinstance(error, NotAnnotations)
    lacks_confidence = format_.has_confidence and any(segment.confidence is None for segment in old)
    return lacks_confidence or format_.write(replace(new, segments=old)).encode() != target.read_bytes()
