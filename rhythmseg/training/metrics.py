"""Our scores as torchmetrics. They count with the plain functions that `rhythmseg score` uses."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import torch
from torch import distributed
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from rhythmseg.errors import InputError, some
from rhythmseg.evaluation.clips import tally_clips
from rhythmseg.evaluation.events import tally_events, tally_ranking
from rhythmseg.evaluation.sections import tally_sections
from rhythmseg.evaluation.tally import Tally
from rhythmseg.timeline.evidence import Frames
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment

Segments = Sequence[Segment] | Intervals


class TallyMetric(Metric):
    """Has a state for each field of a tally. `compute` gives a tensor for each score that exists.

    The states stay on the CPU, where they are counted. They need float64, which Apple's GPU lacks.

    Args:
        labels: The classes.
        options: Those of any torchmetrics `Metric`.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, labels: Sequence[str], **options: Any) -> None:
        super().__init__(**{"dist_sync_fn": _gather} | options)
        self.labels = list(labels)
        self.empty = self.tally(*self.nothing())
        for field in fields(self.empty):
            if field.name in self.empty.listed:
                self.add_state(field.name, [], dist_reduce_fx="cat")
            else:
                self.add_state(field.name, torch.from_numpy(getattr(self.empty, field.name)).clone(), "sum")

    def _apply(self, *_: Any, **__: Any) -> Self:
        """Every `to` of a module that holds this metric comes here."""
        return self

    def tally(self, *sides: Any) -> Tally:
        raise NotImplementedError

    def nothing(self) -> tuple[Any, ...]:
        """Arguments for `update` that add nothing."""
        return [], []

    def add(self, tally: Tally) -> None:
        for field in fields(tally):
            values = torch.from_numpy(getattr(tally, field.name))
            if field.name in tally.listed:
                # Flat, since that is how torchmetrics sends the list of a process that has had no data.
                getattr(self, field.name).append(values.flatten())
            else:
                setattr(self, field.name, getattr(self, field.name) + values)

    def compute(self) -> dict[str, torch.Tensor]:
        values = {}
        for field in fields(self.empty):
            state, empty = getattr(self, field.name), getattr(self.empty, field.name)
            if field.name not in self.empty.listed:
                values[field.name] = state.cpu().numpy()
            elif len(state):
                values[field.name] = dim_zero_cat(state).cpu().numpy().reshape(-1, empty.shape[1])
            else:
                values[field.name] = empty
        scores = type(self.empty)(**values).scores(self.labels)
        return {name: torch.tensor(np.array(score)) for name, score in scores.items() if score is not None}

    def as_intervals(self, segments: Segments) -> Intervals:
        if isinstance(segments, Intervals):
            return segments
        if unknown := sorted({segment.label for segment in segments} - set(self.labels)):
            raise InputError(f"the labels {some(unknown)} are not among those that this metric was made with.")
        return Intervals.of(segments, self.labels)


def _gather(state: torch.Tensor, group: Any = None) -> list[Any]:
    """As an object, since NCCL sends no tensor that lies on the CPU."""
    states: list[Any] = [None] * distributed.get_world_size(group)
    distributed.all_gather_object(states, state, group)
    return states


class SectionScores(TallyMetric):
    """IoU, accuracy and boundary F1. `update` takes one recording's estimated and true segments."""

    def tally(self, estimate: Segments, reference: Segments, frames: Frames | None = None) -> Tally:  # type: ignore[override]
        sides = self.as_intervals(estimate), self.as_intervals(reference)
        return tally_sections(*sides, frames, classes=len(self.labels))

    def update(self, estimate: Segments, reference: Segments, frames: Frames | None = None) -> None:
        self.add(self.tally(estimate, reference, frames))


class EventScores(TallyMetric):
    """Precision, recall, F1 and counts. `update` takes one recording's estimated and true events."""

    def tally(self, estimate: Segments, reference: Segments) -> Tally:  # type: ignore[override]
        return tally_events(self.as_intervals(estimate), self.as_intervals(reference), classes=len(self.labels))

    def update(self, estimate: Segments, reference: Segments) -> None:
        self.add(self.tally(estimate, reference))


class MeanAveragePrecision(TallyMetric):
    """COCO's mAP on a timeline. `update` takes one recording's candidates, with confidences, and its true events."""

    def tally(self, candidates: Segments, reference: Segments) -> Tally:  # type: ignore[override]
        return tally_ranking(self.as_intervals(candidates), self.as_intervals(reference), classes=len(self.labels))

    def update(self, candidates: Segments, reference: Segments) -> None:
        self.add(self.tally(candidates, reference))


class ClipScores(TallyMetric):
    """Accuracy, F1 and ROC-AUC. `update` takes probabilities as (clips, classes), and each clip's true class."""

    def tally(self, probabilities: Any, true_classes: Any) -> Tally:  # type: ignore[override]
        sides = [torch.as_tensor(side).detach().cpu().float().numpy() for side in (probabilities, true_classes)]
        return tally_clips(*sides, classes=len(self.labels))

    def nothing(self) -> tuple[Any, ...]:
        return np.zeros((0, len(self.labels))), np.zeros(0)

    def update(self, probabilities: Any, true_classes: Any) -> None:
        self.add(self.tally(probabilities, true_classes))


METRICS: dict[str, type[TallyMetric]] = {
    "sections": SectionScores,
    "clips": ClipScores,
    "events": EventScores,
    "ranking": MeanAveragePrecision,
}
