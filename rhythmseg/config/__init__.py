"""The typed settings of a run, from a YAML file and `key=value` overrides."""

from rhythmseg.config.reading import (
    CONFIG_FOLDER,
    config_from,
    load_config,
    make_config,
    parse_overrides,
    parse_value,
    read_config_file,
)
from rhythmseg.config.schema import (
    BUDGET_KEYS,
    SPLITS,
    Config,
    DataConfig,
    FrontendConfig,
    WandbConfig,
    flatten,
    lookup,
    parse_fold,
)

__all__ = [
    "BUDGET_KEYS",
    "CONFIG_FOLDER",
    "SPLITS",
    "Config",
    "DataConfig",
    "FrontendConfig",
    "WandbConfig",
    "config_from",
    "flatten",
    "load_config",
    "lookup",
    "make_config",
    "parse_fold",
    "parse_overrides",
    "parse_value",
    "read_config_file",
]
