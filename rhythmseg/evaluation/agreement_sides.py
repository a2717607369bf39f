"""`agree`: reading two annotators' work, and refusing comparisons that would flatter."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rhythmseg import annotations
from rhythmseg.corpus import Corpus, checked, checks, drafts, group_labels, labels, lengths, pairing, stop_on_errors
from rhythmseg.corpus.folder import Reading
from rhythmseg.corpus.pairing import Pair
from rhythmseg.errors import InputError, some
from rhythmseg.evaluation.agreement import Agreement, agree_on_events, agree_on_sections
from rhythmseg.files import name_key
from rhythmseg.progress import log, warn

# One who marked nothing where the other has this many events, and this share of theirs, may have stopped early.
FEWEST_IN_A_TAIL, LEAST_SHARE_IN_A_TAIL = 5, 0.25


@dataclass(frozen=True)
class Annotator:
    """One side of a comparison.

    Args:
        path: A file or a folder.
        tier: Which tier of it, if it has several.
    """

    path: Path
    tier: str | None


@dataclass(frozen=True)
class Compared:
    """An agreement, with what it is of.

    Args:
        kind: sections or events.
        names: The annotators, in the order of every pair of values in `agreement`.
        recordings: How many both have.
        left_out: How many only one has.
        agreement: The result.
    """

    kind: str
    names: list[str]
    recordings: int
    left_out: int
    agreement: Agreement


def agree(annotators: list[Annotator], kind: str, choice: Any, encoding: str | None, allow_drafts: bool) -> Compared:
    """The annotators are put in order of name, so that nothing depends on which was given first."""
    first, second = annotators = sorted(annotators, key=lambda each: (each.path.resolve(), each.tier or ""))
    names = _names(first, second)
    sides = _read(annotators, encoding)
    choice = choice or labels.default_choice([*sides[0].labels, *sides[1].labels])
    for side in sides:
        group_labels(side, choice)
        if kind == "sections":
            checks.check_overlaps(side, kind)
        stop_on_errors(side)
    for sentence in dict.fromkeys([*sides[0].grouping(), *sides[1].grouping()]):
        log.info(sentence)

    pairs = [_with_one_length(pair) for pair in pairing.pair(sides[0], sides[1], partial=True)]
    _refuse_one_tier_twice(pairs, encoding)
    if not allow_drafts:
        _refuse_drafts(pairs)
    both = Corpus(first.path, recordings=[recording for pair in pairs for recording in pair])
    checks.check_spellings(both)
    checked.check(both)
    for recording in both.recordings:
        checks.check_rows(both, recording)
    stop_on_errors(both)
    if kind == "sections":
        agreement = agree_on_sections(pairs, both.labels)
    else:
        agreement = agree_on_events(pairs, both.labels)
        _warn_of_unfinished_work(pairs, names)
    if not agreement.confusions:
        raise InputError(f"{names[0]} and {names[1]} have no labels in time that both have labelled or checked.")
    left_out = len(sides[0].recordings) + len(sides[1].recordings) - 2 * len(pairs)
    return Compared(kind, names, len(pairs), left_out, agreement)


def _names(first: Annotator, second: Annotator) -> list[str]:
    if first.path.resolve() != second.path.resolve():
        have_one_name = first.path.resolve().name == second.path.resolve().name
        return [str(each.path) if have_one_name else each.path.resolve().name for each in (first, second)]
    tiers = [first.tier or annotations.ALL_TIERS, second.tier or annotations.ALL_TIERS]
    if annotations.ALL_TIERS in tiers or name_key(tiers[0]) == name_key(tiers[1]):
        raise InputError("would be compared with itself. Give another, or name two tiers with --tiers.", first.path)
    return tiers


def _read(annotators: list[Annotator], encoding: str | None) -> list[Corpus]:
    """A folder is read before a file, since its names help to find the recordings in a table."""
    sides: dict[Annotator, Corpus] = {}
    known_names: frozenset[str] = frozenset()
    for annotator in sorted(annotators, key=lambda each: each.path.is_file()):
        side = pairing.read_side(annotator.path, Reading(annotator.tier, encoding, True, known_names))
        known_names = pairing.names_in(side)
        if side.recordings:  # An annotator need not have done every file, but a tier that none has is misspelt.
            side.problems = [
                replace(each, severity="warning") if each.message.startswith("has no tier") else each
                for each in side.problems
            ]
        sides[annotator] = side
    return [sides[annotator] for annotator in annotators]


def _with_one_length(pair: Pair) -> Pair:
    """The audio may lie beside either annotator's labels."""
    if sound := pair[0].audio_file or pair[1].audio_file:
        duration = lengths.duration_of(sound)
        for recording in pair:
            checks.fit_labels_to_length(recording, duration)
            checked.fit_to_length(recording, duration, checks.SLACK_SECONDS)
    return pair


def _refuse_one_tier_twice(pairs: list[Pair], encoding: str | None) -> None:
    """A file with no tiers gives its labels whichever tier is asked for, and would agree with itself."""
    for first, second in pairs:
        file = first.labels_file
        if file and second.labels_file and file.samefile(second.labels_file) and first.segments == second.segments:
            try:
                annotations.read(file, None, encoding)
            except InputError:  # It asks which of its tiers is meant.
                continue
            raise InputError("has one tier only, which would be compared with itself. Leave it out.", file)


def _refuse_drafts(pairs: list[Pair]) -> None:
    """A draft with a checked file counts where a person has gone through it."""
    unchecked = [recording for pair in pairs for recording in pair if recording.checked is None]
    try:
        drafts.refuse([recording for recording in unchecked if recording.is_draft], "stand for an annotator")
    except InputError as error:
        raise InputError(f"{error.message} To compare with a model, add --allow-drafts.") from None
    if files := sorted({str(each.labels_file) for each in unchecked if drafts.has_confidences(each.segments)}):
        warn(f"these have confidences, so they may hold predictions that nobody has checked: {some(files)}")


def _warn_of_unfinished_work(pairs: list[Pair], names: list[str]) -> None:
    """Without a checked file, time with no events says that none occur."""
    for number, name in enumerate(names):
        unfinished = []
        for pair in pairs:
            own, other = pair[number], pair[1 - number]
            last_end = max((event.end for event in own.segments), default=0)
            tail = [event for event in other.segments if last_end <= event.start < own.end]
            if own.checked is None and len(tail) >= max(FEWEST_IN_A_TAIL, LEAST_SHARE_IN_A_TAIL * len(other.segments)):
                unfinished.append(f"{own.name} after {last_end:g} s")
        if unfinished:
            remedy = f"If that was not gone through, list what was in a file such as a{checked.MARK}.csv."
            warn(f"{name} marks nothing in {some(unfinished)}, which counts as disagreement. {remedy}")
