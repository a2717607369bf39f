"""`start_from`: begin with what an earlier model has learnt."""

from dataclasses import asdict, replace
from pathlib import Path

from rhythmseg.config import Config, flatten
from rhythmseg.corpus import Corpus
from rhythmseg.detector.history import History, KnownRecording
from rhythmseg.errors import InputError, some
from rhythmseg.evaluation.seen import recover_fingerprints, refuse_seen
from rhythmseg.loading import load
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.networks import build_network
from rhythmseg.own_code import OwnCode, own_names
from rhythmseg.progress import log, warn


def open_earlier_model(config: Config, own_code: OwnCode) -> TrainedModel | None:
    """It may use the user's code that this run names, but no other."""
    if not config.start_from:
        return None
    earlier = load(Path(config.start_from).expanduser(), "cpu", own_code.network, own_code.task)
    if not isinstance(earlier, TrainedModel):
        raise InputError("has no weights to start from. Give the model.ckpt of a run.", config.start_from)
    return earlier


def earlier_split(earlier: TrainedModel | None, config: Config) -> dict[str, str]:
    """The split of each sound that the earlier model knows, unless the config asks for another."""
    if earlier is None or earlier.config.data.split == "random_clips":
        return {}
    asked_for = config.data.split, config.data.fold
    if asked_for not in [(None, None), (earlier.config.data.split, earlier.config.data.fold)]:
        return {}
    return {known.digest: known.split for known in earlier.history.own_recordings}


def with_earlier_receptive_field(earlier: TrainedModel | None, config: Config) -> Config:
    """A network's receptive field follows its training windows, and its weights suit the one that they learnt with."""
    if earlier is None or not config.window.training or earlier.config.task != config.task:
        return config
    return replace(config, window=replace(config.window, training=earlier.config.training_seconds))


def copy_weights(earlier: TrainedModel, model: Model) -> None:
    """All of them, less those that belong to classes if the labels differ."""
    _check_same_network(earlier.config, model.config)
    if model.task.training_frames != earlier.model.task.training_frames:
        log.info("These labels need training windows of another length, so the network has more to learn anew.")
    weights = earlier.model.network.state_dict()
    if earlier.labels == model.labels:
        log.info(f"Starting from {model.config.start_from}")
    else:
        log.info(f"Starting from {model.config.start_from}, with a new last layer")
        with_one_more = build_network(type(model.network), model.config.network, len(earlier.labels) + 1).state_dict()
        weights = {name: tensor for name, tensor in weights.items() if tensor.shape == with_one_more[name].shape}
    model.network.load_state_dict(weights, strict=False)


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
    theirs, ours = dict(flatten(asdict(earlier))), dict(flatten(asdict(config)))
    keys = [key for key in theirs | ours if key.startswith(("network.", "frontend."))]
    if "network" in own_names(config):
        keys.remove("network.name")  # The user's file may have moved, and its weights have been found to fit.
    if changed := [f"{key}={theirs.get(key)}" for key in keys if theirs.get(key) != ours.get(key)]:
        raise InputError(f"has {some(changed)}. Use its config, {earlier.name}.", config.start_from)
