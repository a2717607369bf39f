"""The model that a training starts with. Pretrained weights are fetched here alone, and only for a fresh start."""

from pathlib import Path
from typing import Any

from rhythmseg.config import Config, make_config
from rhythmseg.errors import InputError
from rhythmseg.model import hub, imagenet, storage, transformer
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.own_code import OwnCode
from rhythmseg.runs import RESUME


def starting_model(config: Config, labels: list[str], own_code: OwnCode, earlier: TrainedModel | None) -> Model:
    """The weights of an `earlier` model are copied in later."""
    if earlier:
        return Model(config, labels, own_code, earlier.model.encoder_architecture)
    is_pretrained = config.encoder.name or config.network.get("weights")
    if is_pretrained and (checkpoint := _checkpoint_to_resume(config, labels)):
        model = Model(config, labels, own_code, checkpoint.get("encoder"))
        model.load_state_dict(storage.weights_in(checkpoint))
        return model
    if config.encoder.name:
        return _with_pretrained_encoder(config, config.encoder.name, labels, own_code)
    model = Model(config, labels, own_code)
    if backbone := model.network.pretrained_backbone():
        imagenet.load_weights(backbone)
    return model


def _with_pretrained_encoder(config: Config, name: str, labels: list[str], own_code: OwnCode) -> Model:
    transformer.library()  # If it is missing, say so before the download.
    folder = hub.folder_of(name, "encoder.name")
    model = Model(config, labels, own_code, transformer.read_architecture(folder))
    assert model.encoder
    transformer.read_weights(folder, model.encoder.transformer)
    return model


def _checkpoint_to_resume(config: Config, labels: list[str]) -> dict[str, Any] | None:
    """Of this run, if it was stopped. With several seeds or folds, it lies in a folder below `run_dir`."""
    if not config.run_dir:
        return None
    folder = Path(config.run_dir).expanduser()
    for file in [*folder.glob(RESUME), *folder.glob(f"*/{RESUME}")]:
        try:
            checkpoint = storage.read(file)
        except InputError:  # Resuming says what to do about it.
            continue
        if checkpoint.get("labels") == labels and _identity(make_config(checkpoint["config"])) == _identity(config):
            return checkpoint
    return None


def _identity(config: Config) -> tuple:
    return config.seed, config.data.fold, config.task, config.network, config.encoder, config.frontend
