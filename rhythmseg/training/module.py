"""The LightningModule, which serves every network and task."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from rhythmseg.corpus.recording import Recording
from rhythmseg.detector.history import History, KnownRecording
from rhythmseg.evaluation.comparison import compare_detector, evidence_for, families_for, labels_to_score
from rhythmseg.evaluation.held_out import held_out
from rhythmseg.evaluation.scope import Scope
from rhythmseg.evaluation.scorer import ONE_PROCESS, Processes, Scorer, evaluate
from rhythmseg.evaluation.seen import refuse_seen
from rhythmseg.evaluation.tally import Scores
from rhythmseg.evaluation.tuning import Validation, thresholds_without_validation
from rhythmseg.evaluation.uncertainty import intervals
from rhythmseg.model import storage
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.own_code import ClassOrName, OwnCode
from rhythmseg.runs import model_file
from rhythmseg.timeline.evidence import Thresholds
from rhythmseg.training import guards
from rhythmseg.training.data import CorpusDataModule
from rhythmseg.training.divergence import LossWatch, check_weights
from rhythmseg.training.gatekeeping import gate_steps, teach_gate
from rhythmseg.training.metrics import METRICS
from rhythmseg.training.optimization import is_logging_step, make_optimizer, rate_factor
from rhythmseg.training.processes import ALL_PROCESSES, share_buffers
from rhythmseg.training.recordings import Prediction, RecordingBatch, recordings_of
from rhythmseg.training.trust import weigh_opinions
from rhythmseg.training.windows import TrainingWindows, WindowNumbers


class Learner(LightningModule):
    """Trains on windows, and validates, tests and predicts on whole recordings. `rhythmseg.build` makes one.

    To use a subclass, make it from the parts of that one: `Mine(module.model, history=module.history)`.

    While it trains, validation uses untuned thresholds. They are tuned on the validation recordings when the weights
    are first used for anything else.

    Args:
        model: The front-end, network and task. Your network is `model.network`.
        thresholds: Tuned ones, if the model has them already.
        history: The recordings that the model has met.
    """

    def __init__(self, model: Model, thresholds: Thresholds | None = None, history: History | None = None) -> None:
        super().__init__()
        self.save_hyperparameters(asdict(model.config))
        self.model = model
        self.history = history or History()
        self.thresholds = thresholds or Thresholds.shared(len(model.labels))
        self.is_tuned = thresholds is not None
        self.training_recordings: list[Recording] = []
        self.validation_recordings: list[Recording] = []
        self._checked: tuple[str, list[Recording]] | None = None  # So that each validation need not check again.
        self.metrics = nn.ModuleDict()
        self.scores: Scores = {}  # Of the latest validation or test.
        self.test_scorer = Scorer(model.labels)  # Each test recording by itself, for the intervals.
        self.loss_watch = LossWatch()
        # The front-end's kernels never change, but DDP would send them to every process in each step.
        kernels = [name for name, _ in model.frontend.named_buffers("model.frontend")]
        DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(self, kernels)

    def forward(self, samples: Tensor, rates: Tensor | None = None) -> Tensor:
        return self.model(samples, rates)

    # The trained model

    def detector(self) -> TrainedModel:
        """A copy of the model as it is now, with tuned thresholds, to predict with or to save."""
        if not self.is_tuned:
            self.tune()
        return self.snapshot()

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file for `rhythmseg.load` and for the commands."""
        self.detector().save(path)

    def tune(self, processes: Processes = ONE_PROCESS) -> Scores:
        """Calibrate and choose any thresholds on validation, and return the scores there, if there are any."""
        weigh_opinions(self.model, self.validation_recordings)
        detector = self.snapshot(processes)
        if not self.validation_recordings and not self.history.has_validation:
            self.thresholds = thresholds_without_validation(detector, self.training_recordings)
            self.is_tuned = True
            return {}
        recordings = self.validation_recordings or held_out(detector, {}, "val")
        if detector.decoder.classifies_clips:
            self.is_tuned = True
            return evaluate(detector, recordings, processes).scores()
        validation = Validation(detector, recordings, processes)
        self.thresholds = detector.thresholds = validation.search()
        self.is_tuned = True
        return validation.scores()

    def snapshot(self, processes: Processes = ONE_PROCESS) -> TrainedModel:
        """A copy, so that predicting never changes the mode of a submodule, and later training never changes it."""
        self._refuse_diverged()
        model = self.model.copy()
        if processes is ALL_PROCESSES:
            share_buffers(model.network)
        return TrainedModel(model, self.thresholds, replace(self.history, recordings=list(self.history.recordings)))

    # Training

    @property
    def lr(self) -> float:
        """The highest learning rate, under the name that Lightning's Tuner looks for."""
        return self.model.config.optimizer.lr

    @lr.setter
    def lr(self, rate: float) -> None:
        config = self.model.config
        self.model.config = replace(config, optimizer=replace(config.optimizer, lr=float(rate)))

    def setup(self, stage: str) -> None:
        guards.check_precision(str(self.trainer.precision))
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if stage == TrainerFn.FITTING and isinstance(data, CorpusDataModule):
            guards.check_targets(data.task, self.model.task)
            train, val = data.corpus.part("train"), data.corpus.part("val")
            if train != self.training_recordings or val != self.validation_recordings:
                self._remember([KnownRecording.of(recording) for recording in data.corpus.recordings])
            self.training_recordings, self.validation_recordings = train, val

    def on_train_start(self) -> None:
        """Loaders may also be given with no DataModule, or by a subclass of one."""
        loader: Any = self.trainer.train_dataloader
        windows = getattr(loader, "dataset", None)
        if not isinstance(windows, TrainingWindows):
            return
        guards.check_targets(windows.task, self.model.task)
        known = {(each.name, each.audio.digest) for each in self.training_recordings}
        others = [each for each in windows.recordings if (each.name, each.audio.digest) not in known]
        self._remember([replace(KnownRecording.of(recording), split="train") for recording in others])
        self._teach_gate(windows.recordings)
        if isinstance(loader.sampler, WindowNumbers):
            loader.sampler.batches_done = lambda: self.global_step * self.trainer.accumulate_grad_batches

    def _teach_gate(self, recordings: list[Recording]) -> None:
        gate = self.model.gate
        if gate is None or gate.is_trained or not any(each.annotated for each in recordings):
            return
        teach_gate(self.model, recordings, self.validation_recordings, gate_steps(self.trainer))
        weights = {name: tensor.cpu() for name, tensor in gate.state_dict().items()}
        gate.load_state_dict(self.trainer.strategy.broadcast(weights))

    def configure_optimizers(self) -> Any:
        optimizer = make_optimizer(self.model, can_be_fused=not self.trainer.gradient_clip_val)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: rate_factor(self.trainer))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        if self.is_tuned:
            self.thresholds = Thresholds.shared(len(self.model.labels))
            self.is_tuned = False
        # All chance follows from where training stands, so that it resumes exactly.
        within_step = batch_idx % self.trainer.accumulate_grad_batches
        place = [self.model.config.seed, self.global_rank, self.global_step, within_step]
        torch.manual_seed(int(np.random.SeedSequence(place).generate_state(1)[0]))

    def training_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
        samples, rates, target = batch
        parts = self.model.task.loss(self(samples, rates), target)
        if isinstance(parts, Tensor):
            parts = {"all": parts}
        loss = torch.stack(list(parts.values())).sum()
        self.loss_watch.note(loss, self.global_step + 1)
        # Lightning waits for the device to read a value for its bar, even with no bar, and to send a number there.
        self.log("train/loss", loss, prog_bar=self.trainer.progress_bar_callback is not None)
        self.log_dict({f"train/loss/{name}": part for name, part in parts.items()})
        self.log("train/lr", torch.as_tensor(self.trainer.optimizers[0].param_groups[0]["lr"]))
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if is_logging_step(self.trainer, batch_idx):
            self.loss_watch.check()

    def on_train_end(self) -> None:
        self._refuse_diverged()

    def _refuse_diverged(self) -> None:
        """Before the weights are scored or saved."""
        self.loss_watch.check()
        check_weights(self.model)

    # Validation, test and prediction

    def on_validation_epoch_start(self) -> None:
        if self._is_fitting:
            weigh_opinions(self.model, recordings_of(self.trainer.val_dataloaders))
        self._start_scoring(recordings_of(self.trainer.val_dataloaders), "val")

    def validation_step(self, batch: RecordingBatch, batch_idx: int) -> None:
        self._score(batch)

    def on_validation_epoch_end(self) -> None:
        self.scores = self._computed()
        self._log_scores("val")

    def on_test_epoch_start(self) -> None:
        self._start_scoring(recordings_of(self.trainer.test_dataloaders), "test")

    def test_step(self, batch: RecordingBatch, batch_idx: int) -> None:
        self._score(batch)

    def on_test_epoch_end(self) -> None:
        self.test_scorer.gather(ALL_PROCESSES)
        scope = Scope.of(self.history, self._recordings)
        self.scores = self._computed() | intervals(self.test_scorer, scope.unit)
        self._log_scores("test")

    def on_predict_start(self) -> None:
        self.scored_model = self._tuned_snapshot()

    def predict_step(self, batch: RecordingBatch, batch_idx: int) -> Prediction:
        assert batch.recording
        evidence = evidence_for(self.scored_model, batch.recording)
        found = self.scored_model.decoder.decode(evidence, self.thresholds)
        return Prediction(batch.recording.name, found.segments(self.model.labels))

    @property
    def _is_fitting(self) -> bool:
        return self.trainer.state.fn == TrainerFn.FITTING

    def _tuned_snapshot(self) -> TrainedModel:
        # One process may have tuned by itself, in order to save. The others need it to take part all the same.
        if not self._is_fitting and self.trainer.strategy.reduce_boolean_decision(not self.is_tuned, all=False):
            self.tune(ALL_PROCESSES)
        return self.snapshot(ALL_PROCESSES)

    def _start_scoring(self, recordings: list[Recording], part: str) -> None:
        if self._checked != (part, recordings):
            refuse_seen(self.history, recordings, part, "Score other recordings.")
            if self._is_fitting and recordings != self.validation_recordings:
                self._remember([replace(KnownRecording.of(recording), split="val") for recording in recordings])
                self.validation_recordings = recordings
            self._checked = part, recordings
        self._recordings = recordings
        self.scored_model = self._tuned_snapshot()
        self._labels = labels_to_score(self.model.labels, recordings)
        if part == "test":
            self.test_scorer = Scorer(self._labels)
        self.metrics.clear()
        for family in families_for(self.scored_model, recordings, slide=not self._is_fitting):
            metric = METRICS[family](self._labels)
            metric.update(*metric.nothing())  # A process may get no recording at all.
            self.metrics[family] = metric

    def _score(self, batch: RecordingBatch) -> None:
        if batch.recording is None:
            return
        comparison = compare_detector(self.scored_model, batch.recording, self._labels, slide=not self._is_fitting)
        for family, sides in comparison.items():
            self.metrics[family].update(*sides)  # type: ignore[operator]
        if self.trainer.testing:
            self.test_scorer.add(batch.recording, comparison)

    def _computed(self) -> Scores:
        return {name: score.item() for metric in self.metrics.values() for name, score in metric.compute().items()}  # type: ignore[operator]

    def _log_scores(self, part: str) -> None:
        """Hundreds of scores would slow training down, so there a class's own is logged only if it is monitored."""
        monitored = {getattr(callback, "monitor", None) for callback in self.trainer.callbacks}  # type: ignore[attr-defined]
        for name, score in self.scores.items():
            if self._is_fitting and "/" in name and f"{part}/{name}" not in monitored:
                continue
            self.log(
                f"{part}/{name}",
                float(score),
                prog_bar=name in self.model.task.monitored,
                sync_dist=True,
                reduce_fx="max",  # The metrics have been pooled already, so every process has the same value.
            )

    # Checkpoints

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """With these, a checkpoint is also a model file."""
        self._refuse_diverged()
        checkpoint |= storage.description(self.model, self.thresholds, self.history)
        checkpoint["is_tuned"] = self.is_tuned

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.loss_watch = LossWatch()
        if "labels" not in checkpoint:  # From a run of format 1.
            return
        guards.check_checkpoint(checkpoint, self.model)
        self.thresholds = Thresholds.shared(len(self.model.labels), **checkpoint["thresholds"])
        self.is_tuned = checkpoint.get("is_tuned", True)
        self._remember(History.from_stored(checkpoint).recordings)

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | PathLike[str],
        map_location: Any = None,
        network: ClassOrName = None,
        task: ClassOrName = None,
        weights_only: bool = True,
    ) -> Self:
        """From a checkpoint, a model file or a run folder. No code runs from it, so name your own classes again."""
        file = model_file(Path(checkpoint_path))
        contents = storage.read(file)
        model, thresholds, history = storage.restore(contents, file, OwnCode.given(network, task))
        module = cls(model, thresholds if contents.get("is_tuned", True) else None, history)
        return module.to(map_location) if map_location else module

    def _remember(self, met: list[KnownRecording]) -> None:
        """Recordings of another corpus or split, which the weights have learnt from as well."""

        def role(known: KnownRecording) -> tuple:
            return known.digest, known.split, known.start, known.end

        remembered = set(map(role, self.history.recordings))
        new = [known for known in met if known.split != "test" and role(known) not in remembered]
        self.history.recordings += [replace(known, inherited=True) for known in new]
        self._checked = None
