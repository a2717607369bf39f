"""Choosing thresholds on validation evidence, without running the network again."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from filelock import FileLock

from rhythmseg import __version__
from rhythmseg.audio import cache, sealed
from rhythmseg.corpus import Recording
from rhythmseg.errors import InputError, suggestion
from rhythmseg.evaluation.means import Scores
from rhythmseg.evaluation.scorer import Scorer, evidence_for
from rhythmseg.model.hardware import my_share
from rhythmseg.model.model import Model
from rhythmseg.progress import log, progress
from rhythmseg.timeline.evidence import DEFAULTS, Candidates, Evidence, Frames, Thresholds

FEWEST_EVENTS = 10  # With fewer in validation, a class's own best value is mostly luck.


class Validation:
    """A model's evidence for this process's share of the validation recordings."""

    def __init__(self, model: Model, recordings: Sequence[Recording], reuse: bool = False) -> None:
        self.model, self.recordings = model, recordings
        listen = _stored_evidence if reuse else evidence_for
        self.heard = [(each, listen(model, each)) for each in progress(my_share(recordings), "Validating", unit="file")]

    def scores(self, on_trial: Thresholds | None = None) -> Scores:
        """At the model's own thresholds, unless others are on trial."""
        scorer = Scorer(self.model.labels, self.recordings)
        for recording, evidence in self.heard:
            scorer.add_evidence(self.model, recording, evidence, on_trial)
        if self.heard:
            scorer.tally(self.heard[0][0])
        scorer.pool()
        return scorer.scores()

    def search(self) -> Thresholds:
        """The best values for all classes together, then for each class of events. Ties go to the nearest."""
        labels, task = self.model.labels, self.model.task
        names, choices = zip(*task.searched)
        grid = np.array(list(itertools.product(*choices)))
        trials = [
            self.scores(Thresholds.shared(len(labels), **dict(zip(names, row)))) for row in progress(grid, "Tuning")
        ]

        def best(of_class: str, near: np.ndarray) -> np.ndarray:
            values = np.array([sum(trial[score + of_class] or 0 for score in task.tuned_for) for trial in trials])
            return min(grid[values >= values.max() - 1e-9], key=lambda row: np.square(row - near).sum())

        shared = best("", near=np.array([DEFAULTS[name] for name in names]))
        common = [label for label in labels if (trials[0].get(f"true_count/{label}") or 0) >= FEWEST_EVENTS]
        if task.kind == "events" and (rare := len(labels) - len(common)):
            log.info(f"{rare} of {len(labels)} classes are rare in validation, and share their thresholds.")
        rows = np.array([best(f"/{label}", shared) if label in common else shared for label in labels])
        return Thresholds.shared(len(labels), **dict(zip(names, rows.T)))


def given_thresholds(model: Model, given: Any) -> Thresholds:
    """The model's thresholds, changed by `thresholds.confidence=0.4` or `thresholds.nms_iou.LABEL=0.3`."""
    values, most = asdict(model.thresholds), 1 if model.task.kind == "events" else 1000
    for name, setting in given.items() if isinstance(given, dict) else [("", given)]:
        if name not in model.task.threshold_names:
            hint = suggestion(f"thresholds.{name}", [f"thresholds.{known}" for known in model.task.threshold_names])
            raise InputError(f"unknown key thresholds.{name}. {hint}")
        for label, value in (setting if isinstance(setting, dict) else dict.fromkeys(model.labels, setting)).items():
            if label not in model.labels:
                raise InputError(f"the model has no class {label}. {suggestion(label, model.labels)}")
            if not isinstance(value, int | float) or not 0 <= value <= most:
                raise InputError(f"thresholds.{name} must be a number from 0 to {most}, not {value}.")
            values[name][model.labels.index(label)] = value
    return Thresholds(**values)


def _stored_evidence(model: Model, recording: Recording) -> Evidence:
    """Kept in the cache under a hash of all that it depends on."""
    key = hashlib.sha256(
        f"{__version__} {model.config.frontend} {model.config.window} {model.float32} {recording.audio.digest}".encode()
    )
    for tensor in model.state_dict().values():
        key.update(tensor.cpu().numpy().tobytes())
    path = cache.folder() / "evidence" / f"{key.hexdigest()}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        columns = sealed.read_arrays(path, path.name)
        if columns is None:
            columns = _columns(evidence_for(model, recording))
            sealed.write_arrays(path, columns, path.name)
    duration = recording.audio.duration
    if len(columns) <= 2:
        return Frames(columns[0], model.labels, duration, model.task.grid, *columns[1:])
    start, end, label, confidence = columns
    return Candidates(start, end, label, confidence, model.labels, duration)


def _columns(evidence: Evidence) -> list[np.ndarray]:
    columns = (evidence.probabilities, evidence.changes) if isinstance(evidence, Frames) else evidence.columns
    return [column for column in columns if column is not None]
