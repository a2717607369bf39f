"""ELAN's .eaf files, whose times are whole milliseconds."""

from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from rhythmseg.annotations import lanes, markup
from rhythmseg.annotations.annotation import Annotation, Recordings, Tiers
from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

MOST_PARENTS = 50
DOCUMENT = {
    "AUTHOR": "",
    "DATE": "1970-01-01T00:00:00+00:00",  # ELAN needs one. A fixed one makes equal labels give equal files.
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def read(path: Path) -> Recordings:
    from pympi import Eaf

    markup.read(path, "ANNOTATION_DOCUMENT", "ELAN")  # pympi itself would expand entities.
    document = Eaf(str(path.absolute()), suppress_version_warning=True)
    origin = _time_origin(document)
    tiers: Tiers = {}
    for name in document.get_tier_names():
        try:
            segments = _segments(document, name, origin)
        except InputError as error:
            tiers[name] = error
            continue
        earlier = tiers.get(lanes.home_tier(name))
        if isinstance(earlier, list):
            earlier += segments
        elif segments or name != "default":  # Each new file has this tier, which most people leave empty.
            tiers[name] = segments
    return {"": tiers or {"": []}}


def _time_origin(document: Any) -> int:
    """Where ELAN's timeline starts in the media file."""
    origins = {int(media.get("TIME_ORIGIN", 0)) for media in document.media_descriptors}
    if len(origins) > 1:
        raise InputError("links media files with different offsets. In ELAN, save a copy that links only one.")
    return max(origins, default=0)


def _segments(document: Any, tier: str, origin: int) -> list[Segment]:
    aligned, referring = document.tiers[tier][:2]
    labels = {key: row[2] for key, row in aligned.items()} | {key: row[1] for key, row in referring.items()}
    segments = []
    for key, label in labels.items():
        start, end = _milliseconds(document, key)
        if start is None or end is None:
            raise InputError(f"the tier {tier!r} has labels with no times of their own. Choose another with --tier.")
        segments.append(Segment((origin + start) / 1000, (origin + end) / 1000, label))
    return segments


def _milliseconds(document: Any, key: str) -> tuple[int | None, int | None]:
    """A label that refers to another has that one's times, unless it shares them with the label before it."""
    for _ in range(MOST_PARENTS):
        aligned, referring = document.tiers[document.annotations[key]][:2]
        if key in aligned:
            first_slot, last_slot = aligned[key][:2]
            return document.timeslots[first_slot], document.timeslots[last_slot]
        key, _, previous = referring[key][:3]
        if previous:
            break
    return None, None


def write(annotation: Annotation) -> str:
    root = Element("ANNOTATION_DOCUMENT", DOCUMENT)
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if annotation.audio_name:
        audio = PurePosixPath(annotation.audio_name)
        kind = "audio/x-wav" if audio.suffix.lower() == ".wav" else "unknown"
        address = f"./{quote(audio.name)}"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=address, RELATIVE_MEDIA_URL=address, MIME_TYPE=kind)
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(annotation.segments))
    slots = SubElement(root, "TIME_ORDER")

    def add_slot(seconds: float) -> str:
        key = f"ts{len(slots) + 1}"
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=key, TIME_VALUE=str(round(seconds * 1000)))
        return key

    count = 0
    for name, segments in lanes.tiers_without_overlaps(annotation.segments).items():
        tier = SubElement(root, "TIER", TIER_ID=name, LINGUISTIC_TYPE_REF="default-lt")
        for segment in segments:
            count += 1
            aligned = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{count}")
            aligned.set("TIME_SLOT_REF1", add_slot(segment.start))
            aligned.set("TIME_SLOT_REF2", add_slot(segment.end))
            SubElement(aligned, "ANNOTATION_VALUE").text = segment.label
    slots[:] = sorted(slots, key=lambda slot: int(slot.attrib["TIME_VALUE"]))
    SubElement(
        root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="default-lt", TIME_ALIGNABLE="true", GRAPHIC_REFERENCES="false"
    )
    return markup.write(root)
