"""`count`: reading labels or predictions, and finding out how long their recordings are and who checked them."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from rhythmseg import annotations
from rhythmseg.audio import stream
from rhythmseg.corpus import (
    Corpus,
    Recording,
    checked,
    checks,
    group_labels,
    index,
    labels,
    lengths,
    pairing,
    read_labels,
    ring,
    stop_on_errors,
)
from rhythmseg.corpus.folder import Reading
from rhythmseg.corpus.names import endings
from rhythmseg.errors import InputError, some
from rhythmseg.evaluation import counts
from rhythmseg.evaluation.counts import Row, Source
from rhythmseg.files import composed, find_files, name_key
from rhythmseg.progress import log, progress, warn


def read_sources(
    path: Path, audio_folder: Path | None, choice: Any, tier: str | None, encoding: str | None
) -> tuple[list[Source], list[str]]:
    """Every recording of a folder or a table, and the labels to count in them."""
    if not path.exists():
        raise InputError("there is no such folder or file. Check the path.", path)
    heard = _recordings_in(audio_folder, encoding) if audio_folder else []
    names = frozenset(ending for recording in heard for ending in endings(_key(recording)))
    reading = Reading(tier, encoding, predictions=True, audio_names=names)
    corpus = _read_folder(path, reading) if path.is_dir() else pairing.read_side(path, reading)
    if audio_folder:
        _take_audio(corpus, heard, audio_folder)
    _name_ring_versions(corpus.recordings)
    _spell_as_written(corpus.recordings)

    sources = _as_sources(corpus)
    choice = choice or labels.default_choice(corpus.labels)
    group_labels(corpus, choice)
    checks.check_spellings(corpus)
    checked.check(corpus)
    for recording in corpus.recordings:
        checks.check_rows(corpus, recording)
    stop_on_errors(corpus)
    for sentence in corpus.grouping():
        log.info(sentence)
    return sources, _labels_to_count(corpus, choice)


def check_groups(sources: list[Source], by: str) -> None:
    nameless = [source.recording.name for source in sources if source.group(by) == counts.NOT_GIVEN]
    remedy = (
        f"Put a {index.NAME} with the columns file and {by} beside the labels, "
        "or name the folder that has one with --audio."
    )
    if len(nameless) == len(sources):
        raise InputError(f"no recording has a {by}. {remedy}")
    if nameless:
        warn(f"{some(nameless)} have no {by}, and are counted together as {counts.NOT_GIVEN}. {remedy}")


def cautions(rows: list[Row]) -> list[str]:
    """Sentences on what a reader of these rows must know."""
    sentences = []
    unchecked = [row for row in rows if row.status == counts.UNCHECKED]
    if unchecked:
        sentences.append(
            f"Some of these counts are unchecked: they are a model's output ({_total(unchecked):,} in all), "
            "and may be far too high or too low. Do not add them to checked counts."
        )
    if accepted := [row for row in rows if row.status == counts.ACCEPTED]:
        sentences.append(
            f"Some labels lie outside the checked time ({_total(accepted):,} in all). They are given apart as "
            "accepted, since nobody has looked for others around them."
        )
    if groups := _groups([row for row in rows if row.status == counts.PARTLY_CHECKED]):
        sentences.append(f"Only a part of these is checked, so compare their rates and not their counts: {groups}.")
    if groups := _groups([row for row in rows if row.status == counts.UNKNOWN]):
        sentences.append(f"Nobody has looked for some labels in these, so their counts are unknown: {groups}.")
    if groups := _groups([row for row in rows if row.checked_seconds == math.inf]):
        sentences.append(
            f"These have no rates, since their lengths are not known: {groups}. "
            f"Name the folder of their audio with --audio, or give each recording's end in {index.NAME}."
        )
    return sentences


def _total(rows: list[Row]) -> int:
    return sum(len(row.lengths) for row in rows)


def _groups(rows: list[Row]) -> str:
    return some(dict.fromkeys(row.group for row in rows))


def _key(recording: Recording) -> str:
    return name_key(annotations.without_suffix(recording.name))


def _unlabelled(sound: Path, root: Path) -> Recording:
    return Recording(composed(sound.relative_to(root).as_posix()), sound, None, [], checked=[])


def _read_folder(root: Path, reading: Reading) -> Corpus:
    """Audio with no labels is kept, so that the table shows what nobody has looked at."""
    corpus = read_labels(root, reading.tier, reading.encoding, reading.predictions, reading.audio_names)
    files = find_files(root)
    labelled = {recording.audio_file for recording in corpus.recordings}
    unlabelled = [file for file in files if file.suffix.lower() in stream.SUFFIXES and file not in labelled]
    if unlabelled and not corpus.is_ring:
        outdated = {*unlabelled, *(file for file in files if file.name.lower() == index.NAME)}
        corpus.problems = [problem for problem in corpus.problems if problem.file not in outdated]
        corpus.recordings += [_unlabelled(sound, root) for sound in unlabelled]
        index.apply_index(corpus, files, reading.encoding)
    return corpus


def _recordings_in(folder: Path, encoding: str | None) -> list[Recording]:
    """Its audio, with what its index says. Its labels and its checked time are not those of the predictions."""
    if not folder.is_dir():
        raise InputError("there is no such folder. Give --audio the one that holds the recordings.", folder)
    files = find_files(folder)
    sounds = [file for file in files if file.suffix.lower() in stream.SUFFIXES]
    corpus = Corpus(folder, recordings=[_unlabelled(sound, folder) for sound in sounds])
    index.apply_index(corpus, files, encoding)
    stop_on_errors(corpus)
    return corpus.recordings


def _take_audio(corpus: Corpus, heard: list[Recording], folder: Path) -> None:
    """`a` is `sub/a.wav`, if no other audio has that name."""
    by_path, by_ending, by_act = defaultdict(list), defaultdict(list), defaultdict(list)
    for recording in heard:
        by_path[_key(recording)].append(recording)
        by_act[ring.identify(Path(recording.name))].append(recording)
        for ending in endings(_key(recording)):
            by_ending[ending].append(recording)
    missing = []
    for recording in corpus.recordings:
        matches = by_path[_key(recording)] or by_ending[_key(recording)]
        if corpus.is_ring:
            matches = by_act[ring.identify(Path(recording.name))]
        if len(matches) != 1:
            missing.append(recording.name)
            continue
        [found] = matches
        recording.name, recording.audio_file = found.name, found.audio_file
        recording.performer = recording.performer or found.performer
        recording.piece = recording.piece or found.piece
        recording.spellings = found.spellings | recording.spellings
        recording.start = max(recording.start, found.start)
        recording.end = min(recording.end, found.end)
    if missing:
        corpus.warn(f"has no audio, or more than one file, for {some(missing)}.", folder)


def _name_ring_versions(recordings: list[Recording]) -> None:
    """Predictions for the Ring's audio say in their names which version and act they are."""
    identities = [ring.identify(Path(recording.name)) for recording in recordings]
    if all(identities):
        for recording, (version, act) in zip(recordings, filter(None, identities)):
            recording.performer = recording.performer or version
            recording.piece = recording.piece or act


