"""DeepLabV3+, the Pansori paper's best segmenter."""

import re

import segmentation_models_pytorch as smp
from torch import Tensor, nn

from rhythmseg.errors import InputError
from rhythmseg.networks.base import Backbone, Network


class DeepLab(Network):
    """The stock network of segmentation-models-pytorch, with one input channel.

    Args:
        classes: The number of labels.
        encoder: The name of one of that library's encoders.
        weights: What the encoder starts from: none, imagenet, a folder, or a name on the Hugging Face hub.
    """

    task = "mask"
    step = 4
    multiple = 16
    smallest_batch = 2  # Its pooled branch gives batch norm one value for each window.
    channels_last = True

    def __init__(self, classes: int, encoder: str = "resnet18", weights: str = "none") -> None:
        super().__init__()
        self.encoder_name = encoder
        self.weights = weights
        try:
            if not re.fullmatch(r"[\w-]+", encoder):  # timm would fetch a name such as hf-hub:owner/model.
                raise ValueError
            self.deeplab = smp.DeepLabV3Plus(encoder, encoder_weights=None, in_channels=1, classes=classes)
        except (KeyError, RuntimeError, ValueError, TypeError):
            raise InputError(
                f"network.encoder={encoder} does not suit DeepLabV3+. Try resnet18 or tu-xception65."
            ) from None

    def pretrained_backbone(self) -> Backbone | None:
        if self.weights == "none":
            return None
        encoder = self.deeplab.encoder
        layers = encoder.model if self.encoder_name.startswith("tu-") else encoder  # Those of timm are wrapped.
        return Backbone(layers, self.encoder_name.removeprefix("tu-"), self.weights)

    def output_layers(self) -> list[nn.Module]:
        return [self.deeplab.segmentation_head]

    def forward(self, features: Tensor) -> Tensor:
        return self.deeplab(features)
