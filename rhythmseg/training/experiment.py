"""`fit`: one run, or one for each seed and fold."""

import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lightning.fabric import Fabric
from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger

from rhythmseg import runs
from rhythmseg.config import Config
from rhythmseg.config.reading import config_file
from rhythmseg.errors import InputError
from rhythmseg.own_code import ClassOrName
from rhythmseg.progress import collecting_warnings, log, shown_by_default
from rhythmseg.runs.claiming import check_same, folder_for, refuse_finished
from rhythmseg.runs.grid import ConfigOrName, Grid, load_grid
from rhythmseg.training import tracking
from rhythmseg.training.building import build_data, build_module
from rhythmseg.training.callbacks import Stopped
from rhythmseg.training.extras import Extras
from rhythmseg.training.processes import launch, quiet_lightning
from rhythmseg.training.run import FinishedRun, in_first_process, run_once
from rhythmseg.training.trainer import check_trainer_keys


def fit(
    config: ConfigOrName,
    *settings: str,
    callbacks: Callback | Sequence[Callback] | None = None,
    logger: Logger | Sequence[Logger] | None = None,
    network: ClassOrName = None,
    task: ClassOrName = None,
) -> Any:
    """Do what `rhythmseg fit` does: train, tune on validation, score on test, and write the run folder.

    Args:
        config: A YAML file, or the name of a packaged config such as "sections".
        settings: As on the command line, such as "data.root=my-corpus".
        callbacks, logger: Lightning's, one or several. They join the run's own.
        network, task: Your own classes, in place of the config's.

    Returns:
        The finished run, with `model`, `metrics` and `folder`. For several seeds or folds, a list of them.
    """
    grid = load_grid(config, settings, network, task)
    extras = Extras(_as_list(callbacks), _as_list(logger))
    if grid.has_subfolders and (extras.callbacks or extras.loggers):
        remedy = "Name them in the settings `callbacks` and `loggers`, or call fit once for each."
        raise InputError(f"each seed and fold needs callbacks and loggers of its own. {remedy}")
    with shown_by_default():
        finished = fit_grid(grid, config, extras)
    finished = [replace(each, folder=each.folder.absolute()) for each in finished]  # A notebook may change folder.
    return finished if grid.has_subfolders else finished[0]


@quiet_lightning()
def fit_grid(grid: Grid, source: ConfigOrName, extras: Extras | None = None) -> list[FinishedRun]:
    """A grid that is started again skips its finished runs, and resumes the one that was stopped."""
    if not isinstance(source, Config):
        log.info(f"Settings from {config_file(Path(source)).resolve()}")
    first = grid.configs[0]
    check_trainer_keys(first.trainer)
    tracking.check_login(first.wandb)
    refuse_finished(first)
    fabric: Fabric | None = None
    parent: Path | None = None
    finished = []
    for number, config in enumerate(grid.configs):
        if grid.has_subfolders:
            log.info(f"Run {number + 1} of {len(grid.configs)}: {grid.subfolders[number]}")
        with collecting_warnings() as warnings:
            # Mistakes in the corpus or the network are named before other processes start, or a folder is made.
            data = build_data(config, grid.own_code)
            module = build_module(data)
            fabric = fabric or launch(config.trainer)
            if grid.has_subfolders:
                parent = parent or in_first_process(fabric, lambda: _grid_folder(first))
                data.config = replace(data.config, run_dir=str(parent / grid.subfolders[number]))
                run = runs.Run(parent / grid.subfolders[number])
                if fabric.broadcast(run.is_finished):
                    check_same(run, data.config, data.corpus.recordings, grid.own_code)
                    log.info(f"{run.folder} is finished already.")
                    finished.append(FinishedRun(run.folder, grid.own_code))
                    continue
            try:
                folder = run_once(module, data, fabric, extras or Extras(), warnings)
            except Stopped as stop:
                log.warning(f"Stopped at step {stop.step}. To resume, run again with run_dir={parent or stop.folder}")
                if stop.number == signal.SIGINT:
                    raise KeyboardInterrupt from None
                raise SystemExit(128 + stop.number) from None
        finished.append(FinishedRun(folder, grid.own_code))
    return finished


def _grid_folder(config: Config) -> Path:
    folder = folder_for(config)
    entries = [path for path in folder.glob("*") if not path.name.startswith(".")]
    if any(not path.is_dir() or not path.name.startswith(("seed-", "fold-")) for path in entries):
        raise InputError("holds other files. Give a new or empty folder as run_dir.", folder)
    return folder


def _as_list(given: Any) -> list[Any]:
    if not given:
        return []
    return list(given) if isinstance(given, Sequence) else [given]
