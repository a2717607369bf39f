"""Each class on or off in each frame. The network emits logits as (windows, classes, frames)."""

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from rhythmseg.tasks.base import CONFIDENCES, Task
from rhythmseg.timeline import decoding
from rhythmseg.timeline.evidence import Evidence, Frames, Thresholds
from rhythmseg.timeline.intervals import UNLABELLED, Intervals

LEVELS = np.arange(1, 10) / 10


class ActivityTask(Task):
    kind = "events"
    monitored = ("map",)
    searched = (("confidence", CONFIDENCES),)
    tuned_for = ("frame_f1",)

    def target(self, truth: Intervals, seconds: float) -> np.ndarray:
        active = truth.active_at(self.training_times, len(self.labels)).T
        return np.where(self.training_times < seconds, active, UNLABELLED).astype(np.float32)

    def loss(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        counted = (target != UNLABELLED).float()
        total = binary_cross_entropy_with_logits(output, target, weight=counted, reduction="sum")
        return {"activity": total / counted.sum().clamp(min=1)}

    def summarise(self, output: Tensor) -> Tensor:
        return output.sigmoid().mT

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        """An event is a run of frames at or above the threshold.

        At 0 that would be the whole recording, so there the runs at every level compete as candidates.
        """
        assert isinstance(evidence, Frames)
        if thresholds.confidence.all():
            return decoding.active_runs(evidence, thresholds.confidence)
        levels = [np.where(thresholds.confidence > 0, thresholds.confidence, level) for level in LEVELS]
        return decoding.suppress(
            Intervals.join([decoding.active_runs(evidence, each) for each in levels]), thresholds.nms_iou
        )
