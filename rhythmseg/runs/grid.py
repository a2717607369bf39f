"""From a config and settings to one run, or to a grid of seeds and folds."""

import copy
import itertools
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from rhythmseg.config import Config, config_from, lookup, parse_fold, parse_overrides, read_config_file
from rhythmseg.errors import InputError
from rhythmseg.own_code import ClassOrName, OwnCode, is_own_name, name_of, own_names

MOST_RUNS = 10_000
ConfigOrName = Config | str | PathLike[str]


@dataclass(frozen=True)
class Grid:
    """The runs that one `fit` stands for.

    Args:
        configs: One for each run.
        subfolders: The name of each run's folder below `run_dir`, or nothing for a single run.
        own_code: The user's classes, which all the runs share.
    """

    configs: list[Config]
    subfolders: list[str]
    own_code: OwnCode

    @property
    def has_subfolders(self) -> bool:
        return bool(self.subfolders)


def load_grid(
    config: ConfigOrName, settings: Sequence[str], network: ClassOrName = None, task: ClassOrName = None
) -> Grid:
    """`seed=1,2,3` and `data.fold=all/5` make several runs. `network` and `task` replace the config's."""
    written = asdict(config) if isinstance(config, Config) else read_config_file(Path(config))
    named = []
    for key, own in ("network.name", network), ("task", task):
        # A class keeps the name under which a ready-made config has it.
        is_named = isinstance(config, Config) and isinstance(own, type) and is_own_name(lookup(written, key))
        if own and not is_named:
            named.append(f"{key}={name_of(own)}")
    given = parse_overrides([*settings, *named])
    seeds = _seeds(given.get("seed", written.get("seed")))
    is_fold_given = "fold" in (given.get("data") or {})
    folds = _folds(lookup(given if is_fold_given else written, "data.fold"))
    if len(seeds) * len(folds) > MOST_RUNS:
        raise InputError(f"these seeds and folds are over the limit of {MOST_RUNS:,} runs.")
    if not isinstance(written.get("seed"), int):
        written.pop("seed", None)

    configs, subfolders = [], []
    for seed, fold in itertools.product(seeds, folds):  # So that a grid which is stopped has whole sets of folds.
        own_settings = copy.deepcopy(given)
        parts = []
        if seed is not None:
            own_settings["seed"] = seed
            parts.append(f"seed-{seed}")
        if fold is not None:
            own_settings.setdefault("data", {})["fold"] = fold
            parts.append(f"fold-{parse_fold(fold)[0]}")
        configs.append(config_from(written, own_settings))
        if parts:
            subfolders.append("-".join(parts))
    names = own_names(configs[0])
    classes = {role: own for role, own in (("network", network), ("task", task)) if isinstance(own, type)}
    return Grid(configs, subfolders, OwnCode.given(**(names | classes)))


def load_one(
    config: ConfigOrName, settings: Sequence[str], network: ClassOrName = None, task: ClassOrName = None
) -> tuple[Config, OwnCode]:
    grid = load_grid(config, settings, network, task)
    if grid.has_subfolders:
        raise InputError("several seeds or folds are for `fit`. Give one of each here.")
    return grid.configs[0], grid.own_code


def _seeds(value: Any) -> Sequence[int | None]:
    """None stands for a single run."""
    if not isinstance(value, list) and "," not in str(value):
        return [None]
    words = [str(each) for each in value] if isinstance(value, list) else str(value).split(",")
    if not words or not all(word.strip().isdecimal() for word in words):
        raise InputError(f"seed={value} is not a list of seeds. Write whole numbers, such as seed=1,2,3.")
    seeds = [int(word) for word in words]
    if len(set(seeds)) < len(seeds):
        raise InputError(f"seed={value} repeats a seed. Give each once.")
    return seeds


def _folds(value: Any) -> Sequence[str | None]:
    match = re.fullmatch(r"all/(\d{1,5})", str(value))
    if not match:
        return [None]
    _, count = parse_fold(f"1/{match[1]}")
    return [f"{number}/{count}" for number in range(1, count + 1)]
