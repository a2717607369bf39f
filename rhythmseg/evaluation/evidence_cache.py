"""A detector's evidence for a recording, kept so that tuning again need not run the network."""

import hashlib

import numpy as np
from filelock import FileLock

from rhythmseg import __version__
from rhythmseg.audio import cache, sealed
from rhythmseg.corpus.recording import Recording
from rhythmseg.detector import Detector
from rhythmseg.evaluation.comparison import evidence_for
from rhythmseg.timeline.evidence import Candidates, Evidence, Frames


def cached_evidence(detector: Detector, recording: Recording, checksum: str | None = None) -> Evidence:
    """Kept under a hash of all that it depends on.

    The detector's `checksum` reads all its weights. So for many recordings, take that once and pass it in.
    """
    key = hashlib.sha256(f"{__version__} {checksum or detector.checksum()} {recording.audio.digest}".encode())
    path = cache.folder() / "evidence" / f"{key.hexdigest()}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        columns = sealed.read_arrays(path, path.name)
        if columns is None:
            columns = _columns(evidence_for(detector, recording))
            sealed.write_arrays(path, columns, path.name)
    duration = recording.audio.duration
    if len(columns) <= 3:
        return Frames(columns[0], detector.labels, duration, detector.grid, *columns[1:])
    start, end, label, confidence, *foreign = columns
    return Candidates(start, end, label, confidence, detector.labels, duration, *foreign)


def _columns(evidence: Evidence) -> list[np.ndarray]:
    columns = (evidence.probabilities, evidence.changes) if isinstance(evidence, Frames) else evidence.columns
    return [column for column in (*columns, evidence.foreign) if column is not None]
