"""The one scorer, for a model on recordings and for one annotation against another."""

import copy
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric

from rhythmseg.audio.cache import Excerpt
from rhythmseg.corpus import Recording
from rhythmseg.evaluation.clips import ClipScores
from rhythmseg.evaluation.events import EventScores, MeanAveragePrecision
from rhythmseg.evaluation.means import Scores
from rhythmseg.evaluation.sections import SectionScores
from rhythmseg.model.hardware import gather, my_share
from rhythmseg.model.model import Model
from rhythmseg.progress import log, progress
from rhythmseg.timeline.evidence import Evidence, Frames, Thresholds
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment

RESAMPLES = 500
ENOUGH_RECORDINGS = 10
Tally = tuple[tuple[str, float], list[dict[str, Any]]]  # A recording's name and start, and each metric's state for it.


class Scorer:
    """`labels` are a model's own, followed by any that only the reference has."""

    def __init__(self, labels: list[str], recordings: Sequence[Recording]) -> None:
        self.labels = labels + sorted(
            {each.label for recording in recordings for each in recording.segments} - set(labels)
        )
        self.sections, self.clips = SectionScores(self.labels), ClipScores(self.labels)
        self.events, self.ranking = EventScores(self.labels), MeanAveragePrecision(self.labels)
        self.metrics: list[Metric] = [self.sections, self.clips, self.events, self.ranking]
        self.tallies: list[Tally] = []

    def add_sections(self, recording: Recording, estimate: Intervals, frames: Frames | None = None) -> None:
        reference = Intervals.of(recording.segments, self.labels).clipped(recording.start, recording.end)
        self.sections.update(reference, estimate, frames)

    def add_events(self, recording: Recording, estimate: Intervals, candidates: Intervals | None) -> None:
        """`candidates` are ranked for mAP."""
        stretch = recording.start, recording.end
        reference = Intervals.of(recording.segments, self.labels).counted_in(*stretch)
        self.events.update(reference, estimate.counted_in(*stretch))
        if candidates is not None:
            self.ranking.update(reference, candidates.counted_in(*stretch))

    def add_evidence(
        self, model: Model, recording: Recording, evidence: Evidence, thresholds: Thresholds | None = None
    ) -> None:
        """With `thresholds` on trial, the scores that do not depend on them are left out."""
        estimate = model.task.decode(evidence, thresholds or model.thresholds)
        if model.task.kind == "events":
            candidates = None if thresholds else model.task.decode(evidence, model.thresholds_for(0))
            self.add_events(recording, estimate, candidates)
        else:
            assert isinstance(evidence, Frames)
            self.add_sections(recording, estimate, None if thresholds else evidence)

    def add_recording(self, model: Model, recording: Recording, slide_classifier: bool) -> None:
        """A classifier is scored on the recording's clips and, unless it is a clip itself, as a segmenter."""
        is_classifier = model.config.task == "clip"
        for clip in cut_clips(recording, model.config.window.seconds) if is_classifier else []:
            frames = model.listen(Excerpt(recording.audio, clip.start, clip.duration))
            assert isinstance(frames, Frames)
            self.clips.update(self.labels.index(clip.label), frames.probabilities.mean(0, dtype=np.float64))
        if not is_classifier or (slide_classifier and not recording.is_clip):
            self.add_evidence(model, recording, evidence_for(model, recording))
        self.tally(recording)

    def tally(self, recording: Recording) -> None:
        """Set aside what has been counted as this recording's."""
        counts = [copy.deepcopy(metric.metric_state) if metric.update_called else {} for metric in self.metrics]
        self.tallies.append(((recording.name, recording.start), counts))
        self.count([])

    def pool(self) -> None:
        """Add up all processes' tallies. Unlike a metric's own sync, this allows one to have had no work."""
        self.tallies = sorted(itertools.chain(*gather(self.tallies)), key=lambda tally: tally[0])
        self.count(self.tallies)

    def count(self, tallies: Sequence[Tally]) -> None:
        """Leave the metrics as if they had seen just these recordings."""
        for number, metric in enumerate(self.metrics):
            metric.reset()
            states = [counts[number] for _, counts in tallies if counts[number]]
            metric._update_count = len(states)
            for name in states[0] if states else []:
                values = [state[name] for state in states]
                is_list = isinstance(values[0], list)
                setattr(metric, name, list(itertools.chain(*values)) if is_list else torch.stack(values).sum(0))

    def scores(self) -> Scores:
        return {
            name: value for metric in self.metrics if metric.update_called for name, value in metric.compute().items()
        }

    def scores_of(self, tallies: Sequence[Tally]) -> Scores:
        part = Scorer(self.labels, [])
        part.count(tallies)
        return part.scores()

    def intervals(self) -> Scores:
        """The middle 95% of each overall score, when the recordings are drawn again with replacement."""
        recordings = [list(clips) for _, clips in itertools.groupby(self.tallies, lambda tally: tally[0][0])]
        if (count := len(recordings)) < 2:
            return {}
        if count < ENOUGH_RECORDINGS:
            log.warning(f"warning: with only {count} test recordings, the intervals are too narrow.")
        whole = {name: value for name, value in self.scores().items() if isinstance(value, float)}
        parts = {  # What each overall score is the mean of.
            name: [key for key in whole if key.startswith(f"{name}/")] or [name]
            for name in whole
            if "/" not in name and not name.startswith("unexpected")
        }
        draws = map(tuple, np.sort(np.random.default_rng(0).integers(count, size=(RESAMPLES, count))).tolist())
        means = []
        for draw, repeats in progress(Counter(draws).items(), "Resampling"):
            drawn = self.scores_of([tally for number in draw for tally in recordings[number]])
            # A class that a draw lacks keeps its score. To leave it out would hide a rare class that fails.
            known = whole | {name: value for name, value in drawn.items() if value is not None}
            means += [[np.array([known[key] for key in keys]).mean() for keys in parts.values()]] * repeats
        ends = zip(("ci_low", "ci_high"), np.quantile(means, [0.025, 0.975], 0).tolist())
        return {f"{name}_{end}": value for end, values in ends for name, value in zip(parts, values)}


def evidence_for(model: Model, recording: Recording) -> Evidence:
    """From the whole file, as `predict` hears it, even if only a stretch is scored."""
    return model.listen(Excerpt(recording.audio, 0, recording.audio.duration))


def evaluate(model: Model, recordings: Sequence[Recording], slide_classifier: bool = True) -> Scorer:
    scorer = Scorer(model.labels, recordings)
    for recording in progress(my_share(recordings), "Scoring", unit="file"):
        scorer.add_recording(model, recording, slide_classifier)
    scorer.pool()
    return scorer


def cut_clips(recording: Recording, seconds: float) -> Iterator[Segment]:
    """Each section as clips of `seconds` from its start. What is left over is dropped, unless it is all there is."""
    for section in recording.annotated:
        for number in range(max(1, int(section.duration / seconds + 1e-6))):
            start = section.start + number * seconds
            yield Segment(start, min(start + seconds, section.end), section.label)
