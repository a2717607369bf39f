"""Which recordings a stored model may be tested or tuned on."""

from dataclasses import asdict, replace
from typing import Any

from rhythmseg.config import Config, flatten, make_config
from rhythmseg.corpus import Corpus, Recording, checks, drafts, load_corpus, split_and_check, stop_on_errors
from rhythmseg.corpus.demo import demo_corpus
from rhythmseg.corpus.labels import group
from rhythmseg.detector import Detector
from rhythmseg.detector.history import History
from rhythmseg.errors import InputError, some
from rhythmseg.evaluation.seen import recover_fingerprints, refuse_seen
from rhythmseg.progress import log, warn

SHORTEST_TRACEABLE_SECONDS = 2  # A fingerprint often misses a shorter copy.
MAY_CHANGE = ("data", "trainer", "wandb", "seed")


def with_overrides(model: Detector, overrides: dict[str, Any]) -> Config:
    """The model's config, less where it happened to be trained and logged."""
    stored: dict[str, Any] = asdict(model.config) | {"trainer": {}, "wandb": {}}
    if "labels" in (overrides.get("data") or {}):
        stored["data"]["labels"] = None  # Or else two mappings would merge.
    config = make_config(stored, overrides)
    if fixed := [key for key, _ in flatten(overrides) if key.split(".")[0] not in MAY_CHANGE]:
        raise InputError(
            f"{fixed[0]} was settled when the model was trained. Only data.* and trainer.* can change here."
        )
    return config


def held_out(model: Detector, overrides: dict[str, Any], part: str) -> list[Recording]:
    """The recordings that play the role `part`, which the model must not have met in any other role."""
    data, given = with_overrides(model, overrides).data, overrides.get("data") or {}
    data = replace(
        data, root=data.root or str(demo_corpus(data.demo, model.kind)), labels=data.labels or model.history.grouping
    )
    corpus = load_corpus(data, model.kind, model.config.frontend.sample_rate)
    corpus.recordings = [recording for recording in corpus.recordings if recording.decoded]
    is_split_again = bool(given.get("split") or given.get("fold"))
    if is_split_again:
        split_and_check(corpus, data)
    stop_on_errors(corpus)
    recordings = corpus.part(part) if is_split_again else _choose(model, corpus, part, is_own="root" not in given)
    drafts.refuse([recording for recording in recordings if recording.is_draft], "validate or test")
    if recordings and not any(map(corpus.can_be_scored, recordings)):
        raise InputError(checks.NOTHING_CHECKED, corpus.root)
    recordings = [recording for recording in recordings if recording.checked_for_any]
    if model.kind == "sections":
        _check_two_classes(model, recordings)
    labels = {segment.label for recording in recordings for segment in recording.segments}
    if not recordings or (labels and labels.isdisjoint(model.labels)):
        remedy = "Check data.root, or map the labels with data.labels."
        raise InputError(f"has no {part} audio with the model's labels ({some(model.labels)}). {remedy}", corpus.root)
    if "labels" in given:
        model.regrouping = _regrouping(model, corpus)
    recover_fingerprints(model.history, model.config.data.root, corpus.recordings)
    refuse_seen(model.history, recordings, part, "Remove them, or leave out data.root to use the model's own split.")
    log.info(f"Using {len({recording.name for recording in recordings})} recordings of {corpus.root}")
    return recordings


def _regrouping(model: Detector, corpus: Corpus) -> dict[str, str | None]:
    """The model's classes that no label can have under this `data.labels`, with what that makes of them."""
    possible = set(group([*corpus.classes, *model.labels], corpus.choice).values())
    changed = {old: new for old, new in group(model.labels, corpus.choice).items() if old not in possible}
    if changed and (model.decoder.classifies_clips or not set(changed.values()) <= {None, *model.labels}):
        remedy = "Run `predict`, and give its results to `score` with --labels."
        raise InputError(f"data.labels changes the model's own classes {some(changed)}. {remedy}")
    return changed


def _check_two_classes(model: Detector, recordings: list[Recording]) -> None:
    if len(model.labels) == 1:
        raise InputError(f"this model {checks.one_class_message(model.labels[0])}")
    if len({segment.label for recording in recordings for segment in recording.annotated}) == 1:
        warn("these recordings have one class only, so a model that named it everywhere would score 1.")


def _choose(model: Detector, corpus: Corpus, part: str, is_own: bool) -> list[Recording]:
    """In the model's own corpus, wherever it now lies, the stored split. In another, its split column, or all of it."""
    by_digest = {recording.audio.digest: recording for recording in corpus.recordings}
    by_name = {(recording.name, recording.audio.digest): recording for recording in corpus.recordings}
    own = model.history.own_recordings
    if not own:
        return _without_examples(model.history, _given_split(corpus, part))
    stored = [entry for entry in own if entry.split == part]
    missing = [entry.file for entry in stored if entry.digest not in by_digest]
    if is_own and missing:
        remedy = "Restore them, or give another data.root."
        raise InputError(
            f"the model's {part} recordings {some(missing)} are gone or have changed. {remedy}", corpus.root
        )
    if is_own and not stored:
        raise InputError(f"no audio was held out from this model for {part}. Give other recordings with data.root.")
    if stored and all(entry.digest in by_digest for entry in (stored if is_own else own)):
        is_clip = model.config.data.split == "random_clips"
        found = [by_name.get((entry.file, entry.digest), by_digest[entry.digest]) for entry in stored]
        if not is_clip and not model.history.is_split_by_time:
            return found
        return [replace(each, start=entry.start, end=entry.end, is_clip=is_clip) for each, entry in zip(found, stored)]
    return _given_split(corpus, part)


def _given_split(corpus: Corpus, part: str) -> list[Recording]:
    return corpus.part(part) if any(each.split for each in corpus.recordings) else corpus.recordings


def _without_examples(history: History, recordings: list[Recording]) -> list[Recording]:
    """For a detector that `find` made, which would find each of its examples again."""
    met = [known for known in history.recordings if known.split == "train"]
    if clips := [known.file for known in met if known.duration < SHORTEST_TRACEABLE_SECONDS]:
        cause = f"the example clips {some(clips)} are too short to be traced to their recordings"
        warn(f"{cause}. If they were cut from these, the scores flatter them. Give examples as file,start,end,label.")
    sources = {known.digest for known in met}
    others = [recording for recording in recordings if recording.audio.digest not in sources]
    if left_out := [recording.name for recording in recordings if recording.audio.digest in sources]:
        if not others:
            remedy = "Give data.root=FOLDER with other labelled recordings."
            raise InputError(f"the examples come from {some(left_out)}, so a score there would flatter them. {remedy}")
        warn(f"leaving out {some(left_out)}, from which the examples come.")
    return others
