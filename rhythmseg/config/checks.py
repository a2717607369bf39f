"""Settings that cannot be meant, refused with the nearest that can."""

from dataclasses import asdict
from typing import Any

from rhythmseg.config.schema import SPLITS, AugmentConfig, Config, flatten, parse_fold
from rhythmseg.errors import InputError, suggestion

FEWEST_TRAINING_FRAMES = 16
CHOICES = {
    "optimizer.name": ["adamw", "muon"],
    "frontend.kind": ["mel", "cqt", "pitch"],
    "data.split": list(SPLITS),
    "wandb.mode": ["disabled", "offline", "online"],
}
MAY_BE_ZERO = "seed", "frontend.fmin", "data.pitch_shift", "data.workers", "optimizer.weight_decay", "augment."
CHECKED_ELSEWHERE = "trainer.", "network.", "data.labels"


def check_keys(settings: dict[str, Any]) -> None:
    groups = asdict(Config())
    known = dict(flatten(groups))
    # Keys below these are checked by whatever receives them.
    open_ended = tuple(f"{name}." for name, default in known.items() if default in ({}, None))
    for key, value in flatten(settings):
        if key not in known and key not in groups and not key.startswith(open_ended):
            same_ending = [name for name in [*known, f"trainer.{key}"] if name.endswith(f".{key}")]
            lacks_its_group = key.startswith("max_") or len(same_ending) > 1
            raise InputError(f"unknown key {key}. {suggestion(key, same_ending[:1] if lacks_its_group else known)}")
        if "${" in f"{key}{value}":  # A stored model must not be able to read the environment.
            raise InputError(f"{key} uses ${{...}}, which is not supported. Write the value itself.")


def check_values(config: Config) -> None:
    values = dict(flatten(asdict(config)))
    _check_choices(values)
    _check_signs(values)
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
    if config.data.pitch_shift and config.frontend.kind not in ("cqt", "pitch"):
        raise InputError("data.pitch_shift needs frontend.kind=cqt or pitch. Set data.pitch_shift=0.")
    if config.data.fold:
        parse_fold(config.data.fold)
    _check_encoder(config)


def _check_encoder(config: Config) -> None:
    encoder = config.encoder
    if not encoder.name:
        if encoder.fine_tune or encoder.layers:
            raise InputError("encoder.fine_tune and encoder.layers need an encoder.name. Use --config pretrained.")
        return
    if any(type(layer) is not int or layer < 1 for layer in encoder.layers or []):
        raise InputError(f"encoder.layers={encoder.layers} cannot be used. Count them from 1, as in [2,4,6].")
    if config.data.pitch_shift:
        raise InputError("data.pitch_shift does not work with a pretrained encoder. Set data.pitch_shift=0.")
    # The others change a spectrum, which an encoder does not take.
    usable = ["splice"] if encoder.fine_tune else []
    for key, off in asdict(AugmentConfig()).items():
        if getattr(config.augment, key) != off and key not in usable:
            kind = "fine-tuned" if encoder.fine_tune else "frozen"
            raise InputError(f"augment.{key} does not work with a {kind} encoder. Set augment.{key}={off:g}.")


def _check_choices(values: dict[str, Any]) -> None:
    for key, allowed in CHOICES.items():
        if values[key] is not None and values[key] not in allowed:
            raise InputError(f"{key}={values[key]} is not known. {suggestion(values[key], allowed)}")


def _check_signs(values: dict[str, Any]) -> None:
    for key, value in values.items():
        if type(value) not in (int, float) or key.startswith(CHECKED_ELSEWHERE):
            continue
        if key.startswith(MAY_BE_ZERO) and not value >= 0:
            raise InputError(f"{key} must be 0 or more, not {value}.")
        if not key.startswith(MAY_BE_ZERO) and not value > 0:
            raise InputError(f"{key} must be above 0, not {value}.")
