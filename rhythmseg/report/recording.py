"""`report`: one recording to look at and listen to."""

import base64
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from rhythmseg.audio.stream import AudioFile
from rhythmseg.corpus import Recording, drafts, labels_for
from rhythmseg.detector import Detector
from rhythmseg.evaluation.comparison import labels_to_score
from rhythmseg.evaluation.events import NO_MATCH, match
from rhythmseg.evaluation.seen import splits_that_held
from rhythmseg.files import composed
from rhythmseg.progress import log
from rhythmseg.report import media
from rhythmseg.report.page import write_page
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, cut_together

LONGEST_EMBEDDED = 3600  # Seconds, which come to about 20 MB.
SHORTEST_DISAGREEMENT = 0.5  # Seconds.


def report(
    model: Detector,
    audio: Path,
    output: Path,
    reference: str | None,
    tier: str | None,
    threshold: float | None,
    sound: str,
    encoding: str | None = None,
) -> None:
    """`reference` is a file, none, or unset to look beside the audio. `sound` is embed, link or auto."""
    file, truth, tier = AudioFile(audio), None, tier or model.config.data.tier
    if reference != "none":
        labels_file = Path(reference) if reference else None
        encoding = encoding or model.config.data.encoding
        truth = labels_for(audio, labels_file, tier, model.history.grouping, model.kind, encoding)
    segments = model.predict(file, threshold=threshold)
    if truth and (truth.is_draft or drafts.is_copy_of(truth.segments, segments)):
        log.warning(f"warning: {truth.labels_file} is still exactly a model's output, so it is no reference.")
        truth = None
    labels = labels_to_score(model.labels, [truth] if truth else [])
    found = Intervals.of(segments, labels)
    data: dict[str, Any] = {"labels": labels, "duration": file.duration, "found": _rows(found), "reference": None}
    if truth:
        data |= _compared(found, truth, labels, model.kind)
    is_embedded = sound == "embed" or (sound == "auto" and file.duration <= LONGEST_EMBEDDED)
    met = sorted(splits_that_held(model.history, file) - {"test"})
    write_page(
        "recording.html",
        output,
        title=composed(audio.name),
        model=model.config.name,
        kind=model.kind,
        reference=truth and truth.labels_file and composed(truth.labels_file.name),
        met=met,
        is_demo=model.config.data.root is None,
        data=data | {"scales": media.spectrogram(model, file)},
        sound=base64.b64encode(media.compact_sound(file)).decode() if is_embedded else "",
        link="" if is_embedded else quote(os.fsencode(Path(os.path.relpath(audio, output.parent)).as_posix())),
    )
    linked = "" if is_embedded else f" It plays the sound from {audio}, so send that along."
    log.info(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).{linked}")


def _rows(intervals: Intervals, **more: np.ndarray) -> list[dict[str, Any]]:
    columns = dict(zip(("start", "end", "label", "confidence"), intervals.columns)) | more
    return [dict(zip(columns, row)) for row in zip(*(column.tolist() for column in columns.values()))]


def _compared(found: Intervals, truth: Recording, labels: list[str], kind: str) -> dict[str, Any]:
    """As the scorer sees them. Outside the annotated stretch, nothing is right or wrong."""
    start, end, reference = truth.start, truth.end, Intervals.of(truth.segments, labels)
    stretch = {"stretch": [start, end]}
    if kind == "sections":
        reference = reference.clipped(start, end)
        return stretch | {"reference": _rows(reference), "disagreements": _disagreements(found, reference)}
    reference, is_judged = reference.counted_in(start, end), found.is_centred_in(start, end)
    partners = np.full(len(found), NO_MATCH)
    partners[is_judged] = match(reference, found.counted_in(start, end), [0.5])[:, 0]
    # A stricter filter on confidence changes no other pair, since pairs are made in that order.
    found_at = np.full(len(reference), -1.0)
    found_at[partners[partners != NO_MATCH]] = found.confidence[partners != NO_MATCH]
    return stretch | {
        "found": _rows(found, isFalse=is_judged & (partners == NO_MATCH)),
        "reference": _rows(reference, foundAt=found_at),
    }


def _disagreements(found: Intervals, reference: Intervals) -> list[dict[str, Any]]:
    start, end, (true, label) = cut_together(reference, found)
    confidence = found.confidence[found.start.searchsorted(start, "right") - 1]
    is_wrong = (true != label) & (true != UNLABELLED) & (label != UNLABELLED) & (end - start >= SHORTEST_DISAGREEMENT)
    return _rows(Intervals(start, end, label, confidence)[is_wrong], truth=true[is_wrong])
