"""The typed settings of a run, from a YAML file and `key=value` overrides."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rhythmseg.errors import InputError, suggestion
from rhythmseg.files import read_text
from rhythmseg.timeline.timing import Grid

PACKAGE = Path(__file__).parent
CONFIG_FOLDER = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"  # Wheel or checkout.
SPLITS = {"performer": "performer", "version": "performer", "piece": "piece", "act": "piece"}
SPLITS |= {"recording": "recording", "random_clips": "random_clips", "time": "time", "none": "none"}
# YAML would read 10:00:00:00 or 007 as a number, and fail on a path with a bracket or a colon.
TEXT_KEYS = {
    "name",
    "run_dir",
    "start_from",
    "task",
    "network.name",
    "data.root",
    "data.tier",
    "data.encoding",
    "data.fold",
    "trainer.max_time",
}
FEWEST_TRAINING_FRAMES = 16
BUDGET_KEYS = {"max_steps", "max_epochs", "max_time"}


@dataclass
class FrontendConfig:
    kind: str = "mel"
    sample_rate: int = 16_000
    hop: int = 500
    bins: int = 32
    n_fft: int = 1024  # Mel only.
    fmin: float = 0.0
    level_seconds: float | None = None  # What loudness is measured over. By default, the whole window.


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
    name: str = "model"
    task: str = "mask"
    network: dict[str, Any] = field(default_factory=dict)
    frontend: FrontendConfig = field(default_factory=FrontendConfig)
    window: WindowConfig = field(default_factory=WindowConfig)
    data: DataConfig = field(default_factory=DataConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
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


Schema = TypeVar("Schema")


def load_config(name: str | Path, overrides: Sequence[str] = ()) -> Config:
    """`name` is a YAML file, or one of the packaged configs: `deeplab`, or `conf/deeplab.yaml` from any folder."""
    return config_from(read_config_file(name), parse_overrides(overrides))


def read_config_file(name: str | Path) -> dict[str, Any]:
    path = Path(name)
    if not path.is_file():
        packaged = sorted(file.stem for file in CONFIG_FOLDER.glob("*.yaml") if not file.stem.startswith("sweep"))
        if path.stem not in packaged or path.parent not in (Path(), Path("conf")):
            raise InputError(f"there is no such config. {suggestion(path.stem, packaged)}", name)
        path = CONFIG_FOLDER / f"{path.stem}.yaml"
    try:
        written = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {' '.join(str(error).split())}", path) from None
    if not isinstance(written, dict):
        raise InputError("must hold `key: value` lines. Start from one of the packaged configs.", path)
    return {"name": path.stem} | written


def config_from(written: dict[str, Any], given: dict[str, Any]) -> Config:
    """A config file's settings, with the given ones laid over them."""
    written = dict(written)
    demo = dict(written.pop("demo", None) or {})
    given_network = lookup(given, "network.name")
    if given_network and given_network != lookup(written, "network.name"):
        written.pop("network", None)  # Its options are for another network.
    config = make_config(written, given)
    if config.data.root is not None:
        return config
    if BUDGET_KEYS & (given.get("trainer") or {}).keys():
        demo.pop("trainer", None)
    return make_config(written, demo, given)


def lookup(tree: dict[str, Any], key: str) -> Any:
    return dict(flatten(tree)).get(key)


def make_config(*layers: dict[str, Any]) -> Config:
    """The defaults, with each layer laid over them in turn."""
    config = typed(Config, *layers)
    _check_values(config)
    return config


def parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = override.removeprefix("--").partition("=")
        if not equals or not key:
            raise InputError(f"cannot read {override!r}. Write settings as key=value, such as data.root=my-corpus.")
        if key in TEXT_KEYS and not text:
            raise InputError(f"{key} has no value. Give one, or leave the key out.")
        if key.startswith("thresholds."):  # The rest is one key, since a label may hold dots.
            *parents, leaf = key.split(".", 1)
        else:
            *parents, leaf = key.split(".")
        try:
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = text if key in TEXT_KEYS and text != "null" else parse_value(text)
        except (TypeError, AttributeError):
            raise InputError(f"{key} clashes with an earlier setting. Give only one of them.") from None
    return tree


