"""All the places in one window at which some template fits."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from rhythmseg.examples.alignment import align
from rhythmseg.examples.embedding import SAMPLE_RATE
from rhythmseg.examples.features import Features, pooled
from rhythmseg.examples.templates import Template
from rhythmseg.timeline.decoding import suppress
from rhythmseg.timeline.intervals import Intervals, overlaps

LEAST_MARGIN = -0.16  # Most of any audio fits worse than this.
MOST_OVERLAP = 0.2  # The IoU that two finds of one label may have.
SAME_PLACE = 0.3  # The IoU from which two finds are rival accounts of one sound.
SKETCH_FRAMES = 24


@dataclass(frozen=True)
class Matches:
    """The places in a window that fit the examples.

    Args:
        places: In seconds from the start of the samples. Their `confidence` is a margin: how much more similar to an
            example they are than chance.
        leads: How much better each fits an example than it fits any rejected example of its label.
        sketches: For each label, the features of its places in their order, as (places, SKETCH_FRAMES, features).
    """

    places: Intervals
    leads: np.ndarray
    sketches: dict[int, Tensor]


class TemplateGroup:
    """Templates that have the same features and pooling, and so can be aligned at once."""

    def __init__(self, templates: list[Template], features: Features, device: torch.device) -> None:
        self.compared_by, self.pooling = templates[0].compared_by, templates[0].pooling
        self.frame_seconds = self.pooling * features.hop / SAMPLE_RATE
        self.lengths = [len(template.frames) for template in templates]
        self.frames = features.in_keys(pad_sequence([template.frames for template in templates])).to(device)
        self.chance = torch.tensor([features.chance(template.seconds) for template in templates], device=device)
        self.seconds = np.array([template.seconds for template in templates])
        self.border_seconds = features.border * features.hop / SAMPLE_RATE
        # A rejected example finds places as a class of its own, which is odd. The label's own class is even.
        self.classes = np.array([2 * template.label + template.is_rejected for template in templates])

    def search(self, frames: Tensor) -> Intervals:
        """Each peak of each template's similarity."""
        alignments = align(self.frames, self.lengths, frames)
        margins = alignments.similarity - self.chance[:, None]
        is_peak = (margins > LEAST_MARGIN) & (margins == functional.max_pool1d(margins, 5, 1, 2))
        template, last = is_peak.nonzero().cpu().numpy().T
        covered = alignments.frames[is_peak].cpu().numpy().astype(float)
        stretch = covered / np.take(self.lengths, template)
        start = (last + 1 - covered) * self.frame_seconds + stretch * self.border_seconds
        end = start + stretch * self.seconds[template]
        return Intervals(start, end, self.classes[template], margins[is_peak].cpu().numpy().astype(float))


class Search:
    """Looks for templates in a window of audio.

    Args:
        templates: Those of all labels.
        features: The features by name, on the `device`.
        together: How many unpooled templates to align at once.
    """

    def __init__(
        self, templates: list[Template], features: Mapping[str, Features], device: torch.device, together: int
    ) -> None:
        self.features = features
        self.compared_by = {template.label: template.compared_by for template in templates}
        self.groups = []
        ordered = sorted(templates, key=lambda each: (each.compared_by, each.pooling, -len(each.frames)))
        for (name, pooling), alike in itertools.groupby(ordered, lambda each: (each.compared_by, each.pooling)):
            size = together * pooling
            while group := list(itertools.islice(alike, size)):
                self.groups.append(TemplateGroup(group, features[name], device))

    def __call__(self, samples: Tensor) -> Matches:
        frames = {name: self.features[name](samples) for name in set(self.compared_by.values())}
        scales = {(group.compared_by, group.pooling) for group in self.groups}
        scaled = {(name, pooling): pooled(frames[name], pooling) for name, pooling in scales}
        peaks = Intervals.join([group.search(scaled[group.compared_by, group.pooling]) for group in self.groups])
        best = suppress(peaks, np.full(2 * len(self.compared_by), MOST_OVERLAP))
        places = _with_labels(best[best.label % 2 == 0])
        rejected = _with_labels(peaks[peaks.label % 2 == 1])

        leads = np.full(len(places), np.inf)
        place, rival, overlap = overlaps(places, rejected)
        place, rival = place[overlap > SAME_PLACE], rival[overlap > SAME_PLACE]
        np.minimum.at(leads, place, places.confidence[place] - rejected.confidence[rival])

        smooth = {
            name: functional.normalize(2 * own + own.roll(1, 0) + own.roll(-1, 0)) for name, own in frames.items()
        }
        sketches = {}
        for label in np.unique(places.label).tolist():
            name = self.compared_by[label]
            sketches[label] = _sketch(places[places.label == label], smooth[name], self.features[name].hop)
        return Matches(places, leads, sketches)


def _with_labels(by_class: Intervals) -> Intervals:
    return Intervals(by_class.start, by_class.end, by_class.label // 2, by_class.confidence)


def _sketch(places: Intervals, frames: Tensor, hop: int) -> Tensor:
    shares = (np.arange(SKETCH_FRAMES) + 0.5) / SKETCH_FRAMES
    seconds = places.start[:, None] + (places.end - places.start)[:, None] * shares
    numbers = (seconds * SAMPLE_RATE / hop).astype(np.int64).clip(0, len(frames) - 1)
    return frames[torch.from_numpy(numbers).to(frames.device)]
