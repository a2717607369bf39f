"""From a YAML file and `key=value` settings to a config."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rhythmseg.config.checks import check_keys, check_values
from rhythmseg.config.schema import BUDGET_KEYS, Config, lookup
from rhythmseg.errors import InputError, suggestion
from rhythmseg.files import read_text

PACKAGE = Path(__file__).parents[1]
CONFIG_FOLDER = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"  # Wheel or checkout.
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


def load_config(name: str | Path, overrides: Sequence[str] = ()) -> Config:
    """`name` is a YAML file, or one of the packaged configs: `deeplab`, or `conf/deeplab.yaml` from any folder."""
    return config_from(read_config_file(name), parse_overrides(overrides))


def packaged_configs() -> list[str]:
    """Their names. The sweeps beside them are for W&B."""
    return sorted(file.stem for file in CONFIG_FOLDER.glob("*.yaml") if not file.stem.startswith("sweep"))


def config_file(name: str | Path) -> Path:
    """The file of that name if there is one, and else the packaged config."""
    path = Path(name)
    if path.is_file():
        return path
    if path.stem not in packaged_configs() or path.parent not in (Path(), Path("conf")):
        raise InputError(f"there is no such config. {suggestion(path.stem, packaged_configs())}", name)
    return CONFIG_FOLDER / f"{path.stem}.yaml"


def read_config_file(name: str | Path) -> dict[str, Any]:
    path = config_file(name)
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


def make_config(*layers: dict[str, Any]) -> Config:
    """The defaults, with each layer laid over them in turn."""
    for layer in layers:
        check_keys(layer)
    try:
        merged = OmegaConf.merge(OmegaConf.structured(Config), *layers)
        config = cast(Config, OmegaConf.to_object(merged))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key or 'a setting'} has the wrong type: {str(error).splitlines()[0]}") from None
    check_values(config)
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
