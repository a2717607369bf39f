"""Temporary training targets.

Single decisions say almost nothing about where a label is absent. So a round that trains a network fills the
unchecked time with guesses from the proposals so far. They are never stored as labels, and never scored.
"""

from collections import Counter
from dataclasses import dataclass, replace

from rhythmseg.corpus import Recording
from rhythmseg.review.ordering import still_open
from rhythmseg.review.proposals import in_gaps
from rhythmseg.timeline.segments import Segment, in_order
from rhythmseg.timeline.stretches import Stretches

SURE = 0.7  # A proposal with this confidence is taken to be right.
DOUBTFUL = 0.35  # One with less is taken to be wrong.
ENOUGH_CHECKED = 20  # A label with this many events in checked time needs no guesses.


@dataclass(frozen=True)
class Guessed:
    """One recording, as a round trains on it.

    Args:
        decided: With what a person has said.
        sure: The open proposals that are taken to be right.
        filled: With those among its segments and, for events, with the time in which nothing is proposed as checked.
    """

    decided: Recording
    sure: list[Segment]
    filled: Recording


def labels_to_guess(labels: list[str], recordings: list[Recording]) -> list[str]:
    counts = Counter(row.label for each in recordings for row in each.segments if each.is_checked(row))
    return [label for label in labels if counts[label] < ENOUGH_CHECKED]


def guess_events(recording: Recording, proposals: list[Segment], labels: list[str]) -> Guessed:
    """Doubtful proposals stay unknown, so the network may still come down on either side of them."""
    if recording.checked is None:
        return Guessed(recording, [], recording)
    unsettled = still_open([each for each in proposals if each.label in labels], recording)
    sure = [each for each in unsettled if (each.confidence or 0) >= SURE]
    doubtful = [each for each in unsettled if DOUBTFUL <= (each.confidence or 0) < SURE]
    empty = []
    for label in labels:
        unknown = [_middle_half(each) for each in doubtful if each.label == label]
        time = Stretches.between(recording.start, recording.end) - Stretches.of(unknown)
        empty += [Segment(start, end, label) for start, end in time]
    events = in_order(recording.segments + sure)
    return Guessed(recording, sure, replace(recording, segments=events, checked=recording.checked + empty))


def guess_sections(recording: Recording, proposals: list[Segment], labels: list[str]) -> Guessed:
    """Only the gaps between a person's sections are filled."""
    if recording.checked is None:
        return Guessed(recording, [], recording)
    sure = in_gaps([each for each in proposals if each.label in labels and (each.confidence or 0) >= SURE], recording)
    sure = still_open(sure, recording)
    return Guessed(recording, sure, replace(recording, segments=in_order(recording.segments + sure)))


def _middle_half(event: Segment) -> tuple[float, float]:
    """Where its centre may lie. Were all of it unknown, too little would be left to hold false finds back."""
    return event.start + event.duration / 4, event.end - event.duration / 4
