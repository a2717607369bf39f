"""`tune`: search a stored detector's thresholds again, or try or store given ones."""

from dataclasses import replace
from functools import partial
from typing import Any

from rhythmseg.config import flatten
from rhythmseg.detector import Detector
from rhythmseg.detector.history import KnownRecording
from rhythmseg.errors import InputError
from rhythmseg.evaluation.evidence_cache import cached_evidence
from rhythmseg.evaluation.held_out import held_out, with_overrides
from rhythmseg.evaluation.tally import Scores
from rhythmseg.evaluation.tuning import Validation, given_thresholds


def tune(detector: Detector, overrides: dict[str, Any]) -> Scores:
    """Sets the detector's thresholds, and returns them with any validation scores that they give."""
    if "thresholds" in overrides and not detector.decoder.searched:
        raise InputError("this model gives each frame its most probable class, so it has no thresholds to tune.")
    settings = dict(overrides)
    given = None
    if "thresholds" in settings:
        values = settings.pop("thresholds")
        given = given_thresholds(detector, dict(flatten(values)) if isinstance(values, dict) else {"": values})
    has_validation = "data" in settings or detector.history.has_validation
    if given and not has_validation:
        detector.thresholds = given
        return _thresholds_of(detector)
    detector.float32 |= with_overrides(detector, settings).wants_float32
    recordings = held_out(detector, settings, "val")
    validation = Validation(detector, recordings, evidence=partial(cached_evidence, checksum=detector.checksum()))
    validation.scores()  # It refuses labels that are the detector's own output, while the thresholds still show that.
    detector.thresholds = given or validation.search()

    known = {each.digest for each in detector.history.recordings}
    for recording in recordings:
        if recording.audio.digest not in known:
            detector.history.recordings.append(replace(KnownRecording.of(recording), split="val", tuned_later=True))

    return {f"val/{name}": value for name, value in validation.scores().items()} | _thresholds_of(detector)


def _thresholds_of(detector: Detector) -> Scores:
    results: Scores = {}
    for name in detector.decoder.settable:
        values = getattr(detector.thresholds, name).tolist()
        results |= {f"val/{name}/{label}": value for label, value in zip(detector.labels, values)}
    return results
