"""Praat TextGrids."""

import re
from collections.abc import Iterator

from rhythmseg.annotations import lanes
from rhythmseg.annotations.annotation import Annotation, Recordings
from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

# The long and the short form are the same strings and free-standing numbers; all else is comment.
# praatio's reader ignores the counts, and so reads a cut-off file short without a word.
TOKEN = re.compile(r'"(?P<string>(?:[^"]|"")*+)"|![^\n]*|(?<![^\s=])(?P<number>-?\d[\d.]*+(?:e[-+]?\d+)?)(?!\S)')


def read(text: str) -> Recordings:
    tokens, line = _tokens(text), 1

    def take(kind: str) -> str:
        nonlocal line
        line, match = next(tokens)
        if match[kind] is None:
            raise ValueError
        return match[kind].replace('""', '"')

    tiers: dict[str, list[Segment]] = {}
    try:
        for kind in "string", "string", "number", "number":  # The file's type and class, its start and its end.
            take(kind)
        for _ in range(int(take("number"))):
            has_intervals = take("string") == "IntervalTier"
            name = take("string") or "unnamed"
            take("number")  # The tier's start and end.
            take("number")
            tier = tiers.setdefault(f"{name} {len(tiers) + 1}" if name in tiers else lanes.home_tier(name), [])
            for _ in range(int(take("number"))):
                start = float(take("number"))
                end = float(take("number")) if has_intervals else start
                if (label := take("string")).strip() or not has_intervals:
                    tier.append(Segment(start, end, label, line=line))
        if next(tokens, None):
            raise ValueError
    except (ValueError, StopIteration):
        raise InputError(
            "is cut off, or is not a TextGrid. In Praat, save it again as a text file.", line=line
        ) from None
    return {"": dict(tiers) or {"": []}}


def _tokens(text: str) -> Iterator[tuple[int, re.Match[str]]]:
    line, position = 1, 0
    for match in TOKEN.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if match.lastgroup:
            yield line, match


def write(annotation: Annotation) -> str:
    from praatio.utilities import textgrid_io

    extent = {"xmin": 0.0, "xmax": annotation.end or 1.0}
    tiers = []
    for name, segments in lanes.tiers_without_overlaps(annotation.segments).items():
        if segments and not segments[0].duration:
            points = [(each.start, each.label) for each in segments]
            tiers.append({"class": "TextTier", "name": name, "entries": points, **extent})
        else:
            intervals = [(each.start, each.end, each.label) for each in segments]
            tiers.append({"class": "IntervalTier", "name": name, "entries": intervals, **extent})
    return textgrid_io.getTextgridAsStr({"tiers": tiers, **extent}, "long_textgrid", True, minimumIntervalLength=0)
