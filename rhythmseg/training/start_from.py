"""`start_from`: begin with what an earlier model has learnt."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from rhythmseg.config import Config
from rhythmseg.corpus import PARTS, Corpus, splits, time_split, twins
from rhythmseg.detector import Detector
from rhythmseg.detector.history import History, KnownRecording
from rhythmseg.errors import InputError, some
from rhythmseg.evaluation.seen import recover_fingerprints, refuse_seen
from rhythmseg.loading import load
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.networks import Network
from rhythmseg.own_code import OwnCode
from rhythmseg.progress import log, warn
from rhythmseg.training.guards import changed_settings


def open_earlier_model(config: Config, own_code: OwnCode, kind: str) -> TrainedModel | None:
    """`kind` is what this run finds. The model may use the user's code that this run names, but no other."""
    if not config.start_from:
        return None
    earlier = load(Path(config.start_from).expanduser(), "cpu", own_code.network, own_code.task)
    if not isinstance(earlier, TrainedModel):
        raise InputError("has no weights to start from. Give the model.ckpt of a run.", config.start_from)
    if earlier.kind != kind:
        raise InputError(
            f"finds {earlier.kind}, so a model that finds {kind} cannot start from it. "
            f"Leave out start_from, or give a model that was trained with --config {config.name}.",
            config.start_from,
        )
    _check_same_network(earlier.config, config)
    return earlier


def keep_split(earlier: Detector, config: Config, corpus: Corpus) -> bool:
    """Give the corpus the earlier model's split, unless the config asks for another. Returns whether it has it now.

    A model that had few labels held out no whole recordings. Then its own train, and new ones may be held out.
    """
    if earlier.config.data.split == "random_clips":
        return False
    own = earlier.history.own_recordings
    asked_for = config.data.split, config.data.fold
    is_same_request = asked_for in [(None, None), (earlier.config.data.split, earlier.config.data.fold)]
    has_all_parts = {known.split for known in own} >= set(PARTS)
    if has_all_parts and not earlier.history.is_split_by_time:
        return is_same_request and splits.keep_earlier_split(corpus, {known.digest: known.split for known in own})

    learnt_sounds = {known.digest for known in earlier.history.recordings if known.split != "test"}
    for family in twins.families(corpus):
        if any(recording.audio.digest in learnt_sounds for recording in family):
            corpus.learnt.update(recording.name for recording in family)
    has_outgrown_it = asked_for == (None, None) and splits.has_recordings_to_spare(corpus)
    if has_outgrown_it or not (has_all_parts and is_same_request):
        return False
    return time_split.keep_earlier(corpus, [(known.digest, known.split, known.start, known.end) for known in own])


def with_earlier_receptive_field(earlier: TrainedModel | None, config: Config) -> Config:
    """A network's receptive field follows its training windows, and its weights suit the one that they learnt with."""
    if earlier is None or not config.window.training or earlier.config.task != config.task:
        return config
    return replace(config, window=replace(config.window, training=earlier.config.training_seconds))


def copy_weights(earlier: TrainedModel, model: Model) -> None:
    """All of them. Those that belong to a class follow its name, and those of a new class start afresh."""
    if model.task.training_frames != earlier.model.task.training_frames:
        log.info("These labels need training windows of another length, so the network has more to learn anew.")
    log.info(f"Starting from {model.config.start_from}")
    weights = earlier.model.network.state_dict()
    if earlier.labels != model.labels:
        weights = _for_other_labels(weights, earlier.labels, model)
    model.network.load_state_dict(weights, strict=False)
    if model.encoder and earlier.model.encoder:
        model.encoder.load_state_dict(earlier.model.encoder.state_dict())


def _for_other_labels(weights: dict[str, Tensor], labels: list[str], model: Model) -> dict[str, Tensor]:
    """`weights` are for `labels`. An axis belongs to the classes if it grows with their number."""
    with_one_more = model.new_network(len(labels) + 1).state_dict()
    old_places, new_places = _places(model.network, labels), _places(model.network, model.labels)
    kept = [output for output in new_places if output in old_places]
    old_rows = torch.tensor([old_places[output] for output in kept], dtype=torch.long)
    new_rows = torch.tensor([new_places[output] for output in kept], dtype=torch.long)

    # A network may keep a list with a layer for each class, as heads.0, heads.1 and so on.
    lists_by_class = tuple(re.split(r"(?<=\.)\d+", name)[0] for name in with_one_more.keys() - weights.keys())

    result, afresh = {}, []
    for name, fresh in model.network.state_dict().items():
        old = weights.get(name)
        if old is None or name not in with_one_more or name.startswith(lists_by_class):
            afresh.append(name)
            continue
        axes = [axis for axis, size in enumerate(with_one_more[name].shape) if size != old.shape[axis]]
        if not axes:
            result[name] = old
        elif len(axes) == 1 and (old.shape[axes[0]], fresh.shape[axes[0]]) == (len(old_places), len(new_places)):
            result[name] = fresh.index_copy(axes[0], new_rows, old.index_select(axes[0], old_rows))
        else:
            afresh.append(name)

    shared = [label for label in model.labels if label in labels]
    if afresh and shared:
        remedy = "To keep them, give the network a method output_classes, as rhythmseg.Network describes."
        warn(f"the weights {some(afresh)} start afresh, since it is not known which class each is for. {remedy}")
    elif not shared:
        log.info("It has none of these labels, so there is a new last layer.")
    else:
        log.info(f"Keeping what it knows of {some(shared)}.")
    return result


def _places(network: Network, labels: list[str]) -> dict[tuple[str | None, int], int]:
    """The place of each output in the last layer. An output is known by its label, and which of that label's it is."""
    places = {}
    seen: Counter[str | None] = Counter()
    for place, number in enumerate(network.output_classes(len(labels))):
        label = None if number is None else labels[number]
        places[label, seen[label]] = place
        seen[label] += 1
    return places


def inherited_recordings(earlier: TrainedModel, corpus: Corpus) -> list[KnownRecording]:
    """What the earlier model learnt from, none of which may validate or test the new one."""
    recover_fingerprints(earlier.history, earlier.config.data.root, corpus.recordings)
    learnt = [known for known in earlier.history.recordings if known.split != "test"]
    for part in "val", "test":
        remedy = "Give them their earlier split, in recordings.csv."
        refuse_seen(History(recordings=learnt), corpus.part(part), part, remedy)
    for group in "performer", "piece":
        tested = {getattr(recording, group) for recording in corpus.part("test")}
        trained = {getattr(recording, group) for recording in corpus.part("train")}
        met_earlier = {getattr(known, group) for known in learnt} - {""}
        if met := sorted((tested - trained) & met_earlier):
            warn(f"the earlier model has met the test {group} {some(met)}, so scores will not hold for new ones.")
    return [replace(known, inherited=True) for known in learnt]


def _check_same_network(earlier: Config, config: Config) -> None:
    changed = changed_settings(earlier, config, "encoder.name", "encoder.layers")
    # Where its weights first came from no longer matters.
    if changed := [setting for setting in changed if not setting.startswith("network.weights=")]:
        remedy = "Give those settings" if earlier.name == config.name else f"Use its config, {earlier.name}"
        raise InputError(f"has {some(changed)}. {remedy}, or leave out start_from.", config.start_from)
