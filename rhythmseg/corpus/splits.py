"""Which recordings train, which validate and which test. Nothing here depends on the run's seed."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rhythmseg.config import SPLITS, DataConfig, parse_fold
from rhythmseg.corpus import ring
from rhythmseg.corpus.recording import PARTS, Corpus, Recording
from rhythmseg.errors import InputError, some
from rhythmseg.progress import log

SHARES = (0.7, 0.15, 0.15)
TRIES = 200


def split_corpus(corpus: Corpus, data: DataConfig) -> None:
    """Set each recording's `split`."""
    recordings = corpus.recordings
    if data.split == "random_clips":
        corpus.recordings = _random_clips(recordings, data.fold)
    elif not data.split and not data.fold and any(recording.split for recording in recordings):
        _check_given(corpus)
    else:
        by = SPLITS[data.split] if data.split else _default_grouping(corpus, data.fold)
        keys = [recording.audio.digest if by == "recording" else getattr(recording, by) for recording in recordings]
        if missing := [recording.name for recording, key in zip(recordings, keys) if not key]:
            raise InputError(
                f"there is no {by} for {some(missing)}. Fill it in recordings.csv, or set data.split=recording."
            )
        parts = None
        if corpus.is_ring and not data.fold and by != "recording":
            parts = ring.version_split(set(keys)) if by == "performer" else ring.act_split(set(keys))
        parts = parts or _balanced_split(recordings, keys, by, data.fold)
        corpus.recordings = [replace(each, split=parts[key]) for each, key in zip(recordings, keys) if key in parts]
        if by != "recording":
            for part in PARTS[1:]:
                log.info(
                    f"Held out for {part}, by {by}: {some(sorted(key for key in parts if parts[key] == part), 20)}"
                )


def keep_earlier_split(corpus: Corpus, earlier: dict[str, str]) -> bool:
    """`earlier` has the split of each sound that a model knows. Returns whether that fits this corpus.

    A new recording trains, unless its performer or piece was held out.
    """
    recordings = [each for each in corpus.recordings if each.decoded]
    known = [(each, earlier[each.audio.digest]) for each in recordings if each.audio.digest in earlier]
    if {split for _, split in known} < set(PARTS) or any(each.split for each in recordings):
        return False
    log.info("Keeping the earlier model's split.")
    homes: dict[tuple[str, str], set[str]] = defaultdict(set)
    for each, split in known:
        for group in each.groups:
            homes[group].add(split)
    mixed = {by for (by, _), splits in homes.items() if len(splits) > 1}  # The earlier split was not by these.
    for each in recordings:
        splits = set().union(*(homes[group] for group in each.groups if group[0] not in mixed))
        if len(splits) > 1:
            remedy = "Give every recording a split in recordings.csv."
            raise InputError(f"has its performer in one split and its piece in another. {remedy}", each.audio_file)
        each.split = earlier.get(each.audio.digest) or next(iter(splits), "train")
    return True


def _check_given(corpus: Corpus) -> None:
    if missing := [recording.name for recording in corpus.recordings if not recording.split]:
        raise InputError(f"recordings.csv gives no split for {some(missing)}. Fill it in, or set data.split.")
    if empty := [part for part in PARTS if not corpus.part(part)]:
        remedy = "Give some that split, in recordings.csv or by their folder, or set data.split."
        raise InputError(f"no recording has the split {' or '.join(empty)}. {remedy}")
    trained = {recording.performer for recording in corpus.part("train")} - {""}
    if shared := sorted(trained & {recording.performer for recording in corpus.part("test")}):
        corpus.warn(
            f"train and test share the performers {some(shared)}, so scores will not hold for new ones.", corpus.root
        )


def _default_grouping(corpus: Corpus, fold: str | None) -> str:
    performers = {recording.performer for recording in corpus.recordings} - {""}
    if corpus.is_ring or len(performers) >= 3 or (performers and fold):
        return "performer"
    log.info("Holding out recordings. To hold out performers, name three or more in recordings.csv.")
    return "recording"


