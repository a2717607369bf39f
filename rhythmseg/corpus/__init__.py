"""A corpus from a folder: its files found, decoded, grouped into classes, split and checked."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.audio.cache import cached
from rhythmseg.config import DataConfig
from rhythmseg.corpus import checked, checks, folder, index, labels, other_files, ring, splits, subfolders
from rhythmseg.corpus.recording import PARTS, Corpus, Problem, Recording
from rhythmseg.errors import InputError, located, some
from rhythmseg.files import check_encoding, find_files, name_key
from rhythmseg.progress import log, progress, warn

__all__ = ["PARTS", "Corpus", "Problem", "Recording"]
MOST_PROBLEMS_SHOWN = 10


def read_labels(
    root: Path,
    tier: str | None,
    encoding: str | None = None,
    predictions: bool = False,
    audio_names: frozenset[str] = frozenset(),
) -> Corpus:
    """The annotations of a folder, with no label grouped. `folder.Reading` explains the arguments."""
    if not root.is_dir():
        raise InputError("there is no such folder. Give one that holds audio files and their labels.", root)
    if encoding:
        check_encoding(encoding)
    files = find_files(root)
    instances = ring.instance_files([path for path in files if not checked.is_checked_file(path)])
    corpus = Corpus(root, is_ring=bool(instances))
    if instances:
        ring.find_recordings(corpus, instances, files, encoding)
    else:
        folder.find_recordings(corpus, files, folder.Reading(tier, encoding, predictions, audio_names))
    for sentence in other_files.passed_over(files):
        corpus.warn(sentence, root)
    checked.apply(corpus, files, encoding)
    index.apply_index(corpus, files, encoding)
    for recording in corpus.recordings:
        checks.keep_usable_labels(corpus, recording)
    return corpus


def labels_for(
    sound: Path, file: Path | None, tier: str | None, choice: object, kind: str, encoding: str | None = None
) -> Recording | None:
    """One recording's labels, from `file` or else from beside it, with the stretch that the nearest index gives it."""
    corpus = Corpus(sound.parent)
    if file:
        corpus.recordings = [folder.as_recording(corpus, sound.name, sound, file, _own(sound, file, tier, encoding))]
    elif beside := folder.labels_beside(sound):
        folder.find_recordings(corpus, [sound, *beside], folder.Reading(tier, encoding))
        corpus.recordings = [recording for recording in corpus.recordings if recording.audio_file]
    checked.apply_beside(corpus, encoding)
    indexes = (parent / index.NAME for parent in sound.absolute().parents)
    if nearest := next(filter(Path.is_file, indexes), None):
        for recording in corpus.recordings:
            recording.name = sound.absolute().relative_to(nearest.parent).as_posix()
        # The index's faults go to a corpus that is thrown away, since `check` names them.
        index.apply_index(Corpus(nearest.parent, recordings=corpus.recordings), [nearest], encoding)
    for recording in corpus.recordings:
        checks.keep_usable_labels(corpus, recording)
    _decode(corpus, None)
    group_labels(corpus, choice)
    checks.check_labels(corpus, kind)
    stop_on_errors(corpus)
    return next(iter(corpus.recordings), None)


def _own(sound: Path, file: Path, tier: str | None, encoding: str | None) -> annotations.Annotation:
    found = annotations.read(file, tier, encoding)
    if found[0].is_prediction:
        raise InputError("holds predictions, which are no reference. Submit them in Label Studio, and export.", file)
    if len(found) == 1:
        return found[0]
    own = [each for each in found if name_key(annotations.stem_of(each)) == name_key(sound.stem)]
    if len(own) != 1:
        raise InputError(f"labels {len(found)} recordings, and {len(own)} are called {sound.stem}.", file)
    return own[0]


def load_corpus(data: DataConfig, kind: str | None, sample_rate: int | None) -> Corpus:
    """Problems are collected, not raised. `kind` is sections or events, if that is known."""
    corpus = read_labels(Path(str(data.root)).expanduser(), data.tier, data.encoding)
    _decode(corpus, sample_rate)
    group_labels(corpus, data.labels)
    if kind is None and corpus.is_ring:
        kind = "events"
    elif kind is None and corpus.choice in ("jangdan", "pansori7"):
        kind = "sections"
    corpus.kind = kind
    checks.check_labels(corpus, kind)
    checked.check(corpus)
    return corpus


