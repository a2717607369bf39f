"""`start_from`: begin with what an earlier model has learnt."""

from dataclasses import asdict, replace

from rhythmseg.config import Config, flatten
from rhythmseg.corpus import Corpus
from rhythmseg.errors import InputError, some
from rhythmseg.evaluation.held_out import own_recordings, refuse_seen
from rhythmseg.model.model import Model
from rhythmseg.networks import build_network
from rhythmseg.progress import log


def earlier_split(source: Model, config: Config) -> dict[str, str]:
    """The split of each sound that the source knows, unless the config asks for another."""
    theirs, ours = source.config.data, config.data
    is_same = (ours.split, ours.fold) in ((None, None), (theirs.split, theirs.fold)) and theirs.split != "random_clips"
    return {entry["digest"]: entry["split"] for entry in own_recordings(source)} if is_same else {}


def with_earlier_reach(source: Model, config: Config) -> Config:
    """A network's reach follows its training windows, and its weights suit the reach that they learnt with."""
    if not config.window.training or source.config.task != config.task:
        return config
    return replace(config, window=replace(config.window, training=source.config.training_seconds))


def start_from(source: Model, model: Model, corpus: Corpus) -> None:
    """Copies the weights, less those that belong to classes if the labels differ, and the memory of the audio."""
    theirs, ours = (dict(flatten(asdict(each.config))) for each in (source, model))
    keys = [key for key in theirs | ours if key.startswith(("network.", "frontend."))]
    if changed := [f"{key}={theirs.get(key)}" for key in keys if theirs.get(key) != ours.get(key)]:
        raise InputError(f"has {some(changed)}. Use its config, {source.config.name}.", model.config.start_from)
    source.recordings = [entry for entry in source.recordings if entry["split"] != "test"]
    for part in "val", "test":
        refuse_seen(source, corpus.part(part), part, "Give them their earlier split, in recordings.csv.")
    for by in "performer", "piece":
        new = {getattr(each, by) for each in corpus.part("test")} - {getattr(each, by) for each in corpus.part("train")}
        if met := sorted(new & {entry.get(by) for entry in source.recordings} - {""}):
            log.warning(
                f"warning: the earlier model has met the test {by} {some(met)}, so scores will not hold for new ones."
            )
    if model.task.training_frames != source.task.training_frames:
        log.info("These labels need training windows of another length, so the network has more to learn anew.")
    model.recordings += [entry | {"inherited": True} for entry in source.recordings]
    weights = source.network.state_dict()
    if source.labels != model.labels:
        other = build_network(source.config.network, len(source.labels) + 1).state_dict()
        weights = {name: tensor for name, tensor in weights.items() if tensor.shape == other[name].shape}
    model.network.load_state_dict(weights, strict=False)
    log.info(f"Starting from {model.config.start_from}" + ", with a new last layer" * (source.labels != model.labels))
