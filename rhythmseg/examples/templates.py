"""From examples to the features that are searched for."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from rhythmseg.examples.choosing import Example
from rhythmseg.examples.embedding import SAMPLE_RATE
from rhythmseg.examples.features import CONTEXT_SECONDS, Features, Melody, pooled

SHORTEST_MELODY = 0.35  # Seconds.
LEAST_PITCHEDNESS = 0.06  # Drums and speech mostly lie below it, and singing and playing above.
MOST_FRAMES = 64


@dataclass(frozen=True)
class Template:
    """One example, as it is searched for.

    Args:
        label: The number of its label.
        is_rejected: Whether it shows what the label is not.
        compared_by: Either melody or timbre.
        seconds: Its length.
        pooling: How many frames of the features make one of its own. A long example needs less detail.
        frames: (frames, features).
    """

    label: int
    is_rejected: bool
    compared_by: str
    seconds: float
    pooling: int
    frames: Tensor


@torch.no_grad()
def make_templates(examples: list[Example], labels: list[str], features: Mapping[str, Features]) -> list[Template]:
    templates = []
    for number, label in enumerate(labels):
        own = [example for example in examples if example.label == label]
        accepted = [example for example in own if not example.is_rejected]
        compared_by = "melody" if _is_melody(accepted, cast(Melody, features["melody"])) else "timbre"
        templates += [_template(example, number, compared_by, features[compared_by]) for example in own]
    return templates


def _is_melody(examples: list[Example], melody: Melody) -> bool:
    long_enough = [example for example in examples if example.seconds >= SHORTEST_MELODY]
    if 2 * len(long_enough) <= len(examples):
        return False
    pitchedness = [melody.pitchedness(torch.from_numpy(example.sound())) for example in long_enough]
    return statistics.mean(pitchedness) >= LEAST_PITCHEDNESS


def _template(example: Example, label: int, compared_by: str, features: Features) -> Template:
    frames = features(torch.from_numpy(example.sound(context=CONTEXT_SECONDS)))
    rate = SAMPLE_RATE // features.hop
    count = max(2, round(example.seconds * rate)) + 2 * features.border
    pooling = 1
    while count > MOST_FRAMES * pooling:
        pooling *= 2
    frames = pooled(frames.narrow(0, CONTEXT_SECONDS * rate - features.border, count), pooling)
    return Template(label, example.is_rejected, compared_by, example.seconds, pooling, frames.contiguous())
