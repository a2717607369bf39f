"""Scores for one label on each clip."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rhythmseg.evaluation.tally import Scores, Tally, by_class, ratio, unexpected
from rhythmseg.timeline.segments import Segment


@dataclass(frozen=True)
class ClipTally(Tally):
    clips: np.ndarray  # Rows of the true class, then the probabilities.

    listed = ("clips",)

    @property
    def true_classes(self) -> np.ndarray:
        return self.clips[:, 0].astype(int)

    @property
    def probabilities(self) -> np.ndarray:
        return self.clips[:, 1:]

    def confusion(self) -> np.ndarray:
        """True class by predicted class."""
        classes = self.probabilities.shape[1]
        counts = np.zeros((classes, classes), int)
        np.add.at(counts, (self.true_classes, self.probabilities.argmax(1)), 1)
        return counts

    def scores(self, labels: list[str]) -> Scores:
        confusion = self.confusion()
        right, true, found = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
        can_be_ranked = (true > 0) & (true < true.sum())
        areas = np.zeros(len(labels))
        for label in np.flatnonzero(can_be_ranked):
            areas[label] = roc_auc(self.probabilities[:, label], self.true_classes == label)
        scores: Scores = {"accuracy": float(right.sum() / true.sum()) if true.any() else None}
        scores |= by_class("clip_f1", ratio(2 * right, true + found), labels, true + found > 0)
        scores |= by_class("roc_auc", areas, labels, can_be_ranked)
        return scores | unexpected("unexpected_clips", found, labels, true)


def tally_clips(probabilities: np.ndarray, true_classes: np.ndarray, *, classes: int) -> ClipTally:
    """`probabilities` has a row for each clip. Classes that the model does not know have no column."""
    clips = np.zeros((len(true_classes), 1 + classes), np.float32)
    clips[:, 0] = true_classes
    clips[:, 1 : 1 + probabilities.shape[1]] = probabilities
    return ClipTally(clips)


def roc_auc(probabilities: np.ndarray, is_positive: np.ndarray) -> float:
    """The chance that a positive clip outranks a negative one. A tie counts half."""
    positives, negatives = probabilities[is_positive], np.sort(probabilities[~is_positive])
    outranked = (negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")) / 2
    return float(outranked.mean() / len(negatives))


def cut_clips(sections: list[Segment], seconds: float) -> Iterator[Segment]:
    """Each section as clips of `seconds` from its start. What is left over is dropped, unless it is all there is."""
    for section in sections:
        whole_clips = int(section.duration / seconds + 1e-6)
        for number in range(max(1, whole_clips)):
            start = section.start + number * seconds
            yield Segment(start, min(start + seconds, section.end), section.label)
