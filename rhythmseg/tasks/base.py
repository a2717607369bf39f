"""What every task provides."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from rhythmseg.config import Config
from rhythmseg.detector.decoders import Decoder
from rhythmseg.detector.windows import Windowing
from rhythmseg.errors import InputError
from rhythmseg.timeline.intervals import Intervals

ANY_SIZE = -1


class Task(nn.Module, ABC):
    """What a network learns, and how its output becomes segments. For another loss, subclass one and override `loss`.

    It is a module, so that whatever it learns from the training labels is stored with the weights.

    Args:
        config: Sets the frame rate and the windows.
        labels: The classes, in the order of the network's outputs.
        step: The frames from one of the network's decisions to the next. That stretch is called a cell.

    Attributes:
        name: What a network's `task` must be to suit it.
        decoder_class: Merges the windows of a recording and decodes them. It also says whether they are events.
        monitored: The validation scores whose sum picks the best weights.
        takes_any_length: Whether training windows may be shorter than those of prediction.
        can_splice: Whether `augment.splice` suits its targets.
        pad_mode: How audio that is shorter than a window fills it.
        resolution_keys: The settings that decide how short or long a label may be.
    """

    name: ClassVar[str]
    decoder_class: ClassVar[type[Decoder]]
    monitored: ClassVar[tuple[str, ...]]
    takes_any_length = False
    can_splice = False
    pad_mode = "constant"
    resolution_keys = "frontend.hop, window.seconds and window.stride"

    def __init__(self, config: Config, labels: list[str], step: int) -> None:
        super().__init__()
        self.grid = grid = config.grid
        self.labels = labels
        self.step = step
        self.cell_seconds = step * grid.frame_seconds
        frames, stride = grid.frames(config.window.seconds), grid.frames(config.window.stride)
        self.windowing = Windowing(grid, frames, stride, self.takes_any_length, self.pad_mode)
        self.training_frames = grid.frames(config.training_seconds)
        self.training_seconds = grid.sample_seconds(self.training_frames * grid.hop)
        self.training_times = grid.seconds(np.arange(self.training_frames))
        if self.training_frames != frames and not self.takes_any_length:
            raise InputError("this network trains on whole windows. Leave out window.training.")
        self.decoder = self.make_decoder()
        self.decoder.rejects_foreign = config.reject_foreign

    @classmethod
    def check_config(cls, config: Config) -> None:
        """Refuse the settings that suit only other tasks."""
        if config.augment.splice and not cls.can_splice:
            raise InputError("augment.splice is for section segmenters. Set augment.splice=0.")
        if config.reject_foreign and not cls.decoder_class.can_reject_foreign:
            raise InputError("this task cannot leave foreign sound unlabelled. Set reject_foreign=false.")
        if config.data.split == "random_clips" and not cls.decoder_class.classifies_clips:
            raise InputError("data.split=random_clips is for the classifiers. Use performer, piece or recording.")

    @classmethod
    def adapt_config(cls, config: Config, training: Intervals) -> Config:
        """The config, with whatever depends on the training labels settled."""
        return config

    def make_decoder(self) -> Decoder:
        return self.decoder_class(self.labels, self.windowing)

    @property
    def label_seconds(self) -> tuple[float, float]:
        """The shortest and longest typical label that this time grid can express."""
        return 2 * self.cell_seconds, math.inf

    def fit(self, training: Intervals) -> None:
        """Learn from the training labels, before the first step."""

    def take_over(self, earlier: "Task") -> None:
        """After `fit`, keep whatever the weights of `start_from` depend on."""

    def cells_in(self, frames: int) -> int:
        return math.ceil(frames / self.step)

    def output_shape(self, frames: int) -> dict[str, int]:
        """The name and size of each axis of one window's output, or nothing if it is not to be checked."""
        return {}

    def check_output(self, output: Tensor, windows: int, frames: int) -> None:
        """An output of another length would shift every time, perhaps in silence."""
        if not self.output_shape(frames):
            return
        wanted = {"windows": windows} | self.output_shape(frames)
        fits = all(size in (ANY_SIZE, given) for size, given in zip(wanted.values(), output.shape))
        if output.ndim != len(wanted) or not fits:
            axes = ", ".join(name if size == ANY_SIZE else f"{size} {name}" for name, size in wanted.items())
            raise InputError(f"the network gives the shape {tuple(output.shape)}, but task={self.name} needs ({axes}).")

    @abstractmethod
    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        """For one window. Times count from its start, and only its first `seconds` are annotated audio."""

    def mark_unknown(self, target: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        """The target, changed so that the loss passes over what nobody has checked.

        It is called only for recordings that are checked in parts. `is_known` is (classes, frames), and says for each
        of `training_times` whether a person has decided on that class there.
        """
        raise InputError(
            f"{type(self).__name__} would learn that nothing occurs wherever nobody has checked. "
            "Give it a method mark_unknown(target, is_known), as ActivityTask has."
        )

    @abstractmethod
    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Named parts, which are logged and added up."""

    @abstractmethod
    def summarise(self, output: Tensor) -> Tensor | list[Tensor]:
        """For each window, the rows that the decoder takes."""

    def with_foreign(self, rows: Tensor, foreign: Tensor) -> Tensor:
        """One window's rows with one more column, from the probability of foreign sound in each of its frames."""
        if self.decoder.kind == "events":
            centres = rows[:, :2].mean(1) / self.grid.frame_seconds
            foreign = foreign[centres.long().clamp(0, foreign.shape[0] - 1)]
        return torch.cat([rows, foreign[:, None]], 1)
