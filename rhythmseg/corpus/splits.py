"""Which recordings train, which validate and which test. Nothing here depends on the run's seed.

Twins always share a split, and neither a draft nor single decisions validate or test.
"""

import random
from collections import defaultdict
from dataclasses import replace

from rhythmseg.config import SPLITS, DataConfig, parse_fold
from rhythmseg.corpus import dealing, ring, time_split, twins
from rhythmseg.corpus.recording import PARTS, Corpus, Recording
from rhythmseg.errors import InputError, some
from rhythmseg.progress import log, warn

HELD_OUT = ("val", "test")
FEWEST_CLIPS = 5
CLIPS_FOR_EACH_VALIDATED = 8
FEWEST_CHECKED_LABELS = 30  # For holding out recordings that are checked only in parts.


def split_corpus(corpus: Corpus, data: DataConfig) -> None:
    """Set each recording's `split`."""
    if data.split == "random_clips":
        _split_clips(corpus, data.fold)
    elif data.split == "none":
        if data.fold:
            raise InputError("data.split=none holds nothing out, so it has no folds. Leave out one of the two.")
        _train_on_everything(corpus)
    elif data.split == "time":
        time_split.split(corpus, data.fold)
    elif not data.split and not data.fold and any(recording.split for recording in corpus.recordings):
        _check_given(corpus)
    elif not data.split and not has_recordings_to_spare(corpus):
        _split_few(corpus, data.fold)
    else:
        by = SPLITS[data.split] if data.split else _default_grouping(corpus, data.fold)
        _split_groups(corpus, by, data.fold)


def keep_earlier_split(corpus: Corpus, earlier: dict[str, str]) -> bool:
    """`earlier` has the split of each sound that a model knows. Returns whether that fits this corpus.

    A new recording trains, unless its performer, its piece or its twin was held out.
    """
    recordings = [each for each in corpus.recordings if each.decoded]
    known = {each.name: earlier[each.audio.digest] for each in recordings if each.audio.digest in earlier}
    filled = {known.get(each.name) for each in recordings if corpus.can_be_scored(each)}
    if not filled >= set(PARTS) or any(each.split for each in recordings):
        return False
    log.info("Keeping the earlier model's split.")

    homes: dict[tuple[str, str], set[str]] = defaultdict(set)  # The splits of each performer and of each piece.
    for recording in recordings:
        if recording.name in known:
            for group in recording.groups:
                homes[group].add(known[recording.name])
    mixed = {by for (by, _), splits in homes.items() if len(splits) > 1}  # The earlier split was not by these.

    # Twins go first, so that a new performer follows a recording of theirs whose twin was held out.
    for family in sorted(twins.families(corpus), key=len, reverse=True):
        groups = [group for recording in family for group in recording.groups if group[0] not in mixed]
        splits = {known[recording.name] for recording in family if recording.name in known}
        splits.update(*(homes[group] for group in groups))
        new = [recording for recording in family if recording.name not in known]
        if new and len(splits) > 1:
            message = "belongs to two splits, by its performer, its piece or a copy of it."
            raise InputError(f"{message} Give every recording a split in recordings.csv.", new[0].audio_file)
        split = min(splits, default="train")
        for recording in family:
            recording.split = known.get(recording.name, split)
        if new and len(family) > 1:
            for group in groups:
                homes[group].add(split)
    _leave_out_held_out_drafts(corpus)
    return True


def _check_given(corpus: Corpus) -> None:
    if missing := [recording.name for recording in corpus.recordings if not recording.split]:
        raise InputError(f"recordings.csv gives no split for {some(missing)}. Fill it in, or set data.split.")
    _leave_out_unscored(corpus, [each for each in corpus.recordings if each.split in HELD_OUT and not each.is_draft])
    needed = PARTS if has_recordings_to_spare(corpus, among=corpus.part("train")) else ["train"]
    if empty := [part for part in needed if not corpus.part(part)]:
        remedy = "Give some that split, in recordings.csv or by their folder, or set data.split."
        raise InputError(f"no recording has the split {' or '.join(empty)}. {remedy}")
    trained = {recording.performer for recording in corpus.part("train")} - {""}
    if shared := sorted(trained & {recording.performer for recording in corpus.part("test")}):
        corpus.warn(
            f"train and test share the performers {some(shared)}, so scores will not hold for new ones.", corpus.root
        )


