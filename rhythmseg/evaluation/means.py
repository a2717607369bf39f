"""Scores over whole recordings. Counts are pooled, then averaged over the classes that the reference has."""

import numpy as np

Scores = dict[str, float | None]  # None is a score that does not exist, as for a class that is absent.


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where nothing is below the line."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)


def by_class(name: str, values: np.ndarray, labels: list[str], present: np.ndarray) -> Scores:
    """The mean over the classes that are present, then each class."""
    mean = float(values[present].mean()) if present.any() else None
    return {name: mean} | {
        f"{name}/{label}": float(values[at]) if present[at] else None for at, label in enumerate(labels)
    }


def unexpected(name: str, amounts: np.ndarray, labels: list[str], present: np.ndarray) -> Scores:
    """Predictions of classes that the reference lacks. No mean over classes holds them, so they are shown apart."""
    each = {f"{name}/{labels[at]}": amounts[at].item() for at in np.flatnonzero(~present & (amounts > 0))}
    return {name: amounts[~present].sum().item(), **each}
