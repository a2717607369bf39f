"""`score`: one annotation against another, with the scorer that models get."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from rhythmseg.corpus import Corpus, Recording, checked, checks, drafts, group_labels, labels, pairing, stop_on_errors
from rhythmseg.errors import InputError, located, some
from rhythmseg.evaluation import coverage
from rhythmseg.evaluation.comparison import compare_events, compare_sections, labels_to_score
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.evaluation.tally import Scores
from rhythmseg.progress import log, progress, warn
from rhythmseg.timeline.intervals import Intervals, iou
from rhythmseg.timeline.segments import Segment

SAME_EVENT_IOU = 0.5


def score(
    reference: Path,
    estimate: Path,
    kind: str,
    choice: Any,
    tier: str | None,
    partial: bool,
    encoding: str | None = None,
    allow_drafts: bool = False,
) -> Scores:
    """With `partial`, recordings that only one side has are left out instead of refused."""
    sides = truth, found = pairing.read_sides(reference, estimate, tier, encoding)
    choice = choice or ("ring13" if truth.is_ring else labels.default_choice(truth.labels))
    for side in sides:
        group_labels(side, choice)
        if side is truth:
            checked.check(side)
        if kind == "sections":
            checks.check_overlaps(side, kind)
        stop_on_errors(side)
    for sentence in truth.grouping():
        log.info(sentence)
    pairs = pairing.pair(truth, found, partial)
    if not allow_drafts:
        _refuse_drafts([true for true, _ in pairs])
    if not any(true.checked_for_any for true, _ in pairs):
        raise InputError(checks.NOTHING_CHECKED, truth.root)
    if kind == "sections":
        _check_two_classes(truth, pairs)
    _warn_of_mismatches(pairs, truth.labels, found.labels)
    left_out = _leave_out_examples(pairs, found) if kind == "events" else {}
    scorer = Scorer(labels_to_score([], [recording for pair in pairs for recording in pair]))
    for true, estimated in progress(pairs, "Scoring", unit="file"):
        intervals = Intervals.of(estimated.segments, scorer.labels)
        if kind == "sections":
            scorer.add(true, compare_sections(intervals, true, scorer.labels))
        else:
            scorer.add(true, compare_events(intervals, true, scorer.labels, candidates=intervals))
    return scorer.scores() | _unscored(truth, found, pairs, kind) | left_out


def _leave_out_examples(pairs: list[pairing.Pair], found: Corpus) -> Scores:
    """`find` always finds its own examples again, so they count on neither side."""
    count, names = 0, []
    for true, estimated in pairs:
        examples = drafts.examples_behind(estimated)
        for example in examples:
            label = found.classes.get(example.label, example.label)
            for side in true, estimated:
                side.segments = [each for each in side.segments if each.label != label or not _is_at(each, example)]
        if examples:
            count += len(examples)
            names.append(true.name)
    if not count:
        return {}
    caution = "The rest of such a recording is scored, though it is easier than a new one."
    warn(f"the examples that `find` was given in {some(names)} are not scored ({count} in all). {caution}")
    return {"unscored_examples": count}


def _is_at(event: Segment, place: Segment) -> bool:
    edges = np.array([event.start, event.end, place.start, place.end])
    return bool(iou(*edges) >= SAME_EVENT_IOU)


def _refuse_drafts(references: list[Recording]) -> None:
    try:
        drafts.refuse([recording for recording in references if recording.is_draft], "be the reference")
    except InputError as error:
        raise InputError(f"{error.message} To compare two models with each other, add --allow-drafts.") from None


def _check_two_classes(truth: Corpus, pairs: list[pairing.Pair]) -> None:
    true_labels = {segment.label for true, _ in pairs for segment in true.scored_segments(truth.labels, "sections")}
    found_labels = {segment.label for _, found in pairs for segment in found.segments}
    if len(true_labels) != 1:
        return
    message = checks.one_class_message(min(true_labels))
    if found_labels == true_labels:
        raise InputError(message, truth.root)
    warn(located(message, truth.root, None))


def _unscored(truth: Corpus, found: Corpus, pairs: list[pairing.Pair], kind: str) -> Scores:
    """What the scores leave out, if anything."""
    facts = coverage.of_sections(pairs) if kind == "sections" else coverage.of_events(pairs)
    if facts:
        what = "time" if kind == "sections" else "events"
        share = math.floor(1000 * facts["reference_coverage"]) / 1000  # Never rounded up to 100%.
        warn(f"the reference covers only {share:.1%} of the estimated {what}. The rest is not scored.")
    if unpaired := len(truth.recordings) + len(found.recordings) - 2 * len(pairs):
        facts["unscored_recordings"] = unpaired
    return dict(facts)


def _warn_of_mismatches(pairs: list[tuple[Recording, Recording]], true: list[str], found: list[str]) -> None:
    """With no audio at hand, these cannot be told from bad estimates for certain."""
    spellings = set(map(labels.loose, true))
    if alike := [label for label in found if label not in true and labels.loose(label) in spellings]:
        warn(f"the reference spells {some(alike)} differently, so they count as other classes.")
    for pair in pairs:
        ends = [max(each.end for each in recording.segments) for recording in pair if recording.segments]
        if ends and max(ends) > 300 * min(ends):
            warn(f"are the times of both {pair[0].labels_file} and {pair[1].labels_file} in seconds?")
