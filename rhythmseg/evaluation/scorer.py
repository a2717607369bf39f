"""The one scorer, for a detector on recordings and for one annotation against another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from rhythmseg.corpus.recording import Recording
from rhythmseg.detector import Detector
from rhythmseg.evaluation.comparison import FAMILIES, Comparison, compare_detector, labels_to_score
from rhythmseg.evaluation.tally import Scores, Tally
from rhythmseg.progress import progress

Item = TypeVar("Item")


class Processes:
    """How work is shared out. This is one process by itself; training has a subclass for several."""

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This process's items. Each goes to exactly one process, and a share may be empty."""
        return items

    def gather(self, items: list[Item]) -> list[Item]:
        """The items of all processes, in each process."""
        return items


ONE_PROCESS = Processes()


@dataclass(frozen=True)
class Scored:
    """One recording's tally for each family of scores."""

    recording: Recording
    tallies: dict[str, Tally]

    @staticmethod
    def of(recording: Recording, comparison: Comparison, classes: int) -> "Scored":
        tallies = {family: FAMILIES[family](*sides, classes=classes) for family, sides in comparison.items()}
        return Scored(recording, tallies)


@dataclass
class Scorer:
    """Keeps each recording's counts, so that any set of them can be pooled.

    Args:
        labels: The classes of both sides.
        scored: The recordings so far.
    """

    labels: list[str]
    scored: list[Scored] = field(default_factory=list)

    def add(self, recording: Recording, comparison: Comparison) -> None:
        self.scored.append(Scored.of(recording, comparison, len(self.labels)))

    def gather(self, processes: Processes) -> None:
        """In a fixed order, so that the sums do not depend on the number of processes."""
        everything = processes.gather(self.scored)
        self.scored = sorted(everything, key=lambda each: (each.recording.name, each.recording.start))

    def tally(self, family: str) -> Any:
        """Pooled over the recordings, or None if that family was not scored."""
        tallies = [each.tallies[family] for each in self.scored if family in each.tallies]
        return type(tallies[0]).pooled(tallies) if tallies else None

    def scores(self) -> Scores:
        scores: Scores = {}
        for family in FAMILIES:
            if tally := self.tally(family):
                scores |= tally.scores(self.labels)
        return scores


def evaluate(detector: Detector, recordings: Sequence[Recording], processes: Processes = ONE_PROCESS) -> Scorer:
    scorer = Scorer(labels_to_score(detector.labels, recordings))
    for recording in progress(processes.share(recordings), "Scoring", unit="file"):
        scorer.add(recording, compare_detector(detector, recording, scorer.labels))
    scorer.gather(processes)
    return scorer
