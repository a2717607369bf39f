"""Scored intervals with no anchors."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from rhythmseg.config import Config
from rhythmseg.detector.decoders import Decoder, ScoredIntervals
from rhythmseg.errors import InputError
from rhythmseg.tasks.base import Task
from rhythmseg.timeline.intervals import Intervals

# The rows of the output. The target has one more.
CENTRE, START, END = 0, 1, 2
BELLS = slice(0, 3)
DISTANCES = slice(3, 5)
DISTANCE_WEIGHT = 5
UNKNOWN = -1

# As shares of an event's length.
CENTRE_SPREAD = 1 / 7
EDGE_SPREAD = 1 / 60
SNAP_SPREAD = 1 / 8

LEAST_SPREAD = 0.6  # Cells.
FAINTEST = 0.05  # Below this, a bell is cut off.
WEAKEST_CANDIDATE = 0.005
SNAP_PLACES = 16  # Cells that are weighed on either side of a rough edge.
SNAP_POWER = 3
SNAP_FLOOR = 1e-5
HANDOVER_CELLS = 2
TOUCHING_CELLS = 2
ROOM = 1.5  # A training window is this much longer than the longest class.


class CentreTask(Task):
    """The network gives (windows, 5, classes, cells). Cell i lies at frame i * step.

    For each class, a cell holds the logits that an event is centred, starts or ends there, then the logs of the
    distances to the start and to the end of an event that is centred there.

    The target is (6, classes, cells): bells around centres, starts and ends, both true distances, and the weight of
    those distances. It is -1 where nothing is known.
    """

    name = "centre"
    decoder_class = ScoredIntervals
    monitored = ("map",)
    takes_any_length = True

    def __init__(self, config: Config, labels: list[str], step: int) -> None:
        super().__init__(config, labels, step)
        if self.windowing.stride == self.windowing.frames:
            raise InputError("windows must overlap by the length of an event. Lower window.stride.")

    @classmethod
    def adapt_config(cls, config: Config, training: Intervals) -> Config:
        longest = max(training.median_lengths().values())
        seconds = max(config.training_seconds, round(ROOM * longest, 2))
        return replace(config, window=replace(config.window, training=min(config.window.seconds, seconds)))

    def make_decoder(self) -> Decoder:
        return ScoredIntervals(self.labels, self.windowing, slack=HANDOVER_CELLS * self.cell_seconds)

    @property
    def label_seconds(self) -> tuple[float, float]:
        overlap = self.windowing.seconds - self.windowing.stride_seconds
        return 2 * self.cell_seconds, min(self.training_seconds, 2 * overlap)

    def output_shape(self, frames: int) -> dict[str, int]:
        return {"outputs": 5, "classes": len(self.labels), "cells": self.cells_in(frames)}

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        cells = np.arange(self.cells_in(self.training_frames))
        start = truth.start[:, None] / self.cell_seconds
        end = truth.end[:, None] / self.cell_seconds
        centre_bell = _bell(cells - (start + end) / 2, CENTRE_SPREAD * (end - start))
        start_bell = _bell(cells - start, EDGE_SPREAD * (end - start))
        end_bell = _bell(cells - end, EDGE_SPREAD * (end - start))
        weight = centre_bell / centre_bell.sum(1, keepdims=True).clip(1)
        events = np.stack([centre_bell, start_bell, end_bell, cells - start, end - cells, weight], 1)

        target = np.zeros((6, len(self.labels), len(cells)), np.float32)
        for label, event in zip(truth.label, events):
            own = target[:, label]
            is_nearest = event[CENTRE] > own[CENTRE]  # A cell learns the distances of the event that is most its own.
            np.copyto(own[DISTANCES.start :], event[DISTANCES.start :], where=is_nearest)
            np.maximum(own[BELLS], event[BELLS], out=own[BELLS])
        target[:, :, cells * self.cell_seconds >= seconds] = UNKNOWN
        return target

    def mark_unknown(self, target: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        from scipy.ndimage import minimum_filter1d  # Predictions start sooner without it.

        cell_is_known = is_known[:, :: self.step]
        # An unchecked event may touch a known one, and then its edge lies just inside the known time.
        edge_is_known = minimum_filter1d(cell_is_known, 2 * TOUCHING_CELLS + 1, axis=1)
        bells = target[BELLS]
        bells[~np.stack([cell_is_known, edge_is_known, edge_is_known]) & (bells == 0)] = UNKNOWN
        return target

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        logits, bells = output[:, BELLS], target[:, BELLS].relu()
        is_known = target[:, BELLS] != UNKNOWN
        # Cells that are already right count for little, so the many empty ones do not drown the rest.
        focus = (logits.sigmoid() - bells).abs() * is_known
        cell_errors = binary_cross_entropy_with_logits(logits, bells, reduction="none") * focus
        errors = cell_errors.sum((0, 2, 3)) / bells.sum((0, 2, 3)).clamp(min=1)

        distances, weight = target[:, DISTANCES], target[:, DISTANCE_WEIGHT].relu()
        offset = (_lengths(output[:, DISTANCES]) - distances).abs().sum(1)
        relative_offset = offset / distances.sum(1).clamp(min=1)
        return {
            "centre": errors[CENTRE],
            "edges": errors[START:].mean(),
            "distances": (weight * (2 * relative_offset).log1p()).sum() / weight.sum().clamp(min=1),
        }

    def summarise(self, output: Tensor) -> list[Tensor]:
        return [self._candidates(window) for window in output]

    def _candidates(self, output: Tensor) -> Tensor:
        """Each peak of a class's centre is one. Its distances say roughly where it starts and ends."""
        confidence = output[CENTRE].sigmoid()
        padded = pad(confidence, (1, 1))
        higher_neighbour = torch.maximum(padded[:, :-2], padded[:, 2:])
        is_peak = confidence >= higher_neighbour.clamp(min=WEAKEST_CANDIDATE)
        label, cell = is_peak.nonzero().T
        before, after = _lengths(output[DISTANCES, label, cell])
        start = _snap(cell - before, before + after, output[START], label) * self.cell_seconds
        end = _snap(cell + after, before + after, output[END], label) * self.cell_seconds
        return torch.stack([start, end, label.float(), confidence[label, cell]], 1)


def _bell(offsets: np.ndarray, spread: np.ndarray) -> np.ndarray:
    bell = np.exp(-0.5 * np.square(offsets / spread.clip(LEAST_SPREAD)))
    return np.where(bell > FAINTEST, bell, 0)


def _lengths(logs: Tensor) -> Tensor:
    return logs.clamp(max=8).exp()


def _snap(rough: Tensor, length: Tensor, logits: Tensor, label: Tensor) -> Tensor:
    """Move each rough edge to where the network marks an edge of its class nearby. If it marks none, it stays."""
    spread = (SNAP_SPREAD * length[:, None]).clamp(min=1)
    spacing = (3 * spread / SNAP_PLACES).ceil()
    places = torch.arange(-SNAP_PLACES, SNAP_PLACES + 1, device=rough.device)
    cells = rough[:, None].round() + spacing * places
    inside = cells.clamp(0, logits.shape[1] - 1)
    edge_probability = logits[label[:, None], inside.long()].sigmoid() * (cells == inside)
    nearness = (-0.5 * ((cells - rough[:, None]) / spread).square()).exp()
    weights = (edge_probability**SNAP_POWER + SNAP_FLOOR) * nearness
    return (weights * cells).sum(1) / weights.sum(1)
