"""One trial of a W&B sweep over thresholds."""

from typing import Any

import wandb

from rhythmseg.config import WandbConfig
from rhythmseg.training import tracking


def log_trial(config: WandbConfig, metrics: dict[str, Any]) -> None:
    tracking.check_login(config)
    with tracking.started(lambda: wandb.init(job_type="thresholds", **tracking.wandb_settings(config))) as experiment:
        experiment.log({name: value for name, value in metrics.items() if value is not None})
