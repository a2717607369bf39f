"""Which of many recordings share their sound with one more, found by an index and not by trying every pair."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rhythmseg.audio.fingerprint import FIRM_BITS, FRAME_SECONDS, SILENT, WEAK_BITS, Fingerprint, Sketch

# Twins, once lined up, overlap. The least overlap follows the seconds of sound in the shorter of the two.
SHORTER_SECONDS, LEAST_OVERLAP = (0.6, 4, 10, 120), (0.5, 3.2, 6, 30)
# They agree over nearly all of the overlap or, since a copy may have been edited, for this long without a break.
SHARE_THAT_AGREES, ENOUGH_SECONDS = 0.9, 30
# The share of firm bits that may differ in a stretch of so many seconds. Two performances that were rendered with
# the same samples can sound alike for a few seconds, so a short stretch must agree more closely.
ERROR_SECONDS, MOST_ERRORS = (0.5, 2, 5, 10, 30), (0.02, 0.06, 0.075, 0.085, 0.125)

SHORT_SECONDS = 60  # A shorter recording has few words, so more spellings of each are looked up.
WEAK_BITS_WHEN_LONG = 2
NEIGHBOURS = np.arange(-4, 5)
MOST_ERRORS_NEARBY = 0.2
# These limits keep the time linear where many recordings hold the same sounds.
MOST_PLACES_OF_A_WORD, MOST_SHIFTS_OF_A_PAIR, MOST_FAILED_TRIALS = 32, 4, 64
ONES_IN = np.unpackbits(np.arange(2**16, dtype=np.uint16).view(np.uint8)).reshape(-1, 16).sum(axis=1, dtype=np.uint8)


class SoundIndex:
    """Finds the twins of a recording among `sketches`, which it names by their places in that list."""

    def __init__(self, sketches: Sequence[Sketch]) -> None:
        self.sketches = sketches
        self.words = np.concatenate([np.zeros(0, np.uint32), *(sketch.words for sketch in sketches)])
        self.starts = np.cumsum([0, *(len(sketch.words) for sketch in sketches)])
        self.steps = np.array([sketch.step for sketch in sketches], int)
        sounding = np.flatnonzero(self.words != SILENT)
        self.places = sounding[self.words[sounding].argsort(kind="stable")]
        self.sorted_words = self.words[self.places]
        # Nearly all look-ups find nothing, and this table says so faster than a search.
        self.hash_bits = min(28, len(sounding).bit_length() + 4)
        self.may_hold = np.zeros(2**self.hash_bits, bool)
        self.may_hold[self._hashed(self.sorted_words)] = True

    def twins_of(self, fingerprint: Fingerprint, itself: int | None = None) -> set[int]:
        """`itself` is the recording's own place in the index, if it has one."""
        seconds = np.count_nonzero(fingerprint.words) * FRAME_SECONDS
        twins: set[int] = set()
        failures: Counter[int] = Counter()
        for number, shift in self._candidates(fingerprint, seconds, itself):
            if number in twins or failures[number] == MOST_SHIFTS_OF_A_PAIR:
                continue
            if _share_a_stretch(fingerprint, seconds, self.sketches[number], shift):
                twins.add(number)
                continue
            failures[number] += 1
            if failures.total() == MOST_FAILED_TRIALS:
                break
        return twins

    def _candidates(self, fingerprint: Fingerprint, seconds: float, itself: int | None) -> list[tuple[int, int]]:
        """Sketches, each with the frame of the fingerprint at which it would start; the likeliest first."""
        frames, places = self._look_up(fingerprint, WEAK_BITS if seconds < SHORT_SECONDS else WEAK_BITS_WHEN_LONG)
        numbers = self.starts.searchsorted(places, "right") - 1
        is_other = numbers != itself
        frames, places, numbers = frames[is_other], places[is_other], numbers[is_other]

        # Most words agree by chance, and then the words around them do not.
        near_frames = frames[:, None] + NEIGHBOURS * self.steps[numbers, None]
        near_places = places[:, None] + NEIGHBOURS
        is_inside = (near_frames >= 0) & (near_frames < len(fingerprint.words))
        is_inside &= (near_places >= self.starts[numbers, None]) & (near_places < self.starts[numbers + 1, None])
        errors = _errors(fingerprint, near_frames * is_inside, self.words[near_places * is_inside])
        is_likely = np.mean(errors, axis=1, where=is_inside) <= MOST_ERRORS_NEARBY

        shifts = frames - (places - self.starts[numbers]) * self.steps[numbers]
        votes = Counter(zip(numbers[is_likely].tolist(), shifts[is_likely].tolist()))
        return [candidate for candidate, _ in votes.most_common()]

    def _look_up(self, fingerprint: Fingerprint, weak_bits: int) -> tuple[np.ndarray, np.ndarray]:
        """Frames, and the places in the index that hold the same word but for its weakest bits."""
        frames = np.flatnonzero(fingerprint.words != SILENT)
        spellings = fingerprint.words[frames][None]
        for bit in fingerprint.weakest[frames, :weak_bits].T:
            spellings = np.concatenate([spellings, spellings ^ (np.uint32(1) << bit.astype(np.uint32))])
        spellings = spellings.ravel()
        possible = np.flatnonzero(self.may_hold[self._hashed(spellings)])
        first = self.sorted_words.searchsorted(spellings[possible], "left")
        last = self.sorted_words.searchsorted(spellings[possible], "right")
        counts = np.minimum(last - first, MOST_PLACES_OF_A_WORD)
        ranks = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        return np.repeat(frames[possible % len(frames)], counts), self.places[np.repeat(first, counts) + ranks]

    def _hashed(self, words: np.ndarray) -> np.ndarray:
        return (words * np.uint32(2654435761)) >> np.uint32(32 - self.hash_bits)  # Knuth's multiplicative hash.


def _share_a_stretch(fingerprint: Fingerprint, seconds: float, sketch: Sketch, shift: int) -> bool:
    word_seconds = sketch.step * FRAME_SECONDS
    places = np.flatnonzero(sketch.words != SILENT)
    shorter = min(seconds, len(places) * word_seconds)
    frames = shift + places * sketch.step
    is_inside = (frames >= 0) & (frames < len(fingerprint.words))
    frames, places = frames[is_inside], places[is_inside]
    errors = _errors(fingerprint, frames, sketch.words[places])[fingerprint.words[frames] != SILENT]
    overlap = len(errors) * word_seconds
    if overlap < np.interp(shorter, SHORTER_SECONDS, LEAST_OVERLAP):
        return False

    stretch = min(SHARE_THAT_AGREES * overlap, ENOUGH_SECONDS)
    length = round(stretch / word_seconds)
    totals = np.concatenate([[0], errors.cumsum()])
    fewest_errors = (totals[length:] - totals[:-length]).min() / length
    return bool(fewest_errors <= np.interp(stretch, ERROR_SECONDS, MOST_ERRORS))


def _errors(fingerprint: Fingerprint, frames: np.ndarray, words: np.ndarray) -> np.ndarray:
    """For each of the frames, the share of its firm bits that differ from the word's."""
    differing = (fingerprint.words[frames] ^ words) & fingerprint.firm[frames]
    return (ONES_IN[differing & 0xFFFF] + ONES_IN[differing >> 16]) / FIRM_BITS
