"""What `fit` adds to a Trainer: when training ends, which weights are kept, and how a run survives being stopped."""

import math
import signal
import threading
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Timer

from rhythmseg.evaluation.scorer import evaluate
from rhythmseg.evaluation.tally import Scores
from rhythmseg.model import storage
from rhythmseg.model.trained import TrainedModel
from rhythmseg.progress import log, progress
from rhythmseg.training.optimization import budget_spent, ends_a_step, is_logging_step
from rhythmseg.training.processes import ALL_PROCESSES

SAVE_EVERY_SECONDS = 600


class Budget(Timer):
    """Ends training with a last validation, and shows how much of the budget is spent.

    Args:
        seconds: The time limit, if there is one. Time spent before a resume counts.
    """

    def __init__(self, seconds: float | None) -> None:
        super().__init__(timedelta(seconds=seconds) if seconds else None, verbose=False)
        self.elapsed = 0.0  # At the end of the latest step.

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        super().on_train_start(trainer, module)
        self.bar = progress(None, "Training", total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}")

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        super().on_train_batch_end(trainer)
        self.elapsed = self.time_elapsed()
        spent = budget_spent(trainer)
        trainer.should_stop |= spent >= 1  # Lightning validates before it stops in this way, unlike at max_steps.
        if is_logging_step(trainer, batch_idx):
            self.bar.set_postfix(step=trainer.global_step, loss=f"{outputs['loss'].item():.3f}", refresh=False)
        self.bar.update(100 * spent - self.bar.n)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        super().on_train_end(trainer, module)
        self.bar.close()

    def state_dict(self) -> dict[str, Any]:
        return {"elapsed": self.elapsed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.elapsed = state["elapsed"]
        super().load_state_dict({"time_elapsed": {"train": self.elapsed}})


class KeepBest(Callback):
    """Holds the best weights, and stops when validation no longer improves.

    Args:
        patience: Validations without a better score, after which training stops.
        interval: Steps between validations.
        path: Where the best model so far is kept, so that a run which never finishes still leaves one.
    """

    def __init__(self, patience: int, interval: int, path: Path) -> None:
        self.patience = patience
        self.interval = interval
        self.path = path
        self.score = -math.inf
        self.step = 0  # At which the best score was first reached.
        self.kept_step = 0
        self.weights: dict[str, torch.Tensor] = {}
        self.missed_step: int | None = None

    def on_load_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        """A run saves just before it validates, and Lightning skips that validation when it resumes."""
        step = checkpoint["global_step"]
        if step % self.interval == 0 or checkpoint.get("was_stopping"):
            self.missed_step = step

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["was_stopping"] = trainer.should_stop

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        if self.missed_step and trainer.limit_val_batches and module.validation_recordings:
            snapshot = module.snapshot(ALL_PROCESSES)
            scorer = evaluate(snapshot, module.validation_recordings, ALL_PROCESSES)
            self._judge(trainer, snapshot, scorer.scores(), self.missed_step)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.sanity_checking:
            self._judge(trainer, module.scored_model, module.scores, trainer.global_step)

    def _judge(self, trainer: Trainer, scored: TrainedModel, scores: Scores, step: int) -> None:
        """`scored` has the weights that were validated, which under weight averaging are not those that train."""
        names = scored.model.task.monitored
        score = sum(scores.get(name) or 0.0 for name in names)
        if score >= self.score:  # Of equals, the weights that trained longer.
            self.kept_step = step
            self.weights = {name: value.to("cpu", copy=True) for name, value in scored.model.state_dict().items()}
            if trainer.is_global_zero:
                contents = storage.model_contents(scored.model, scored.thresholds, scored.history)
                storage.write(self.path, contents | {"is_tuned": not scored.decoder.searched})
        if score > self.score:
            self.score = score
            self.step = step
        log.info(f"Step {step}: val/{' + '.join(names)} {score:.3f} (best {self.score:.3f})")
        if self.is_out_of_patience(step):
            log.info("Stopping early: validation no longer improves.")
            trainer.should_stop = True

    def is_out_of_patience(self, step: int) -> bool:
        return bool(self.weights) and step - self.step >= self.patience * self.interval

    def state_dict(self) -> dict[str, Any]:
        return {"score": self.score, "step": self.step, "kept_step": self.kept_step, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.score = state["score"]
        self.step = state["step"]
        self.kept_step = state.get("kept_step", self.step)
        self.weights = state["weights"]


class Stopped(BaseException):
    """A signal ended training, after a checkpoint was saved."""

    def __init__(self, number: int, step: int, folder: Path) -> None:
        self.number = number
        self.step = step
        self.folder = folder


class Survive(Callback):
    """Saves between steps: before each validation, every few minutes, and on Ctrl-C or SIGTERM, which then stop.

    Args:
        path: The checkpoint.
        interval: Steps between validations.
    """

    def __init__(self, path: Path, interval: int) -> None:
        self.path = path
        self.interval = interval
        self.signal = 0
        self.saved_at = time.monotonic()
        self.earlier_handlers: dict[int, Any] = {}

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if threading.current_thread() is threading.main_thread():  # No other thread gets signals.
            for number in signal.SIGINT, signal.SIGTERM:
                self.earlier_handlers[number] = signal.signal(number, self._note)

    def _note(self, number: int, frame: Any) -> None:
        self.signal = number

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if not ends_a_step(trainer, batch_idx):
            return
        is_overdue = time.monotonic() - self.saved_at > SAVE_EVERY_SECONDS
        will_validate = trainer.should_stop or trainer.global_step % self.interval == 0
        if _in_any_process(trainer, bool(self.signal) or is_overdue) or will_validate:
            trainer.save_checkpoint(self.path, weights_only=False)
            self.saved_at = time.monotonic()
            self._stop_if_signalled(trainer)

    def on_validation_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self._stop_if_signalled(trainer)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._stop_if_signalled(trainer)
        self._restore_handlers()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self._restore_handlers()

    def _restore_handlers(self) -> None:
        while self.earlier_handlers:
            signal.signal(*self.earlier_handlers.popitem())

    def _stop_if_signalled(self, trainer: Trainer) -> None:
        if _in_any_process(trainer, bool(self.signal)):
            raise Stopped(self.signal or signal.SIGTERM, trainer.global_step, self.path.parent)


def _in_any_process(trainer: Trainer, decision: bool) -> bool:
    return trainer.strategy.reduce_boolean_decision(decision, all=False)
