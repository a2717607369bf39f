"""From a detector's own scores to the chance of being right."""

import numpy as np

from rhythmseg.timeline.timing import DECIMALS

SUREST = 1 - 1e-6
RAW_SHARE = 0.005  # A little of the score itself, so that rounding never ties what the detector had told apart.
LEAST_SLOPE = 0.05  # A higher score never gets a lower confidence.
NEWTON_STEPS = 100
LONGEST_STEP = 0.5


def log_odds(chance: np.ndarray) -> np.ndarray:
    chance = np.clip(chance, 1 - SUREST, SUREST, dtype=float)
    return np.log(chance / (1 - chance))


def logistic(values: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(values / 2)) / 2


def calibrated(scores: np.ndarray, slope: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Platt scaling: a straight line through the log odds. A slope of 1 and a shift of 0 change nothing."""
    if (slope == 1).all() and (shift == 0).all():
        return scores
    chance = logistic(slope * log_odds(scores) + shift)
    return ((1 - RAW_SHARE) * chance + RAW_SHARE * scores).round(DECIMALS)


def fit_line(scores: np.ndarray, right: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The slope and shift under which what was `right` is likeliest. It may be a share, from 0 to 1.

    Both have a standard normal prior around changing nothing, so a few finds move them only a little.
    """
    inputs = np.column_stack([log_odds(scores), np.ones(len(scores))])
    unchanged = np.array([1.0, 0.0])
    line = unchanged.copy()
    for _ in range(NEWTON_STEPS):
        chance = logistic(inputs @ line)
        gradient = inputs.T @ (weights * (chance - right)) + line - unchanged
        curvature = (inputs.T * weights * chance * (1 - chance)) @ inputs + np.eye(2)
        step = np.linalg.solve(curvature, gradient)
        if line[0] - step[0] < LEAST_SLOPE:  # Only the shift is free from here.
            step = np.array([line[0] - LEAST_SLOPE, gradient[1] / curvature[1, 1]])
        # Full steps overshoot where the scores are far too sure.
        line -= step * min(1, LONGEST_STEP / max(np.abs(inputs @ step).sum() / max(1, len(inputs)), 1e-9))
        if np.abs(step).max() < 1e-6:
            break
    return round(float(line[0]), DECIMALS), round(float(line[1]), DECIMALS)
