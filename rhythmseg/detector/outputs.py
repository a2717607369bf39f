"""Where the results for many audio files go, without ever replacing a user's labels."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, Format
from rhythmseg.audio import stream
from rhythmseg.audio.stream import AudioFile
from rhythmseg.corpus import drafts, other_files
from rhythmseg.errors import InputError, explained, located
from rhythmseg.files import composed, find_files, name_key
from rhythmseg.progress import log, progress, warn
from rhythmseg.timeline.segments import Segment

Predict = Callable[[AudioFile], list[Segment]]
ExamplesIn = Callable[[AudioFile], list[Segment]]


@dataclass(frozen=True)
class Result:
    """What was found in one recording, and the examples that the detector had been given there."""

    annotation: Annotation
    examples: list[Segment]


class Destination:
    """The meaning of `--output`, `--format` and `--overwrite`.

    Args:
        output: A folder, a file with the ending of an annotation format, or None to print.
        format_name: By default csv, or what the file's ending says.
        overwrite: Whether a draft that nobody has changed may be replaced.
    """

    def __init__(self, output: str | None, format_name: str | None, overwrite: bool) -> None:
        self.path = None if output in (None, "-") else Path(str(output))
        self.overwrite = overwrite
        self.format = annotations.format_named(format_name or "csv")
        self.is_one_file = False
        self._list_in = cache(drafts.DraftList)
        if self.path is None or self.path.is_dir():
            return
        if self.path.suffix.lower() in annotations.SUFFIXES and not str(output).endswith(("/", "\\")):
            self.is_one_file = True
            by_ending = annotations.format_of(self.path)
            if not format_name:
                self.format = by_ending
            elif self.format.suffix != by_ending.suffix:
                raise InputError(f"must end in {self.format.suffix} for the format {format_name}.", self.path)
        elif self.path.exists():
            raise InputError("is a file. Give --output a folder, or a table such as all.csv.", self.path)

    def check(self, file: Path) -> None:
        """Refuse to write there, if that might lose anything."""
        if not file.exists():
            return
        if not self.overwrite:
            raise InputError("exists already. Choose another --output, or replace results with --overwrite.", file)
        if _is_beside_its_audio(file) or not self._list_in(file.parent).is_unchanged(file):
            raise InputError("may hold your own labels, which are never replaced. Choose another --output.", file)

    def write(self, file: Path | None, text: str, results: Sequence[Result]) -> None:
        labels = drafts.as_read_back([result.annotation for result in results], self.format)
        if file is None:
            drafts.remember(labels)
            sys.stdout.write(text)
        else:
            self.check(file)  # Again, since the file may have been corrected while the model ran.
            examples = {result.annotation.audio_name: result.examples for result in results}
            self._list_in(file.parent).write(file, text, labels, examples)


def predict_files(
    predict: Predict, inputs: Sequence[Path], destination: Destination, examples_in: ExamplesIn = lambda _: []
) -> None:
    """One bad file does not stop the rest."""
    format_, path = destination.format, destination.path
    if path is None:
        if len(inputs) > 1 or inputs[0].is_dir():
            raise InputError("several files or a folder need somewhere to go. Add --output FOLDER or --output all.csv.")
        result = _annotate(predict, examples_in, inputs[0], inputs[0].name)
        destination.write(None, format_.write(result.annotation), [result])
        return

    names = _audio_names(inputs)
    if destination.is_one_file:
        _check_one_file(path, format_, len(names))
        destination.check(path)
    targets = _targets(names, path, format_.suffix)
    results, failures = [], 0
    for source in progress(names, "Predicting", unit="file"):
        try:
            if destination.is_one_file:
                results.append(_annotate(predict, examples_in, source, names[source].as_posix()))
            else:
                destination.check(targets[source])
                result = _annotate(predict, examples_in, source, source.name)
                destination.write(targets[source], format_.write(result.annotation), [result])
        except (InputError, OSError) as error:
            log.error(f"error: {explained(error)}")
            failures += 1
    if results:
        found = [result.annotation for result in results]
        text = format_.write_many(found) if format_.write_many else format_.write(found[0])
        destination.write(path, text, results)

    if failures:
        rest = f" The rest are in {path}" if failures < len(names) else ""
        raise InputError(f"{failures} of {len(names)} files were not done.{rest}")
    if destination.is_one_file:
        log.info(f"Wrote {path}")
    elif len(targets) == 1:
        log.info(f"Wrote {next(iter(targets.values()))}")
    else:
        log.info(f"Wrote {len(targets)} files to {path}")


def _annotate(predict: Predict, examples_in: ExamplesIn, path: Path, name: str) -> Result:
    sound = AudioFile(path)
    segments = predict(sound)
    annotation = Annotation(segments, composed(name), sound.duration, is_prediction=True, sample_rate=sound.sample_rate)
    return Result(annotation, examples_in(sound))


def _check_one_file(path: Path, format_: Format, count: int) -> None:
    if count > 1 and not format_.write_many:
        raise InputError(f"can hold one recording, and there are {count}. Give a folder, or a .csv table.", path)


def _audio_names(inputs: Sequence[Path]) -> dict[Path, Path]:
    """Each audio file, with its path from the folder that was given."""
    names: dict[Path, Path] = {}
    for path in inputs:
        if not path.is_dir():
            names[path] = Path(path.name)
            continue
        files = find_files(path)
        for sentence in other_files.passed_over(files):
            warn(located(sentence, path, None))
        sounds = [file for file in files if file.suffix.lower() in stream.SUFFIXES]
        if not sounds:
            raise InputError("holds no audio files. Check the path.", path)
        names |= {file: file.relative_to(path) for file in sounds}
    return names


def _targets(names: dict[Path, Path], folder: Path, suffix: str) -> dict[Path, Path]:
    """a.wav becomes a.csv. But if there is also an a.mp3, they become a.wav.csv and a.mp3.csv."""
    stems = Counter(name_key(str(name.with_suffix(""))) for name in names.values())
    targets: dict[Path, Path] = {}
    sources: dict[str, Path] = {}
    for source, name in names.items():
        stem = name.with_suffix("")
        target = folder / f"{name if stems[name_key(str(stem))] > 1 else stem}{suffix}"
        other = sources.setdefault(name_key(str(target)), source)
        if other != source:
            raise InputError(f"and {other} have the same name. Give the folder above them.", source)
        targets[source] = target
    return targets


def _is_beside_its_audio(file: Path) -> bool:
    """Then it belongs to a corpus."""
    stem = file.with_suffix("")
    suffixes = [*stream.SUFFIXES, *map(str.upper, stream.SUFFIXES)]
    return stem.is_file() or any(Path(f"{stem}{suffix}").exists() for suffix in suffixes)
