"""CUE sheets. A track runs from its INDEX 01 to the next track's, as in a player, and its title is its label."""

import re
from collections import defaultdict
from dataclasses import dataclass

from rhythmseg.annotations import boundaries
from rhythmseg.annotations.annotation import Recordings
from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

FRAMES_PER_SECOND = 75
FIRST_INDEX = re.compile(r"0?1\s+(.*)")
POSITION = re.compile(r"(\d+):([0-5]?\d):([0-6]?\d|7[0-4])")


@dataclass
class _Track:
    title: str
    line: int
    file: str = ""
    start: float | None = None


def read(text: str) -> Recordings:
    starts = defaultdict(list)
    for track in _tracks(text):
        if track.start is None:
            raise InputError("this track has no INDEX 01, so its start is not known. Add one.", line=track.line)
        starts[track.file].append(Segment(track.start, track.start, track.title, line=track.line))
    if not starts:
        raise InputError("has no TRACK, so it is not a CUE sheet.")
    return {file: {"": boundaries.between(points)} for file, points in starts.items()}


def _tracks(text: str) -> list[_Track]:
    tracks: list[_Track] = []
    file = ""
    for line, row in enumerate(text.split("\n"), 1):
        command, _, value = row.strip().replace("\t", " ").partition(" ")
        command, value = command.upper(), value.strip()
        if command == "FILE":
            file = _unquoted(value if value.endswith('"') else value.rsplit(" ", 1)[0])
        elif command == "TRACK":
            tracks.append(_Track(f"Track {value.split()[0]}", line))
        elif command == "TITLE" and tracks:
            tracks[-1].title = _unquoted(value) or tracks[-1].title
        elif command == "INDEX" and tracks and (index := FIRST_INDEX.fullmatch(value)):
            tracks[-1].file = file
            tracks[-1].start = _seconds(index[1], line)
    return tracks


def _unquoted(value: str) -> str:
    return value.strip().removeprefix('"').removesuffix('"')


def _seconds(position: str, line: int) -> float:
    match = POSITION.fullmatch(position)
    if not match:
        raise InputError(f"{position[:40]!r} is not minutes:seconds:frames, with 75 frames to a second.", line=line)
    minutes, seconds, frames = map(int, match.groups())
    return round(60 * minutes + seconds + frames / FRAMES_PER_SECOND, 9)
