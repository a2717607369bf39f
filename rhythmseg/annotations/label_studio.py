"""Label Studio's JSON export, which holds many recordings. Each annotator is a tier."""

import json
import re
from urllib.parse import quote, unquote

from rhythmseg.errors import InputError
from rhythmseg.files import NotAnnotations, as_json
from rhythmseg.segments import Segment


def read(text: str) -> dict[str, dict[str, list[Segment]]]:
    """Tiers for each audio file. Drafts, predictions and cancelled annotations are not labels."""
    export = json.loads(text)
    tasks = export if isinstance(export, list) else [export]
    if not tasks or not all(isinstance(task, dict) and {"data", "annotations"} <= task.keys() for task in tasks):
        raise NotAnnotations("is not a Label Studio export. Export it as JSON, not as JSON-MIN.")
    recordings: dict[str, dict[str, list[Segment]]] = {}
    for task in tasks:
        for annotation in task["annotations"]:
            if not annotation.get("was_cancelled"):
                tiers = recordings.setdefault(_audio_name(task), {})
                annotator = annotation.get("completed_by") or ""
                name = str(annotator.get("email") or annotator["id"] if isinstance(annotator, dict) else annotator)
                tiers[f"{name} {len(tiers) + 1}" if name in tiers else name] = _segments(annotation["result"])
    if not recordings:
        raise InputError("has no submitted annotation. Submit the drafts in Label Studio, and export again.")
    return recordings


def _audio_name(task: dict) -> str:
    """The path at the end of the address, less the hash that an upload puts before the name."""
    address = task["data"].get("audio") or task.get("file_upload") or next(iter(task["data"].values()))
    path = unquote(address.partition("?d=")[2] or address.partition("?")[0])
    return re.sub(r"^(?:.*upload/\d+/)?[0-9a-f]{8}-", "", path) if "upload" in path or task.get("file_upload") else path


def _segments(results: list[dict]) -> list[Segment]:
    regions = [result for result in results if result.get("type", "labels") == "labels" and "start" in result["value"]]
    return [
        Segment(float(region["value"]["start"]), float(region["value"]["end"]), str(label), region.get("score"))
        for region in regions
        for label in region["value"].get("labels") or [""]
    ]


def write(segments: list[Segment], audio_name: str) -> str:
    results = [
        {
            "from_name": "label",
            "to_name": "audio",
            "type": "labels",
            "value": {"start": segment.start, "end": segment.end, "labels": [segment.label]},
            **({} if segment.confidence is None else {"score": segment.confidence}),
        }
        for segment in segments
    ]
    return as_json([{"data": {"audio": quote(audio_name)}, "annotations": [{"result": results}]}])
