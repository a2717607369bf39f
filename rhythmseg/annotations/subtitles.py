"""SRT subtitles. The text of each is its label."""

import re

from rhythmseg.annotations.annotation import Recordings
from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

STYLE = re.compile(r"</?(?:[biu]|font[^<>]*)>|\{\\[^{}]*\}", re.IGNORECASE)
REMEDY = "Write its times as 00:01:23,500 --> 00:01:30,000."


def read(text: str) -> Recordings:
    import srt

    try:
        subtitles = list(srt.parse(text))
    except srt.SRTParseError as error:
        line = text.count("\n", 0, error.expected_start) + 1
        raise InputError(f"is not a subtitle. {REMEDY}", line=line) from None
    segments = []
    for subtitle in subtitles:
        start, end = subtitle.start.total_seconds(), subtitle.end.total_seconds()
        if "-->" in subtitle.content:  # The library takes a broken subtitle for more text of the one before.
            raise InputError(f"the subtitle after the one at {start:g} s cannot be read. {REMEDY}")
        words = STYLE.sub("", subtitle.content).split()
        segments.append(Segment(start, end, " ".join(words)))
    return {"": {"": segments}}
