"""Praat TextGrids. A tier cannot hold overlaps or mix points with intervals, so those go to overflow tiers."""

import re
from collections.abc import Iterator

from praatio.utilities import textgrid_io

from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

OVERFLOW = re.compile(r" \(overflow \d+\)$")
# The long and the short form are the same strings and free-standing numbers; all else is comment.
# praatio's reader ignores the counts, and so reads a cut-off file short without a word.
TOKEN = re.compile(r'"(?P<string>(?:[^"]|"")*+)"|![^\n]*|(?<![^\s=])(?P<number>-?\d[\d.]*+(?:e[-+]?\d+)?)(?!\S)')


def read(text: str) -> dict[str, list[Segment]]:
    tokens, line = _tokens(text), 1

    def take(kind: str) -> str:
        nonlocal line
        line, match = next(tokens)
        if match[kind] is None:
            raise ValueError
        return match[kind].replace('""', '"')

    tiers: dict[str, list[Segment]] = {}
    try:
        take("string"), take("string"), take("number"), take("number")
        for _ in range(int(take("number"))):
            has_intervals, name = take("string") == "IntervalTier", take("string") or "unnamed"
            take("number"), take("number")
            tier = tiers.setdefault(f"{name} {len(tiers) + 1}" if name in tiers else OVERFLOW.sub("", name), [])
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
    return tiers or {"": []}


def _tokens(text: str) -> Iterator[tuple[int, re.Match[str]]]:
    line, position = 1, 0
    for match in TOKEN.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if match.lastgroup:
            yield line, match


def write(segments: list[Segment], duration: float) -> str:
    lanes: list[list[Segment]] = []
    for segment in segments:
        lane = next((lane for lane in lanes if _fits_after(lane[-1], segment)), None)
        if lane is None:
            lanes.append([segment])
        else:
            lane.append(segment)
    span = {"xmin": 0.0, "xmax": duration or 1.0}
    tiers = [
        {
            "class": "TextTier" if lane and not lane[0].duration else "IntervalTier",
            "name": f"labels (overflow {number})" if number else "labels",
            "entries": [
                (each.start, each.end, each.label) if each.duration else (each.start, each.label) for each in lane
            ],
            **span,
        }
        for number, lane in enumerate(lanes or [[]])
    ]
    return textgrid_io.getTextgridAsStr({"tiers": tiers, **span}, "long_textgrid", True, minimumIntervalLength=0)


def _fits_after(last: Segment, segment: Segment) -> bool:
    if segment.duration and last.duration:
        return last.end <= segment.start
    return not segment.duration and not last.duration and last.start < segment.start
