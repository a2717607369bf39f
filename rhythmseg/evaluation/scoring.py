"""`score`: one annotation against another, with the scorer that models get."""

import math
from pathlib import Path
from typing import Any

from rhythmseg.corpus import Corpus, Recording, checks, group_labels, labels, pairing, stop_on_errors
from rhythmseg.errors import some
from rhythmseg.evaluation import coverage
from rhythmseg.evaluation.comparison import compare_events, compare_sections, labels_to_score
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.evaluation.tally import Scores
from rhythmseg.progress import log, progress
from rhythmseg.timeline.intervals import Intervals


def score(
    reference: Path,
    estimate: Path,
    kind: str,
    choice: Any,
    tier: str | None,
    partial: bool,
    encoding: str | None = None,
) -> Scores:
    """With `partial`, recordings that only one side has are left out instead of refused."""
    sides = truth, found = pairing.read_sides(reference, estimate, tier, encoding)
    choice = choice or ("ring13" if truth.is_ring else labels.default_choice(truth.labels))
    for side in sides:
        group_labels(side, choice)
        if kind == "sections":
            checks.check_overlaps(side, kind)
        stop_on_errors(side)
    for sentence in truth.grouping():
        log.info(sentence)
    pairs = pairing.pair(truth, found, partial)
    _warn_of_mismatches(pairs, truth.labels, found.labels)
    scorer = Scorer(labels_to_score([], [recording for pair in pairs for recording in pair]))
    for true, estimated in progress(pairs, "Scoring", unit="file"):
        intervals = Intervals.of(estimated.segments, scorer.labels)
        if kind == "sections":
            scorer.add(true, compare_sections(intervals, true, scorer.labels))
        else:
            scorer.add(true, compare_events(intervals, true, scorer.labels, candidates=intervals))
    return scorer.scores() | _unscored(truth, found, pairs, kind)


def _unscored(truth: Corpus, found: Corpus, pairs: list[pairing.Pair], kind: str) -> Scores:
    """What the scores leave out, if anything."""
    facts = coverage.of_sections(pairs) if kind == "sections" else coverage.of_events(pairs)
    if facts:
        what = "time" if kind == "sections" else "events"
        share = math.floor(1000 * facts["reference_coverage"]) / 1000  # Never rounded up to 100%.
        log.warning(f"warning: the reference covers only {share:.1%} of the estimated {what}. The rest is not scored.")
    if unpaired := len(truth.recordings) + len(found.recordings) - 2 * len(pairs):
        facts["unscored_recordings"] = unpaired
    return dict(facts)


def _warn_of_mismatches(pairs: list[tuple[Recording, Recording]], true: list[str], found: list[str]) -> None:
    """With no audio at hand, these cannot be told from bad estimates for certain."""
    spellings = set(map(labels.loose, true))
    if alike := [label for label in found if label not in true and labels.loose(label) in spellings]:
        log.warning(f"warning: the reference spells {some(alike)} differently, so they count as other classes.")
    for pair in pairs:
        ends = [max(each.end for each in recording.segments) for recording in pair if recording.segments]
        if ends and max(ends) > 300 * min(ends):
            log.warning(f"warning: are the times of both {pair[0].labels_file} and {pair[1].labels_file} in seconds?")
