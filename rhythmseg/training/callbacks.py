"""When training ends, which weights are kept, and how a run survives being stopped."""

from __future__ import annotations

import math
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from rhythmseg.evaluation.scorer import evaluate
from rhythmseg.files import atomic
from rhythmseg.progress import log, progress

if TYPE_CHECKING:
    from rhythmseg.training.module import Learner

SAVE_EVERY_SECONDS = 600


class Budget(Callback):
    """Steps or seconds, whichever run out first. Time spent before a resume counts."""

    def __init__(self, steps: float, seconds: float) -> None:
        self.steps, self.seconds = steps, seconds
        self.elapsed = 0.0

    def spent(self, trainer: Trainer) -> float:
        return min(1, max(trainer.global_step / self.steps, self.elapsed / self.seconds))

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.began = time.monotonic() - self.elapsed
        self.bar = progress(None, "Training", total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}")
        trainer.should_stop |= self.spent(trainer) >= 1

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        self.elapsed = time.monotonic() - self.began
        if self.seconds < math.inf:  # One clock for all ranks, or their learning rates would differ.
            self.elapsed = trainer.strategy.broadcast(self.elapsed)
        trainer.should_stop |= self.spent(trainer) >= 1  # Lightning validates once more before it stops.
        self.bar.set_postfix(step=trainer.global_step, loss=f"{outputs['loss']:.3f}", refresh=False)
        self.bar.update(100 * self.spent(trainer) - self.bar.n)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self.bar.close()

    def state_dict(self) -> dict[str, Any]:
        return {"elapsed": self.elapsed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.elapsed = state["elapsed"]


class KeepBest(Callback):
    """Holds the best weights, and stops after `patience` validations without better ones."""

    def __init__(self, patience: int, interval: int, path: Path) -> None:
        self.patience, self.interval, self.path = patience, interval, path
        self.score, self.step = -math.inf, 0
        self.weights: dict[str, torch.Tensor] = {}

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        """A run saves just before it validates, and Lightning skips that validation when it resumes."""
        was_due = trainer.should_stop or trainer.global_step % self.interval == 0
        if trainer.global_step and trainer.enable_validation and was_due:
            module.scores = evaluate(module.model, module.validation, slide_classifier=False).scores()
            self.on_validation_end(trainer, module)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking:
            return
        learner = cast("Learner", module)
        names = learner.model.task.monitored
        score = sum(learner.scores[name] or 0.0 for name in names)
        if score >= self.score:  # Of equals, the weights that trained longer.
            self.weights = {name: value.to("cpu", copy=True) for name, value in learner.model.state_dict().items()}
            if trainer.is_global_zero:  # So that a run which never finishes still leaves a model.
                learner.model.save(self.path)
        if score > self.score:
            self.score, self.step = score, trainer.global_step
        log.info(f"Step {trainer.global_step}: val/{' + '.join(names)} {score:.3f} (best {self.score:.3f})")
        if trainer.global_step - self.step >= self.patience * self.interval:
            log.info("Stopping early: validation no longer improves.")
            trainer.should_stop = True

    def state_dict(self) -> dict[str, Any]:
        return {"score": self.score, "step": self.step, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.score, self.step, self.weights = state["score"], state["step"], state["weights"]


class Survive(Callback):
    """Saves between steps: before each validation, every few minutes, and on Ctrl-C or SIGTERM, which then exit."""

    def __init__(self, path: Path, interval: int) -> None:
        self.path, self.interval = path, interval
        self.signal, self.saved_at = 0, time.monotonic()

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.handlers = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}

    def _note(self, number: int, frame: Any) -> None:
        self.signal = number

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if (batch_idx + 1) % trainer.accumulate_grad_batches == 0:
            is_due = bool(self.signal) or time.monotonic() - self.saved_at > SAVE_EVERY_SECONDS
            if self._anywhere(trainer, is_due) or trainer.should_stop or trainer.global_step % self.interval == 0:
                trainer.save_checkpoint(self.path, weights_only=False)
                self.saved_at = time.monotonic()
                self._exit_if_signalled(trainer)

    def on_validation_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self._exit_if_signalled(trainer)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._exit_if_signalled(trainer)
        for number, handler in self.handlers.items():
            signal.signal(number, handler)

    def _exit_if_signalled(self, trainer: Trainer) -> None:
        if self._anywhere(trainer, bool(self.signal)):
            log.warning(f"Stopped at step {trainer.global_step}. To resume, run again with run_dir={self.path.parent}")
            raise SystemExit(128 + (self.signal or signal.SIGTERM))

    @staticmethod
    def _anywhere(trainer: Trainer, decision: bool) -> bool:
        return trainer.strategy.reduce_boolean_decision(decision, all=False)


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own save passes through the system's temporary folder, so it is not atomic across disks."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as file:
            torch.save(checkpoint, file)
