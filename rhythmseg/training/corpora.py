"""A corpus that is ready to train on, or a message that says why it is not."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from rhythmseg.config import Config
from rhythmseg.corpus import PARTS, Corpus, load_corpus, split_and_check, stop_on_errors
from rhythmseg.corpus.demo import demo_corpus
from rhythmseg.corpus.time_split import rejoined
from rhythmseg.detector import Detector
from rhythmseg.errors import InputError, some
from rhythmseg.model.assembly import Model
from rhythmseg.progress import log, warn
from rhythmseg.tasks import Task
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.training import start_from


def training_corpus(config: Config, kind: str, earlier: Detector | None) -> Corpus:
    """`earlier` is the model that training starts from."""
    data = config.data
    if data.root is None:
        log.info("No data.root is given, so this run uses synthetic demo audio. Its scores say nothing about music.")
    root = Path(data.root) if data.root else demo_corpus(data.demo, kind)
    corpus = load_corpus(replace(data, root=str(root)), kind, config.frontend.sample_rate)
    if earlier and start_from.keep_split(earlier, config, corpus):
        data = replace(data, split=None, fold=None)
    split_and_check(corpus, data, kind)
    for sentence in corpus.grouping():
        log.info(sentence)
    for part in "train", "val":
        recordings = corpus.part(part)
        if recordings and not any(recording.annotated for recording in recordings):
            corpus.fail(InputError(f"the {part} split has no labels. Label more, or change the split.", root))
    stop_on_errors(corpus)
    for part in PARTS:
        recordings = corpus.part(part)
        minutes = sum(recording.checked_for_any.seconds for recording in recordings) / 60
        if recordings:
            log.info(f"{part}: {len(rejoined(recordings))} recordings, {minutes:.1f} checked minutes")
    if not corpus.part("val"):
        log.info("Nothing is held out for validation, so the last weights are kept, and no threshold is tuned.")
    if kind == "sections" and any(recording.rejected for recording in corpus.part("train")):
        warn("rejected sections are not learnt from. Give each its right label.")
    return corpus


def check_that_unknown_teaches_nothing(model: Model) -> None:
    """A user's target or loss may overlook the mark for "unknown". So try them on a window that nobody has checked."""
    task, seconds = model.task, model.task.training_seconds
    if task.decoder.classifies_clips:  # Its windows lie within labelled sections.
        return
    one_label = Intervals(np.array([0.25 * seconds]), np.array([0.75 * seconds]), np.zeros(1, int), np.ones(1))
    no_label = one_label[np.zeros(1, bool)]
    nothing_known = np.zeros((len(task.labels), task.training_frames), bool)
    checked = task.target(one_label, seconds)
    unchecked = task.mark_unknown(task.target(no_label, seconds), nothing_known)

    output = model.trial_output().requires_grad_()
    parts = task.loss(output, torch.from_numpy(np.stack([checked, unchecked])))
    loss = parts if isinstance(parts, torch.Tensor) else torch.stack(list(parts.values())).sum()
    (gradient,) = torch.autograd.grad(loss, output)
    if gradient[1].any():
        raise InputError(
            f"the loss of {type(task).__name__} learns from time that nobody has checked. "
            "Make it pass over what `mark_unknown` has marked, which in our tasks is a target of -1."
        )


def check_label_lengths(training: Intervals, task: Task) -> None:
    shortest, longest = task.label_seconds
    typical = float(np.median(training.end - training.start))
    if not shortest <= typical <= longest:
        too, change, limit = ("short", "Lower", shortest) if typical < shortest else ("long", "Raise", longest)
        octaves = abs(math.log2(typical / limit))
        factor = 2 ** math.ceil(octaves + 1)
        raise InputError(
            f"the labels typically last {typical:.3g} s, far too {too} for this config, whose limit is {limit:.3g} s. "
            f"{change} {task.resolution_keys} by a factor of about {factor}, or use another config."
        )
    medians = training.median_lengths()
    if odd := [task.labels[label] for label, median in medians.items() if not shortest <= median <= longest]:
        warn(f"the labels of {some(odd)} are too short or too long to be found well. See {task.resolution_keys}.")
