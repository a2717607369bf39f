"""Labels in rows, as each program wants them."""

import re

from rhythmseg.annotations import spreadsheet
from rhythmseg.annotations.times import written
from rhythmseg.timeline.segments import Segment


def csv(segments: list[Segment], delimiter: str = ",") -> str:
    """Labels that a person made get no confidence column, which is how predictions are told from them."""
    width = 3 if segments and all(segment.confidence is None for segment in segments) else 4
    rows = [
        (
            written(each.start),
            written(each.end),
            each.label,
            "" if each.confidence is None else written(each.confidence),
        )
        for each in segments
    ]
    return spreadsheet.write((row[:width] for row in [("start", "end", "label", "confidence"), *rows]), delimiter)


def tsv(segments: list[Segment]) -> str:
    return csv(segments, "\t")


def plain(segments: list[Segment]) -> str:
    """Audacity and .lab: no header and no quoting, so a label has to stay on its line."""
    breaks = re.compile(r"[\t\n]")
    return "".join(f"{written(each.start)}\t{written(each.end)}\t{breaks.sub(' ', each.label)}\n" for each in segments)


def sonic_visualiser(segments: list[Segment]) -> str:
    """A region's value sets its height in the layer, so each label gets a lane."""
    lanes = {label: lane for lane, label in enumerate(sorted({segment.label for segment in segments}))}
    rows = [(written(each.start), lanes[each.label], written(round(each.duration, 9)), each.label) for each in segments]
    return spreadsheet.write([("TIME", "VALUE", "DURATION", "LABEL"), *rows])
