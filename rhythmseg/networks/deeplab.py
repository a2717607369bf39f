"""DeepLabV3+, the Pansori paper's best segmenter."""

import re

import segmentation_models_pytorch as smp
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from rhythmseg.errors import InputError
from rhythmseg.networks.base import Backbone, Network


class DilatedOverFewBins(nn.Conv2d):
    """Deep layers have fewer bins than their dilation, so two of a kernel's three rows would meet only padding."""

    def forward(self, input: Tensor) -> Tensor:
        if input.shape[2] > self.dilation[0]:
            return super().forward(input)
        middle_row = self.weight[:, :, 1:2]
        over_time = self.dilation[1]
        if self.groups == self.in_channels == self.out_channels and self.bias is None and self.stride == (1, 1):
            return _each_channel_alone(input, middle_row.to(input.dtype), over_time)
        return conv2d(input, middle_row, self.bias, self.stride, (0, over_time), (1, over_time), self.groups)


def _each_channel_alone(input: Tensor, taps: Tensor, dilation: int) -> Tensor:
    """Three shifted products. A CPU's own depthwise convolution is several times slower when it is dilated."""
    frames = input.shape[3]
    padded = pad(input, (dilation, dilation))
    earlier, same, later = taps.transpose(0, 1).split(1, 3)
    return same * input + earlier * padded[..., :frames] + later * padded[..., 2 * dilation :]


def _is_dilated(layer: nn.Module) -> bool:
    if type(layer) is not nn.Conv2d:
        return False
    return layer.kernel_size == (3, 3) and layer.padding == layer.dilation and layer.dilation[0] > 1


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
        for layer in filter(_is_dilated, self.deeplab.modules()):
            layer.__class__ = DilatedOverFewBins  # Its weights and their names stay the stock layer's.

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
