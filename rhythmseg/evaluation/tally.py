"""Counts that add up over recordings, and the means over classes that every score takes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

Scores = dict[str, Any]  # None is a score that does not exist, as for a class that is absent.


@dataclass(frozen=True)
class Tally(ABC):
    """All that some scores need of one recording or of many. Each field is an array."""

    listed: ClassVar[tuple[str, ...]] = ()  # The fields that hold a row for each item. The rest are sums.

    @classmethod
    def pooled(cls, tallies: Sequence[Self]) -> Self:
        values = {}
        for field in fields(cls):
            parts = [getattr(tally, field.name) for tally in tallies]
            values[field.name] = np.concatenate(parts) if field.name in cls.listed else np.sum(parts, 0)
        return cls(**values)

    @abstractmethod
    def scores(self, labels: list[str]) -> Scores: ...


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where nothing is below the line."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)


def by_class(name: str, values: np.ndarray, labels: list[str], counted: np.ndarray) -> Scores:
    """The mean over the classes that are counted, then each class."""
    scores: Scores = {name: float(values[counted].mean()) if counted.any() else None}
    for label, value, is_counted in zip(labels, values.tolist(), counted):
        scores[f"{name}/{label}"] = value if is_counted else None
    return scores


def unexpected(name: str, found: np.ndarray, labels: list[str], true: np.ndarray) -> Scores:
    """How much was found of the classes that the reference lacks."""
    scores: Scores = {name: found[true == 0].sum().item()}
    for label in np.flatnonzero((true == 0) & (found > 0)):
        scores[f"{name}/{labels[label]}"] = found[label].item()
    return scores
