"""Sonic Visualiser's layers: .svl files, whose times count samples, and the CSV that it imports as regions."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from rhythmseg.annotations import boundaries, markup, spreadsheet
from rhythmseg.annotations.annotation import Annotation, Recordings, Tiers
from rhythmseg.annotations.times import written
from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

USUAL_RATE = 44_100


def read(path: Path) -> Recordings:
    root = markup.read(path, "sv", "Sonic Visualiser")
    datasets = {dataset.get("id"): dataset for dataset in root.iter("dataset")}
    names = {layer.get("model"): layer.get("presentationName") for layer in root.iter("layer")}
    tiers: Tiers = {}
    for number, model in enumerate(root.iterfind("data/model[@type='sparse']"), 1):
        dataset = datasets.pop(model.get("dataset"), Element("dataset"))
        segments = [_segment(point, float(model.attrib["sampleRate"])) for point in dataset.iter("point")]
        name = names.get(model.get("id")) or model.get("name") or f"layer {number}"
        if name in tiers:
            name = f"{name} {number}"
        has_durations = all("duration" in point.attrib for point in dataset.iter("point"))
        tiers[name] = segments if has_durations else boundaries.from_list(segments)
    if not tiers:
        raise InputError("has no layer of regions or instants. Select one in Sonic Visualiser, and export that.")
    if len(tiers) == 1:  # A file is one layer as a rule, and its name is then nothing to choose by.
        tiers = {"": tiers.popitem()[1]}
    return {"": tiers}


def _segment(point: Element, sample_rate: float) -> Segment:
    start = int(point.attrib["frame"])
    end = start + int(point.get("duration", 0))
    return Segment(start / sample_rate, end / sample_rate, point.get("label", ""))


def write_layer(annotation: Annotation) -> str:
    sample_rate = annotation.sample_rate or USUAL_RATE
    heights = _heights(annotation.segments)
    model = {
        "id": "1",
        "name": "labels",
        "sampleRate": str(sample_rate),
        "start": "0",
        "end": str(round(annotation.end * sample_rate)),
        "type": "sparse",
        "dimensions": "3",
        "resolution": "1",
        "notifyOnAdd": "true",
        "dataset": "0",
        "subtype": "region",
        "valueQuantization": "0",
        "minimum": "0",
        "maximum": str(max(heights.values(), default=0)),
        "units": "",
    }
    root = Element("sv")
    data = SubElement(root, "data")
    SubElement(data, "model", model)
    dataset = SubElement(data, "dataset", id="0", dimensions="3")
    for segment in annotation.segments:
        start, end = round(segment.start * sample_rate), round(segment.end * sample_rate)
        height = str(heights[segment.label])
        SubElement(dataset, "point", frame=str(start), value=height, duration=str(end - start), label=segment.label)
    SubElement(SubElement(root, "display"), "layer", id="2", type="regions", name="Regions", model="1")
    return markup.write(root, doctype="<!DOCTYPE sonic-visualiser>\n")


def write_csv(annotation: Annotation) -> str:
    heights = _heights(annotation.segments)
    rows = [
        (written(segment.start), heights[segment.label], written(round(segment.duration, 9)), segment.label)
        for segment in annotation.segments
    ]
    return spreadsheet.write([("TIME", "VALUE", "DURATION", "LABEL"), *rows])


def _heights(segments: list[Segment]) -> dict[str, int]:
    """A region's value sets its height in the layer, so each label gets a lane."""
    labels = sorted({segment.label for segment in segments})
    return {label: height for height, label in enumerate(labels)}
