"""Silence holds no event, whatever a network makes of it, unless the user has labelled silence as one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rhythmseg.corpus.recording import Recording, labelled_by_class
from rhythmseg.timeline.evidence import Evidence, Frames
from rhythmseg.timeline.stretches import Stretches
from rhythmseg.timeline.timing import Grid, samples_in

LOUDEST = 3 / 2**15  # Three steps of 16-bit audio, which allows for dither.
PIECE_SECONDS = 0.01
LONGEST_REST = 1.0  # Seconds. A run of active frames may bridge a shorter silence, as a motif does a rest.
LABELS_HEARD = 20  # Of each class, spread over the corpus.
SECONDS_HEARD = 2  # From the middle of each.


class Silence:
    """Notes where a stream of audio is silent, while it passes by."""

    def __init__(self, sample_rate: int) -> None:
        self.grid = Grid(sample_rate, max(1, samples_in(PIECE_SECONDS, sample_rate)))
        self.is_silent: list[np.ndarray] = []  # For each piece of one hop.

    def passing(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        left_over = np.zeros(0, bool)
        for block in blocks:
            is_quiet = np.append(left_over, np.abs(block) <= LOUDEST)
            whole = len(is_quiet) - len(is_quiet) % self.grid.hop
            self.is_silent.append(np.asarray(is_quiet[:whole].reshape(-1, self.grid.hop).all(1)))
            left_over = is_quiet[whole:]
            yield block
        self.is_silent.append(np.array([left_over.all()]))

    def stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and end of each silence, in seconds."""
        switches = np.flatnonzero(np.diff(np.concatenate(self.is_silent), prepend=False, append=False))
        return self.grid.seconds(switches[::2]), self.grid.seconds(switches[1::2])

    def cleared(self, evidence: Evidence, is_audible: np.ndarray) -> Evidence:
        """Without what lies in silence, for the classes that are audible."""
        start, end = self.stretches()
        if not len(start) or not is_audible.any():
            return evidence
        if isinstance(evidence, Frames):
            is_no_rest = end - start >= min(LONGEST_REST, evidence.duration)
            in_silence = Stretches.of(zip(start[is_no_rest], end[is_no_rest])).hold(evidence.times)
            return replace(evidence, probabilities=evidence.probabilities * ~np.outer(in_silence, is_audible))
        latest_silence = start.searchsorted(evidence.start, "right") - 1
        in_silence = (latest_silence >= 0) & (evidence.end <= end[latest_silence])
        return evidence.kept(~(in_silence & is_audible[evidence.label]))


def audible_labels(recordings: Sequence[Recording]) -> list[str]:
    """The classes whose labels have sound in them, bar a few slips."""
    audible = []
    for label, labelled in sorted(labelled_by_class(recordings).items()):
        heard = labelled[:: -(-len(labelled) // LABELS_HEARD)]
        silent = [_is_silent(recording, segment.start, segment.end) for recording, segment in heard]
        if np.mean(silent) < 0.25:
            audible.append(label)
    return audible


def _is_silent(recording: Recording, start: float, end: float) -> bool:
    """Its middle half, since the edges of a labelled pause often hold a little of the sound around it."""
    rate = recording.audio.sample_rate
    assert rate
    seconds = min((end - start) / 2, SECONDS_HEARD)
    samples = recording.audio.read(samples_in((start + end - seconds) / 2, rate), samples_in(seconds, rate))
    return bool((np.abs(samples) <= LOUDEST).all())
