"""`start_from`: begin with what an earlier model has learnt."""

from dataclasses import asdict

from rhythmseg.config import flatten
from rhythmseg.corpus import Corpus
from rhythmseg.errors import InputError, some
from rhythmseg.held_out import refuse_seen
from rhythmseg.model import Model
from rhythmseg.networks import build_network
from rhythmseg.progress import log


def start_from(source: Model, model: Model, corpus: Corpus) -> None:
    """Copies the weights, less those that belong to classes if the labels differ, and the memory of the audio."""
    theirs, ours = (dict(flatten(asdict(each.config))) for each in (source, model))
    keys = [key for key in theirs | ours if key.startswith(("network.", "frontend."))]
    if changed := [f"{key}={theirs.get(key)}" for key in keys if theirs.get(key) != ours.get(key)]:
        raise InputError(f"has {some(changed)}. Use its config, {source.config.name}.", model.config.start_from)
    source.recordings = [entry for entry in source.recordings if entry["split"] != "test"]
    for part in "val", "test":
        refuse_seen(source, corpus.part(part), part, "Give them their earlier split, in recordings.csv.")
    model.recordings += [entry | {"inherited": True} for entry in source.recordings]
    weights = source.network.state_dict()
    if source.labels != model.labels:
        other = build_network(source.config.network, len(source.labels) + 1).state_dict()
        weights = {name: tensor for name, tensor in weights.items() if tensor.shape == other[name].shape}
    model.network.load_state_dict(weights, strict=False)
    log.info(f"Starting from {model.config.start_from}" + ", with a new last layer" * (source.labels != model.labels))
