"""RTTM, which says who speaks or sings when. One file may hold many recordings."""

from collections import defaultdict

from rhythmseg.annotations.annotation import Recordings
from rhythmseg.annotations.times import seconds
from rhythmseg.errors import InputError
from rhythmseg.timeline.segments import Segment

MISSING = "<NA>"
OTHER_KINDS = "SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P"


def read(text: str) -> Recordings:
    turns = defaultdict(list)
    for line, row in enumerate(text.split("\n"), 1):
        fields = row.split()
        if not fields or fields[0].startswith((";", "#")):
            continue
        if len(fields) not in (9, 10):
            raise InputError(f"has {len(fields)} fields, where RTTM has 9 or 10. Take spaces out of names.", line=line)
        kind, recording, _channel, onset, duration, _word, _subtype, speaker, confidence = fields[:9]
        if kind.upper() == "SPEAKER":
            start = seconds(onset, line)
            end = round(start + seconds(duration, line), 9)
            label = "" if speaker == MISSING else speaker
            score = None if confidence == MISSING else seconds(confidence, line)
            turns[recording].append(Segment(start, end, label, score, line))
        elif kind.upper() not in OTHER_KINDS.split("|"):
            raise InputError(f"{kind[:40]!r} is not a kind of RTTM line. Start it with SPEAKER.", line=line)
    if not turns and text.strip():
        raise InputError("has no SPEAKER line, and only those are read.")
    return {recording: {"": segments} for recording, segments in turns.items()} or {"": {"": []}}
