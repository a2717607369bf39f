"""Label Studio's JSON, which holds many recordings. Each annotator, and each set of labels, is a tier."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from rhythmseg.annotations.annotation import Annotation, Recordings, Tiers
from rhythmseg.errors import InputError
from rhythmseg.files import NotAnnotations, as_json
from rhythmseg.timeline.segments import Segment

UPLOAD_PREFIX = re.compile(r"^(?:.*upload/\d+/)?[0-9a-f]{8}-")


class Predictions(dict[str, Tiers]):
    """Recordings whose labels a model made, and nobody has submitted."""


def read(text: str) -> Recordings:
    """Predictions are read only from a file with no submitted annotation, so that the two never mix."""
    export = json.loads(text)
    tasks = export if isinstance(export, list) else [export]
    if not tasks or not all(map(_is_task, tasks)):
        raise NotAnnotations("is not a Label Studio export. Export it as JSON, not as JSON-MIN.")
    if submitted := _work(tasks, "annotations"):
        return _recordings(submitted)
    if predicted := _work(tasks, "predictions"):
        return Predictions(_recordings(predicted))
    raise InputError("has no submitted annotation. Submit the drafts in Label Studio, and export again.")


def _is_task(task: object) -> bool:
    return isinstance(task, dict) and "data" in task and ("annotations" in task or "predictions" in task)


def _work(tasks: list[dict], key: str) -> list[tuple[dict, dict]]:
    """Each task with each of its annotations or predictions. Some exports give only the numbers of the latter."""
    pairs = [(task, work) for task in tasks for work in task.get(key) or []]
    return [(task, work) for task, work in pairs if isinstance(work, dict) and not work.get("was_cancelled")]


def _recordings(done: list[tuple[dict, dict]]) -> Recordings:
    regions = [result for _, work in done for result in work["result"] if _is_region(result)]
    controls = sorted({region.get("from_name", "") for region in regions})
    recordings: Recordings = {}
    for task, work in done:
        tiers = recordings.setdefault(_audio_name(task), {})
        for control, segments in _by_control(work["result"], controls).items():
            name = _annotator(work)
            if len(controls) > 1:
                name = "/".join(filter(None, [name, control]))
            if name in tiers:
                name = f"{name} {len(tiers) + 1}"
            tiers[name] = segments
    return recordings


def _annotator(work: dict) -> str:
    annotator = work.get("completed_by") or ""
    if isinstance(annotator, dict):
        annotator = annotator.get("email") or annotator["id"]
    return str(annotator)


def _audio_name(task: dict) -> str:
    """The path at the end of the address, less the hash that an upload puts before the name."""
    address = task["data"].get("audio") or task.get("file_upload") or next(iter(task["data"].values()), "")
    if not address:
        raise InputError("has a task that names no audio. Export it again.")
    local_file = address.partition("?d=")[2]
    path = unquote(local_file or address.partition("?")[0])
    if "upload" in path or task.get("file_upload"):
        return UPLOAD_PREFIX.sub("", path)
    return path


def _is_region(result: dict) -> bool:
    return result.get("type", "labels") == "labels" and "start" in result["value"]


def _by_control(results: list[dict], names: list[str]) -> dict[str, list[Segment]]:
    if results and not any(map(_is_region, results)):
        raise InputError("has an annotation with no labelled region. Mark regions with a <Labels> control.")
    controls: dict[str, list[Segment]] = {name: [] for name in names or [""]}
    for region in filter(_is_region, results):
        value = region["value"]
        controls[region.get("from_name", "")] += [
            Segment(float(value["start"]), float(value["end"]), str(label), region.get("score"))
            for label in value.get("labels") or [""]
        ]
    return controls


def write(annotation: Annotation) -> str:
    return write_many([annotation])


def write_many(annotations: Sequence[Annotation]) -> str:
    return as_json([_task(annotation) for annotation in annotations])


def _task(annotation: Annotation) -> dict[str, Any]:
    results = [_result(segment, number) for number, segment in enumerate(annotation.segments, 1)]
    data = {"audio": quote(annotation.audio_name)}
    if annotation.is_prediction:
        return {"data": data, "predictions": [{"model_version": "rhythmseg", "result": results}]}
    return {"data": data, "annotations": [{"result": results}]}


def _result(segment: Segment, number: int) -> dict[str, Any]:
    result: dict[str, Any] = {
        "id": f"region{number}",
        "from_name": "label",
        "to_name": "audio",
        "type": "labels",
        "value": {"start": segment.start, "end": segment.end, "labels": [segment.label]},
    }
    if segment.confidence is not None:
        result["score"] = segment.confidence
    return result
