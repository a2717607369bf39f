"""The LightningDataModules. Each loads, checks and splits a corpus, and says where training windows come from."""

import copy
import math
import signal
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from rhythmseg.config import Config
from rhythmseg.corpus import Corpus, Recording
from rhythmseg.errors import InputError
from rhythmseg.model.assembly import Model
from rhythmseg.own_code import ClassOrName
from rhythmseg.runs.grid import ConfigOrName, load_one
from rhythmseg.tasks import Task, task_class
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.stretches import Stretches
from rhythmseg.training import start_from
from rhythmseg.training.corpora import check_label_lengths, check_that_unknown_teaches_nothing, training_corpus
from rhythmseg.training.frozen import FeatureWindows
from rhythmseg.training.pretrained import starting_model
from rhythmseg.training.processes import rank_and_world
from rhythmseg.training.recordings import recording_loader
from rhythmseg.training.windows import Region, TrainingWindows, WindowNumbers, equal_for_each_label

FEWEST_EPOCH_BATCHES = 50
GPU_WORKERS = 4


class CorpusDataModule(LightningDataModule, ABC):
    """Training batches are (samples, rates, targets). The other loaders hand out one whole recording at a time.

    Args:
        config: A YAML file, the name of a packaged config, or a `Config`. By default, the paper's.
        settings: As on the command line, such as "data.root=my-corpus".
        network, task: Your own classes, in place of the config's.

    Attributes:
        corpus: The recordings with their labels. `corpus.part("train")` gives one split.
        labels: The classes, in the order of the targets.
    """

    default_config: ClassVar[str]

    def __init__(
        self, config: ConfigOrName | None = None, *settings: str, network: ClassOrName = None, task: ClassOrName = None
    ) -> None:
        super().__init__()
        config, self.own_code = load_one(config or self.default_config, settings, network, task)
        self.task_class = task_class(config, self.own_code)
        self.task_class.check_config(config)
        suitable = data_module_class(self.task_class)
        if isinstance(self, PUBLIC) and not isinstance(self, suitable):
            raise InputError(f"task={config.task} needs a {suitable.__name__}.")
        if config.data.root:  # A stored model finds its corpus again from any folder.
            root = str(Path(config.data.root).expanduser().absolute())
            config = replace(config, data=replace(config.data, root=root))
        self.config: Config = config
        kind = self.task_class.decoder_class.kind
        self.earlier_model = start_from.open_earlier_model(config, self.own_code, kind)
        self.corpus: Corpus = training_corpus(config, kind, self.earlier_model)
        self.labels = self.corpus.labels
        self.labelled = [(each, segment) for each in self.corpus.part("train") for segment in each.annotated]
        self._task: Task | None = None

    @abstractmethod
    def regions(self) -> list[Region]:
        """Where training windows come from, and how often."""

    def new_model(self) -> Model:
        """An untrained model that is shaped for this corpus. The config's seed draws its weights."""
        training_labels = Intervals.of([segment for _, segment in self.labelled], self.labels)
        config = start_from.with_earlier_receptive_field(self.earlier_model, self.config)
        config = self.task_class.adapt_config(config, training_labels)
        config = replace(config, loggers=[])  # Their arguments may hold keys, and a model gets passed around.
        torch.manual_seed(config.seed)
        model = starting_model(config, self.labels, self.own_code, self.earlier_model)
        if config.data.batch_size < model.network.smallest_batch:
            raise InputError(f"this network needs a data.batch_size of at least {model.network.smallest_batch}.")
        check_label_lengths(training_labels, model.task)
        model.task.fit(training_labels)
        if self.earlier_model and set(self.labels) & set(self.earlier_model.labels):
            model.task.take_over(self.earlier_model.model.task)
        model.try_out()
        if any(recording.is_checked_in_parts for recording in self.corpus.part("train")):
            check_that_unknown_teaches_nothing(model)
        self._task = copy.deepcopy(model.task)  # Loader workers need one that stays on the CPU.
        return model

    @property
    def task(self) -> Task:
        """What draws the targets."""
        if self._task is None:
            with torch.random.fork_rng(devices=[]):
                self.new_model()
        assert self._task
        return self._task

    def epoch_batches(self, processes: int, accumulated: int = 1) -> int:
        """As many as hold the known training audio once, rounded up to whole steps of `accumulated` batches."""
        seconds = sum(self.known_time(recording).seconds for recording in self.corpus.part("train"))
        once = math.ceil(seconds / self.task.training_seconds / self.config.data.batch_size / processes)
        batches = self.config.trainer.get("limit_train_batches") or max(FEWEST_EPOCH_BATCHES, once)
        return math.ceil(batches / accumulated) * accumulated

    def train_dataloader(self) -> DataLoader:
        trainer, settings = self.trainer, self.config.data
        on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
        batches = self.epoch_batches(rank_and_world()[1], trainer.accumulate_grad_batches if trainer else 1)
        workers = settings.workers
        if workers is None:
            workers = GPU_WORKERS if on_gpu else 0
        return DataLoader(
            self._training_windows(),
            batch_size=settings.batch_size,
            sampler=WindowNumbers(settings.batch_size, batches, self._batches_done),
            num_workers=workers,
            worker_init_fn=_leave_signals_to_the_parent,
            pin_memory=on_gpu,
        )

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        """No loader, if nothing is held out for validation."""
        return recording_loader(self.corpus.part("val")) if self.corpus.part("val") else []

    def test_dataloader(self) -> DataLoader:
        return recording_loader(self.corpus.part("test"))

    def predict_dataloader(self) -> DataLoader:
        """The test recordings."""
        return recording_loader(self.corpus.part("test"), evened_out=False)

    def known_time(self, recording: Recording) -> Stretches:
        """Where something is known of at least one class."""
        if not recording.is_checked_in_parts:
            return recording.checked_time()
        return Stretches.of(stretch for label in self.labels for stretch in recording.known_time(label))

    def balanced(self, regions: list[Region]) -> list[Region]:
        """Under `data.balanced`, every class is drawn equally often. There is one region for each training label."""
        if not self.config.data.balanced:
            return regions
        return equal_for_each_label(regions, [segment.label for _, segment in self.labelled])

    def _training_windows(self) -> TrainingWindows:
        """Cached features need the model that is being trained. Waveforms suit every model."""
        model = getattr(self.trainer.lightning_module, "model", None) if self.trainer else None
        if isinstance(model, Model) and model.encoder and model.encoder.is_frozen:
            held_out = self.corpus.part("val") + self.corpus.part("test")
            return FeatureWindows(self.regions(), self.task, self.config, model, held_out)
        return TrainingWindows(self.regions(), self.task, self.config)

    def _batches_done(self) -> int | None:
        return self.trainer.global_step * self.trainer.accumulate_grad_batches if self.trainer else None


