"""Where the results for many audio files go, without ever replacing a user's labels."""

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation, Format
from rhythmseg.audio import stream
from rhythmseg.audio.stream import AudioFile
from rhythmseg.corpus import drafts, other_files
from rhythmseg.detector.queueing import in_turn
from rhythmseg.detector.sharing import Part, stamp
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
    """The meaning of `--output`, `--format`, `--overwrite` and `--part`.

    Args:
        output: A folder, a file with the ending of an annotation format, or None to print.
        format_name: By default csv, or what the file's ending says.
        overwrite: Whether a draft that nobody has changed may be replaced.
        part: Such as 2/8, to do only that share of the recordings, and to skip those that are done.
    """

    def __init__(self, output: str | None, format_name: str | None, overwrite: bool, part: str | None = None) -> None:
        self.path = None if output in (None, "-") else Path(str(output))
        self.overwrite = overwrite
        self.part = None if part is None else Part.parse(part)
        self.format_name = format_name or "csv"
        self.format = annotations.format_named(self.format_name)
        self.is_one_file = False
        self._list_in = cache(drafts.DraftList)
        self._read_ending(output, format_name)
        if self.part and (self.path is None or self.is_one_file):
            raise InputError("--part writes a file for each recording. Give a folder as --output.")

    def _read_ending(self, output: str | None, format_name: str | None) -> None:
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

    def is_done(self, file: Path, origin: str | None) -> bool:
        """Under `--part`: whether the file is, byte for byte, what the same command made of the same audio."""
        return bool(self.part and origin and file.exists() and self._list_of(file).stems_from(file, origin))

    def lacks(self, file: Path, origin: str | None) -> bool:
        """Whether the file is still to be written. If it is, but may not be replaced, that is an error."""
        if not file.exists():  # Asked first, since another job may write it at any moment.
            return True
        if self.is_done(file, origin):
            return False
        self.check(file)
        return True

    def check(self, file: Path) -> None:
        """Refuse to write there, if that might lose anything."""
        if not file.exists():
            return
        if _is_beside_its_audio(file) or not self._list_of(file).is_unchanged(file):
            cause = "exists already, and may hold your own labels, which are never replaced."
            raise InputError(f"{cause} Choose another --output.", file)
        if not self.overwrite and not self.part:
            raise InputError("exists already. Choose another --output, or replace results with --overwrite.", file)
        if not self.overwrite:
            cause = "stems from another model, precision or option, or its audio has changed since."
            raise InputError(f"{cause} Choose another --output, or replace such results with --overwrite.", file)

    def write(self, file: Path | None, text: str, results: Sequence[Result], origin: str | None = None) -> None:
        labels = drafts.as_read_back([result.annotation for result in results], self.format)
        if file is None:
            drafts.remember(labels)
            sys.stdout.write(text)
            return
        examples = {result.annotation.audio_name: result.examples for result in results}
        listed = self._list_in(file.parent)
        with listed.locked():
            # Again, since another job or a person may have written the file while the model ran.
            if not self.is_done(file, origin):
                self.check(file)
                listed.write(file, text, labels, examples, origin)

    def _list_of(self, file: Path) -> drafts.DraftList:
        listed = self._list_in(file.parent)
        listed.catch_up()
        return listed


def predict_files(
    predict: Predict,
    inputs: Sequence[Path],
    destination: Destination,
    examples_in: ExamplesIn = lambda _: [],
    recipe: str = "",
    short_seconds: float = 0,
) -> None:
    """One bad file does not stop the rest.

    `recipe` is from `sharing.recipe`, and tells whose results are whose. For files of less than `short_seconds`,
    several threads call `predict` at once.
    """
    format_, path, part = destination.format, destination.path, destination.part
    if path is None:
        if len(inputs) > 1 or inputs[0].is_dir():
            raise InputError("several files or a folder need somewhere to go. Add --output FOLDER or --output all.csv.")
        result = _annotate(predict, examples_in, lambda path: path.name, AudioFile(inputs[0]))
        destination.write(None, format_.write(result.annotation), [result])
        return

    names = _audio_names(inputs)
    if destination.is_one_file:
        _check_one_file(path, format_, len(names))
        destination.check(path)
    targets = _targets(names, path, format_.suffix)
    sources = [source for source in names if not part or part.holds(names[source])]
    failures = _Failures()
    origins: dict[Path, str | None] = {}

    def still_to_do(shown: Iterable[Path]) -> Iterator[Path]:
        for source in shown:
            with failures.noting(source):
                origin = f"{recipe} {destination.format_name} {stamp(source)}" if source.is_file() else None
                is_wanted = destination.is_one_file or destination.lacks(targets[source], origin)
                if is_wanted:
                    origins[source] = origin
            if source in origins:
                yield source

    def name_of(source: Path) -> str:
        return names[source].as_posix() if destination.is_one_file else source.name

    annotate = partial(_annotate, predict, examples_in, name_of)
    results = []
    for source, outcome in in_turn(annotate, still_to_do(progress(sources, "Predicting", unit="file")), short_seconds):
        with failures.noting(source):
            result = outcome()
            if destination.is_one_file:
                results.append(result)
            else:
                destination.write(targets[source], format_.write(result.annotation), [result], origins[source])
    if results:
        found = [result.annotation for result in results]
        text = format_.write_many(found) if format_.write_many else format_.write(found[0])
        destination.write(path, text, results)

    if failures.count:
        rest = f" The rest are in {path}" if failures.count < len(sources) else ""
        raise InputError(f"{failures.count} of {len(sources)} files were not done.{rest}")
    if part:
        share = f"Part {part.number}/{part.count} has {len(sources)} of the {len(names)} files"
        log.info(f"{share}: {len(sources) - len(origins)} done already, and {len(origins)} now written to {path}")
    elif destination.is_one_file:
        log.info(f"Wrote {path}")
    elif len(targets) == 1:
        log.info(f"Wrote {next(iter(targets.values()))}")
    else:
        log.info(f"Wrote {len(targets)} files to {path}")


class _Failures:
    """Shows and counts the errors of single files, so that the work can go on."""

    def __init__(self) -> None:
        self.count = 0

    @contextlib.contextmanager
    def noting(self, source: Path) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            named = error.file if isinstance(error, InputError) else error.filename
            log.error(f"error: {located(explained(error), None if named else source, None)}")
            self.count += 1


def _annotate(predict: Predict, examples_in: ExamplesIn, name_of: Callable[[Path], str], sound: AudioFile) -> Result:
    segments = predict(sound)
    name = composed(name_of(sound.path))
    annotation = Annotation(segments, name, sound.duration, is_prediction=True, sample_rate=sound.sample_rate)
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
