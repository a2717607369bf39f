"""The optimizer, and a learning rate that follows whatever budget the Trainer has."""

import math
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Timer

from rhythmseg.model.assembly import Model

WARM_UP = 0.03  # Of the budget.
LONGEST_WARM_UP = 200  # Steps, for budgets that are huge or endless.
FIRST_RATE = 0.05  # Of the full rate.


def make_optimizer(model: Model, can_be_fused: bool) -> torch.optim.Optimizer:
    """With no weight decay, AdamW is Adam. Muon suits hidden layers only, and leaves the rest to AdamW."""
    settings = model.config.optimizer
    own = [weight for name, weight in model.named_parameters() if not name.startswith("encoder.")]
    pretrained: list[dict[str, Any]] = []  # They learn slowly, or else they would lose what they know.
    if model.encoder and not model.encoder.is_frozen:
        pretrained = [{"params": list(model.encoder.parameters()), "lr": model.config.encoder.lr}]
    if settings.name == "adamw":
        groups = [{"params": own}, *pretrained]
        return torch.optim.AdamW(groups, settings.lr, weight_decay=settings.weight_decay, fused=can_be_fused)

    from timm.optim import Muon  # It takes seconds to import.

    outputs = {weight for layer in model.network.output_layers() for weight in layer.parameters()}
    hidden = {weight for weight in model.network.parameters() if weight.ndim > 1} - outputs
    groups = [
        {"params": [weight for weight in own if weight in hidden], "use_muon": True},
        {"params": [weight for weight in own if weight not in hidden], "use_muon": False},
        *(group | {"use_muon": False} for group in pretrained),
    ]
    return Muon(groups, settings.lr, settings.weight_decay, nesterov=True)


def rate_factor(trainer: Trainer) -> float:
    """A short warm-up, then a cosine that reaches 0 where the budget ends."""
    spent = budget_spent(trainer)
    warmed = max(spent / WARM_UP, trainer.global_step / LONGEST_WARM_UP)
    return min(1, FIRST_RATE + warmed) * (1 + math.cos(math.pi * spent)) / 2


def is_logging_step(trainer: Trainer, batch_idx: int) -> bool:
    """At the end of a batch: whether Lightning now reads the loss. At other times, nothing should wait for a GPU."""
    interval = trainer.log_every_n_steps  # type: ignore[attr-defined]
    return bool(interval) and ends_a_step(trainer, batch_idx) and trainer.global_step % interval == 0


def ends_a_step(trainer: Trainer, batch_idx: int) -> bool:
    return (batch_idx + 1) % trainer.accumulate_grad_batches == 0


def budget_spent(trainer: Trainer) -> float:
    """The share of `max_steps`, `max_epochs` or `max_time` that is used up, whichever is largest."""
    if trainer.global_step == 0:
        return 0.0
    shares = [0.0]
    if trainer.max_steps > 0:
        shares.append(trainer.global_step / trainer.max_steps)
    if trainer.max_epochs and trainer.max_epochs > 0 and trainer.num_training_batches < math.inf:
        epoch_steps = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
        shares.append(trainer.global_step / (trainer.max_epochs * epoch_steps))
    for timer in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(timer, Timer) and (remaining := timer.time_remaining()) is not None:
            elapsed = timer.time_elapsed()
            # One clock for all processes, or their learning rates would differ.
            shares.append(trainer.strategy.broadcast(elapsed / (elapsed + remaining)))
    return min(1, max(shares))
