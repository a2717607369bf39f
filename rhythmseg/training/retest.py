"""`test`: score a stored detector, on as many devices as `trainer.*` asks for."""

from typing import Any

from rhythmseg.detector import Detector
from rhythmseg.evaluation.held_out import held_out, with_overrides
from rhythmseg.evaluation.scope import Scope
from rhythmseg.evaluation.scorer import evaluate
from rhythmseg.evaluation.tally import Scores
from rhythmseg.evaluation.uncertainty import intervals
from rhythmseg.progress import log
from rhythmseg.training.processes import ALL_PROCESSES, launch, quiet_lightning
from rhythmseg.training.trainer import check_trainer_keys


@quiet_lightning()
def test(detector: Detector, overrides: dict[str, Any]) -> tuple[Scores, Scope] | None:
    """The scores and what they are scores of, in the first process only."""
    config = with_overrides(detector, overrides)
    check_trainer_keys(config.trainer)
    recordings = held_out(detector, overrides, "test")
    fabric = launch(config.trainer)
    detector.float32 |= config.wants_float32
    detector.to(fabric.device)
    log.info(f"Running on {detector.runs_on}")
    scorer = evaluate(detector, recordings, ALL_PROCESSES)
    if not fabric.is_global_zero:
        return None
    scope = Scope.of(detector.history, recordings)
    scores = scorer.scores() | intervals(scorer, scope.unit)
    named = {f"test/{name}": value for name, value in scores.items()}
    return {"parameters": detector.parameter_count} | named, scope
