"""Choosing thresholds on validation evidence, without running the network again."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from rhythmseg import __version__, cache
from rhythmseg.corpus import Recording
from rhythmseg.errors import InputError, suggestion
from rhythmseg.evaluation import Scorer, evidence_for
from rhythmseg.evidence import Candidates, Evidence, Frames, Thresholds
from rhythmseg.files import atomic
from rhythmseg.hardware import my_share
from rhythmseg.metrics import Scores
from rhythmseg.model import Model
from rhythmseg.progress import log, progress

CONFIDENCES = [0.01, 0.02, *(percent / 100 for percent in range(5, 100, 5)), 0.98]
FEWEST_EVENTS = 10  # With fewer in validation, a class's own best value is mostly luck.


class Validation:
    """A model's evidence for this process's share of the validation recordings."""

    def __init__(self, model: Model, recordings: Sequence[Recording], reuse: bool = False) -> None:
        self.model, self.recordings = model, recordings
        listen = _stored_evidence if reuse else evidence_for
        self.heard = [(each, listen(model, each)) for each in progress(my_share(recordings), "Validating", unit="file")]

    def try_out(self, thresholds: Thresholds) -> Scores:
        scorer = Scorer(self.model.labels, self.recordings)
        for recording, evidence in self.heard:
            scorer.add_events(recording, self.model.task.decode(evidence, thresholds), None)
        scorer.pool()
        return scorer.scores()

    def scores(self) -> Scores:
        """All scores at the model's own thresholds."""
        scorer = Scorer(self.model.labels, self.recordings)
        for recording, evidence in self.heard:
            scorer.add_evidence(self.model, recording, evidence)
        scorer.pool()
        return scorer.scores()

    def search(self) -> Thresholds:
        """The best pair for each class. Ties go to the pair nearest the one that is best for all classes together."""
        labels, task = self.model.labels, self.model.task
        grid = np.array(list(itertools.product(CONFIDENCES, task.nms_ious)))
        trials = [self.try_out(Thresholds.shared(len(labels), *pair)) for pair in progress(grid, "Tuning")]

        def best(score: str, near: np.ndarray) -> np.ndarray:
            values = np.array([trial[score] or 0 for trial in trials])
            return min(grid[values >= values.max() - 1e-9], key=lambda pair: np.square(pair - near).sum())

        shared = best(task.tuned_for, near=np.array([0.5, 0.5]))
        rare = [label for label in labels if (trials[0][f"true_count/{label}"] or 0) < FEWEST_EVENTS]
        if rare:
            log.info(f"{len(rare)} of {len(labels)} classes are rare in validation, and share their thresholds.")
        pairs = np.array([shared if label in rare else best(f"{task.tuned_for}/{label}", shared) for label in labels])
        return Thresholds(pairs[:, 0], pairs[:, 1])


def given_thresholds(model: Model, given: Any) -> Thresholds:
    """The model's thresholds, changed by `thresholds.confidence=0.4` or `thresholds.nms_iou.LABEL=0.3`."""
    values = asdict(model.thresholds)
    for name, setting in given.items() if isinstance(given, dict) else [("", given)]:
        if name not in values:
            hint = suggestion(f"thresholds.{name}", [f"thresholds.{known}" for known in values])
            raise InputError(f"unknown key thresholds.{name}. {hint}")
        for label, value in (setting if isinstance(setting, dict) else dict.fromkeys(model.labels, setting)).items():
            if label not in model.labels:
                raise InputError(f"the model has no class {label}. {suggestion(label, model.labels)}")
            if not isinstance(value, int | float) or not 0 <= value <= 1:
                raise InputError(f"thresholds.{name} must be a number from 0 to 1, not {value}.")
            values[name][model.labels.index(label)] = value
    return Thresholds(**values)


def _stored_evidence(model: Model, recording: Recording) -> Evidence:
    """Kept in the cache under a hash of all that it depends on."""
    key = hashlib.sha256(
        f"{__version__} {model.config.frontend} {model.config.window} {recording.audio.digest}".encode()
    )
    for tensor in model.state_dict().values():
        key.update(tensor.cpu().numpy().tobytes())
    path = cache.folder() / "evidence" / f"{key.hexdigest()}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _save(evidence_for(model, recording), path)
    with np.load(path) as stored:
        columns, duration = list(stored.values()), recording.audio.duration
    if len(columns) == 1:
        return Frames(columns[0], model.labels, duration, model.task.grid)
    start, end, label, confidence = columns
    return Candidates(start, end, label, confidence, model.labels, duration)


def _save(evidence: Evidence, path: Path) -> None:
    with atomic(path) as file:
        np.savez(file, *((evidence.probabilities,) if isinstance(evidence, Frames) else evidence.columns))
