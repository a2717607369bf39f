"""Weights that an image network has learnt on photographs, for the same layers on a spectrogram."""

from rhythmseg.errors import InputError, some
from rhythmseg.model import hub
from rhythmseg.networks.base import Backbone

KEY = "network.weights"


def load_weights(backbone: Backbone) -> None:
    """The file may hold more, such as the layers that name the object in a photograph."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    name = _on_the_hub(backbone.architecture) if backbone.weights == "imagenet" else backbone.weights
    file = hub.folder_of(name, KEY) / hub.WEIGHTS
    try:
        given = {_flat(name): tensor for name, tensor in load_file(file).items()}
    except SafetensorError as error:
        raise InputError(f"is damaged ({error}). Download it again.", file) from None

    weights, unfit = {}, []
    for name, own in backbone.layers.state_dict().items():
        tensor = given.get(_flat(name))
        if tensor is not None and tensor.ndim == 4 and (tensor.shape[1], own.shape[1]) == (3, 1):
            tensor = tensor.sum(1, keepdim=True)  # As if a grey picture were fed to all three colours.
        if tensor is not None and tensor.shape == own.shape:
            weights[name] = tensor
        elif not name.endswith("num_batches_tracked"):
            unfit.append(name)
    if unfit:
        raise InputError(f"holds no weights for {backbone.architecture}: it lacks {some(unfit, 3)}.", file)
    backbone.layers.load_state_dict(weights, strict=False)


def _on_the_hub(architecture: str) -> str:
    import timm

    known = timm.get_pretrained_cfg(architecture) if timm.is_model(architecture) else None
    if not known or not known.hf_hub_id:
        raise InputError(f"no ImageNet weights are known for {architecture}. Give {KEY} a folder or a name on the hub.")
    return known.hf_hub_id


def _flat(name: str) -> str:
    """In a backbone, timm renames stem.0 to stem_0."""
    return name.replace(".", "_")
