"""The LightningModule: one training step and one validation step for every task."""

import math
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule

from rhythmseg.corpus import Recording
from rhythmseg.errors import InputError
from rhythmseg.evaluation.means import Scores
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.model.model import Model
from rhythmseg.training.callbacks import Budget

WARM_UP = 0.03  # Of the budget.
LONGEST_WARM_UP = 200  # Steps, for budgets that are huge or endless.


class Learner(LightningModule):
    def __init__(self, model: Model, validation: list[Recording], budget: Budget) -> None:
        super().__init__()
        self.model, self.validation, self.budget = model, validation, budget
        self.scores: Scores = {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """With no weight decay, AdamW is Adam. Muon suits hidden layers only, and leaves the rest to AdamW."""
        settings = self.model.config.optimizer
        if settings.name == "muon":
            from timm.optim import Muon  # It takes seconds to import.

            named = dict(self.model.network.named_parameters())
            hidden = [named.pop(name) for name in list(named) if "head" not in name and named[name].ndim > 1]
            groups = [{"params": hidden, "use_muon": True}, {"params": list(named.values()), "use_muon": False}]
            return Muon(groups, settings.lr, settings.weight_decay, nesterov=True)
        fused = not self.trainer.gradient_clip_val  # Fused steps cannot be clipped.
        return torch.optim.AdamW(self.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=fused)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        """The learning rate and all chance follow from where training stands, so they resume with it."""
        spent, config = self.budget.spent(self.trainer), self.model.config
        warmed = max(spent / WARM_UP, self.global_step / LONGEST_WARM_UP)
        self.lr = config.optimizer.lr * min(1, 0.05 + warmed) * (1 + math.cos(math.pi * spent)) / 2
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.lr
        place = [config.seed, self.global_rank, self.global_step, batch_idx % self.trainer.accumulate_grad_batches]
        torch.manual_seed(int(np.random.SeedSequence(place).generate_state(1)[0]))

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        samples, rates, target = batch
        parts = self.model.task.loss(self.model(samples, rates), target)
        loss = torch.stack(list(parts.values())).sum()
        if self.trainer.strategy.reduce_boolean_decision(not loss.isfinite(), all=False):
            remedy = "Start a new run with a lower optimizer.lr, or with trainer.precision=32-true."
            raise InputError(f"the loss became NaN or infinite at step {self.global_step + 1}. {remedy}")
        self.log_dict({"train/loss": loss} | {f"train/loss/{name}": part for name, part in parts.items()})
        self.log("train/lr", self.lr)
        return loss

    def on_validation_epoch_start(self) -> None:
        self.scorer = Scorer(self.model.labels, self.validation)

    def validation_step(self, numbers: list[int]) -> None:
        for number in numbers:
            self.scorer.add_recording(self.model, self.validation[number], slide_classifier=False)

    def on_validation_epoch_end(self) -> None:
        self.scorer.pool()
        self.scores = self.scorer.scores()
        overall = {f"val/{name}": value for name, value in self.scores.items() if "/" not in name and value is not None}
        for logger in self.loggers:
            logger.log_metrics(overall, self.global_step)
