"""The one scorer, for a model on recordings and for one annotation against another."""

from collections.abc import Iterator, Sequence

import numpy as np
from torchmetrics import Metric

from rhythmseg.cache import Excerpt
from rhythmseg.corpus import Recording
from rhythmseg.evidence import Evidence, Frames, Thresholds
from rhythmseg.hardware import gather, my_share
from rhythmseg.intervals import Intervals
from rhythmseg.metrics import Scores
from rhythmseg.metrics.clips import ClipScores
from rhythmseg.metrics.events import EventScores, MeanAveragePrecision
from rhythmseg.metrics.sections import SectionScores
from rhythmseg.model import Model
from rhythmseg.progress import progress
from rhythmseg.segments import Segment


class Scorer:
    """`labels` are a model's own, followed by any that only the reference has."""

    def __init__(self, labels: list[str], recordings: Sequence[Recording]) -> None:
        self.labels = labels + sorted(
            {each.label for recording in recordings for each in recording.segments} - set(labels)
        )
        self.sections, self.clips = SectionScores(self.labels), ClipScores(self.labels)
        self.events, self.ranking = EventScores(self.labels), MeanAveragePrecision(self.labels)

    def add_sections(self, recording: Recording, estimate: Intervals, frames: Frames | None = None) -> None:
        reference = Intervals.of(recording.segments, self.labels).clipped(recording.start, recording.end)
        self.sections.update(reference, estimate, frames)

    def add_events(self, recording: Recording, estimate: Intervals, candidates: Intervals | None) -> None:
        """An event counts if its centre lies in the annotated stretch. `candidates` are ranked for mAP."""

        def annotated(events: Intervals) -> Intervals:
            return events.centred_in(recording.start, recording.end).clipped(recording.start, recording.end)

        reference = annotated(Intervals.of(recording.segments, self.labels))
        self.events.update(reference, annotated(estimate))
        if candidates is not None:
            self.ranking.update(reference, annotated(candidates))

    def add_evidence(self, model: Model, recording: Recording, evidence: Evidence) -> None:
        estimate = model.task.decode(evidence, model.thresholds)
        if model.task.kind == "events":
            self.add_events(recording, estimate, model.task.decode(evidence, Thresholds.shared(len(model.labels), 0)))
        else:
            assert isinstance(evidence, Frames)
            self.add_sections(recording, estimate, evidence)

    def add_recording(self, model: Model, recording: Recording, slide_classifier: bool) -> None:
        """A classifier is scored on the recording's clips and, unless it is a clip itself, as a segmenter."""
        is_classifier = model.config.task == "clip"
        for clip in cut_clips(recording, model.config.window.seconds) if is_classifier else []:
            frames = model.listen(Excerpt(recording.audio, clip.start, clip.duration))
            assert isinstance(frames, Frames)
            self.clips.update(self.labels.index(clip.label), frames.probabilities.mean(0, dtype=np.float64))
        if not is_classifier or (slide_classifier and not recording.is_clip):
            self.add_evidence(model, recording, evidence_for(model, recording))

    @property
    def metrics(self) -> list[Metric]:
        return [self.sections, self.clips, self.events, self.ranking]

    def pool(self) -> None:
        """Add up what all processes have counted. Unlike a metric's own sync, this allows one to have had no work."""
        for metric in self.metrics:
            states = gather((metric.update_count, metric.metric_state))
            metric._update_count = sum(count for count, _ in states)
            for name, value in metric.metric_state.items():
                setattr(metric, name, sum((state[name] for _, state in states), [] if isinstance(value, list) else 0))

    def scores(self) -> Scores:
        return {
            name: value for metric in self.metrics if metric.update_called for name, value in metric.compute().items()
        }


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
