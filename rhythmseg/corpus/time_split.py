"""Holding out stretches of time, where there are too few recordings to hold out whole ones."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rhythmseg.config import parse_fold
from rhythmseg.corpus import dealing, twins
from rhythmseg.corpus.recording import PARTS, Corpus, Recording
from rhythmseg.errors import InputError
from rhythmseg.progress import log
from rhythmseg.timeline.stretches import Stretches

PIECES = 14  # Of the whole corpus. More would spread the classes better, but leave stretches shorter than a window.
PIECES_FOR_EACH_FOLD = 3
SLIP = 0.05  # The share of a label, at either end, by which it may overlap its neighbour and still be parted from it.


def split(corpus: Corpus, fold: str | None) -> None:
    """Each recording becomes several, one for each stretch. They are dealt as whole recordings would be."""
    has_twin = {name for pair in twins.twin_names(corpus) for name in pair}
    kept_whole = has_twin | corpus.learnt | {each.name for each in corpus.recordings if not corpus.can_be_scored(each)}
    seconds = sum(each.seconds for each in corpus.recordings if each.name not in kept_whole)
    count = max(PIECES, PIECES_FOR_EACH_FOLD * parse_fold(fold)[1]) if fold else PIECES

    pieces = {each.name: _pieces(each, seconds / count) for each in corpus.recordings if each.name not in kept_whole}
    spare = [piece for own in pieces.values() for piece in own if corpus.scored(piece)]
    if len(spare) < (needed := dealing.groups_needed(fold)):
        raise InputError(
            f"holding out time needs {needed} stretches with checked labels, cut between labels, and there are "
            f"{len(spare)}. Drafts, copies and what an earlier model has learnt from do not count. "
            "Label more, or train on everything with data.split=none."
        )
    for piece, part in zip(spare, dealing.balanced_split([[piece] for piece in spare], fold)):
        piece.split = part

    stretches = []
    for recording in corpus.recordings:
        for part, neighbours in itertools.groupby(pieces.get(recording.name, []), key=lambda piece: piece.split):
            run = list(neighbours)
            stretches.append(replace(recording, split=part, start=run[0].start, end=run[-1].end))
        if recording.name in kept_whole:
            stretches.append(replace(recording, split="train"))
    corpus.recordings = stretches
    log.info("Holding out stretches of time. Their scores will not be scores on new recordings.")


def keep_earlier(corpus: Corpus, earlier: Sequence[tuple[str, str, float, float]]) -> bool:
    """`earlier` has the digest, split, start and end of a model's stretches. Returns whether they fit this corpus."""
    held_out_sounds = {digest for digest, part, _, _ in earlier if part != "train"}
    at_hand = {each.audio.digest for each in corpus.recordings if each.decoded and corpus.can_be_scored(each)}
    if not held_out_sounds <= at_hand or any(each.split for each in corpus.recordings):
        return False
    log.info("Keeping the stretches that the earlier model held out.")
    stretches = []
    for recording in corpus.recordings:
        own = [(part, start, end) for digest, part, start, end in earlier if digest == recording.audio.digest]
        parts = {name: Stretches.of((start, end) for part, start, end in own if part == name) for name in PARTS}
        annotated = Stretches.between(recording.start, recording.end)
        parts["train"] = annotated - parts["val"] - parts["test"]
        for part, time in parts.items():
            stretches += [replace(recording, split=part, start=start, end=end) for start, end in time & annotated]
    corpus.recordings = stretches
    return True


def rejoined(recordings: Sequence[Recording]) -> list[Recording]:
    """The stretches of each file as one recording again. Clips stay apart."""
    files: dict[str, Recording] = {}
    for stretch in (each for each in recordings if not each.is_clip):
        so_far = files.get(stretch.name, stretch)
        files[stretch.name] = replace(so_far, start=min(so_far.start, stretch.start), end=max(so_far.end, stretch.end))
    return [*files.values(), *(each for each in recordings if each.is_clip)]


def _pieces(recording: Recording, seconds: float) -> list[Recording]:
    """Of about that length, and each with its own labels only. No cut goes through a label."""
    labelled = Stretches.of(
        (segment.start + SLIP * segment.duration, segment.end - SLIP * segment.duration)
        for segment in recording.segments
    )
    gaps = ((labelled.end[:-1] + labelled.start[1:]) / 2).round(3)
    gaps = gaps[(recording.start < gaps) & (gaps < recording.end)]
    even_cuts = np.linspace(recording.start, recording.end, round(recording.seconds / seconds) + 1)[1:-1]
    cuts = {float(gaps[np.abs(gaps - cut).argmin()]) for cut in even_cuts} if len(gaps) else set()

    pieces = []
    for start, end in itertools.pairwise([recording.start, *sorted(cuts), recording.end]):
        own = [each for each in recording.segments if start <= (each.start + each.end) / 2 < end]
        pieces.append(replace(recording, segments=own, start=start, end=end, split="train"))
    return pieces
