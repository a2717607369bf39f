"""A matcher that grows with the decisions: each accepted or rejected event is one more example."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rhythmseg.corpus import Recording
from rhythmseg.errors import InputError, some
from rhythmseg.examples.choosing import LONGEST_SECONDS, MOST_EXAMPLES, MOST_OF_A_LABEL, SHORTEST_SECONDS
from rhythmseg.examples.features import pooled
from rhythmseg.examples.matcher import Matcher, from_recordings
from rhythmseg.examples.templates import Template
from rhythmseg.timeline.evidence import Thresholds
from rhythmseg.timeline.segments import Segment

MANY_EXAMPLES = 100  # With more, short melodies are kept in less detail, and are searched for four times as fast.
FEWEST_COARSE_FRAMES = 12
THRESHOLD = 0.4  # Below that of `find`, since rejected examples lower the confidence of true finds too.


def grown_matcher(recordings: list[Recording], labels: list[str], root: Path) -> Matcher:
    plain = from_recordings(_with_examples(recordings, labels), root)
    templates = plain.templates
    if len(templates) > MANY_EXAMPLES:
        templates = [_coarse(template) for template in templates]
    thresholds = Thresholds.shared(len(plain.labels), confidence=THRESHOLD)
    grown = Matcher(plain.labels, templates, plain.weights, plain.source, thresholds, plain.history, plain.places)
    return grown.to(plain.device)


def _with_examples(recordings: list[Recording], labels: list[str]) -> list[Recording]:
    """Copies with as many of the labels' decisions as a matcher takes, evenly spread over the recordings."""
    decisions: dict[tuple[str, bool], list[tuple[str, Segment]]] = {}
    for recording in recordings:
        for is_rejected, rows in (False, recording.annotated), (True, recording.rejected):
            for row in rows:
                # A proposal may be twice as long as its example, and so be unfit to become one.
                if row.label in labels and SHORTEST_SECONDS <= row.duration <= LONGEST_SECONDS:
                    decisions.setdefault((row.label, is_rejected), []).append((recording.name, row))
    if unfit := [label for label in labels if (label, False) not in decisions]:
        limits = f"from {SHORTEST_SECONDS} to {LONGEST_SECONDS} s"
        raise InputError(f"No example of {some(unfit)} lasts {limits}, as a search needs. Mark its most telling part.")
    most = MOST_OF_A_LABEL
    while most > 1 and sum(min(most, len(rows)) for rows in decisions.values()) > MOST_EXAMPLES:
        most -= 1

    copies = {recording.name: replace(recording, segments=[], rejected=[]) for recording in recordings}
    for (_, is_rejected), own in decisions.items():
        for place in np.linspace(0, len(own) - 1, min(most, len(own))).round().astype(int):
            name, row = own[place]
            (copies[name].rejected if is_rejected else copies[name].segments).append(row)
    return list(copies.values())


def _coarse(template: Template) -> Template:
    """Frames that are averages already stay as they are, since wider averages are like any music."""
    if template.compared_by != "melody" or template.pooling > 1 or len(template.frames) < 2 * FEWEST_COARSE_FRAMES:
        return template
    return replace(template, pooling=2, frames=pooled(template.frames, 2).contiguous())
