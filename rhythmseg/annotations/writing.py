"""The formats that can be written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rhythmseg.annotations import elan, jams, label_studio, raven, sonic_visualiser, table_writers, textgrid
from rhythmseg.annotations.annotation import Annotation
from rhythmseg.errors import InputError, suggestion


@dataclass(frozen=True)
class Format:
    """A kind of annotation file.

    Args:
        suffix: The ending of its files.
        write: Gives the text of a file for one recording.
        write_many: Gives the text of one file for many recordings, if the format has such files.
        has_confidence: Whether confidences are kept.
        rounds_times: Whether times are kept less finely than to the microsecond.
    """

    suffix: str
    write: Callable[[Annotation], str]
    write_many: Callable[[Sequence[Annotation]], str] | None = None
    has_confidence: bool = False
    rounds_times: bool = False


# The first format with a suffix is the default for it.
FORMATS = {
    "csv": Format(".csv", table_writers.csv, table_writers.csv_of_many, has_confidence=True),
    "tsv": Format(".tsv", table_writers.tsv, table_writers.tsv_of_many, has_confidence=True),
    "audacity": Format(".txt", table_writers.plain),
    "lab": Format(".lab", table_writers.plain),
    "raven": Format(".txt", raven.write, raven.write_many, has_confidence=True),
    "sonic-visualiser": Format(".csv", sonic_visualiser.write_csv),
    "svl": Format(".svl", sonic_visualiser.write_layer, rounds_times=True),
    "textgrid": Format(".TextGrid", textgrid.write),
    "elan": Format(".eaf", elan.write, rounds_times=True),
    "label-studio": Format(".json", label_studio.write, label_studio.write_many, has_confidence=True),
    "jams": Format(".jams", jams.write, has_confidence=True),
}


def format_named(name: str) -> Format:
    wanted = name.lower().replace("_", "").replace("-", "")
    for key, format_ in FORMATS.items():
        if key.replace("-", "") == wanted:
            return format_
    if wanted == "eaf":
        return FORMATS["elan"]
    raise InputError(f"rhythmseg cannot write the format {name!r}. {suggestion(name, FORMATS)}")


def format_of(path: Path) -> Format:
    """The format that the name of a file to be written asks for."""
    if path.name.lower().endswith(".selections.txt"):
        return FORMATS["raven"]
    for format_ in FORMATS.values():
        if format_.suffix.lower() == path.suffix.lower():
            return format_
    suffixes = ", ".join(sorted({format_.suffix for format_ in FORMATS.values()}))
    raise InputError(f"does not end like a file that rhythmseg writes ({suffixes}). Choose another name.", path)


def write_many(format_: Format, annotations: Sequence[Annotation]) -> str:
    """The text of one file that reads back as these recordings, each under its `audio_name`."""
    if format_.write_many is None:
        names = ", ".join(name for name, other in FORMATS.items() if other.write_many)
        raise InputError(f"a file of this format holds one recording. Give a folder, or one of the formats {names}.")
    return format_.write_many(annotations)