def _balanced_split(recordings: list[Recording], keys: list[str], by: str, fold: str | None) -> dict[str, str]:
    groups = {key: row for row, key in enumerate(dict.fromkeys(keys))}
    number, folds = parse_fold(fold) if fold else (0, 0)
    needed = 4 if folds == 2 else max(3, folds)
    if len(groups) < needed:
        remedy = (
            "Add recordings, or cut a long one into several files."
            if by == "recording"
            else "Set data.split=recording."
        )
        raise InputError(
            f"train, val and test need at least {needed} different {by}s, and there are {len(groups)}. {remedy}"
        )
    labels = {label: column for column, label in enumerate(sorted({s.label for r in recordings for s in r.segments}))}
    seconds, counts = np.zeros(len(groups)), np.zeros((len(groups), len(labels)))
    for recording, key in zip(recordings, keys):
        seconds[groups[key]] += recording.seconds
        np.add.at(counts[groups[key]], [labels[segment.label] for segment in recording.segments], 1)
    if fold:
        parts = np.full(len(groups), PARTS.index("test"))
        rest = _deal(seconds, counts, [1 / folds] * folds, least=2 if folds == 2 else 1) != number - 1
        parts[rest] = _deal(seconds[rest], counts[rest], np.array(SHARES[:2]) / sum(SHARES[:2]))
    else:
        parts = _deal(seconds, counts, SHARES)
    return {key: PARTS[part] for key, part in zip(groups, parts)}


def _deal(seconds: np.ndarray, counts: np.ndarray, shares: Sequence[float] | np.ndarray, least: int = 1) -> np.ndarray:
    """A part for each group: of many shuffles, the one nearest to `shares` with the fewest classes missing."""
    wanted, size = np.asarray(shares), len(seconds)
    shuffler = random.Random(0)  # Unlike NumPy's generators, random() is the same in every version.

    def shuffled() -> np.ndarray:
        order = np.argsort([shuffler.random() for _ in range(size)])
        middles = (seconds[order].cumsum() - seconds[order] / 2) / seconds.sum()
        ranks = np.arange(1, len(wanted)) * least
        spare = (middles.searchsorted(wanted.cumsum()[:-1]) - ranks).clip(0, size - len(wanted) * least)
        return (np.maximum.accumulate(spare) + ranks).searchsorted(order.argsort(), "right")

    def cost(parts: np.ndarray) -> float:
        members = np.eye(len(wanted))[parts].T
        missing = (members @ counts == 0).sum(1)
        # A class that is never trained on is worse than one that is never scored.
        return (missing * (1 + 9 * (wanted > 0.5))).sum() + np.abs(members @ seconds / seconds.sum() - wanted).sum()

    return min((shuffled() for _ in range(TRIES)), key=cost)


def _random_clips(recordings: list[Recording], fold: str | None) -> list[Recording]:
    """The Pansori paper's 80/20. An eighth of the 80 validates, since early stopping must not see the test clips."""
    log.warning("warning: random_clips puts one performer on both sides, so scores are higher than on new recordings.")
    clips = [
        replace(recording, segments=[segment], start=segment.start, end=segment.end, is_clip=True)
        for recording in recordings
        for segment in recording.segments
    ]
    number, folds = parse_fold(fold or "1/5")
    if len(clips) < max(5, folds):
        raise InputError(f"random_clips needs at least {max(5, folds)} clips, and there are {len(clips)}. Add more.")
    shuffler = random.Random(0)
    order = sorted(clips, key=lambda _: shuffler.random())
    rest = [clip for place, clip in enumerate(order) if place % folds != number - 1]
    for clip in order:
        clip.split = "test"
    for place, clip in enumerate(rest):
        clip.split = "train" if place % 8 else "val"
    return clips