class PansoriMaskDataModule(CorpusDataModule):
    """Windows over labelled time, for any corpus of sections. It takes the arguments of `CorpusDataModule`."""

    default_config = "deeplab"

    def regions(self) -> list[Region]:
        return self.balanced([Region(each, label.start, label.end, label.duration) for each, label in self.labelled])


class PansoriClipDataModule(CorpusDataModule):
    """Each section, or each file in a class's folder, is one clip. It takes the arguments of `CorpusDataModule`."""

    default_config = "glocal8"

    def regions(self) -> list[Region]:
        regions = []
        for recording, section in self.labelled:
            clip = replace(recording, start=section.start, end=section.end, segments=[section])
            regions.append(Region(clip, section.start, section.end, weight=1))
        return self.balanced(regions)


class WagnerRingDataModule(CorpusDataModule):
    """Windows wherever something is known, for any corpus of events. It takes the arguments of `CorpusDataModule`."""

    default_config = "yolo"

    def regions(self) -> list[Region]:
        anywhere = [region for each in self.corpus.part("train") for region in self._known_regions(each)]
        if not self.config.data.balanced:
            return anywhere
        on_events = self.balanced([Region(each, event.start, event.end, weight=1) for each, event in self.labelled])
        return _with_unit_weight(anywhere) + _with_unit_weight(on_events)  # Half each, so that negatives remain.

    def _known_regions(self, recording: Recording) -> list[Region]:
        """A short one weighs as much as the window around it, so that single decisions are not drowned."""
        if not recording.is_checked_in_parts:
            return [Region(recording, recording.start, recording.end, recording.seconds)]
        shortest = self.task.training_seconds
        return [Region(recording, start, end, max(shortest, end - start)) for start, end in self.known_time(recording)]


PUBLIC = PansoriMaskDataModule, PansoriClipDataModule, WagnerRingDataModule


def data_module_class(task: type[Task]) -> type[CorpusDataModule]:
    if task.decoder_class.kind == "events":
        return WagnerRingDataModule
    return PansoriClipDataModule if task.decoder_class.classifies_clips else PansoriMaskDataModule


def _with_unit_weight(regions: list[Region]) -> list[Region]:
    total = sum(region.weight for region in regions)
    return [replace(region, weight=region.weight / total) for region in regions]


def _leave_signals_to_the_parent(worker: int) -> None:
    """Ctrl-C and schedulers signal every process, and the parent still needs its workers until it has saved."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
