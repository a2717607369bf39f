"""SRT subtitles. The text of each is its label."""

import re

from rhythmseg.annotations.annotation import Recordings
from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

STYLE = re.compile(r"</?(?:[biu]|font[^<>]*)>|\{\\[^{}]*\}", re.IGNORECASE)
CLOCK = r"\d{1,2}:\d\d:\d\d[.,]\d{3}"
TIMES = re.compile(rf"{CLOCK} *--> *{CLOCK}(?!\d)")
REMEDY = "Write a subtitle's times as 00:01:23,500 --> 00:01:30,000."


def read(text: str) -> Recordings:
    from pysubs2 import SSAFile

    # The library takes a broken line of times for more text of the subtitle before it.
    rows = [row.strip() for row in text.split("\n")]
    lines = [line for line, row in enumerate(rows, 1) if "-->" in row]
    for line in lines:
        if not TIMES.match(rows[line - 1]):
            raise InputError(f"these times cannot be read. {REMEDY}", line=line)
    tidied = re.sub(r"\n{3,}", "\n\n", "\n".join(rows))  # Long runs of empty lines are slow to read.
    subtitles = SSAFile.from_string(tidied, "srt", keep_html_tags=True)
    if len(subtitles) != len(lines) or (any(rows) and not lines):
        raise InputError(f"is not laid out as subtitles are. {REMEDY}")
    segments = []
    for subtitle, line in zip(subtitles, lines):
        words = STYLE.sub("", subtitle.text.replace("\\N", " ")).split()
        segments.append(Segment(subtitle.start / 1000, subtitle.end / 1000, " ".join(words), line=line))
    return {"": {"": segments}}
