"""`test`: score a stored model, on as many devices as `trainer.*` asks for."""

from typing import Any

from rhythmseg.evaluation.held_out import held_out, with_overrides
from rhythmseg.evaluation.scorer import evaluate
from rhythmseg.model.model import Model
from rhythmseg.training.processes import launch, quieten
from rhythmseg.training.trainer import check_trainer_keys


def test(model: Model, overrides: dict[str, Any]) -> dict[str, Any] | None:
    """The scores, in the first process only."""
    quieten()
    config = with_overrides(model, overrides)
    check_trainer_keys(config.trainer)
    recordings = held_out(model, overrides, "test")
    fabric = launch(config.trainer)
    model.float32 |= config.wants_float32
    scorer = evaluate(model.to(fabric.device), recordings)
    scores = scorer.scores() | scorer.intervals()
    named = {"parameters": model.parameter_count}
    return named | {f"test/{name}": value for name, value in scores.items()} if fabric.is_global_zero else None