def has_recordings_to_spare(corpus: Corpus, among: list[Recording] | None = None) -> bool:
    """Whether one can validate and one can test, without taking from training most of what is known."""
    recordings = corpus.recordings if among is None else among
    spare = [each for each in recordings if corpus.can_be_scored(each) and each.name not in corpus.learnt]
    sounds = twins.joined({each.name: each.name for each in spare}, twins.twin_names(corpus))
    if len({sounds[each.name] for each in spare if not each.is_checked_in_parts}) >= len(PARTS):
        return True
    checked_labels = sum(len(corpus.scored(each)) for each in spare)
    single_decisions = sum(len(each.annotated) + len(each.rejected) for each in recordings) - checked_labels
    return len(set(sounds.values())) >= len(PARTS) and checked_labels >= max(FEWEST_CHECKED_LABELS, single_decisions)


def _split_few(corpus: Corpus, fold: str | None) -> None:
    """Stretches that were held out would cost the model more than their scores are worth, unless those are wanted."""
    if fold:
        time_split.split(corpus, fold)
        return
    _train_on_everything(corpus)
    remedy = "For scores, check three or more recordings, or hold out stretches with data.split=time."
    corpus.warn(f"has too few checked recordings to spare any, so all of it trains. {remedy}", corpus.root)


def _train_on_everything(corpus: Corpus) -> None:
    for recording in corpus.recordings:
        recording.split = "train"


def _default_grouping(corpus: Corpus, fold: str | None) -> str:
    performers = {each.performer for each in corpus.recordings if corpus.can_be_scored(each)} - {""}
    performers -= {each.performer for each in corpus.recordings if each.name in corpus.learnt}
    if corpus.is_ring or len(performers) >= 3 or (performers and fold):
        return "performer"
    log.info("Holding out recordings. To hold out performers, name three or more in recordings.csv.")
    return "recording"


def _split_groups(corpus: Corpus, by: str, fold: str | None) -> None:
    """`by` is performer, piece or recording."""
    keys = {each.name: each.audio.digest if by == "recording" else getattr(each, by) for each in corpus.recordings}
    if missing := [name for name, key in keys.items() if not key]:
        remedy = "Fill it in recordings.csv, or set data.split=recording."
        raise InputError(f"there is no {by} for {some(missing)}. {remedy}")
    learnt_keys = {keys[name] for name in corpus.learnt}
    spare = [each for each in corpus.recordings if corpus.can_be_scored(each) and keys[each.name] not in learnt_keys]
    checked_keys = {each.name: keys[each.name] for each in spare}

    splits = None
    if corpus.is_ring and not fold and by != "recording":
        owned = set(checked_keys.values())
        splits = ring.version_split(owned) if by == "performer" else ring.act_split(owned)
    if splits is None:
        splits = _dealt_splits(corpus, checked_keys, by, fold)
    if by != "recording":
        for part in HELD_OUT:
            log.info(f"Held out for {part}, by {by}: {some(sorted(key for key in splits if splits[key] == part), 20)}")

    # The Ring's own split has no place for some versions.
    corpus.recordings = [
        replace(each, split=splits.get(keys[each.name], "train"))
        for each in corpus.recordings
        if keys[each.name] in splits or each.name not in checked_keys
    ]
    _leave_out_held_out_drafts(corpus)


