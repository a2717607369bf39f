"""The queue: which proposals are still open, and which of them would teach the model most."""

from collections import Counter

import numpy as np

from rhythmseg.corpus.recording import ALL_LABELS, Recording
from rhythmseg.timeline.intervals import Intervals, overlaps
from rhythmseg.timeline.segments import Segment

SAME_PLACE = 0.5  # The share of two stretches that they must have in common.
MOST_TELLING = 0.6  # The confidence at which an answer teaches most. An acceptance teaches more than a rejection.
ELSEWHERE = 0.3  # The worth of a proposal outside its label's home recording.
HELD_OUT = ("val", "test")
PASSAGE_LENGTHS = 8  # A passage is this many times as long as its label's typical proposal.


def queue(proposals: dict[str, list[Segment]], recordings: list[Recording]) -> list[tuple[str, Segment]]:
    """The proposals that nobody has settled, each with its recording's name. The most instructive comes first."""
    by_name = {recording.name: recording for recording in recordings}
    names = sorted(proposals)
    unsettled = [still_open(proposals[name], by_name.get(name)) for name in names]
    items = [(name, segment) for name, segments in zip(names, unsettled) for segment in segments]
    if not items:
        return []
    labels = sorted({segment.label for _, segment in items})
    found = Intervals.of([segment for _, segment in items], labels)
    file = np.repeat(np.arange(len(names)), [len(segments) for segments in unsettled])

    worth = _doubt(found.confidence)
    # Other performances repeat the questions of the first, and the model carries the answers over to them.
    homes = _home_files(found, file, labels, [by_name.get(name) for name in names])
    worth[file != homes[found.label]] *= ELSEWHERE
    # Neighbours are likely to be repeats too. And the labels take turns, since each counts alike in a score.
    worth /= np.sqrt(1 + _ranks(worth, file, found.label, _passages(found)))
    worth /= np.sqrt(1 + _ranks(worth, found.label) + _decisions(labels, recordings)[found.label])

    is_held_out = np.array([name in by_name and by_name[name].split in HELD_OUT for name in names])
    return [items[row] for row in np.lexsort((-worth, is_held_out[file])).tolist()]


def still_open(proposals: list[Segment], recording: Recording | None) -> list[Segment]:
    """Those that are not accepted, not rejected, and not in time that is checked for their label."""
    if recording is None or not proposals:
        return proposals
    labels = sorted({segment.label for segment in [*proposals, *recording.segments, *recording.rejected]})
    found = Intervals.of(proposals, labels)
    is_open = (recording.start <= found.centre) & (found.centre < recording.end)
    if recording.checked != []:
        is_open[recording.counted(found, labels)[0]] = False

    # A person may have moved the edges of what they accepted.
    accepted = Intervals.of(recording.segments, labels)
    rows, partners, _ = overlaps(found, accepted)
    ours, theirs = found[rows], accepted[partners]
    shared = np.minimum(ours.end, theirs.end) - np.maximum(ours.start, theirs.start)
    shorter = np.minimum(ours.end - ours.start, theirs.end - theirs.start)
    is_open[rows[shared >= SAME_PLACE * shorter]] = False

    rejected = [row for row in recording.rejected if row.label != ALL_LABELS]
    for row in recording.rejected:
        if row.label == ALL_LABELS:
            rejected += [Segment(row.start, row.end, label) for label in labels]
    rows, _, iou = overlaps(found, Intervals.of(rejected, labels))
    is_open[rows[iou >= SAME_PLACE]] = False
    return [proposals[row] for row in np.flatnonzero(is_open).tolist()]


def _doubt(confidence: np.ndarray) -> np.ndarray:
    """1 where an answer teaches most, and nearly 0 where the model is sure either way."""
    return np.interp(confidence, (0, MOST_TELLING, 1), (0.01, 1, 0.01))


def _home_files(
    found: Intervals, file: np.ndarray, labels: list[str], recordings: list[Recording | None]
) -> np.ndarray:
    """For each label, the recording in which it has been accepted most often, or else is surest to occur."""
    claims = np.zeros((len(recordings), len(labels)))
    np.maximum.at(claims, (file, found.label), found.confidence)
    for number, recording in enumerate(recordings):
        if recording and recording.split not in HELD_OUT:
            accepted = Counter(segment.label for segment in recording.segments)
            has_proposals = claims[number] > 0
            claims[number] += has_proposals * np.array([accepted[label] for label in labels])
    return claims.argmax(0)


def _passages(found: Intervals) -> np.ndarray:
    """The number of the passage of its recording that each proposal lies in."""
    lengths = found.median_lengths()
    typical = np.array([lengths[label] for label in range(len(lengths))])
    return found.centre // (PASSAGE_LENGTHS * typical[found.label].clip(min=0.001))


def _decisions(labels: list[str], recordings: list[Recording]) -> np.ndarray:
    counts = Counter(row.label for recording in recordings for row in [*recording.segments, *recording.rejected])
    return np.array([counts[label] for label in labels])


def _ranks(worth: np.ndarray, *groups: np.ndarray) -> np.ndarray:
    """For each proposal, how many are worth more among those that share all its groups."""
    order = np.lexsort((-worth, *groups))
    starts_group = np.any([np.diff(group[order], prepend=-1) != 0 for group in groups], axis=0)
    places = np.arange(len(order))
    ranks = np.empty_like(places)
    ranks[order] = places - np.maximum.accumulate(np.where(starts_group, places, 0))
    return ranks
