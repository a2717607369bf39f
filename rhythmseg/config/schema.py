"""Every setting, with its type and its default."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rhythmseg.errors import InputError
from rhythmseg.timeline.timing import Grid

SPLITS = {"performer": "performer", "version": "performer", "piece": "piece", "act": "piece"}
SPLITS |= {"recording": "recording", "random_clips": "random_clips", "time": "time", "none": "none"}
BUDGET_KEYS = {"max_steps", "max_epochs", "max_time"}


@dataclass
class FrontendConfig:
    kind: str = "mel"
    sample_rate: int = 16_000
    hop: int = 500
    bins: int = 32
    n_fft: int = 1024  # Not for a CQT.
    fmin: float = 0.0
    level_seconds: float | None = None  # What loudness is measured over. By default, the whole window.


@dataclass
class EncoderConfig:
    name: str | None = None  # A folder, or a name on the Hugging Face hub. With none, the network gets a spectrum.
    fine_tune: bool = False
    layers: list[int] | None = None  # Counted from 1. By default, three of the upper ones.
    lr: float = 3e-5


@dataclass
class WindowConfig:
    seconds: float = 60.0
    stride: float = 50.0
    training: float | None = None  # Seconds, for networks that take any length.


@dataclass
class DataConfig:
    root: str | None = None
    demo: str | None = None  # Which synthetic audio stands in when there is no root.
    split: str | None = None
    fold: str | None = None
    labels: Any = None
    tier: str | None = None
    encoding: str | None = None  # Of annotation files. By default it is detected.
    batch_size: int = 8
    balanced: bool = False
    pitch_shift: int = 0
    workers: int | None = None


@dataclass
class AugmentConfig:
    tempo: float = 1.0  # The largest factor, either way.
    eq: float = 0.0  # Decibels. The rest are shares of the windows.
    reverb: float = 0.0
    noise: float = 0.0
    mix: float = 0.0
    splice: float = 0.0


@dataclass
class OptimizerConfig:
    name: str = "adamw"
    lr: float = 1e-3
    weight_decay: float = 0.0


@dataclass
class WandbConfig:
    mode: str = "disabled"
    project: str = "rhythmseg"
    entity: str | None = None
    log_model: bool = False


@dataclass
class Config:
    """The settings of one run. docs/commands.md explains each key."""

    name: str = "model"
    task: str = "mask"
    network: dict[str, Any] = field(default_factory=dict)
    frontend: FrontendConfig = field(default_factory=FrontendConfig)
    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    window: WindowConfig = field(default_factory=WindowConfig)
    data: DataConfig = field(default_factory=DataConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    reject_foreign: bool = False  # Train a gate that keeps labels off sound unlike the training recordings.
    patience: int = 20
    trainer: dict[str, Any] = field(default_factory=dict)
    callbacks: list[Any] = field(default_factory=list)  # Each has a `class`, and that class's arguments.
    loggers: list[Any] = field(default_factory=list)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    seed: int = 0
    run_dir: str | None = None
    start_from: str | None = None

    @property
    def training_seconds(self) -> float:
        return min(self.window.training or self.window.seconds, self.window.seconds)

    @property
    def wants_float32(self) -> bool:
        return str(self.trainer.get("precision")).startswith("32")

    @property
    def grid(self) -> Grid:
        return Grid(self.frontend.sample_rate, self.frontend.hop)


def flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def lookup(tree: dict[str, Any], key: str) -> Any:
    return dict(flatten(tree)).get(key)


def parse_fold(fold: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", fold)
    if not match or not 1 <= int(match[1]) <= int(match[2]) or int(match[2]) < 2:
        raise InputError(f"data.fold={fold} is not a fold. Write 2/5 for the second of five.")
    return int(match[1]), int(match[2])
