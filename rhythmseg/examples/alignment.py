"""Subsequence dynamic time warping, for many templates in many keys at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

WARP_COST = 0.2  # For each frame that a path gains or loses.
# Similarities are rounded to whole numbers of 1 / SCALE. That leaves the fraction of each total free to count the
# frames that its path has gained, in steps of TICK, so no path has to be traced back. A float32 holds both exactly,
# for templates of up to 128 frames.
SCALE, TICK = 128, 1 / 512
IMPOSSIBLE = -1e5


class Alignments(NamedTuple):
    """The best path of each template that ends on each frame, as (templates, frames)."""

    similarity: Tensor  # The mean over the template's frames, less the cost of warping.
    frames: Tensor  # How many frames of the audio the path covers.


def align(templates: Tensor, lengths: Sequence[int], features: Tensor) -> Alignments:
    """The audio may go between half and twice as fast as a template, and may change its speed on the way.

    Args:
        templates: (frames, templates, keys, features), padded at the end. The longest comes first.
        lengths: The frames of each, at least 2.
        features: Those of the audio, as (frames, features).
    """
    columns = SCALE * features.T.contiguous()
    # Two impossible frames stand before the audio, so that every step has a frame to come from.
    shape = len(lengths), templates.shape[2], 2 + len(features)
    previous, before_previous, current = (features.new_full(shape, IMPOSSIBLE) for _ in range(3))
    previous_similarity = (templates[0] @ columns).round_()
    previous[..., 2:] = previous_similarity
    best = features.new_empty(len(lengths), len(features))
    cost = round(SCALE * WARP_COST)
    for row in range(1, lengths[0]):
        going = sum(length > row for length in lengths)
        similarity = (templates[row, :going] @ columns).round_()
        # Two frames of the template on one of the audio, one on two, or one on one.
        faster = previous_similarity[:going].add_(before_previous[:going, :, 1:-1]).sub_(2 * TICK)
        warped = torch.maximum(faster, previous[:going, :, :-2], out=faster).sub_(cost - TICK)
        reached = torch.maximum(warped, previous[:going, :, 1:-1], out=warped)
        torch.add(reached, similarity, out=current[:going, :, 2:])
        ending = slice(sum(length > row + 1 for length in lengths), going)
        best[ending] = current[ending, :, 2:].amax(1)
        before_previous, previous, current = previous, current, before_previous
        previous_similarity = similarity
    totals, template_frames = best.round(), best.new_tensor(lengths)[:, None]
    return Alignments(totals / SCALE / template_frames, template_frames + ((best - totals) / TICK).round())
