"""Whether confidences mean what they say: of all that is found with 0.8, four fifths should be right."""

from typing import NamedTuple

import numpy as np

from rhythmseg.evaluation.tally import Scores

BINS = 10


class Verdicts(NamedTuple):
    """A row for each find. An event counts once, and a piece of a section by its seconds."""

    confidence: np.ndarray
    is_right: np.ndarray
    amount: np.ndarray


def binned(verdicts: Verdicts) -> np.ndarray:
    """For each tenth of the confidence scale: the amount found, the amount expected to be right, and that which was."""
    confidence, is_right, amount = verdicts
    if (confidence == 1).all():  # As for labels that have no confidences.
        return np.zeros((3, BINS))
    bins = (confidence * BINS).astype(int).clip(0, BINS - 1)
    return np.array([np.bincount(bins, amount * each, BINS) for each in (1, confidence, is_right)], float)


def calibration_scores(bins: np.ndarray) -> Scores:
    """The expected calibration error is the mean gap between confidence and the share that is right."""
    found, expected, right = bins
    if not found.any():
        return {}
    # Rounded, so that the order in which finds were added up does not show.
    return {"calibration_error": round(float(np.abs(expected - right).sum() / found.sum()), 9)}
