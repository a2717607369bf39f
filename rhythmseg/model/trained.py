"""A model whose weights no longer change, as a detector."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from rhythmseg.detector.base import Detector, Summarised
from rhythmseg.detector.history import History
from rhythmseg.detector.windows import Batch
from rhythmseg.errors import InputError
from rhythmseg.model import hardware, storage
from rhythmseg.model.assembly import Model
from rhythmseg.networks.base import faster_copy, for_prediction
from rhythmseg.timeline.evidence import Thresholds


class TrainedModel(Detector):
    """What `rhythmseg.load` gives for a model file.

    Args:
        model: It must not be trained further, since a faster copy of its network is made once.
        thresholds, history: As for any detector.
    """

    def __init__(self, model: Model, thresholds: Thresholds | None = None, history: History | None = None) -> None:
        super().__init__(model.config, model.task.decoder, thresholds, history)
        self.model = model.eval()
        self.margin = model.frontend.margin
        self.parameter_count = model.parameter_count
        self._float32 = model.config.wants_float32
        self._prepare()

    @property
    def device(self) -> torch.device:
        return self.model.device

    @property
    def float32(self) -> bool:
        return self._float32

    @float32.setter
    def float32(self, wanted: bool) -> None:
        if wanted != self._float32:
            self._float32 = wanted
            self._prepare()

    @property
    def runs_on(self) -> str:
        return f"{hardware.describe(self.device)} in {'bfloat16' if self.uses_bf16 else 'float32'}"

    def to(self, device: Any) -> Self:
        if torch.device(device) != self.device:
            self.model.to(device)
            self._prepare()
        return self

    def _prepare(self) -> None:
        self.uses_bf16 = hardware.has_bf16(self.device) and not self._float32
        precision = torch.bfloat16 if self.uses_bf16 else torch.float32
        self.fast_network = for_prediction(self.model.network, precision)
        self.fast_gate = self.model.gate and faster_copy(self.model.gate, precision)
        self.batch_samples = hardware.batch_samples(self.device)

    def map_batches(self, work: Callable[[Batch], Summarised], queue: Iterable[Batch]) -> Iterator[Summarised]:
        return hardware.side_by_side(work, queue, self.device)

    @torch.inference_mode()
    def summarise(self, batch: Batch) -> list[np.ndarray]:
        frontend = self.model.frontend
        with torch.autocast(self.device.type, enabled=False):  # A Trainer may have switched it on.
            power = frontend.power(torch.from_numpy(batch.samples)[None].to(self.device))[0]
            windows = torch.stack([power.narrow(1, start, batch.frames) for start in batch.starts])
            summaries, is_finite = self.summarise_features(frontend.features(windows), batch.frames)
        if not is_finite:
            raise InputError("the network gives NaN. If it is being trained, lower optimizer.lr.")
        return [rows.cpu().numpy() for rows in summaries]

    def summarise_features(self, features: Tensor, frames: int) -> tuple[list[Tensor], Tensor]:
        """The rows of each window, and whether the network's output was finite. An export is a trace of this."""
        with self._precision():
            output = self.model.output(self.fast_network, features)
            foreign = self.fast_gate.foreign(features, frames) if self.fast_gate else None
        summaries = list(self.model.task.summarise(output.nan_to_num()))  # Tasks make indices of it.
        if foreign is not None:
            summaries = list(map(self.model.task.with_foreign, summaries, foreign))
        return summaries, output.sum().isfinite()

    def _precision(self) -> AbstractContextManager:
        return torch.autocast(self.device.type, torch.bfloat16) if self.uses_bf16 else nullcontext()

    def save(self, path: str | PathLike[str]) -> None:
        storage.write(Path(path), storage.model_contents(self.model, self.thresholds, self.history))

    def checksum(self) -> str:
        settings = self.config.frontend, self.config.window, self.config.network, self.config.task
        digest = hashlib.sha256(f"{settings} {self.uses_bf16} {self.model.own_code.checksums}".encode())
        for tensor in self.model.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()
