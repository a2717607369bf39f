"""JAMS. Each of a file's annotations is a tier, named after its namespace and annotator."""

import json

from rhythmseg.annotations.annotation import Annotation, Recordings, Tiers
from rhythmseg.errors import InputError
from rhythmseg.files import as_json
from rhythmseg.timeline.segments import Segment


def read(text: str) -> Recordings:
    tiers: Tiers = {}
    for number, annotation in enumerate(json.loads(text)["annotations"], 1):
        metadata = annotation.get("annotation_metadata") or {}
        annotator = (metadata.get("annotator") or {}).get("name")
        name = "/".join(filter(None, [annotation["namespace"], annotator]))
        if name in tiers:
            name = f"{name} {number}"
        rows = annotation["data"]
        if isinstance(rows, dict):  # Dense namespaces store columns.
            rows = [dict(zip(rows, values)) for values in zip(*rows.values())]
        try:
            tiers[name] = [_segment(row) for row in rows]
        except InputError as error:
            tiers[name] = InputError(f"the tier {name!r} {error.message}")
    return {"": tiers or {"": []}}


def _segment(row: dict) -> Segment:
    start = float(row["time"])
    end = round(start + float(row["duration"]), 9)
    confidence = row.get("confidence")
    return Segment(start, end, _label(row["value"]), None if confidence is None else float(confidence))


def _label(value: object) -> str:
    """Some namespaces, such as Scaper's, keep the label among other facts."""
    if isinstance(value, dict) and "label" in value:
        value = value["label"]
    if isinstance(value, dict | list):
        raise InputError("has values with several parts, and no part is called label. Choose another with --tier.")
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def write(annotation: Annotation) -> str:
    rows = [
        {"time": each.start, "duration": round(each.duration, 9), "value": each.label, "confidence": each.confidence}
        for each in annotation.segments
    ]
    tier = {"namespace": "segment_open", "annotation_metadata": {"annotation_tools": "rhythmseg"}, "data": rows}
    return as_json({"file_metadata": {"duration": annotation.end}, "annotations": [tier]})
