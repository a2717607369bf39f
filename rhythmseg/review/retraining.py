"""One round of training: a fixed number of steps on everything that is known or guessed, with nothing held out."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from torch.utils.data import DataLoader

from rhythmseg.config import Config, load_config
from rhythmseg.corpus import Recording
from rhythmseg.detector.history import History, KnownRecording
from rhythmseg.detector.silence import audible_labels
from rhythmseg.model.assembly import Model
from rhythmseg.model.hardware import describe, pick_device, training_precision
from rhythmseg.model.trained import TrainedModel
from rhythmseg.own_code import OwnCode
from rhythmseg.progress import log
from rhythmseg.review.guesses import Guessed
from rhythmseg.tasks import task_class
from rhythmseg.timeline.evidence import Thresholds
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment
from rhythmseg.training import start_from
from rhythmseg.training.corpora import check_label_lengths
from rhythmseg.training.module import Learner
from rhythmseg.training.processes import quiet_lightning
from rhythmseg.training.windows import Region, TrainingWindows

FIRST_STEPS, LATER_STEPS = 800, 400
SHORT_EVENT = 0.3  # Seconds. Labels that are typically shorter need the config `short_events`.
THRESHOLD = 0.3
NMS_IOU = 0.3
# The shares of the training windows that lie on each of these.
ON_ACCEPTED, ON_REJECTED, ON_GUESSES, ANYWHERE = 0.35, 0.1, 0.2, 0.35

Placed = tuple[Recording, Segment]


def first_config(kind: str, recordings: list[Recording]) -> Config:
    typical = median(segment.duration for recording in recordings for segment in recording.segments)
    name = "short_events" if kind == "events" and typical < SHORT_EVENT else kind
    return load_config(name)


def event_regions(recordings: list[Guessed]) -> list[Region]:
    accepted = [(each.filled, event) for each in recordings for event in each.decided.annotated]
    rejected = [(each.filled, event) for each in recordings for event in each.decided.rejected]
    sure = [(each.filled, event) for each in recordings for event in each.sure]
    known = [(each.filled, Segment(*times, "")) for each in recordings for times in each.filled.checked_for_any]
    return [
        *_balanced(accepted, ON_ACCEPTED),
        *_balanced(rejected, ON_REJECTED),
        *_balanced(sure, ON_GUESSES),
        *_balanced(known, ANYWHERE, by_length=True),
    ]


def section_regions(recordings: list[Guessed]) -> list[Region]:
    accepted = [(each.filled, section) for each in recordings for section in each.decided.annotated]
    sure = [(each.filled, section) for each in recordings for section in each.sure]
    return _balanced(accepted, ON_ACCEPTED, by_length=True) + _balanced(sure, ON_GUESSES, by_length=True)


def retrain(
    config: Config,
    labels: list[str],
    regions: list[Region],
    earlier: TrainedModel | None,
    progress: Callable[[float], None],
) -> TrainedModel:
    """It goes on from the weights of an `earlier` model, which must have the same network."""
    recordings = list({region.recording.name: region.recording for region in regions}.values())
    targets = Intervals.of([segment for recording in recordings for segment in recording.annotated], labels)
    torch.manual_seed(config.seed)
    model = Model(task_class(config, OwnCode()).adapt_config(config, targets), labels)
    check_label_lengths(targets, model.task)
    model.task.fit(targets)
    if earlier:
        start_from.copy_weights(earlier, model)

    windows = TrainingWindows(regions, model.task, model.config)
    steps = LATER_STEPS if earlier else FIRST_STEPS
    batch_size = config.data.batch_size
    module = Learner(model, history=_history(recordings, earlier))
    device = pick_device(None)
    log.info(f"Training on {describe(device)}, {training_precision(device)}")
    with quiet_lightning():
        warnings.filterwarnings("ignore", "You defined a `validation_step`")
        trainer = Trainer(
            devices=1,
            accelerator=device.type,
            precision=training_precision(device),
            max_steps=steps,
            limit_val_batches=0,
            callbacks=[_Reporter(progress)],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
        trainer.fit(module, DataLoader(windows, batch_size, sampler=range(steps * batch_size)))
    module.thresholds = Thresholds.shared(len(labels), confidence=THRESHOLD, nms_iou=NMS_IOU)
    return module.snapshot().to(device)


class _Reporter(Callback):
    def __init__(self, progress: Callable[[float], None]) -> None:
        self.progress = progress

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.progress(trainer.global_step / trainer.max_steps)


def _balanced(rows: list[Placed], share: float, by_length: bool = False) -> list[Region]:
    """Regions that weigh `share` in all, and in which every label weighs the same."""
    sizes = [segment.duration if by_length else 1 for _, segment in rows]
    totals: dict[str, float] = defaultdict(float)
    for (_, segment), size in zip(rows, sizes):
        totals[segment.label] += size
    return [
        Region(recording, segment.start, segment.end, share * size / totals[segment.label] / len(totals))
        for (recording, segment), size in zip(rows, sizes)
    ]


def _history(recordings: list[Recording], earlier: TrainedModel | None) -> History:
    """A recording that gave only guesses has been learnt from as well, so it must never score this model."""
    learnt = [
        KnownRecording.of(replace(recording, split="train", segments=[], checked=None)) for recording in recordings
    ]
    if earlier is None:
        return History(None, learnt, audible_labels(recordings))
    stretches = {(known.digest, known.start, known.end) for known in learnt}
    inherited = [
        replace(known, inherited=True)
        for known in earlier.history.recordings
        if known.split != "test" and (known.digest, known.start, known.end) not in stretches
    ]
    return History(earlier.history.grouping, learnt + inherited, audible_labels(recordings))
