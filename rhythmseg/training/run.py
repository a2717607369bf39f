"""`fit`: train, tune on validation, score on test, and write the run folder."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.pytorch.loggers import Logger

from rhythmseg import runs
from rhythmseg.config import Config
from rhythmseg.corpus import PARTS, Corpus
from rhythmseg.errors import InputError
from rhythmseg.evaluation.held_out import remember
from rhythmseg.evaluation.scorer import evaluate
from rhythmseg.evaluation.tuning import Validation
from rhythmseg.model.hardware import describe
from rhythmseg.model.model import Model
from rhythmseg.progress import log
from rhythmseg.report.run import report_run
from rhythmseg.tasks import TASKS
from rhythmseg.training import tracking
from rhythmseg.training.data import CorpusDataModule, data_module
from rhythmseg.training.module import Learner
from rhythmseg.training.processes import launch, quieten, refusing_bad_settings
from rhythmseg.training.start import earlier_split, start_from, with_earlier_reach
from rhythmseg.training.trainer import check_trainer_keys, make_trainer


def fit(config: Config) -> runs.Run | None:
    """The finished run, in the first process only."""
    quieten()
    check_trainer_keys(config.trainer)
    tracking.check_login(config.wandb)
    runs.refuse_finished(config)
    if config.data.root:
        config = replace(config, data=replace(config.data, root=str(Path(config.data.root).expanduser().absolute())))
    earlier = Model.load(Path(config.start_from).expanduser(), "cpu") if config.start_from else None
    data = data_module(config, earlier_split(earlier, config) if earlier else {})
    model = _new_model(with_earlier_reach(earlier, config) if earlier else config, data)
    if earlier:
        start_from(earlier, model, data.corpus)
    fabric = launch(config.trainer)
    make_trainer(config, fabric, 1, Path(runs.RESUME), [])  # If Lightning refuses a setting, no folder is left behind.
    with (
        _claimed(config, data.corpus, fabric) as run,
        tracking.loggers_for(config, run, fabric.is_global_zero) as loggers,
    ):
        effort = _train(model, data, run, fabric, loggers)
        model.to(fabric.device).eval()
        metrics: dict[str, Any] = {"parameters": model.parameter_count}
        metrics |= {f"val/{name}": value for name, value in _validate(model, data.corpus).items()}
        test = evaluate(model, data.corpus.part("test"))
        metrics |= {f"test/{name}": value for name, value in (test.scores() | test.intervals()).items()}
        if not fabric.is_global_zero:
            return None
        model.save(run.folder / runs.MODEL)
        run.record(**effort, model=runs.file_hash(run.folder / runs.MODEL))
        pictures = report_run(run, model, data.corpus, test, metrics)
        run.finish(metrics)
        tracking.log_results(loggers, config, run, metrics, pictures)
    return run


def _new_model(config: Config, data: CorpusDataModule) -> Model:
    torch.manual_seed(config.seed)
    model = Model(TASKS[config.task].suited(config, data.training_labels), data.corpus.labels)
    if config.data.batch_size < model.network.smallest_batch:
        raise InputError(f"this network needs a data.batch_size of at least {model.network.smallest_batch}.")
    data.use(model.task)
    model.grouping, model.recordings = data.corpus.choice, remember(data.corpus.recordings)
    for part in PARTS:
        recordings = data.corpus.part(part)
        log.info(f"{part}: {len(recordings)} recordings, {sum(each.seconds for each in recordings) / 60:.1f} minutes")
    return model


@contextlib.contextmanager
def _claimed(config: Config, corpus: Corpus, fabric: Fabric) -> Iterator[runs.Run]:
    """The first process claims the folder, and tells the others where it is or why it could not."""
    with contextlib.ExitStack() as stack:
        outcome: runs.Run | InputError | None = None
        if fabric.is_global_zero:
            try:
                outcome, lock = runs.claim(config, corpus.recordings)
                stack.callback(lock.release)
            except InputError as error:
                outcome = error
        outcome = fabric.broadcast(outcome)
        if isinstance(outcome, InputError):
            raise outcome
        assert outcome
        yield outcome


def _train(
    model: Model, data: CorpusDataModule, run: runs.Run, fabric: Fabric, loggers: list[Logger]
) -> dict[str, Any]:
    """Leaves the best weights in the model, and returns what training took."""
    config, checkpoint = model.config, run.folder / runs.RESUME
    trainer, budget, best = make_trainer(config, fabric, data.epoch_steps(fabric.world_size), checkpoint, loggers)
    is_resuming = fabric.broadcast(checkpoint.exists())
    log.info(f"Resuming the unfinished run in {run.folder}" if is_resuming else f"Training in {run.folder}")
    learner = Learner(model, data.corpus.part("val"), budget)
    with refusing_bad_settings():
        trainer.fit(learner, datamodule=data, ckpt_path=checkpoint if is_resuming else None, weights_only=True)
    # Each process has its own batch statistics until they are shared.
    model.load_state_dict(fabric.broadcast(best.weights or model.state_dict()))
    windows = trainer.global_step * trainer.accumulate_grad_batches * config.data.batch_size * fabric.world_size
    return {
        "steps": trainer.global_step,
        "best_step": best.step,
        "training_seconds": round(budget.elapsed, 1),
        "audio_seconds": round(windows * config.training_seconds, 1),
        "hardware": f"{fabric.world_size} × {describe(fabric.device)}, {trainer.precision}",
    }


def _validate(model: Model, corpus: Corpus) -> dict[str, Any]:
    if not model.task.searched:
        return evaluate(model, corpus.part("val")).scores()
    validation = Validation(model, corpus.part("val"))
    model.thresholds = validation.search()
    return validation.scores()