def _spell_as_written(recordings: list[Recording]) -> None:
    """Names that differ only in case are one group, under the first spelling."""
    performers: dict[str, str] = {}
    pieces: dict[str, str] = {}
    for recording in recordings:
        performer = recording.spellings.get("performer", recording.performer)
        piece = recording.spellings.get("piece", recording.piece)
        recording.performer = performers.setdefault(name_key(performer), performer)
        recording.piece = pieces.setdefault(name_key(piece), piece)


def _as_sources(corpus: Corpus) -> list[Source]:
    """An empty file has no confidences to betray it, so it is a prediction if all the others are."""
    with_rows = [recording for recording in corpus.recordings if recording.segments]
    are_all_predicted = bool(with_rows) and all(map(counts.is_predicted, with_rows))
    sources = []
    for recording in progress(corpus.recordings, "Measuring", unit="file"):
        is_predicted = counts.is_predicted(recording) or (are_all_predicted and recording.checked is None)
        if is_predicted and not _has_own_checked_file(recording):
            recording.checked = []
        sources.append(Source(recording, _measured(recording, corpus), is_predicted))
    return sources


def _has_own_checked_file(recording: Recording) -> bool:
    """`a.checked.csv` vouches for `a.csv`, and not for a table of predictions that lies beside it."""
    if not recording.checked_file or not recording.labels_file:
        return False
    return checked.owner_key(recording.checked_file) == checked.key(recording.labels_file.with_suffix(""))


def _measured(recording: Recording, corpus: Corpus) -> float:
    if not recording.audio_file:
        return math.inf
    try:
        duration = lengths.duration_of(recording.audio_file)
        checks.fit_labels_to_length(recording, duration)
        checked.fit_to_length(recording, duration, checks.SLACK_SECONDS)
    except InputError as error:
        if recording.labels_file or recording.is_clip:
            corpus.fail(error)
        else:  # Nothing is counted in it, so it need not stop the table.
            corpus.warn(error.message, error.file)
        return math.inf
    return duration


def _labels_to_count(corpus: Corpus, choice: Any) -> list[str]:
    """Also those that occur nowhere, if they were asked for or looked for."""
    if isinstance(choice, list):
        asked_for = [str(label) for label in choice]
    else:
        asked_for = labels.PRESETS.get(choice, []) if isinstance(choice, str) else []
    known = {*corpus.labels, *checked.named_labels(corpus)}
    if absent := [label for label in asked_for if label not in known]:
        warn(f"no file has {some(absent, 20)}. Check their spelling, and that anyone has looked for them.")
    if not any(recording.labels_file or recording.is_clip for recording in corpus.recordings):
        raise InputError("holds no labels to count. Put a.csv (start,end,label) beside each a.wav.", corpus.root)
    if not known and not asked_for:
        warn("nothing is marked in any recording, so there are no rows. Name labels with --labels to get their zeros.")
    return sorted({*known, *asked_for}, key=lambda label: (label.casefold(), label))
