"""Scores for one label on each clip."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.functional.classification import binary_auroc

from rhythmseg.evaluation.means import Scores, by_class, ratio, unexpected


class ClipScores(Metric):
    full_state_update = False
    clips: list[Tensor]  # Rows of the true class, then the probabilities.

    def __init__(self, labels: list[str]) -> None:
        super().__init__(sync_on_compute=False)
        self.labels = labels
        self.add_state("clips", [], dist_reduce_fx="cat")

    def update(self, label: int, probabilities: np.ndarray) -> None:
        unknown_to_the_model = [0.0] * (len(self.labels) - len(probabilities))
        self.clips.append(torch.tensor([[label, *probabilities.tolist(), *unknown_to_the_model]]))

    def _table(self) -> tuple[Tensor, Tensor]:
        table = torch.cat([torch.zeros(0, 1 + len(self.labels)), *self.clips])
        return table[:, 0].long(), table[:, 1:]

    def confusion(self) -> np.ndarray:
        """True class by predicted class."""
        true, probabilities = self._table()
        size = len(self.labels)
        return (true * size + probabilities.argmax(1)).bincount(minlength=size**2).view(size, size).numpy()

    def compute(self) -> Scores:
        (labels, probabilities), confusion = self._table(), self.confusion()
        right, true, found = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
        has_both_sides = (true > 0) & (true < true.sum())
        areas = [
            binary_auroc(probabilities[:, k], labels == k).item() if ok else 0 for k, ok in enumerate(has_both_sides)
        ]
        scores: Scores = {"accuracy": float(right.sum() / true.sum()) if true.any() else None}
        scores |= by_class("clip_f1", ratio(2 * right, true + found), self.labels, true > 0)
        scores |= by_class("roc_auc", np.array(areas), self.labels, has_both_sides)
        return scores | unexpected("unexpected_clips", found, self.labels, true > 0)
