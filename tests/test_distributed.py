"""Real DDP on gloo. The small corpora have one validation and one test recording, so one rank has none."""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, QUICK, TINY, metrics, ok
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

import rhythmseg
from rhythmseg.corpus import demo
from rhythmseg.corpus.demo import motifs as demo_motifs
from rhythmseg.training import windows


def finish(*commands):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    outputs = []
    for process in [subprocess.Popen(command, **pipes) for command in commands]:
        out, err = process.communicate(timeout=300)
        assert process.returncode == 0, err
        outputs.append(out)
    return outputs


def assert_scores_of_one_process(folder):
    alone = ok("test", folder, "--json", "trainer.accelerator=cpu").json
    assert alone == pytest.approx({name: metrics(folder)[name] for name in alone})
    assert json.loads((folder / "run.json").read_text())["hardware"].startswith("2 ×")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


def settings(name, corpus, steps=4):
    return [
        "fit",
        "--config",
        name,
        f"data.root={corpus}",
        *QUICK,
        f"trainer.max_steps={steps}",
        "trainer.val_check_interval=2",
    ]


def test_ranks_draw_different_windows(monkeypatch):
    numbers = []
    for rank in range(3):
        monkeypatch.setattr(windows, "rank_and_world", lambda rank=rank: (rank, 3))
        sampler = windows.WindowNumbers(batch_size=8, batches=2, batches_done=lambda: None)
        numbers += [*sampler, *sampler]
    assert sorted(numbers) == list(range(96))


def test_two_devices_stop_together_and_resume(pansori):
    command = [*COMMAND, *settings("deeplab", pansori, steps=8), "trainer.devices=2", "run_dir=run"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert any("Step 2:" in line for line in process.stderr)
    process.terminate()
    process.communicate(timeout=100)
    assert process.returncode == 128 + signal.SIGTERM
    assert finish(command)[0].count("Model: ") == 1
    assert_scores_of_one_process(Path("run"))


def test_two_torchrun_nodes(motifs, monkeypatch):
    monkeypatch.setenv("RHYTHMSEG_CACHE", "cache")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    arguments = [f"--master-port={free_port()}", "-m", "rhythmseg", *settings("yolo", motifs), "trainer.num_nodes=2"]
    finish(*([*torchrun, f"--node-rank={rank}", *arguments] for rank in (0, 1)))
    (folder,) = Path("lightning_logs/yolo").iterdir()
    assert_scores_of_one_process(folder)
    assert ok("tune", folder, "--dry-run", "--json").json["val/f1"] == pytest.approx(metrics(folder)["val/f1"])


def test_two_tasks_in_slurms_environment(pansori):
    job = ["SLURM_NTASKS=2", "SLURM_NTASKS_PER_NODE=2", "SLURM_JOB_NAME=fit", "SLURM_JOB_ID=1", "SLURM_NODEID=0"]
    job += ["SLURM_NODELIST=127.0.0.1", f"MASTER_PORT={free_port()}"]
    arguments = [*COMMAND, *settings("glocal8", pansori), "trainer.devices=2"]
    finish(*(["env", *job, f"SLURM_PROCID={rank}", f"SLURM_LOCALID={rank}", *arguments] for rank in (0, 1)))
    (folder,) = Path("lightning_logs/glocal8").iterdir()
    assert_scores_of_one_process(folder)


def test_each_test_recording_counts_once_on_two_devices(event_run):
    demo.write_corpus(Path("other"), lambda number, rng: demo_motifs.perform(number + 50, rng), performers=3, takes=1)
    arguments = ["test", str(event_run), "data.root=other", "trainer.accelerator=cpu", "--json"]
    assert json.loads(finish([*COMMAND, *arguments, "trainer.devices=2"])[0]) == pytest.approx(ok(*arguments).json)


def test_the_front_ends_kernels_are_not_sent_in_each_step(tones):
    module, _ = rhythmseg.build("framewise", *TINY, "network.name=framewise", "frontend.kind=cqt", "frontend.bins=84")
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        sent = DistributedDataParallel(module).modules_buffers
    finally:
        distributed.destroy_process_group()
    assert list(map(id, sent)) == list(map(id, module.model.network.buffers()))


ONE_BAD_PROCESS = """
import torch
from rhythmseg.tasks import ActivityTask

class OneBad(ActivityTask):
    def loss(self, output, target):
        is_second = torch.distributed.is_initialized() and torch.distributed.get_rank() == 1
        return super().loss(output, target) | {"extra": torch.tensor(torch.inf if is_second else 0.0)}
"""


def test_a_bad_loss_in_the_second_process_alone_stops_both(tones):
    Path("bad.py").write_text(ONE_BAD_PROCESS)
    fit = ["fit", "--config", "framewise", *TINY, "task=bad.py:OneBad", "trainer.devices=2", "trainer.max_steps=3"]
    stopped = subprocess.run([*COMMAND, *fit], capture_output=True, text=True, timeout=300)
    assert stopped.returncode != 0
    assert "the loss became NaN or infinite at step 1." in stopped.stderr
    assert not list(Path().rglob("*.ckpt"))
