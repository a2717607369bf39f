"""A run's logs: always a CSV file, and Weights & Biases on request. No audio is ever sent."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger

from rhythmseg import runs, tables
from rhythmseg.config import Config, WandbConfig
from rhythmseg.errors import InputError


def check_login(config: WandbConfig) -> None:
    """Left to itself, W&B would stop and ask for a key."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    try:
        is_ready = config.mode != "online" or wandb.login(prompt=False, verify=False)
    except wandb.errors.Error:
        is_ready = False
    if not is_ready:
        raise InputError(
            "wandb.mode=online needs a key. Run `wandb login`, set WANDB_API_KEY, or use wandb.mode=offline."
        )


def wandb_settings(config: WandbConfig) -> dict[str, Any]:
    """Arguments for `wandb.init`."""
    settings = wandb.Settings(init_timeout=30, console="off", quiet=True)
    return {"mode": config.mode, "project": config.project, "entity": config.entity, "settings": settings}


@contextlib.contextmanager
def loggers_for(config: Config, run: runs.Run, is_main: bool) -> Iterator[list[Logger]]:
    """A resumed run starts another CSV file, and goes on in the same W&B run."""
    loggers: list[Logger] = [CSVLogger(run.folder, name="logs", flush_logs_every_n_steps=10)]
    if config.wandb.mode == "disabled" or not is_main:
        yield loggers
        return
    run_id = run.read(runs.FACTS).get("wandb_id")
    logger = WandbLogger(save_dir=run.folder.absolute(), id=run_id, group=config.name, **wandb_settings(config.wandb))
    with started(lambda: logger.experiment) as experiment:
        run.record(wandb_id=experiment.id)
        yield [*loggers, logger]


@contextlib.contextmanager
def started(start: Callable[[], wandb.Run]) -> Iterator[wandb.Run]:
    try:
        experiment = start()
    except wandb.errors.Error as error:
        raise InputError(f"cannot reach W&B ({error}). Use wandb.mode=offline, and `wandb sync` later.") from None
    exit_code = 1
    try:  # The run's own context manager would print a traceback.
        yield experiment
        exit_code = 0
    finally:
        experiment.finish(exit_code)


def log_results(
    loggers: list[Logger], config: Config, run: runs.Run, metrics: dict[str, Any], pictures: list[Path]
) -> None:
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            logger.experiment.summary.update(metrics)
            for part in "val", "test":
                header, *rows = tables.class_rows(metrics, f"{part}/")
                logger.log_table(f"{part}/classes", columns=header, data=rows)
            for picture in pictures:
                logger.log_image(f"pictures/{picture.stem}", [str(picture)])
            if config.wandb.log_model:
                logger.experiment.log_artifact(
                    run.folder / runs.MODEL, name=f"model-{logger.experiment.id}", type="model"
                )
