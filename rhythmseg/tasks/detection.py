"""What the tasks that give scored intervals share. A window's summary has rows of start, end, class and confidence."""

import numpy as np

from rhythmseg.tasks.base import CONFIDENCES, Task, Window
from rhythmseg.timeline import decoding
from rhythmseg.timeline.evidence import Candidates, Evidence, Thresholds
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.timing import DECIMALS


class DetectionTask(Task):
    kind = "events"
    monitored = ("map",)
    tuned_for = ("f1",)
    searched = (("confidence", CONFIDENCES), ("nms_iou", (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)))
    handover_cells: float  # How far two windows may disagree on an event's centre.

    def merge(self, windows: list[Window], frames: int, duration: float) -> Evidence:
        """An event is taken from the window whose middle is nearest, which hears most of it.

        Near the handover both windows may speak, lest each leave it to the other. NMS removes the double.
        """
        offsets = self.grid.seconds(np.array([first for first, _ in windows]))
        handovers = [-np.inf, *(offsets[:-1] + offsets[1:] + self.window_seconds) / 2, np.inf]
        slack, parts = self.handover_cells * self.cell_seconds, []
        for (_, rows), offset, earliest, latest in zip(windows, offsets, handovers, handovers[1:]):
            start, end, label, confidence = (rows.astype(float) + np.array([offset, offset, 0, 0])).round(DECIMALS).T
            found = Intervals(start, end, label.astype(np.int64), confidence)
            parts.append(found.centred_in(earliest - slack, min(latest + slack, duration)))
        found = Intervals.join(parts).clipped(0, duration)
        return Candidates(found.start, found.end, found.label, found.confidence, self.labels, duration)

    def decode(self, evidence: Evidence, thresholds: Thresholds) -> Intervals:
        assert isinstance(evidence, Candidates)
        return decoding.suppress(
            evidence[evidence.confidence >= thresholds.confidence[evidence.label]], thresholds.nms_iou
        )
