"""What a test score is a score of: new performers, new pieces, or only new recordings."""

from collections.abc import Sequence
from dataclasses import dataclass

from rhythmseg.corpus.labels import plain_spelling
from rhythmseg.corpus.recording import Recording
from rhythmseg.detector.history import History
from rhythmseg.errors import some
from rhythmseg.evaluation import uncertainty

GROUPS = ("performer", "piece")
UNTESTED = [
    "This run has no test score, because no checked audio was held out for one.",
    "For a score, label another recording, and run `rhythmseg test RUN data.root=ITS-FOLDER`.",
]


@dataclass(frozen=True)
class Scope:
    """How some test recordings relate to those that a detector learnt from.

    Args:
        new: The groups, of performer and piece, in which every test recording is new.
        shared: For the other groups, the names that both sides have.
        shares_files: Whether other stretches of the test recordings were learnt from.
        unit: What the score would vary with, if the test were made again: performer, piece or recording.
        units: How many of those were tested.
    """

    new: list[str]
    shared: dict[str, list[str]]
    shares_files: bool
    unit: str
    units: int

    @staticmethod
    def of(history: History, tested: Sequence[Recording]) -> "Scope":
        learnt = [known for known in history.recordings if known.split != "test"]
        new, shared = [], {}
        counts = {"recording": len({recording.name for recording in tested})}
        for group in GROUPS:
            tested_names = {getattr(recording, group) for recording in tested}
            learnt_names = {getattr(known, group) for known in learnt}
            learnt_spellings = set(map(plain_spelling, learnt_names))
            on_both_sides = {name for name in tested_names if name and plain_spelling(name) in learnt_spellings}
            if on_both_sides:
                shared[group] = sorted(on_both_sides)
            elif "" not in tested_names:
                counts[group] = len(tested_names)
                if "" not in learnt_names:  # Or else a nameless one might be the same.
                    new.append(group)
        learnt_sounds = {known.digest for known in learnt}
        shares_files = any(recording.audio.digest in learnt_sounds for recording in tested)
        # If both performers and pieces are new, the fewer of them set the uncertainty.
        unit = min([*(group for group in GROUPS if group in counts), "recording"], key=counts.__getitem__)
        return Scope(new, shared, shares_files, unit, counts[unit])

    @property
    def headline(self) -> str:
        if self.shares_files:
            return "other stretches of recordings that the model has met, and not of new recordings"
        if self.new:
            return " and ".join(f"new {group}s" for group in self.new)
        return "new recordings only"

    def sentences(self) -> list[str]:
        sentences = [f"The test scores are scores of {self.headline}."]
        for group in GROUPS:
            if group in self.shared:
                names = some(self.shared[group])
                sentences.append(f"They may not hold for new {group}s: the model has met the test {group}s {names}.")
        unnamed = [f"{group}s" for group in GROUPS if group not in self.new and group not in self.shared]
        if unnamed and not self.shares_files:
            sentences.append(f"Whether the {' and '.join(unnamed)} are new is not known; recordings.csv can name them.")
        if self.units < uncertainty.FEWEST_UNITS:
            needed = f"{uncertainty.FEWEST_UNITS} test {self.unit}s"
            sentences.append(f"They have no intervals, which need {needed} and here have {self.units}.")
        else:
            sentences.append(f"The intervals allow for the choice of these {self.units} {self.unit}s, not of the seed.")
        return sentences
