"""Noticing that training has diverged, without making each step wait for the device."""

import math

import torch
from torch import Tensor, distributed, nn

from rhythmseg.errors import InputError
from rhythmseg.training.processes import rank_and_world

REMEDY = "Start a new run with a lower optimizer.lr, or with trainer.precision=32-true."
NEVER = math.inf


class LossWatch:
    """Keeps the first step at which any process had a loss that is not finite. Only `check` reads from the device."""

    def __init__(self) -> None:
        self.failed_at: Tensor | None = None

    def note(self, loss: Tensor, step: int) -> None:
        """Every process must call this."""
        failed_at = torch.where(loss.isfinite(), NEVER, float(step))
        if rank_and_world()[1] > 1:
            distributed.all_reduce(failed_at, distributed.ReduceOp.MIN)
        self.failed_at = failed_at if self.failed_at is None else self.failed_at.minimum(failed_at)

    def check(self) -> None:
        step = NEVER if self.failed_at is None else float(self.failed_at)
        if step != NEVER:
            raise InputError(f"the loss became NaN or infinite at step {step:.0f}. {REMEDY}")
        self.failed_at = None


def check_weights(model: nn.Module) -> None:
    """A finite loss can have gradients that are not, and no later loss shows that if the step was the last."""
    have_nan = [tensor.isnan().any() for tensor in (*model.parameters(), *model.buffers())]
    if torch.stack(have_nan).any():
        raise InputError(f"the weights became NaN. {REMEDY}")
