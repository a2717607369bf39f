"""`tune`: search a stored model's thresholds again, or try or store given ones."""

from pathlib import Path
from typing import Any

from rhythmseg import runs
from rhythmseg.errors import InputError
from rhythmseg.evaluation.held_out import held_out, remember, with_overrides
from rhythmseg.evaluation.tuning import Validation, given_thresholds
from rhythmseg.model.model import Model
from rhythmseg.progress import log


def tune(model: Model, overrides: dict[str, Any]) -> dict[str, Any]:
    """Sets the model's thresholds, and returns them with the validation scores that they give."""
    if not model.task.searched:
        raise InputError("this model gives each frame its most probable class, so it has no thresholds to tune.")
    settings = {key: value for key, value in overrides.items() if key != "thresholds"}
    given = given_thresholds(model, overrides["thresholds"]) if "thresholds" in overrides else None
    model.float32 |= with_overrides(model, settings).wants_float32
    recordings = held_out(model, settings, "val")
    validation = Validation(model, recordings, reuse=True)
    model.thresholds = given or validation.search()
    known = {entry["digest"] for entry in model.recordings}
    model.recordings += [
        entry | {"split": "val", "tuned_later": True} for entry in remember(recordings) if entry["digest"] not in known
    ]
    results = {f"val/{name}": value for name, value in validation.scores().items()}
    for name in model.task.threshold_names:
        values = getattr(model.thresholds, name)
        results |= {f"val/{name}/{label}": value for label, value in zip(model.labels, values.tolist())}
    return results


def store(model: Model, path: Path) -> None:
    model.save(file := runs.model_file(path))
    log.info(f"Stored in {file}. The run's metrics.json keeps the scores from `fit`; `test` gives new ones.")
