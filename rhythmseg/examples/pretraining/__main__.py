"""Train the melody embedding on synthetic audio, and write its weights."""

import argparse
from pathlib import Path

import numpy as np
import torch
from timm.optim import Muon
from torch import Tensor
from torch.nn.functional import cross_entropy

from rhythmseg.examples.embedding import Embedding
from rhythmseg.examples.pretraining.pairs import PULSES, WRITTEN_FRAMES, Pairs, make_pairs
from rhythmseg.files import atomic
from rhythmseg.progress import progress

BATCH = 8  # Pairs, all of one pulse, so that tempo does not give a phrase away.
LEARNING_RATE = 0.01


def contrastive_loss(pitch: Tensor, shape: Tensor, pulse: int) -> Tensor:
    """Each stretch of a take must pick its place in the other take, among all places of all phrases in all keys.

    The takes of a pair are neighbours on the first axis, and the second axis is written time.
    """
    length = 10 + 3 * pulse
    stretches = torch.arange(0, WRITTEN_FRAMES - length + 1, pulse)[:, None] + torch.arange(length)
    pitch = pitch.index_select(1, stretches.flatten()).view(-1, length, *pitch.shape[2:])
    shape = shape.index_select(1, stretches.flatten()).view(len(pitch), -1)
    places = torch.arange(len(pitch)).view(-1, 2, len(stretches))
    apart = length // pulse // 2
    examples, truth = places[..., ::apart].flatten(), places.flip(1)[..., ::apart].flatten()
    in_keys = torch.stack([pitch[examples].roll(key, 2).flatten(1) for key in range(12)], 1)
    by_pitch = (in_keys @ pitch.flatten(1).T).amax(1) / length
    by_shape = shape[examples] @ shape.T / length
    take = places.flatten() // len(stretches)
    not_own_take = torch.where(take[examples, None] == take, -1e4, 0)
    together = cross_entropy(14 * (by_pitch + by_shape) + not_own_take, truth)
    # Without a loss of its own, pitch is never learnt, because shape is easier.
    return together + cross_entropy(18 * by_pitch + not_own_take, truth) / 2


def train(pairs: dict[int, Pairs], steps: int, rng: np.random.Generator) -> Embedding:
    network = Embedding()
    optimizer = Muon(network.parameters(), LEARNING_RATE, weight_decay=0.02, nesterov=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 100, 1 - step / steps))
    losses = []
    for step in progress(range(steps), "Training", unit="step"):
        pulse = PULSES[step % len(PULSES)]
        chosen = torch.from_numpy(rng.choice(len(pairs[pulse].spectra), BATCH, replace=False))
        spectra, played_at = (part[chosen].flatten(0, 1) for part in pairs[pulse])
        with torch.autocast("cpu", torch.bfloat16):
            pitch, shape = network(spectra.float())
        takes = torch.arange(len(spectra))[:, None]
        loss = contrastive_loss(pitch[takes, played_at], shape[takes, played_at], pulse)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if len(losses) % 200 == 0:
            print(f"step {len(losses)}: loss {np.mean(losses[-200:]):.3f}", flush=True)
    return network


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m rhythmseg.examples.pretraining", description=__doc__)
    parser.add_argument("output", type=Path, help="the package reads rhythmseg/examples.embedding.pt")
    parser.add_argument("--pairs", type=int, default=7000, help="phrases, each of which is played twice")
    parser.add_argument("--steps", type=int, default=6000)
    given = parser.parse_args(arguments)
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    pairs = {pulse: make_pairs(max(BATCH, given.pairs // len(PULSES)), pulse, rng) for pulse in PULSES}
    network = train(pairs, given.steps, rng)
    with atomic(given.output) as file:
        torch.save(network.state_dict(), file)


if __name__ == "__main__":
    main()