def _dealt_splits(corpus: Corpus, keys: dict[str, str], by: str, fold: str | None) -> dict[str, str]:
    """The split of each key. `keys` has that of each recording that may be held out."""
    joined_keys = twins.joined(keys, twins.twin_names(corpus))
    groups = defaultdict(list)
    for recording in corpus.recordings:
        if recording.name in keys:
            groups[joined_keys[recording.name]].append(recording)

    if len(groups) < (needed := dealing.groups_needed(fold)):
        sentences = [f"train, val and test need at least {needed} different {by}s, and there are {len(groups)}."]
        if len(groups) < len(set(keys.values())):
            sentences.append("Those that share a sound count as one.")
        if corpus.learnt:
            sentences.append("Those that the earlier model has learnt from do not count.")
        elif unchecked := len(corpus.recordings) - len(keys):
            sentences.append(f"Drafts and single decisions do not count: check some of the {unchecked} others.")
        elif by == "recording":
            sentences.append("Add recordings, or set data.split=time.")
        else:
            sentences.append("Set data.split=recording.")
        raise InputError(" ".join(sentences))

    splits = dict(zip(groups, dealing.balanced_split(list(groups.values()), fold)))
    return {key: splits[joined_keys[name]] for name, key in keys.items()}


def _leave_out_held_out_drafts(corpus: Corpus) -> None:
    """Such a draft can neither be scored nor train, since what it belongs with must stay new to the model."""
    held_out = {each.name for each in corpus.recordings if each.split in HELD_OUT}
    scored = held_out - {each.name for each in corpus.recordings if not corpus.can_be_scored(each)}
    for pair in twins.twin_names(corpus):
        if scored.intersection(pair):
            held_out.update(pair)
    left_out = {each.name for each in corpus.recordings if each.is_draft and each.name in held_out}
    if left_out:
        cause = (
            "since their performer, piece or sound is held out, and a draft that nobody has checked cannot be scored"
        )
        corpus.warn(f"the drafts for {some(sorted(left_out))} are left out, {cause}.", corpus.root)
        corpus.recordings = [each for each in corpus.recordings if each.name not in left_out]
    _leave_out_unscored(corpus, [each for each in corpus.recordings if each.name in held_out])


def _leave_out_unscored(corpus: Corpus, held_out: list[Recording]) -> None:
    if left_out := {each.name for each in held_out if not corpus.can_be_scored(each)}:
        cause = "since they are held out, but have no checked stretch with a label in it to score"
        corpus.warn(f"{some(sorted(left_out))} are left out, {cause}.", corpus.root)
        corpus.recordings = [each for each in corpus.recordings if each.name not in left_out]


def _split_clips(corpus: Corpus, fold: str | None) -> None:
    """The Pansori paper's 80/20. An eighth of the 80 validates, since early stopping must not see the test clips."""
    warn("random_clips puts one performer on both sides, so scores are higher than on new recordings.")
    families = twins.families(corpus)
    clips = {recording.name: _clips(recording) for recording in corpus.recordings}
    lots = []  # Clips that share a split: one alone, or all those of twins, whose clips repeat each other.
    for family in families:
        checked = [clip for recording in family if not recording.is_draft for clip in clips[recording.name]]
        if len(family) == 1:
            lots += [[clip] for clip in checked]
        elif checked:
            lots.append(checked)

    number, folds = parse_fold(fold or "1/5")
    if len(lots) < (needed := max(FEWEST_CLIPS, folds)):
        counting = "Drafts do not count, and the clips of a recording and its copies count as one."
        raise InputError(f"random_clips needs at least {needed} clips, and there are {len(lots)}. Add more. {counting}")
    untested = 0
    for place, lot in enumerate(dealing.shuffled_order(len(lots), random.Random(0))):
        if place % folds == number - 1:
            split = "test"
        else:
            split = "train" if untested % CLIPS_FOR_EACH_VALIDATED else "val"
            untested += 1
        for clip in lots[lot]:
            clip.split = split
    corpus.recordings = [clip for own_clips in clips.values() for clip in own_clips]
    _leave_out_held_out_drafts(corpus)


def _clips(recording: Recording) -> list[Recording]:
    return [
        replace(recording, segments=[segment], start=segment.start, end=segment.end, is_clip=True, split="train")
        for segment in recording.segments
    ]
