"""What a run says about its device and its config, and what must hold although no step waits for the device."""

import re
from pathlib import Path

import pytest
import torch
from conftest import TINY, add_recording, ok, refused
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader

import rhythmseg
from rhythmseg.config import CONFIG_FOLDER
from rhythmseg.errors import InputError
from rhythmseg.model import hardware

STORED_RUN = Path(__file__).parent / "stored/run-2"
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}


@pytest.fixture
def unusable_gpu(monkeypatch):
    Path("gpus/0000-01-00.0").mkdir(parents=True)
    monkeypatch.setattr(hardware, "NVIDIA_GPUS", Path("gpus"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_gpu_that_cannot_be_used_is_named_unless_the_cpu_was_chosen(unusable_gpu, monkeypatch):
    predict = "predict", STORED_RUN, add_recording(Path(), "a", None)
    assert re.search("warning: this runs on the CPU.*CUDA 12.8.*\nRunning on 1 CPU thread in", ok(*predict).err)
    assert "NVIDIA" not in ok(*predict, "--device", "cpu").err
    assert "torch cannot use it" in refused(*predict, "--device", "cuda:99")
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "built without CUDA" in ok(*predict).err
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "NVIDIA" not in ok(*predict).err


def test_fit_names_its_config_its_device_and_an_unused_gpu(unusable_gpu, tones):
    settings = [*(each for each in TINY if "accelerator" not in each), "trainer.max_steps=1", "trainer.precision=32"]
    said = ok("fit", "--config", "conf/framewise.yaml", *settings, "run_dir=packaged").err
    assert f"Settings from {CONFIG_FOLDER.resolve() / 'framewise.yaml'}\n" in said
    assert "Running on 1 × 1 CPU thread, 32-true" in said
    assert said.count("torch cannot use it") == 1
    assert "torch cannot use it" in Path("packaged/run.json").read_text()

    own = Path("conf/framewise.yaml").resolve()
    own.parent.mkdir()
    own.write_text((CONFIG_FOLDER / own.name).read_text() + "patience: 77\n")
    assert f"Settings from {own}\n" in ok("fit", "--config", "conf/framewise.yaml", *settings, "run_dir=edited").err
    assert "patience: 77" in Path("edited/config.yaml").read_text()


def test_predict_can_ask_for_float32(monkeypatch):
    predict = "predict", STORED_RUN, add_recording(Path(), "a", None), "--threshold", 0, "--device", "cpu"
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setattr(hardware, "has_bf16", lambda device: False)
    without_bf16 = ok(*predict)
    monkeypatch.setattr(hardware, "has_bf16", lambda device: True)
    rough, exact = ok(*predict), ok(*predict, "--float32")
    assert "in bfloat16" in rough.err
    assert "in float32" in exact.err
    assert rough.out != exact.out == without_bf16.out
    assert not torch.backends.cudnn.allow_tf32


class BadLoss(Callback):
    """Makes the loss of one step infinite, but not its gradients. So no later step shows it."""

    def __init__(self, step):
        self.step = step

    def on_train_start(self, trainer, module):
        loss = module.model.task.loss

        def spoilt(output, target):
            extra = torch.inf if trainer.global_step + 1 == self.step else 0.0
            return loss(output, target) | {"extra": torch.tensor(extra)}

        module.model.task.loss = spoilt


class BadLastGradient(Callback):
    def on_after_backward(self, trainer, module):
        if trainer.global_step + 1 == trainer.max_steps:
            next(module.parameters()).grad.fill_(torch.nan)


@pytest.mark.parametrize(("settings", "last_step"), [([], 10), (["trainer.val_check_interval=4"], 4)])
def test_a_bad_loss_stops_the_run_before_anything_is_saved(tones, settings, last_step):
    class LastStep(Callback):
        def on_train_batch_start(self, trainer, *_):
            self.step = trainer.global_step + 1

    last = LastStep()
    with pytest.raises(InputError, match=r"the loss became NaN or infinite at step 3\. Start a new run"):
        rhythmseg.fit("framewise", *TINY, "trainer.max_steps=50", *settings, callbacks=[BadLoss(3), last])
    assert last.step == last_step
    assert not list(Path().rglob("*.ckpt"))


@pytest.mark.parametrize(("fault", "message"), [(BadLoss(3), "loss became NaN"), (BadLastGradient(), "weights became")])
@pytest.mark.parametrize("saves", [False, True])
def test_a_trainer_of_ones_own_cannot_save_what_the_last_step_spoilt(tones, fault, message, saves):
    module, data = rhythmseg.build("framewise", *TINY)
    callbacks = [fault, ModelCheckpoint("saved", every_n_train_steps=3)] if saves else [fault]
    trainer = Trainer(max_steps=3, limit_val_batches=0, callbacks=callbacks, enable_checkpointing=saves, **QUIET)
    with pytest.raises(InputError, match=message):
        trainer.fit(module, data)
    with pytest.raises(InputError, match=message):
        module.save("model.ckpt")
    assert not list(Path().rglob("*.ckpt"))


def test_spawned_loader_workers_draw_targets_with_the_fitted_anchors(motifs):
    module, data = rhythmseg.build("yolo", f"data.root={motifs}", "data.batch_size=4", "trainer.limit_train_batches=2")
    here = data.train_dataloader()
    options = {"num_workers": 1, "multiprocessing_context": "spawn", "worker_init_fn": here.worker_init_fn}
    spawned = list(DataLoader(here.dataset, 4, sampler=range(8), **options))
    torch.testing.assert_close(spawned, list(here), rtol=0, atol=0)

    target = torch.cat([target for _, _, target in spawned])
    rates = torch.cat([rates for _, rates, _ in spawned])
    window, cell, anchor = (target[..., 0] == 1).nonzero().T
    lengths = module.model.task.anchors[anchor] * target[window, cell, anchor, 2].exp() * rates[window]
    labelled = torch.tensor([segment.duration for _, segment in data.labelled])
    assert (module.model.task.anchors != 1).all()
    assert (lengths[:, None] - labelled).abs().amin(1).max() < 1e-3
