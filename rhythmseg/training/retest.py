"""`test`: score a stored detector, on as many devices as `trainer.*` asks for."""

from collections.abc import Sequence
from typing import Any

from rhythmseg.corpus import Recording
from rhythmseg.detector import Detector
from rhythmseg.detector.exported import ExportedModel
from rhythmseg.errors import InputError
from rhythmseg.evaluation.held_out import held_out, with_overrides
from rhythmseg.evaluation.scope import Scope
from rhythmseg.evaluation.scorer import Scorer, evaluate
from rhythmseg.evaluation.tally import Scores
from rhythmseg.evaluation.uncertainty import intervals
from rhythmseg.progress import log

TRAINER_OF_AN_EXPORT = {"accelerator": ("cpu", "auto"), "devices": ("1",), "precision": ("32", "32-true")}


def test(detector: Detector, overrides: dict[str, Any]) -> tuple[Scores, Scope] | None:
    """The scores and what they are scores of, in the first process only."""
    if isinstance(detector, ExportedModel):
        return _test_without_lightning(detector, overrides)
    return _test_on_devices(detector, overrides)


def _test_without_lightning(detector: ExportedModel, overrides: dict[str, Any]) -> tuple[Scores, Scope]:
    for key, value in with_overrides(detector, overrides).trainer.items():
        if str(value) not in TRAINER_OF_AN_EXPORT.get(key, ()):
            raise InputError(f"an exported model runs in one process on the CPU. Leave out trainer.{key}={value}.")
    recordings = held_out(detector, overrides, "test")
    log.info(f"Running on {detector.runs_on}")
    return _results(detector, recordings, evaluate(detector, recordings))


def _test_on_devices(detector: Detector, overrides: dict[str, Any]) -> tuple[Scores, Scope] | None:
    from rhythmseg.training.processes import ALL_PROCESSES, launch, quiet_lightning
    from rhythmseg.training.trainer import check_trainer_keys

    with quiet_lightning():
        config = with_overrides(detector, overrides)
        check_trainer_keys(config.trainer)
        recordings = held_out(detector, overrides, "test")
        fabric = launch(config.trainer)
        detector.float32 |= config.wants_float32
        detector.to(fabric.device)
        log.info(f"Running on {detector.runs_on}")
        scorer = evaluate(detector, recordings, ALL_PROCESSES)
    return _results(detector, recordings, scorer) if fabric.is_global_zero else None


def _results(detector: Detector, recordings: Sequence[Recording], scorer: Scorer) -> tuple[Scores, Scope]:
    scope = Scope.of(detector.history, recordings)
    scores = scorer.scores() | intervals(scorer, scope.unit)
    named = {f"test/{name}": value for name, value in scores.items()}
    return {"parameters": detector.parameter_count} | named, scope
