"""JAMS. Each of a file's annotations is a tier, named after its namespace and annotator."""

import json

from rhythmseg.files import as_json
from rhythmseg.timeline.segments import Segment


def read(text: str) -> dict[str, list[Segment]]:
    tiers: dict[str, list[Segment]] = {}
    for number, annotation in enumerate(json.loads(text)["annotations"], 1):
        annotator = ((annotation.get("annotation_metadata") or {}).get("annotator") or {}).get("name")
        name = "/".join(filter(None, [annotation["namespace"], annotator]))
        rows = annotation["data"]
        if isinstance(rows, dict):  # Dense namespaces store columns.
            rows = [dict(zip(rows, values)) for values in zip(*rows.values())]
        tiers[f"{name} {number}" if name in tiers else name] = [_segment(row) for row in rows]
    return tiers or {"": []}


def _segment(row: dict) -> Segment:
    start, value, confidence = float(row["time"]), row["value"], row.get("confidence")
    label = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    return Segment(
        start, round(start + float(row["duration"]), 9), label, confidence if confidence is None else float(confidence)
    )


def write(segments: list[Segment], duration: float) -> str:
    rows = [
        {"time": each.start, "duration": round(each.duration, 9), "value": each.label, "confidence": each.confidence}
        for each in segments
    ]
    annotation = {"namespace": "segment_open", "annotation_metadata": {"annotation_tools": "rhythmseg"}, "data": rows}
    return as_json({"file_metadata": {"duration": duration}, "annotations": [annotation]})
