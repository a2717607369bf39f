"""Proposals: what a search or a model found, and label files that are still a model's drafts.

They are kept in a hidden folder, where no other command looks for labels.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.annotations import Annotation
from rhythmseg.corpus import Recording
from rhythmseg.files import composed, find_files, write_text
from rhythmseg.review.sheet import parts_outside, time_under, without
from rhythmseg.timeline.segments import Segment, in_order

FOLDER = ".rhythmseg-review"
TABLE = "proposals.csv"
DRAFTS = "drafts"
SHORTEST_GAP = 0.25  # Seconds. A shorter one between two sections is not worth a decision.

Proposals = dict[str, list[Segment]]  # By the recording's name.


def read(root: Path, recordings: list[Recording]) -> Proposals:
    """Those of the last search or training, with the drafts, wherever those now lie."""
    found: dict[str, set[Segment]] = defaultdict(set)
    folder = root / FOLDER
    if (folder / TABLE).is_file():
        for annotation in annotations.read(folder / TABLE, encoding="utf-8"):
            found[annotation.audio_name].update(annotation.segments)
    for path in find_files(folder / DRAFTS) if (folder / DRAFTS).is_dir() else []:
        name = composed(path.relative_to(folder / DRAFTS).with_suffix("").as_posix())
        found[name].update(annotations.read(path, encoding="utf-8", audio_names=None)[0].segments)
    for recording in recordings:
        if recording.is_draft:
            found[recording.name].update(without(recording.segments, checked_rows(recording)))
    return {name: in_order(list(segments)) for name, segments in found.items()}


def keep_draft(root: Path, recording: Recording) -> None:
    text = annotations.FORMATS["csv"].write(Annotation(recording.segments))
    write_text(root / FOLDER / DRAFTS / f"{recording.name}.csv", text)


def checked_rows(draft: Recording) -> list[Segment]:
    """Of a draft, only what lies in the stretches of a checked file has been seen by a person."""
    if not draft.checked:
        return []
    return [replace(row, confidence=None) for row in draft.segments if draft.is_checked(row)]


def in_gaps(sections: list[Segment], recording: Recording) -> list[Segment]:
    labelled = time_under(recording.segments)
    return [part for section in sections for part in parts_outside(section, labelled, SHORTEST_GAP)]
