"""A front-end, a network and a task, with all that is needed to use them, in one file."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from rhythmseg import __version__
from rhythmseg.audio.stream import AudioFile, Samples, Source
from rhythmseg.config import Config, make_config
from rhythmseg.detector.windows import gather_evidence
from rhythmseg.errors import InputError
from rhythmseg.files import atomic
from rhythmseg.model.augment import change_sound, change_tempo
from rhythmseg.model.frontend import Frontend
from rhythmseg.model.hardware import has_bf16, pick_device
from rhythmseg.networks import build_network, for_prediction
from rhythmseg.runs import model_file
from rhythmseg.tasks import TASKS
from rhythmseg.timeline.evidence import Evidence, Frames, Thresholds
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.timing import DECIMALS

FORMAT_VERSION = 2


class Model(nn.Module):
    """`recordings` says which audio trained, validated and tested it."""

    def __init__(self, config: Config, labels: list[str]) -> None:
        super().__init__()
        self.config, self.labels = config, labels
        self.frontend = Frontend(config.frontend)
        self.network = build_network(config.network, len(labels))
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.task = TASKS[config.task](config, labels, self.network.step)
        self.network.span(self.task.training_frames)
        self.thresholds = Thresholds.shared(len(labels))
        self.float32 = config.wants_float32  # Even where bfloat16 is faster.
        self._prepared: tuple[object, nn.Module] | None = None
        self.grouping: Any = None  # What `data.labels` came to, so that other corpora are grouped alike.
        self.recordings: list[dict[str, Any]] = []
        if self.network.task != config.task:
            raise InputError(f"this network needs task={self.network.task}, not task={config.task}.")
        if config.frontend.bins < self.network.fewest_bins:
            raise InputError(f"this network needs frontend.bins of at least {self.network.fewest_bins}.")
        if config.frontend.bins % self.network.multiple or self.task.window_frames % self.network.multiple:
            raise InputError(
                f"this network needs bins and frames in multiples of {self.network.multiple}, not "
                f"{config.frontend.bins} and {self.task.window_frames}. Change frontend.bins or window.seconds."
            )

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def forward(self, samples: Tensor, rates: Tensor | None = None) -> Tensor:
        """The output for training windows, which are augmented in training mode and played at their `rates`."""
        self._prepared = None  # A fused optimizer changes weights unseen.
        power, frames = self.frontend.power(samples), self.task.training_frames
        with torch.autocast(samples.device.type, enabled=False):
            is_stretched = rates is not None and self.config.augment.tempo > 1
            power = change_tempo(power, cast(Tensor, rates), frames) if is_stretched else power[..., :frames]
            features = self.frontend.features(change_sound(power, self.config) if self.training else power)
        return _output(self.network, features)

    def _listener(self) -> Callable[[Tensor], Tensor]:
        """The network at its fastest. It is prepared again whenever a weight has changed."""
        in_bf16 = has_bf16(self.device) and not self.float32
        weights = self.network.state_dict().values()
        state = in_bf16, [(each.data_ptr(), each.is_inference() or each._version) for each in weights]
        if not self._prepared or self._prepared[0] != state:
            self._prepared = state, for_prediction(self.network, torch.bfloat16 if in_bf16 else torch.float32)
        network = self._prepared[1]

        def listener(features: Tensor) -> Tensor:
            with torch.autocast(features.device.type, torch.bfloat16, in_bf16):
                return _output(network, features)

        return listener

    def evidence(self, audio: Any, sample_rate: int | None = None) -> Evidence:
        """Frame probabilities or scored candidates for a file, or for an array of samples at `sample_rate`."""
        if isinstance(audio, AudioFile):
            return self.listen(audio)
        if isinstance(audio, str | PathLike):
            return self.listen(AudioFile(Path(audio)))
        if sample_rate is None:
            raise InputError("an array of samples needs its sample_rate.")
        return self.listen(Samples(audio.detach().cpu() if isinstance(audio, Tensor) else audio, sample_rate))

    def listen(self, source: Source) -> Evidence:
        was_training = self.training
        try:
            return gather_evidence(self.frontend, self.eval()._listener(), self.task, source)
        finally:
            self.train(was_training)

    def predict(self, audio: Any, sample_rate: int | None = None, threshold: float | None = None) -> list[Segment]:
        """Segments in order of start. For events, `threshold` replaces the tuned thresholds."""
        thresholds = self.thresholds_for(threshold)
        return self.task.decode(self.evidence(audio, sample_rate), thresholds).segments(self.labels)

    def thresholds_for(self, threshold: float | None) -> Thresholds:
        if threshold is None:
            return self.thresholds
        if self.task.kind != "events":
            raise InputError("this model finds sections, which have no threshold. Leave it out.")
        if not 0 <= threshold <= 1:
            raise InputError(f"a threshold lies between 0 and 1, and {threshold} does not.")
        return Thresholds.shared(len(self.labels), confidence=threshold)

    def classify(self, audio: Any, sample_rate: int | None = None) -> Segment:
        """One label for the whole recording: the class with the highest mean probability."""
        if self.task.kind != "sections":
            raise InputError("this model finds events, so it cannot give one label for a whole recording.")
        frames = self.evidence(audio, sample_rate)
        assert isinstance(frames, Frames)
        mean = frames.probabilities.mean(0, dtype=np.float64)
        return Segment(0.0, frames.duration, self.labels[mean.argmax()], round(float(mean.max()), DECIMALS))

    def save(self, path: Path) -> None:
        contents = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "config": asdict(self.config),
            "labels": self.labels,
            "state_dict": {name: tensor.cpu() for name, tensor in self.state_dict().items()},
            "thresholds": {name: values.tolist() for name, values in asdict(self.thresholds).items()},
            "grouping": self.grouping,
            "recordings": self.recordings,
        }
        with atomic(path) as file:
            torch.save(contents, file)

    @staticmethod
    def load(path: str | PathLike[str], device: str | None = None) -> Model:
        file, target = model_file(Path(path)), pick_device(device)
        try:
            contents = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
            if contents["format_version"] > FORMAT_VERSION:
                raise InputError(f"was saved by rhythmseg {contents['package_version']}. Upgrade to open it.", file)
            # Format 1 lacks some keys and thresholds, whose defaults are what it did.
            model = Model(make_config(contents["config"]), contents["labels"])
            model.load_state_dict(contents["state_dict"])
            model.thresholds = Thresholds.shared(len(model.labels), **contents["thresholds"])
            model.grouping, model.recordings = contents["grouping"], contents["recordings"]
        except (InputError, PermissionError):
            raise
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError, OSError):
            raise InputError("is not a rhythmseg model, or is damaged. Give the model.ckpt of a run.", file) from None
        return model.to(target).eval()


def _output(network: nn.Module, features: Tensor) -> Tensor:
    # With one channel, only a permutation from this order tells torch to go on channels-last.
    return network(features[:, 0, :, :, None].contiguous().permute(0, 3, 1, 2)).float()