def group_labels(corpus: Corpus, choice: object) -> None:
    written = corpus.labels
    corpus.choice = choice or ("ring13" if corpus.is_ring else labels.default_choice(written))
    corpus.classes = classes = labels.group(written, corpus.choice)
    checked.group(corpus, classes | labels.group(checked.named_labels(corpus), corpus.choice))
    for recording in corpus.recordings:
        corpus.left_out += [segment for segment in recording.segments if classes[segment.label] is None]
        recording.segments = [replace(each, label=name) for each in recording.segments if (name := classes[each.label])]


def split_and_check(corpus: Corpus, data: DataConfig, kind: str | None = None) -> None:
    try:
        if not any(recording.decoded and recording.segments for recording in corpus.recordings):
            remedy = "Check data.labels." if corpus.left_out else "Put a.csv (start,end,label) beside each a.wav."
            raise InputError(f"holds no audio with labels to use. {remedy}")
        if not data.split and not data.fold:
            subfolders.check_given_splits(corpus)
        splits.split_corpus(corpus, data)
    except InputError as error:
        follows_from_other_errors = any(problem.severity == "error" for problem in corpus.problems)
        if not follows_from_other_errors:
            corpus.fail(InputError(error.message, corpus.root))
    checks.check_splits(corpus)
    if kind == "sections":
        is_one_of_many = data.fold or data.split == "random_clips"  # Such a test split may be one class by chance.
        checks.check_two_classes(corpus, ["train"] if is_one_of_many else ["train", "test"])


def stop_on_errors(corpus: Corpus) -> None:
    """Log the warnings, and raise the errors as one."""
    warnings = [problem for problem in corpus.problems if problem.severity == "warning"]
    for number, problem in enumerate(warnings):
        warn(located(problem.message, problem.file, problem.line), is_shown=number < MOST_PROBLEMS_SHOWN)
    if len(warnings) > MOST_PROBLEMS_SHOWN:
        log.warning(f"warning: and {len(warnings) - MOST_PROBLEMS_SHOWN} more, which `rhythmseg check` lists.")
    errors = [str(problem) for problem in corpus.problems if problem.severity == "error"]
    if len(errors) > MOST_PROBLEMS_SHOWN:
        more = len(errors) - MOST_PROBLEMS_SHOWN
        errors[MOST_PROBLEMS_SHOWN:] = [f"error: and {more} more, which `rhythmseg check` lists."]
    if errors:
        raise InputError("\n".join(errors).removeprefix("error: "))


def _decode(corpus: Corpus, sample_rate: int | None) -> None:
    def decode(recording: Recording) -> InputError | None:
        assert recording.audio_file
        try:
            recording.decoded = cached(recording.audio_file, sample_rate)
            checks.fit_labels_to_length(recording, recording.decoded.duration)
            checked.fit_to_length(recording, recording.decoded.duration, checks.SLACK_SECONDS)
        except InputError as error:
            recording.decoded = None
            return error
        except FileNotFoundError:
            return InputError("is a link to nothing. Restore the file or remove the link.", recording.audio_file)
        return None

    audible = [recording for recording in corpus.recordings if recording.audio_file]
    orphans = [recording for recording in corpus.recordings if not recording.audio_file]
    if corpus.is_ring and orphans:
        versions = some(sorted({recording.performer for recording in orphans}), 16)
        corpus.warn(f"{len(orphans)} annotated acts have no audio, and are left out (of {versions}).", corpus.root)
    else:
        for recording in orphans:
            corpus.warn(f"has labels for {recording.name}, but there is no audio of that name.", recording.labels_file)
    threads = ThreadPoolExecutor(4)
    try:
        for error in progress(threads.map(decode, audible), "Reading audio", total=len(audible), unit="file"):
            if error:
                corpus.fail(error)
    finally:
        threads.shutdown(cancel_futures=True)
    if audible:  # With no audio at all, `check` still counts the labels.
        corpus.recordings = [recording for recording in audible if recording.decoded]
