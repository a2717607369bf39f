"""Times as people and programs write them."""

import re

import numpy as np

from rhythmseg.audio.stream import MAX_HOURS
from rhythmseg.errors import InputError

TIME = re.compile(r"([-+]?)((?:\d++:){0,2})((?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][-+]?\d{1,3})?)\s*s?")
SLIP_SECONDS = 0.05  # A label that runs backwards by less is a slip of rounding, and is left out.


def seconds(text: str, line: int | None = None) -> float:
    """From 83.5, 83,5, 1:23.5 or 0:01:23,5."""
    match = TIME.fullmatch(text)
    if not match:
        raise InputError(f"{text[:40]!r} is not a time. Write seconds (83.5) or a clock time (1:23.5).", line=line)
    sign, clock, last = match.groups()
    value = float(last.replace(",", "."))
    if clock:
        hours, minutes = [0, *map(int, clock.split(":")[:-1])][-2:]
        value = round(3600 * hours + 60 * minutes + value, 9)
    return -value if sign == "-" else value


def check_span(start: float, end: float, line: int | None) -> None:
    if not start >= 0:
        raise InputError(f"a label starts at {start:g}, before the recording does. Correct it.", line=line)
    if not end >= start - SLIP_SECONDS:
        remedy = "Correct it or, if the column holds lengths, give it the header `duration`."
        raise InputError(f"a label ends at {end:g}, before it starts at {start:g}. {remedy}", line=line)
    if end > MAX_HOURS * 3600:
        remedy = "If the times are milliseconds or samples, make them seconds."
        raise InputError(f"a label ends at {end:g}, past the limit of {MAX_HOURS} hours. {remedy}", line=line)


def written(value: float | None) -> str:
    """Every digit that is needed to read it back, and no exponent."""
    if value is None:
        return ""
    return np.format_float_positional(value, trim="0")
