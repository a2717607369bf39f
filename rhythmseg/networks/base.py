"""What every network provides."""

import copy
import itertools
from typing import NamedTuple, TypeVar

import torch
from torch import nn

Layers = TypeVar("Layers", bound=nn.Module)


class Backbone(NamedTuple):
    """Layers that are to start from an image network's weights.

    Args:
        layers: With the names that timm gives them.
        architecture: timm's name for them, such as resnet18.
        weights: `imagenet`, a folder, or a name on the Hugging Face hub.
    """

    layers: nn.Module
    architecture: str
    weights: str


class Network(nn.Module):
    """Subclass this with a constructor that takes `classes`, a `task`, and `forward`.

    `forward` gets a log spectrum as (windows, 1, bins, frames). The task says what shape it needs back.

    Attributes:
        task: The name of the task whose output it gives: clip, mask, boundary, activity, interval or centre.
        step: The frames from one decision to the next.
        multiple: Bins and frames must both be divisible by this.
        fewest_bins: The smallest `frontend.bins` that it can take.
        smallest_batch: The smallest `data.batch_size` that it can train with.
        channels_last: Use that memory layout, which is faster for 2-D convolutions but breaks `Tensor.view`.
        takes_encoder: Its bins are the features of a pretrained encoder, and its constructor takes their `channels`.
        opinions: For task=boundary, the names of those that are to be weighed on validation. The network then has a
            buffer `trust` with a weight for each, by which it multiplies their logits when it is not training.
    """

    task: str
    step = 1
    multiple = 1
    fewest_bins = 1
    smallest_batch = 1
    channels_last = False
    takes_encoder = False
    opinions: tuple[str, ...] = ()
    trust: torch.Tensor

    def set_receptive_field(self, frames: int) -> None:
        """Called once with the length of a training window, for networks that adapt to it."""

    def drop_unused_layers(self) -> None:
        """Called on the copy that predicts, whose weights will not change."""

    def pretrained_backbone(self) -> Backbone | None:
        """Asked only when a fresh training starts, so that opening a model never fetches anything."""
        return None

    def output_layers(self) -> list[nn.Module]:
        """The layers that give the output. Muon suits only hidden layers, and leaves these to AdamW."""
        return []

    def output_classes(self, classes: int) -> list[int | None]:
        """The class that each output of the last layer is for, or None for one that all share.

        With it, `start_from` keeps the old classes' weights when the labels change. By default each class has one.
        """
        return list(range(classes))


def for_prediction(network: Network, precision: torch.dtype) -> nn.Module:
    """A faster copy. A user's network is left as it is, since its `forward` may use its layers in any way."""
    if not type(network).__module__.startswith(f"{__package__}."):
        return network
    faster = faster_copy(network, precision)
    faster.drop_unused_layers()
    return faster


def faster_copy(network: Layers, precision: torch.dtype) -> Layers:
    """With its batch norms folded in, and its weights in that precision."""
    shared_weights = {id(weight): nn.Parameter(weight.detach(), False) for weight in network.parameters()}
    network = copy.deepcopy(network, shared_weights).eval()
    for module in list(network.modules()):
        if type(module) is nn.Sequential:
            _fold_batch_norms(module)
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.to(precision)  # Once, and not by autocast for each batch.
    return network.requires_grad_(False)


def _fold_batch_norms(layers: nn.Sequential) -> None:
    for place, (layer, norm) in enumerate(itertools.pairwise(list(layers))):
        if type(layer) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
            layers[place] = nn.utils.fuse_conv_bn_eval(layer, norm)
            layers[place + 1] = nn.Identity()
