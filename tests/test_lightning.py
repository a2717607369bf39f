"""The module and the DataModules in a Trainer of the user's own."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import own_classes
import pytest
import torch
from conftest import TINY, ok
from lightning import Trainer
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner

import rhythmseg

pytestmark = pytest.mark.usefixtures("tones")
OWN = "--network", "mine.py:Tiny"


def build(*settings):
    return rhythmseg.build("framewise", *TINY, *settings)


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    return Trainer(**quiet | options)


def test_stock_callbacks_and_loggers_see_the_scores_and_every_loop_works():
    module, data = build()
    best = ModelCheckpoint("checkpoints", monitor="val/map", mode="max")
    never_better = EarlyStopping("val/f1/low", mode="max", patience=2, min_delta=1)
    own = trainer(max_epochs=9, callbacks=[best, never_better, LearningRateMonitor()], logger=CSVLogger("logs"))
    own.fit(module, data)
    assert (own.current_epoch, own.global_step) == (3, 150)
    with next(Path("logs").rglob("metrics.csv")).open() as file:
        rows = list(csv.DictReader(file))
    assert max(float(row["val/map"]) for row in rows if row["val/map"]) == pytest.approx(best.best_model_score)
    assert {"train/loss", "lr-AdamW"} <= rows[0].keys()

    (validation,) = own.validate(module, data, ckpt_path="best")
    (test,) = own.test(module, data)
    module.save("model.ckpt")
    assert test["test/f1"] > 0.9
    by_command = ok("test", "model.ckpt", *OWN, "--json").json | ok("tune", "model.ckpt", *OWN, "--json").json
    assert validation | test == pytest.approx({name: by_command[name] for name in validation | test})
    (prediction,) = own.predict(module, data)
    assert prediction.segments == module.detector().predict(f"tones/{prediction.file}") != []


def test_a_checkpoint_is_a_model_too_and_tuning_it_loses_nothing():
    module, data = build()
    trainer(max_epochs=1, callbacks=[ModelCheckpoint(".", "last")]).fit(module, data)
    with pytest.raises(rhythmseg.InputError, match=r"network='mine\.py:Tiny'"):
        rhythmseg.Learner.load_from_checkpoint("last.ckpt")
    loaded = rhythmseg.Learner.load_from_checkpoint("last.ckpt", network="mine.py:Tiny")
    assert trainer().test(loaded, data) == trainer().test(module, data)
    assert "not tuned yet" in ok("predict", "last.ckpt", "tones/0.wav", *OWN).err
    ok("tune", "last.ckpt", *OWN)
    tuned = rhythmseg.load("last.ckpt", network="mine.py:Tiny")
    assert tuned.predict("tones/0.wav") == module.detector().predict("tones/0.wav")
    resumed = trainer(max_epochs=2, enable_checkpointing=False)
    resumed.fit(*build(), ckpt_path="last.ckpt")
    assert resumed.global_step == 100


def test_frozen_layers_stay_frozen_through_validation():
    module, data = build()
    frozen = module.model.network.features.eval().requires_grad_(False)
    before = {name: value.clone() for name, value in frozen.state_dict().items()}
    trainer(max_steps=6, val_check_interval=2, enable_checkpointing=False).fit(module, data)
    torch.testing.assert_close(frozen.state_dict(), before, atol=0, rtol=0)
    assert (frozen.training, module.model.network.output.training) == (False, True)


def test_recordings_that_trained_a_module_cannot_test_it():
    module, _ = build("data.fold=1/3")
    with pytest.raises(rhythmseg.InputError, match="would flatter"):
        trainer().test(module, build("data.fold=2/3")[1])
    (module, data), (_, other) = build("data.fold=1/3"), build("data.fold=2/3")
    trainer(max_steps=1, enable_checkpointing=False).fit(module, other.train_dataloader())
    with pytest.raises(rhythmseg.InputError, match="would flatter"):
        trainer().test(module, data.test_dataloader())


def test_data_and_checkpoints_with_other_settings_are_refused():
    module, data = build()
    trainer(max_steps=1, callbacks=[ModelCheckpoint(".", "last")]).fit(module, data)
    other_module, other_data = build("frontend.sample_rate=16000")
    with pytest.raises(rhythmseg.InputError, match="sample_rate=22050"):
        trainer().test(other_module, other_data, ckpt_path="last.ckpt")
    with pytest.raises(rhythmseg.InputError, match="loaded at 16000 Hz"):
        trainer().test(module, other_data)
    with pytest.raises(rhythmseg.InputError, match="same settings"):
        trainer().fit(module, other_data)


class Untidy(own_classes.Tiny):
    def __init__(self, classes):
        super().__init__(classes)
        self.output = torch.nn.Sequential(torch.nn.LazyBatchNorm1d(), torch.nn.LazyConv1d(classes, 1))

    def forward(self, spectrum):
        self.kept = [super().forward(spectrum)]
        return self.kept[0]


def test_lazy_layers_kept_activations_overfitting_and_the_rate_finder_work():
    module, data = rhythmseg.build("framewise", *TINY, network=Untidy)
    own = trainer(max_epochs=2, overfit_batches=1, enable_checkpointing=False)
    own.fit(module, data)
    module.save("model.ckpt")
    assert rhythmseg.load("model.ckpt", network=Untidy).parameter_count == module.model.parameter_count
    own = trainer(max_steps=1, enable_checkpointing=False)
    suggested = Tuner(own).lr_find(module, datamodule=data, num_training=20, early_stop_threshold=None).suggestion()
    own.fit(module, data)
    assert own.optimizers[0].param_groups[0]["initial_lr"] == pytest.approx(suggested)


@pytest.mark.parametrize(
    ("name", "config", "samples", "target"),
    [
        ("PansoriMaskDataModule", "deeplab", (8, 960_000), (8, 1920)),
        ("PansoriClipDataModule", "glocal8", (8, 480_000), (8,)),
        ("WagnerRingDataModule", "yolo", (32, 646 * 512), (32, 11, 3, 4 + 7)),
    ],
)
def test_a_data_module_gives_batches_with_no_trainer(name, config, samples, target, pansori):
    data = getattr(rhythmseg, name)(config, f"data.root={pansori}")
    loader = data.train_dataloader()
    first, second = next(iter(loader)), next(iter(loader))
    assert (first[0].shape, first[2].shape, len(loader), len(data.labels)) == (samples, target, 50, 7)
    assert not torch.equal(first[0], second[0])
    assert [batch.recording.split for batch in data.test_dataloader()] == ["test"]


def test_ddp_scores_each_recording_once_with_lightnings_default_settings(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    Path("train.py").write_text(f"""
import json, lightning, rhythmseg
module, data = rhythmseg.build("framewise", *{TINY}, "data.fold=1/2")
trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_steps=30)
trainer.fit(module, data)
if trainer.is_global_zero:
    module.save("model.ckpt")
(scores,) = trainer.test(module, data)
predictions = trainer.predict(module, data)
open(f"rank{{trainer.global_rank}}.json", "w").write(json.dumps([scores, [each.file for each in predictions]]))
""")
    done = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    (scores, files), (other_scores, other_files) = (json.loads(Path(f"rank{n}.json").read_text()) for n in (0, 1))
    alone = ok("test", "model.ckpt", *OWN, "--json").json
    assert scores == other_scores == pytest.approx({name: alone[name] for name in scores})
    assert (scores["test/true_count"], len({*files, *other_files}), len(files + other_files)) == (18, 3, 3)