def parse_value(text: str) -> Any:
    try:
        return cast(dict, OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"])))["value"]
    except (yaml.YAMLError, OmegaConfBaseException):
        raise InputError(f"cannot read {text!r}. Check its brackets and quotes.") from None


def typed(schema: type[Schema], *layers: dict[str, Any]) -> Schema:
    defaults = asdict(cast(Any, schema()))
    for key, value in (item for layer in layers for item in flatten(layer)):
        _check_key(key, defaults)
        if "${" in f"{key}{value}":  # A stored model must not be able to read the environment.
            raise InputError(f"{key} uses ${{...}}, which is not supported. Write the value itself.")
    try:
        return cast(Schema, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), *layers)))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key or 'a setting'} has the wrong type: {str(error).splitlines()[0]}") from None


def flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _check_key(key: str, defaults: dict[str, Any]) -> None:
    known = dict(flatten(defaults))
    # Keys below these are checked by whatever receives them.
    open_ended = tuple(f"{name}." for name, value in known.items() if value in ({}, None))
    if key not in known and key not in defaults and not key.startswith(open_ended):
        same_leaf = [name for name in [*known, f"trainer.{key}"] if name.endswith(f".{key}")]
        hint = suggestion(key, same_leaf[:1] if key.startswith("max_") or len(same_leaf) > 1 else known)
        raise InputError(f"unknown key {key}. {hint}")


def parse_fold(fold: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", fold)
    if not match or not 1 <= int(match[1]) <= int(match[2]) or int(match[2]) < 2:
        raise InputError(f"data.fold={fold} is not a fold. Write 2/5 for the second of five.")
    return int(match[1]), int(match[2])


def _check_values(config: Config) -> None:
    values = dict(flatten(asdict(config)))
    choices = {
        "optimizer.name": ["adamw", "muon"],
        "frontend.kind": ["mel", "cqt"],
        "data.split": list(SPLITS),
        "wandb.mode": ["disabled", "offline", "online"],
    }
    for key, allowed in choices.items():
        if values[key] is not None and values[key] not in allowed:
            raise InputError(f"{key}={values[key]} is not known. {suggestion(values[key], allowed)}")
    may_be_zero: tuple[str, ...] = (
        "seed",
        "frontend.fmin",
        "data.pitch_shift",
        "data.workers",
        "optimizer.weight_decay",
    )
    may_be_zero += tuple(key for key in values if key.startswith("augment."))
    for key, value in values.items():
        is_ours = type(value) in (int, float) and not key.startswith(("trainer.", "network.", "data.labels"))
        if is_ours and not (value > 0 or (value == 0 and key in may_be_zero)):
            raise InputError(f"{key} must be {'0 or more' if key in may_be_zero else 'above 0'}, not {value}.")
    if not config.grid.frame_seconds <= config.window.stride <= config.window.seconds:
        raise InputError(f"window.stride must lie between one frame and window.seconds ({config.window.seconds:g}).")
    if config.window.training and config.grid.frames(config.window.training) < FEWEST_TRAINING_FRAMES:
        raise InputError(
            f"window.training must be at least {FEWEST_TRAINING_FRAMES * config.grid.frame_seconds:.2g} s."
        )
    if not 1 <= config.augment.tempo <= 2:
        raise InputError(f"augment.tempo is a factor from 1 to 2, not {config.augment.tempo}.")
    for key in "augment.reverb", "augment.noise", "augment.mix", "augment.splice":
        if values[key] > 1:
            raise InputError(f"{key} is a share from 0 to 1, not {values[key]}.")
    if config.data.pitch_shift and config.frontend.kind != "cqt":
        raise InputError("data.pitch_shift needs frontend.kind=cqt. Set data.pitch_shift=0.")
    if config.data.fold:
        parse_fold(config.data.fold)
