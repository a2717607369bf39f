"""One run: train, tune on validation, score on test, and write the run folder."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from lightning.fabric import Fabric

from rhythmseg import runs
from rhythmseg.detector import Detector
from rhythmseg.errors import InputError, explained
from rhythmseg.evaluation.scope import UNTESTED, Scope
from rhythmseg.loading import load
from rhythmseg.model.hardware import describe
from rhythmseg.own_code import OwnCode
from rhythmseg.progress import log, warn
from rhythmseg.report.run import report_run
from rhythmseg.runs.claiming import claim
from rhythmseg.training import tracking
from rhythmseg.training.data import CorpusDataModule
from rhythmseg.training.extras import Extras
from rhythmseg.training.module import Learner
from rhythmseg.training.processes import ALL_PROCESSES, refusing_bad_settings
from rhythmseg.training.trainer import Training, accumulated_batches, make_training

Result = TypeVar("Result")


@dataclass(frozen=True)
class FinishedRun:
    """What `rhythmseg.fit` gives.

    Args:
        folder: The run folder.
        own_code: The user's classes, with which the model is opened.
    """

    folder: Path
    own_code: OwnCode

    @cached_property
    def model(self) -> Detector:
        """As `rhythmseg.load` gives it."""
        return load(self.folder, None, self.own_code.network, self.own_code.task)

    @property
    def metrics(self) -> dict[str, Any]:
        """The scores of metrics.json, such as `test/f1`."""
        return runs.Run(self.folder).metrics

    @property
    def scope(self) -> list[str]:
        """Sentences on what the test scores are scores of."""
        return runs.Run(self.folder).read(runs.FACTS).get("scope", [])

    @property
    def warnings(self) -> list[str]:
        return runs.Run(self.folder).read(runs.FACTS).get("warnings", [])

    def __repr__(self) -> str:
        return f"FinishedRun({str(self.folder)!r})"


def run_once(module: Learner, data: CorpusDataModule, fabric: Fabric, extras: Extras, warnings: list[str]) -> Path:
    """`warnings` is a list that grows as the run goes on."""
    config = data.config
    epoch_batches = data.epoch_batches(fabric.world_size, accumulated_batches(config))
    # If Lightning refuses a setting, no folder is left behind.
    make_training(config, fabric, epoch_batches, Path(), extras.with_those_of(config, Path()))
    with _claimed(data, fabric) as run, tracking.loggers_for(config, run, fabric.is_global_zero) as loggers:
        if fabric.is_global_zero:
            run.record_warnings(warnings)
            run.record(callback_objects=extras.described())
        extras = Extras(extras.callbacks, [*loggers, *extras.loggers]).with_those_of(config, run.folder)
        training = make_training(config, fabric, epoch_batches, run.folder, extras)
        effort = _train(training, module, data, run, fabric)

        validation = module.to(fabric.device).tune(ALL_PROCESSES)
        tested = data.corpus.part("test")
        if tested:
            training.trainer.test(module, datamodule=data, verbose=False)
        if fabric.is_global_zero:
            scope = Scope.of(module.history, tested).sentences() if tested else UNTESTED
            test = module.test_scorer.scores() | {name: end for name, end in module.scores.items() if "_ci_" in name}
            metrics: dict[str, Any] = {"parameters": module.model.parameter_count}
            metrics |= {f"val/{name}": value for name, value in validation.items()}
            metrics |= {f"test/{name}": value for name, value in test.items()}

            detector = module.detector().to(fabric.device)
            detector.save(run.folder / runs.MODEL)
            run.record(**effort, model=runs.file_hash(run.folder / runs.MODEL), scope=scope)
            run.record_warnings(warnings)
            pictures = []
            try:
                pictures = report_run(run, detector, data.corpus, module.test_scorer, metrics)
            except Exception as error:  # The model and its scores are worth more than their page.
                warn(f"the report could not be drawn ({type(error).__name__}: {explained(error)})")
                run.record_warnings(warnings)
            run.finish(metrics)
            tracking.log_results(loggers, config, run, metrics, pictures)
    fabric.barrier()
    return run.folder


def in_first_process(fabric: Fabric, work: Callable[[], Result]) -> Result:
    """The first process does the work, and tells the others its result or why it failed."""
    outcome: Any = None
    if fabric.is_global_zero:
        try:
            outcome = work()
        except InputError as error:
            outcome = error
    outcome = fabric.broadcast(outcome)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


@contextlib.contextmanager
def _claimed(data: CorpusDataModule, fabric: Fabric) -> Iterator[runs.Run]:
    with contextlib.ExitStack() as stack:

        def take() -> runs.Run:
            run, lock = claim(data.config, data.corpus.recordings, data.own_code)
            stack.callback(lock.release)
            return run

        yield in_first_process(fabric, take)


def _train(
    training: Training, module: Learner, data: CorpusDataModule, run: runs.Run, fabric: Fabric
) -> dict[str, Any]:
    """Leaves the best weights in the module, and returns what training took."""
    trainer, config = training.trainer, module.model.config
    checkpoint = run.folder / runs.RESUME
    is_resuming = fabric.broadcast(checkpoint.exists())
    log.info(f"Resuming the unfinished run in {run.folder}" if is_resuming else f"Training in {run.folder}")
    hardware = f"{fabric.world_size} × {describe(fabric.device)}, {trainer.precision}"
    log.info(f"Running on {hardware}")
    with refusing_bad_settings():
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint if is_resuming else None, weights_only=True)
    module.model.load_state_dict(fabric.broadcast(training.best.weights or module.model.state_dict()))
    windows = trainer.global_step * trainer.accumulate_grad_batches * config.data.batch_size * fabric.world_size
    return {
        "steps": trainer.global_step,
        "best_step": training.best.step,
        "kept_step": training.best.kept_step or trainer.global_step,
        "stopped_by": training.stopped_by(),
        "training_seconds": round(training.budget.elapsed, 1),
        "audio_seconds": round(windows * config.training_seconds, 1),
        "hardware": hardware,
    }
