"""Label Studio's JSON export, which holds many recordings. Each annotator, and each set of labels, is a tier."""

import json
import re
from urllib.parse import quote, unquote

from rhythmseg.errors import InputError
from rhythmseg.files import NotAnnotations, as_json
from rhythmseg.timeline.segments import Segment


def read(text: str) -> dict[str, dict[str, list[Segment]]]:
    """Tiers for each audio file. Drafts, predictions and cancelled annotations are not labels."""
    export = json.loads(text)
    tasks = export if isinstance(export, list) else [export]
    if not tasks or not all(isinstance(task, dict) and {"data", "annotations"} <= task.keys() for task in tasks):
        raise NotAnnotations("is not a Label Studio export. Export it as JSON, not as JSON-MIN.")
    done = [(task, each) for task in tasks for each in task["annotations"] if not each.get("was_cancelled")]
    controls = sorted({part.get("from_name", "") for _, each in done for part in each["result"] if _is_region(part)})
    recordings: dict[str, dict[str, list[Segment]]] = {}
    for task, annotation in done:
        tiers = recordings.setdefault(_audio_name(task), {})
        annotator = annotation.get("completed_by") or ""
        name = str(annotator.get("email") or annotator["id"] if isinstance(annotator, dict) else annotator)
        for control, segments in _controls(annotation["result"], controls).items():
            tier = "/".join(filter(None, [name, control if len(controls) > 1 else ""]))
            tiers[f"{tier} {len(tiers) + 1}" if tier in tiers else tier] = segments
    if not recordings:
        raise InputError("has no submitted annotation. Submit the drafts in Label Studio, and export again.")
    return recordings


def _audio_name(task: dict) -> str:
    """The path at the end of the address, less the hash that an upload puts before the name."""
    address = task["data"].get("audio") or task.get("file_upload") or next(iter(task["data"].values()))
    path = unquote(address.partition("?d=")[2] or address.partition("?")[0])
    return re.sub(r"^(?:.*upload/\d+/)?[0-9a-f]{8}-", "", path) if "upload" in path or task.get("file_upload") else path


def _is_region(result: dict) -> bool:
    return result.get("type", "labels") == "labels" and "start" in result["value"]


def _controls(results: list[dict], names: list[str]) -> dict[str, list[Segment]]:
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
