"""How much each of a network's opinions on the class counts, by how well it does on validation."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch.utils.data import DataLoader

from rhythmseg.config.schema import AugmentConfig
from rhythmseg.corpus.recording import Recording
from rhythmseg.model.assembly import Model
from rhythmseg.timeline.intervals import UNLABELLED
from rhythmseg.training.windows import Region, TrainingWindows, equal_for_each_label

WINDOWS = 64
BATCH = 8
CAUTION = 0.02  # Against large weights, so that opinions which do about equally well share the say.


def weigh_opinions(model: Model, validation: list[Recording]) -> None:
    """Sets the network's `trust`, whose mean is 1."""
    regions = _regions(validation, model.labels) if model.network.opinions else []
    if not regions:
        return
    logits, labels = _opinions(model, regions)
    if len(labels):
        weights = best_weights(logits, labels)
        model.network.trust.copy_(torch.tensor(weights / weights.mean(), dtype=torch.float32))


def best_weights(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Those under which the weighted sum of the logits, (frames, classes, opinions), makes the labels likeliest."""
    shares = 1 / np.bincount(labels)[labels]  # Every class counts the same, as in the scores.
    shares /= shares.sum()
    frames = np.arange(len(labels))

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(logits @ weights, axis=1)
        expected = np.einsum("fc,fco->fo", np.exp(log_probabilities), logits)
        loss = -shares @ log_probabilities[frames, labels] + CAUTION * weights @ weights
        return loss, shares @ (expected - logits[frames, labels]) + 2 * CAUTION * weights

    equal = np.full(logits.shape[2], 1 / logits.shape[2])
    weights = minimize(loss_and_gradient, equal, jac=True, bounds=[(0, None)] * len(equal)).x
    return weights if weights.any() else equal


def _regions(validation: list[Recording], labels: list[str]) -> list[Region]:
    """Every class is drawn equally often. Classes that the model lacks are left unlabelled."""
    known = [replace(each, segments=[s for s in each.segments if s.label in labels]) for each in validation]
    labelled = [(recording, section) for recording in known for section in recording.annotated]
    regions = [Region(each, section.start, section.end, section.duration) for each, section in labelled]
    return equal_for_each_label(regions, [section.label for _, section in labelled])


@torch.no_grad()
def _opinions(model: Model, regions: list[Region]) -> tuple[np.ndarray, np.ndarray]:
    """For one frame of each labelled cell in some windows, with its label."""
    trusting = model.copy().eval()
    trusting.network.trust.fill_(1)
    windows = TrainingWindows(regions, model.task, replace(model.config, augment=AugmentConfig()))
    step, logits, labels = model.network.step, [], []
    for samples, _, target in DataLoader(windows, BATCH, sampler=range(WINDOWS), generator=torch.Generator()):
        output = trusting(samples.to(model.device))
        logits.append(output[:, :-1, :, ::step].movedim(3, 1).flatten(0, 1).cpu())
        labels.append(target[:, 0, ::step].flatten().long())
    is_labelled = torch.cat(labels) != UNLABELLED
    return torch.cat(logits)[is_labelled].double().numpy(), torch.cat(labels)[is_labelled].numpy()
