"""Annotation files: the registry of formats, and what holds for all of them."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from rhythmseg.annotations import jams, label_studio, table, table_writers, textgrid
from rhythmseg.annotations.times import check_span
from rhythmseg.errors import InputError, some, suggestion
from rhythmseg.files import NotAnnotations, composed, name_key, read_text
from rhythmseg.progress import log
from rhythmseg.timeline.segments import Segment, in_order

Tiers = dict[str, list[Segment]]
MAX_SEGMENTS = 500_000
ALL_TIERS = "all"
NO_CHOICE = ([""], ["labels"], ["segment_open"])  # One tier with no name, or with the one that we write.


@dataclass(frozen=True)
class Annotation:
    """One recording's labels. `audio_name` is set by the formats that say which audio they belong to."""

    segments: list[Segment]
    audio_name: str = ""
    duration: float = 0.0
    is_prediction: bool = False
    sample_rate: int | None = None

    @property
    def end(self) -> float:
        return max([self.duration, *(segment.end for segment in self.segments)])


@dataclass(frozen=True)
class Format:
    suffix: str
    read: Callable[[str], dict[str, Tiers]]
    write: Callable[[Annotation], str]
    has_confidence: bool = False


def _read_csv(text: str) -> dict[str, Tiers]:
    return {"": table.read(text, from_spreadsheet=True)}


def _read_plain(text: str) -> dict[str, Tiers]:
    return {"": table.read(text, from_spreadsheet=False)}


# The first format with a suffix is the default for it. Raven's tables are read as any other .txt.
FORMATS = {
    "csv": Format(".csv", _read_csv, lambda it: table_writers.csv(it.segments), has_confidence=True),
    "tsv": Format(".tsv", _read_csv, lambda it: table_writers.tsv(it.segments), has_confidence=True),
    "audacity": Format(".txt", _read_plain, lambda it: table_writers.plain(it.segments)),
    "lab": Format(".lab", _read_plain, lambda it: table_writers.plain(it.segments)),
    "sonic-visualiser": Format(".csv", _read_csv, lambda it: table_writers.sonic_visualiser(it.segments)),
    "textgrid": Format(
        ".TextGrid", lambda text: {"": textgrid.read(text)}, lambda it: textgrid.write(it.segments, it.end)
    ),
    "label-studio": Format(
        ".json", label_studio.read, lambda it: label_studio.write(it.segments, it.audio_name), has_confidence=True
    ),
    "jams": Format(
        ".jams", lambda text: {"": jams.read(text)}, lambda it: jams.write(it.segments, it.end), has_confidence=True
    ),
}
SUFFIXES = {format_.suffix.lower(): format_ for format_ in reversed(FORMATS.values())}


def format_named(name: str) -> Format:
    for key, format_ in FORMATS.items():
        if key.replace("-", "") == name.lower().replace("-", "").replace("_", ""):
            return format_
    raise InputError(f"rhythmseg cannot write the format {name!r}. {suggestion(name, FORMATS)}")


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"does not end like an annotation file ({', '.join(sorted(SUFFIXES))}). Rename it.", path)
    return SUFFIXES[path.suffix.lower()]


def read(path: Path, tier: str | None = None) -> list[Annotation]:
    """One annotation, or one for each recording of a Label Studio export."""
    format_, text = format_of(path), read_text(path)
    try:
        if format_.read in (_read_csv, _read_plain) and text.count("\n") > 2 * MAX_SEGMENTS:
            raise _too_many()
        recordings = format_.read(text)
        # In an export, an annotator need not have done every recording.
        with_tier = {name: tiers for name, tiers in recordings.items() if name_key(tier or "") in map(name_key, tiers)}
        if tier and 0 < len(with_tier) < len(recordings):
            log.warning(
                f"warning: {path}: left out, having no tier {tier!r}: {some(recordings.keys() - with_tier.keys())}"
            )
            recordings = with_tier
        return [Annotation(_checked(_choose(tiers, tier)), composed(name)) for name, tiers in recordings.items()]
    except InputError as error:
        located = type(error)(error.message, path, error.line)
        located.others = error.others
        raise located from None
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON ({error.msg}). Export it again.", path, error.lineno) from None
    except (KeyError, TypeError, ValueError, AttributeError, StopIteration, RecursionError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(
            f"is not laid out as a {format_.suffix} file should be ({cause}). Export it again.", path
        ) from None


def stem_of(annotation: Annotation) -> str:
    return PurePosixPath(annotation.audio_name.replace("\\", "/")).stem


def _choose(tiers: Tiers, tier: str | None) -> list[Segment]:
    by_key = {name_key(name): segments for name, segments in tiers.items()}
    if tier is not None and name_key(tier) in by_key:
        return tiers.get(tier, by_key[name_key(tier)])
    if tier == ALL_TIERS or list(tiers) in NO_CHOICE or (tier is None and len(tiers) == 1):
        return [segment for segments in tiers.values() for segment in segments]
    cause = "has several tiers or annotators" if tier is None else f"has no tier {tier!r}"
    names = some(map(repr, tiers), most=20)
    raise InputError(f"{cause}. Choose one of {names} with --tier or data.tier, or merge them with {ALL_TIERS!r}.")


def _checked(segments: list[Segment]) -> list[Segment]:
    if len(segments) > MAX_SEGMENTS:
        raise _too_many()
    for segment in segments:
        check_span(segment.start, segment.end, segment.line)
        if not math.isfinite(segment.confidence or 0):
            raise InputError(f"the confidence at {segment.start:g} s is not a number. Correct it.", line=segment.line)
    return in_order([replace(segment, label=composed(segment.label).strip()) for segment in segments])


def _too_many() -> InputError:
    return InputError(f"is over the limit of {MAX_SEGMENTS:,} labels in one file. Split it.")


__all__ = ["FORMATS", "SUFFIXES", "Annotation", "Format", "NotAnnotations", "format_named", "format_of", "read"]
