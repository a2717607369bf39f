"""`score`: one annotation against another, with the scorer that models get."""

from pathlib import Path
from typing import Any

from rhythmseg import annotations
from rhythmseg.corpus import Corpus, Recording, checks, group_labels, labels, read_labels, ring, stop_on_errors
from rhythmseg.errors import InputError, some
from rhythmseg.evaluation.means import Scores
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.files import name_key
from rhythmseg.progress import log, progress
from rhythmseg.timeline.intervals import Intervals


def score(reference: Path, estimate: Path, kind: str, choice: Any, tier: str | None, partial: bool) -> Scores:
    """With `partial`, recordings that only one side has are left out instead of refused."""
    sides = truth, found = _read(reference, tier), _read(estimate, tier)
    choice = choice or ("ring13" if truth.is_ring else labels.default_choice(truth.labels))
    for side in sides:
        group_labels(side, choice)
        if kind == "sections":
            checks.check_overlaps(side, kind)
        stop_on_errors(side)
    for sentence in truth.grouping():
        log.info(sentence)
    pairs = _pair(truth, found, partial, by_name=reference.is_dir() or estimate.is_dir())
    _warn_of_mismatches(pairs, truth.labels, found.labels)
    scorer = Scorer([], [recording for pair in pairs for recording in pair])
    for true, estimated in progress(pairs, "Scoring", unit="file"):
        intervals = Intervals.of(estimated.segments, scorer.labels)
        if kind == "sections":
            scorer.add_sections(true, intervals)
        else:
            scorer.add_events(true, intervals, intervals)
    return scorer.scores()


def _warn_of_mismatches(pairs: list[tuple[Recording, Recording]], true: list[str], found: list[str]) -> None:
    """With no audio at hand, these cannot be told from bad estimates for certain."""
    spellings = set(map(labels.loose, true))
    if alike := [label for label in found if label not in true and labels.loose(label) in spellings]:
        log.warning(f"warning: the reference spells {some(alike)} differently, so they count as other classes.")
    for pair in pairs:
        ends = [max(each.end for each in recording.segments) for recording in pair if recording.segments]
        if ends and max(ends) > 300 * min(ends):
            log.warning(f"warning: are the times of both {pair[0].labels_file} and {pair[1].labels_file} in seconds?")


def _read(path: Path, tier: str | None) -> Corpus:
    if path.is_dir():
        corpus = read_labels(path, tier)
        corpus.recordings = [recording for recording in corpus.recordings if recording.labels_file]
        return corpus
    corpus = Corpus(path)
    for annotation in annotations.read(path, tier):
        corpus.recordings.append(
            Recording(annotations.stem_of(annotation) or path.stem, None, path, annotation.segments)
        )
        checks.keep_usable_labels(corpus, corpus.recordings[-1])
    return corpus


def _pair(truth: Corpus, found: Corpus, partial: bool, by_name: bool) -> list[tuple[Recording, Recording]]:
    if not by_name and len(truth.recordings) == len(found.recordings) == 1:
        return [(truth.recordings[0], found.recordings[0])]

    def keyed(corpus: Corpus) -> dict[object, Recording]:
        recordings: dict[object, Recording] = {}
        for each in corpus.recordings:
            act = ring.identify(Path(each.name)) if truth.is_ring or found.is_ring else None
            key = act or name_key(each.name.rsplit(".", 1)[0] if each.audio_file else each.name)
            if recordings.setdefault(key, each) is not each:
                raise InputError(
                    f"and {recordings[key].labels_file} are the same recording. Keep one.", each.labels_file
                )
        return recordings

    references, estimates = keyed(truth), keyed(found)
    for ours, theirs, other in (references, estimates, found), (estimates, references, truth):
        if missing := [recording.name for key, recording in ours.items() if key not in theirs]:
            if not partial:
                raise InputError(
                    f"has nothing for {some(missing)}. Add it, or score only the rest with --partial.", other.root
                )
            log.warning(f"warning: left out, since {other.root} has nothing for them: {some(missing)}")
    pairs = [(recording, estimates[key]) for key, recording in references.items() if key in estimates]
    if not pairs:
        raise InputError(f"and {found.root} have no recording in common. Files are paired by name.", truth.root)
    return pairs
