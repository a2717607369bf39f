"""Many labelled intervals as arrays, and how they overlap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rhythmseg.timeline.segments import Segment

UNLABELLED = -1
LONGEST_GAP = 1.0  # Nobody knows when a change came within a longer unlabelled stretch.


@dataclass(frozen=True)
class Intervals:
    """Columns of equal length. `label` indexes a list of names that is kept elsewhere."""

    start: np.ndarray
    end: np.ndarray
    label: np.ndarray
    confidence: np.ndarray

    @staticmethod
    def of(segments: Sequence[Segment], labels: Sequence[str]) -> Intervals:
        index = {label: number for number, label in enumerate(labels)}
        return Intervals(
            np.array([segment.start for segment in segments], np.float64),
            np.array([segment.end for segment in segments], np.float64),
            np.array([index[segment.label] for segment in segments], np.int64),
            np.array([1.0 if segment.confidence is None else segment.confidence for segment in segments], np.float64),
        )

    @staticmethod
    def unnamed(segments: Sequence[Segment]) -> Intervals:
        """For when only the times matter."""
        return Intervals.of(segments, sorted({segment.label for segment in segments}))

    @staticmethod
    def join(parts: Sequence[Intervals]) -> Intervals:
        return Intervals(*(np.concatenate(column) for column in zip(*(part.columns for part in parts))))

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.start, self.end, self.label, self.confidence

    @property
    def centre(self) -> np.ndarray:
        return (self.start + self.end) / 2

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: np.ndarray) -> Intervals:
        return Intervals(*(column[rows] for column in self.columns))

    def clipped(self, start: float, end: float) -> Intervals:
        clipped = Intervals(self.start.clip(start, end), self.end.clip(start, end), self.label, self.confidence)
        return clipped[clipped.end > clipped.start]

    def near(self, start: float, seconds: float) -> Intervals:
        """Those that reach into a stretch, whole, with times counted from its start."""
        near = self[(self.end > start) & (self.start < start + seconds)]
        return Intervals(near.start - start, near.end - start, near.label, near.confidence)

    def renamed(self, labels: Sequence[str], new_names: dict[str, str | None]) -> Intervals:
        """With some of the labels changed to others of them. Those whose new name is None are left out."""
        names = [new_names.get(label, label) for label in labels]
        numbers = np.array([UNLABELLED if name is None else labels.index(name) for name in names])
        renamed = Intervals(self.start, self.end, numbers[self.label], self.confidence)
        return renamed[renamed.label != UNLABELLED]

    def played_at(self, rate: float) -> Intervals:
        """With the times that they have when the audio is played that many times as fast."""
        return Intervals(self.start / rate, self.end / rate, self.label, self.confidence)

    def centred_in(self, start: float, end: float) -> Intervals:
        return self[(start <= self.centre) & (self.centre < end)]

    def in_order(self) -> Intervals:
        return self[np.lexsort((self.label, self.end, self.start))]

    def segments(self, labels: Sequence[str]) -> list[Segment]:
        rows = zip(*(column.tolist() for column in self.in_order().columns))
        return [Segment(start, end, labels[label], confidence) for start, end, label, confidence in rows]

    def label_at(self, times: np.ndarray) -> np.ndarray:
        """The label at each of the sorted `times`. Where sections overlap, the one that starts later counts."""
        labels = np.full(len(times), UNLABELLED)
        ordered = self[np.lexsort((-self.end, self.start))]
        for first, last, label in zip(
            times.searchsorted(ordered.start), times.searchsorted(ordered.end), ordered.label
        ):
            labels[first:last] = label
        return labels

    def active_at(self, times: np.ndarray, classes: int) -> np.ndarray:
        """Whether each class sounds at each of the sorted `times`, as (times, classes)."""
        changes = np.zeros((len(times) + 1, classes), np.int32)
        np.add.at(changes, (times.searchsorted(self.start), self.label), 1)
        np.add.at(changes, (times.searchsorted(self.end), self.label), -1)
        return changes.cumsum(0, dtype=np.int32)[:-1] > 0

    def median_lengths(self) -> dict[int, float]:
        """For each class that is present."""
        lengths = self.end - self.start
        return {label: float(np.median(lengths[self.label == label])) for label in np.unique(self.label).tolist()}

    def end_to_end(self, span: float) -> Intervals:
        """Each class on its own stretch of one time line, so that only equal labels can overlap."""
        return Intervals(self.start + self.label * span, self.end + self.label * span, self.label, self.confidence)


def cut_together(
    *layers: Intervals, more_edges: Sequence[float] = ()
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The timeline cut wherever any layer has an edge: each piece's start and end, and each layer's label in it."""
    edges = np.unique(np.concatenate([more_edges, *(times for layer in layers for times in (layer.start, layer.end))]))
    start, end = edges[:-1], edges[1:]
    return start, end, [layer.label_at(start) for layer in layers]


def changes_of_label(start: np.ndarray, end: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The times at which the label changes from one piece to the next. Across a short gap, that is its middle."""
    gaps = start[1:] - end[:-1]
    middles = (end[:-1] + start[1:]) / 2
    return middles[(np.diff(labels) != 0) & (gaps <= LONGEST_GAP)]


def iou(start_a: np.ndarray, end_a: np.ndarray, start_b: np.ndarray, end_b: np.ndarray) -> np.ndarray:
    shared = (np.minimum(end_a, end_b) - np.maximum(start_a, start_b)).clip(0)
    # Rounded, so that an overlap of exactly one half does not depend on the last bit of a subtraction.
    return (shared / (np.maximum(end_a, end_b) - np.minimum(start_a, start_b))).round(9)


def overlaps(a: Intervals, b: Intervals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of `a`, rows of `b` and IoU for each overlapping pair with one label. Time grows with the pairs found."""
    span = max(a.end.max(initial=0), b.end.max(initial=0)) + 1
    spread_a, spread_b = a.end_to_end(span), b.end_to_end(span)
    outer_a, inner_b = _starts_within(spread_a, spread_b, ties=True)
    outer_b, inner_a = _starts_within(spread_b, spread_a, ties=False)
    rows_a, rows_b = np.concatenate([outer_a, inner_a]), np.concatenate([inner_b, outer_b])
    return rows_a, rows_b, iou(a.start[rows_a], a.end[rows_a], b.start[rows_b], b.end[rows_b])


def _starts_within(outer: Intervals, inner: Intervals, ties: bool) -> tuple[np.ndarray, np.ndarray]:
    order = inner.start.argsort()
    starts = inner.start[order]
    first = starts.searchsorted(outer.start, "left" if ties else "right")
    counts = (starts.searchsorted(outer.end) - first).clip(0)
    offsets = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.repeat(np.arange(len(outer)), counts), order[np.repeat(first, counts) + offsets]
