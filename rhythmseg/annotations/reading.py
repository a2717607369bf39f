"""Reading a file of any format: which reader, which tier, and what holds for all labels."""

import json
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from rhythmseg.annotations import (
    cue,
    elan,
    jams,
    label_studio,
    rttm,
    sonic_visualiser,
    subtitles,
    table,
    textgrid,
    workbook,
)
from rhythmseg.annotations.annotation import Annotation, BadCollection, Recordings, Tiers
from rhythmseg.annotations.columns import Hints
from rhythmseg.annotations.times import check_span
from rhythmseg.errors import InputError, some
from rhythmseg.files import composed, decode_text, name_key, read_bytes
from rhythmseg.timeline.segments import Segment, in_order

MAX_SEGMENTS = 500_000
ALL_TIERS = "all"
NO_CHOICE = ([""], ["labels"], ["segment_open"])  # One tier with no name, or with the one that we write.

TABLES = (".csv", ".tsv", ".txt", ".lab")
XML_READERS: dict[str, Callable[[Path], Recordings]] = {".eaf": elan.read, ".svl": sonic_visualiser.read}
TEXT_READERS: dict[str, Callable[[str], Recordings]] = {
    ".textgrid": textgrid.read,
    ".json": label_studio.read,
    ".jams": jams.read,
    ".rttm": rttm.read,
    ".srt": subtitles.read,
    ".cue": cue.read,
}
SUFFIXES = {*TABLES, ".xlsx", *XML_READERS, *TEXT_READERS}


def read(
    path: Path, tier: str | None = None, encoding: str | None = None, audio_names: Collection[str] | None = ()
) -> list[Annotation]:
    """An annotation for each recording that the file labels.

    `audio_names` are the `name_key`s of the stems of the recordings that it might label. They reveal which column of
    a table names recordings, where neither the header nor an ending such as .wav does. None says that the file is
    named after its audio, so that no such column is looked for.
    """
    recordings: Recordings = {}
    warnings: list[InputError] = []
    try:
        recordings = _parse(path, encoding, Hints(tier, audio_names), warnings)
        is_prediction = isinstance(recordings, label_studio.Predictions)
        found = [
            _checked(Annotation(segments, composed(name), is_prediction=is_prediction, tiers=recordings[name]))
            for name, segments in _choose(recordings, tier, warnings).items()
        ]
        if sum(len(annotation.segments) for annotation in found) > MAX_SEGMENTS:
            raise _too_many()
    except InputError as error:
        kind = BadCollection if len(recordings) > 1 else type(error)
        located = kind(error.message, path, error.line)
        located.others = error.others
        raise located from None
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON ({error.msg}). Export it again.", path, error.lineno) from None
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, RecursionError) as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        message = f"is not laid out as a {path.suffix} file should be ({cause}). Export it again."
        raise InputError(message, path) from None
    found[0].warnings.extend(warnings)
    return [replace(each, leaves_out_others=len(found) < len(recordings)) for each in found]


def _parse(path: Path, encoding: str | None, hints: Hints, warnings: list[InputError]) -> Recordings:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"does not end like an annotation file ({', '.join(sorted(SUFFIXES))}). Rename it.")
    if suffix == ".xlsx":
        return workbook.read(read_bytes(path), hints)
    if suffix in XML_READERS:
        return XML_READERS[suffix](path)
    text, guess = decode_text(read_bytes(path), encoding)
    if guess:
        example = next((word for word in text.replace(",", " ").replace(";", " ").split() if not word.isascii()), "")
        message = (
            f"was read as {guess}, which gives {example[:40]!r}. If that is wrong, set --encoding or data.encoding."
        )
        warnings.append(InputError(message))
    if suffix in TEXT_READERS:
        return TEXT_READERS[suffix](text)
    if text.count("\n") > 2 * MAX_SEGMENTS:
        raise _too_many()
    return table.read(text, hints, from_spreadsheet=suffix in (".csv", ".tsv"))


def _choose(recordings: Recordings, tier: str | None, warnings: list[InputError]) -> dict[str, list[Segment]]:
    """Each recording's segments in one tier."""
    if tier is not None:
        for name, tiers in recordings.items():
            if name_key(name) == name_key(tier) and len(tiers) == 1:  # A recording may be chosen as a tier is.
                return {name: _segments(tiers, None)}
        # An annotator need not have done every recording.
        lacking = [name for name, tiers in recordings.items() if not _has_tier(tiers, tier)]
        if 0 < len(lacking) < len(recordings):
            warnings.append(InputError(f"has no tier {tier!r} for {some(lacking)}, which are left out."))
            recordings = {name: tiers for name, tiers in recordings.items() if _has_tier(tiers, tier)}
    return {name: _segments(tiers, tier) for name, tiers in recordings.items()}


def _has_tier(tiers: Tiers, tier: str) -> bool:
    return name_key(tier) in map(name_key, tiers)


def _segments(tiers: Tiers, tier: str | None) -> list[Segment]:
    if tier in tiers:
        chosen = [tiers[str(tier)]]
    elif tier is not None and _has_tier(tiers, tier):
        chosen = [next(each for name, each in tiers.items() if name_key(name) == name_key(tier))]
    elif tier == ALL_TIERS or list(tiers) in NO_CHOICE or (tier is None and len(tiers) == 1):
        chosen = list(tiers.values())
    else:
        cause = "has several tiers or annotators" if tier is None else f"has no tier {tier!r}"
        names = some(map(repr, tiers), most=20)
        raise InputError(f"{cause}. Choose one of {names} with --tier or data.tier, or merge them with {ALL_TIERS!r}.")
    segments = []
    for each in chosen:
        if isinstance(each, InputError):
            raise each
        segments += each
    return segments


def _checked(annotation: Annotation) -> Annotation:
    segments, open_sections, warnings = [], [], []
    for segment in annotation.segments:
        segment = replace(segment, label=composed(segment.label).strip())
        if not math.isfinite(segment.confidence or 0):
            raise InputError(f"the confidence at {segment.start:g} s is not a number. Correct it.", line=segment.line)
        if segment.end == math.inf:
            check_span(segment.start, segment.start, segment.line)
            open_sections.append(segment)
            continue
        check_span(segment.start, segment.end, segment.line)
        if segment.end < segment.start:
            message = f"the label at {segment.start:g} s ends just before it starts, and is left out."
            warnings.append(InputError(message, line=segment.line))
        else:
            segments.append(segment)
    if len(open_sections) > 1:
        raise InputError("has several tiers whose last sections have no end. Choose one with --tier or data.tier.")
    return replace(
        annotation, segments=in_order(segments), open_section=next(iter(open_sections), None), warnings=warnings
    )


def _too_many() -> InputError:
    return InputError(f"is over the limit of {MAX_SEGMENTS:,} labels in one file. Split it.")
