"""What the page and the server say to each other, as JSON. All that comes from the page is checked here."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from rhythmseg.corpus import checked
from rhythmseg.corpus.labels import tidy
from rhythmseg.corpus.recording import ALL_LABELS
from rhythmseg.errors import InputError
from rhythmseg.files import composed
from rhythmseg.review.edits import SHORTEST, EventEditor
from rhythmseg.review.sheet import PARTS, Rows, Sheet
from rhythmseg.review.workspace import Workspace
from rhythmseg.timeline.segments import Segment

Json = dict[str, Any]
QUEUE_ITEMS = 40
LONGEST_LABEL = 200


def corpus(workspace: Workspace, label: str | None, skipped: int) -> Json:
    """The head of the queue, for one label or for all, and the counts that go with it. It reaches past the skipped."""
    queue = workspace.queue()
    open_in = Counter(name for name, _ in queue)
    if label:
        queue = [(name, proposal) for name, proposal in queue if proposal.label == label]
    recordings = [
        {"name": name, "labels": len(recording.segments), "proposals": open_in[name]}
        for name, recording in workspace.recordings.items()
    ]
    return {
        "queue": [_row(proposal) | {"name": name} for name, proposal in queue[: QUEUE_ITEMS + skipped]],
        "queueLength": len(queue),
        "recordings": recordings,
        "labels": [{"name": name, "count": count} for name, count in workspace.label_counts().items()],
        "checkedForAll": len(workspace.checked_for_all()),
    }


def sheet(workspace: Workspace, name: str, current: Sheet) -> Json:
    recording = workspace.recording(name)
    return rows(current.rows) | {
        "name": name,
        "version": current.version,
        "proposals": [_row(proposal) for proposal in workspace.open_proposals(name)],
        "stretch": [recording.start, recording.end if math.isfinite(recording.end) else None],
    }


def rows(parts: Rows) -> Json:
    return {part: [_row(segment) for segment in segments] for part, segments in parts.items()}


def as_edit(decision: Json, duration: float) -> Callable[[EventEditor], Sheet]:
    """`old` is the row that the decision is about, and `new` is what it becomes."""

    def new() -> Segment:
        return _new_segment(decision["new"], duration)

    def old() -> Segment:
        return _segment(decision["old"])

    edits: dict[str, Callable[[EventEditor], Sheet]] = {
        "add": lambda editor: editor.add(new()),
        "accept": lambda editor: editor.accept(old(), new()),
        "reject": lambda editor: editor.reject(old()),
        "delete": lambda editor: editor.delete(old()),
        "change": lambda editor: editor.change(old(), new()),
        "split": lambda editor: editor.split(old(), round(float(decision["time"]), 3)),
        "join": lambda editor: editor.join(old()),
        "check": lambda editor: editor.check(_within(_segment(decision["new"]), duration)),
        "uncheck": lambda editor: editor.uncheck(_segment(decision["new"])),
        "swap": lambda editor: editor.swap(_parts(decision["remove"]), _parts(decision["add"])),
    }
    return edits[decision["action"]]


def _row(segment: Segment) -> Json:
    return {"start": segment.start, "end": segment.end, "label": segment.label, "confidence": segment.confidence}


def _segment(row: Json) -> Segment:
    segment = Segment(float(row["start"]), float(row["end"]), tidy(composed(row["label"])))
    if not 0 <= segment.start < segment.end < math.inf:
        raise InputError("A stretch must start at 0 or later, and end after it starts.")
    return segment


def _within(segment: Segment, duration: float) -> Segment:
    end = min(segment.end, duration)
    if end - segment.start < SHORTEST:
        raise InputError("That stretch is too short, or lies past the end of the recording.")
    return Segment(segment.start, end, segment.label)


def _new_segment(row: Json, duration: float) -> Segment:
    segment = _within(_segment(row), duration)
    check_label(segment.label)
    return segment


def check_label(label: str) -> None:
    if label.startswith(checked.REJECTED) or label == ALL_LABELS:
        raise InputError(f"In label files, {checked.REJECTED} and {ALL_LABELS} have meanings. Choose another name.")
    if not 0 < len(label) <= LONGEST_LABEL or "\0" in label:
        raise InputError(f"A label is text of 1 to {LONGEST_LABEL} characters.")


def _parts(parts: dict[str, Iterable[Json]]) -> Rows:
    return {part: [_segment(row) for row in parts[part]] for part in PARTS}
