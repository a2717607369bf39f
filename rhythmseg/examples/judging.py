"""From how well a place fits an example to how sure a find it is."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy.special import expit

from rhythmseg.examples.features import Features
from rhythmseg.examples.search import SAME_PLACE, SKETCH_FRAMES, Matches
from rhythmseg.timeline.intervals import Intervals, overlaps

DOUBT = 0.24  # The margin that a place loses if it has no support.
SURE = -0.08, 0.18  # Between these margins, a place goes from giving no support to giving full support.
ALIKE = 0.28, 0.6  # Likewise for the similarity of its sketch to that of the place that it supports.
MOST_SUPPORTERS = 6
LEAD_WEIGHT = 3
STEEPNESS = 14


def judge(matches: Matches, nearby: Sequence[Matches], features: Mapping[int, Features]) -> Intervals:
    """The places of one window, with confidences. `nearby` are the windows around it, itself included."""
    places = matches.places
    margins = places.confidence.copy()
    for label in matches.sketches:
        margins[places.label == label] -= DOUBT * (1 - _support(label, matches, nearby, features[label]))
    # So a place that is more like a rejected example than an accepted one has a confidence below one half.
    margins = np.minimum(margins, LEAD_WEIGHT * matches.leads)
    margins -= _best_rivals(places, margins) - margins
    return Intervals(places.start, places.end, places.label, expit(STEEPNESS * margins))


def _support(label: int, matches: Matches, nearby: Sequence[Matches], features: Features) -> np.ndarray:
    """From 0 to 1: whether a place is itself a sure find, or is like one nearby.

    A motif seldom comes once, and its returns are more like each other than like an example from elsewhere.
    """
    own = _sureness(label, matches)
    nearby = [window for window in nearby if label in window.sketches]
    sureness = np.concatenate([_sureness(label, window) for window in nearby])
    margins = np.concatenate([window.places.confidence[window.places.label == label] for window in nearby])
    best = np.lexsort((-margins, -sureness))[:MOST_SUPPORTERS]
    best = best[sureness[best] > 0]
    if not len(best):
        return own
    supporters = torch.cat([window.sketches[label] for window in nearby])[best.tolist()]
    by_key = torch.einsum("pfc,sfkc->psk", matches.sketches[label], features.in_keys(supporters))
    similarity = by_key.amax(2).cpu().numpy() / SKETCH_FRAMES
    return np.maximum(own, (np.interp(similarity, ALIKE, (0, 1)) * sureness[best]).max(1))


def _sureness(label: int, matches: Matches) -> np.ndarray:
    is_own = matches.places.label == label
    return np.interp(matches.places.confidence[is_own], SURE, (0, 1)) * (matches.leads[is_own] > 0)


def _best_rivals(places: Intervals, margins: np.ndarray) -> np.ndarray:
    """The highest margin that any label has in each place."""
    unlabelled = Intervals(places.start, places.end, np.zeros_like(places.label), margins)
    place, rival, overlap = overlaps(unlabelled, unlabelled)
    best = margins.copy()
    np.maximum.at(best, place[overlap > SAME_PLACE], margins[rival[overlap > SAME_PLACE]])
    return best
