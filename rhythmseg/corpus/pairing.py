"""Two annotations of the same recordings, each a file or a folder: reading them, and finding which is which."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.corpus import checked, checks, index, read_labels, ring
from rhythmseg.corpus.folder import Reading, as_recording
from rhythmseg.corpus.names import Sounds, endings
from rhythmseg.corpus.recording import Corpus, Recording
from rhythmseg.errors import InputError, some
from rhythmseg.files import name_key
from rhythmseg.progress import warn

Pair = tuple[Recording, Recording]


def read_sides(reference: Path, estimate: Path, tier: str | None, encoding: str | None) -> tuple[Corpus, Corpus]:
    """Only the estimate may be a file's predictions. Each side's names help to find them in the other's table."""
    strict = Reading(tier, encoding)
    lenient = replace(strict, predictions=True)
    if estimate.is_dir() and not reference.is_dir():
        found = read_side(estimate, lenient)
        return read_side(reference, replace(strict, audio_names=names_in(found))), found
    truth = read_side(reference, strict)
    return truth, read_side(estimate, replace(lenient, audio_names=names_in(truth)))


def pair(truth: Corpus, found: Corpus, partial: bool) -> list[Pair]:
    """With `partial`, recordings that only one side has are left out instead of refused."""
    are_files = truth.root.is_file() and found.root.is_file()
    if are_files and len(truth.recordings) == len(found.recordings) == 1:
        return [(truth.recordings[0], found.recordings[0])]
    by_act = truth.is_ring or found.is_ring
    references, estimates = _keyed(truth, by_act), _keyed(found, by_act)
    if _is_one_ring_version(truth) and _is_one_ring_version(found):
        references = {recording.piece: recording for recording in truth.recordings}
        estimates = {recording.piece: recording for recording in found.recordings}
    estimates = _respelled(estimates, references)
    references = _respelled(references, estimates)
    for ours, theirs, other in (references, estimates, found), (estimates, references, truth):
        if missing := [recording.name for key, recording in ours.items() if key not in theirs]:
            if not partial:
                remedy = "Add it, or score only the rest with --partial."
                raise InputError(f"has nothing for {some(missing)}. {remedy}", other.root)
            warn(f"left out, since {other.root} has nothing for them: {some(missing)}")
    pairs = [(recording, estimates[key]) for key, recording in references.items() if key in estimates]
    if not pairs:
        raise InputError(f"and {found.root} have no recording in common. Files are paired by name.", truth.root)
    return pairs


def read_side(path: Path, reading: Reading) -> Corpus:
    """The labelled recordings of a folder, or of one file."""
    if path.is_dir():
        corpus = read_labels(path, reading.tier, reading.encoding, reading.predictions, reading.audio_names)
        corpus.recordings = [recording for recording in corpus.recordings if recording.labels_file]
        return corpus
    corpus, sounds = Corpus(path), Sounds.beside(path)
    found = annotations.read(path, reading.tier, reading.encoding, sounds.names_for(path, reading.audio_names))
    if found[0].is_prediction and not reading.predictions:
        raise InputError("holds predictions, which are no reference. Submit them in Label Studio, and export.", path)
    for annotation in found:
        name = annotation.audio_name or sounds.stem_for(path)
        sound = sounds.file_for(annotation, path, is_alone=len(found) == 1)
        corpus.recordings.append(as_recording(corpus, name, sound, path, annotation))
    checked.apply_beside(corpus, reading.encoding)
    _apply_index_beside(corpus, reading.encoding)
    for recording in corpus.recordings:
        checks.keep_usable_labels(corpus, recording)
    return corpus


def _apply_index_beside(corpus: Corpus, encoding: str | None) -> None:
    """Its warnings are dropped, since it also lists recordings that this one file does not label."""
    folder = Corpus(corpus.root.parent, recordings=corpus.recordings)
    index.apply_index(folder, filter(Path.is_file, [folder.root / index.NAME]), encoding)
    corpus.problems += [problem for problem in folder.problems if problem.severity == "error"]


def _key(recording: Recording) -> str:
    return name_key(annotations.without_suffix(recording.name))


def names_in(corpus: Corpus) -> frozenset[str]:
    """As `Reading.audio_names`."""
    return frozenset(ending for recording in corpus.recordings for ending in endings(_key(recording)))


def _is_one_ring_version(corpus: Corpus) -> bool:
    return corpus.is_ring and all(
        recording.labels_file and recording.labels_file.parent == corpus.root for recording in corpus.recordings
    )


def _keyed(corpus: Corpus, by_act: bool) -> dict[str, Recording]:
    recordings: dict[str, Recording] = {}
    for recording in corpus.recordings:
        key = _key(recording)
        if by_act and (identity := ring.identify(Path(recording.name))):
            key = name_key("/".join(identity))
        first = recordings.setdefault(key, recording)
        if first is not recording:
            message = f"and {first.labels_file} both label {recording.name}. Keep one."
            raise InputError(message, recording.labels_file)
    return recordings


def _respelled(ours: dict[str, Recording], theirs: dict[str, Recording]) -> dict[str, Recording]:
    """Our `a` takes the key of their `sub/a`, if nothing else on either side could be meant."""
    longer = defaultdict(list)
    for key in theirs:
        for ending in endings(key):
            longer[ending].append(key)
    respelled: dict[str, Recording] = {}
    for key, recording in ours.items():
        matches = longer[key]
        if len(matches) == 1 and matches[0] not in ours and matches[0] not in respelled:
            key = matches[0]
        respelled[key] = recording
    return respelled
