"""A front-end, a network and a task, put together as a config says."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from rhythmseg.config import Config
from rhythmseg.errors import InputError
from rhythmseg.model.augment import change_sound, change_tempo
from rhythmseg.model.encoder import Encoder, Waveform
from rhythmseg.model.frontend import Frontend
from rhythmseg.model.gate import Gate
from rhythmseg.model.transformer import Architecture
from rhythmseg.networks import Network, build_network, check_input, network_class
from rhythmseg.own_code import OwnCode
from rhythmseg.tasks import task_class


class Model(nn.Module):
    """The part that is trained: waveform in, the network's output out.

    Args:
        config: Names the network and the task, and sets the front-end and the windows.
        labels: The classes, in the order of the network's outputs.
        own_code: The user's network or task, if the config names one.
        encoder_architecture: That of the pretrained encoder, if the config names one. Its weights are loaded later.
    """

    def __init__(
        self,
        config: Config,
        labels: list[str],
        own_code: OwnCode | None = None,
        encoder_architecture: Architecture | None = None,
    ) -> None:
        super().__init__()
        self.config = config
        self.labels = labels
        self.own_code = own_code or OwnCode()
        self.encoder_architecture = encoder_architecture
        check_input(network_class(config, self.own_code), config)
        self.encoder = Encoder(config, encoder_architecture or {}) if config.encoder.name else None
        self.frontend = Waveform(config) if self.encoder else Frontend(config.frontend)
        self.network = self.new_network(len(labels))
        self.task = task_class(config, self.own_code)(config, labels, self.network.step)
        self.gate = Gate(config) if config.reject_foreign else None
        self.network.set_receptive_field(self.task.training_frames)
        self._check_that_the_parts_fit()

    @property
    def device(self) -> torch.device:
        return self.frontend.device

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def new_network(self, classes: int) -> Network:
        """An untrained one like this model's."""
        channels = self.encoder.channels if self.encoder else None
        return build_network(network_class(self.config, self.own_code), self.config.network, classes, channels)

    def forward(self, samples: Tensor, rates: Tensor | None = None) -> Tensor:
        """The output for training windows, which are played at their `rates`, and augmented in training mode.

        For a frozen encoder, they may come as its features already: (windows, frames, channels).
        """
        if self.encoder:
            return self.output(self.network, samples)
        power = self.frontend.power(samples)
        frames = self.task.training_frames
        with torch.autocast(samples.device.type, enabled=False):
            if rates is not None and self.config.augment.tempo > 1:
                power = change_tempo(power, rates, frames)
            else:
                power = power[..., :frames]
            if self.training:
                power = change_sound(power, self.config)
            features = self.frontend.features(power)
        return self.output(self.network, features)

    def output(self, network: nn.Module, features: Tensor) -> Tensor:
        """What `network`, which is this model's or a faster copy of it, gives for the features."""
        if self.encoder:
            is_waveform = features.ndim == 2
            encoded = self.encoder(features) if is_waveform else features
            features = encoded.mT[:, None]
        if self.network.channels_last:
            # With one channel, only a permutation from this order tells torch to go on channels-last.
            features = features[:, 0, :, :, None].contiguous().permute(0, 3, 1, 2)
        else:
            features = features.clone(memory_format=torch.contiguous_format)
        output = network(features)
        self.task.check_output(output, windows=len(features), frames=features.shape[3])
        return output.float()

    def copy(self) -> "Model":
        """A network may keep tensors from its last `forward`, which cannot be copied with their gradients' history."""
        detached: dict[int, Any] = {}
        for module in self.modules():
            for tensor in _tensors_in(vars(module)):
                if not tensor.is_leaf:
                    detached[id(tensor)] = tensor.detach().clone()
        return copy.deepcopy(self, detached)

    def try_out(self) -> None:
        """A mistake in the user's own network is best found before a run's folder is made."""
        if self.own_code.network:
            self.trial_output()

    def trial_output(self) -> Tensor:
        """For two silent training windows. Nothing in the model changes, but lazy layers get their shapes."""
        modes = {module: module.training for module in self.modules()}
        try:
            with torch.no_grad():
                return self.eval()(torch.zeros(2, self.task.training_frames * self.task.grid.hop))
        finally:
            for module, mode in modes.items():
                module.training = mode

    def _check_that_the_parts_fit(self) -> None:
        network, frames = self.network, self.task.windowing.frames
        bins = self.encoder.channels if self.encoder else self.config.frontend.bins
        if network.task != self.task.name:
            raise InputError(f"this network needs task={network.task}, not task={self.config.task}.")
        if bins < network.fewest_bins:
            raise InputError(f"this network needs frontend.bins of at least {network.fewest_bins}.")
        if bins % network.multiple or frames % network.multiple:
            raise InputError(
                f"this network needs bins and frames in multiples of {network.multiple}, not {bins} and {frames}. "
                "Change frontend.bins or window.seconds."
            )


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item)
