import itertools
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import QUICK, add_recording, metrics, noise, ok, refused
from strategies import LABELS, intervals

import rhythmseg
from rhythmseg.config import load_config
from rhythmseg.detector.decoders import Summary
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.tasks import CentreTask
from rhythmseg.timeline.evidence import Thresholds


def centre_task(*settings):
    return CentreTask(load_config("events", settings), LABELS, 2)


def test_both_learn(our_event_run, our_section_run):
    assert metrics(our_event_run)["test/f1"] > 0.8
    assert metrics(our_section_run)["test/pixel_accuracy"] > 0.7


def test_a_perfect_network_gives_back_events_of_a_third_to_thirty_seconds_once():
    task = centre_task("window.training=180")
    rows = [(1 + 1.7 * number, 1 + 1.7 * (number + 1), "a") for number in range(1000)]
    rows += [(start, start + 0.3, "b") for start in np.arange(0.5, 1790, 7.7)]
    rows += [(start, start + 30, "c") for start in np.arange(5, 1750, 43.1)]
    truth, windows = intervals(*rows), []
    for first in range(0, task.grid.frames(1800), task.windowing.stride):
        target = torch.tensor(task.target(truth.near(float(task.grid.seconds(first)), 180), 180))[None]
        # The distances are a tenth too long, which the edges must put right.
        output = torch.cat([target[:, :3].logit(1e-6), (1.1 * target[:, 3:5]).clamp(min=1e-3).log()], 1)
        windows.append(Summary(first, task.summarise(output)[0].numpy()))
    assert task.loss(output, target)["centre"] < 1e-4
    found = task.decoder.decode(task.decoder.merge(windows, 0, 1800), Thresholds.shared(3))
    found = found[np.lexsort((found.start, found.label))]
    assert found.label.tolist() == truth.label.tolist()
    errors = np.abs([found.start - truth.start, found.end - truth.end])
    assert (errors < 0.03 + (truth.end - truth.start) / 200).all()


def test_padding_counts_in_no_part_of_the_loss():
    task = centre_task()
    target = torch.tensor(task.target(intervals((1, 2, "a"), (5, 7, "b")), seconds=4))[None]
    output = torch.randn(1, 5, 3, target.shape[3], requires_grad=True)
    sum(task.loss(output, target).values()).backward()
    assert output.grad[..., :43].abs().sum((0, 2, 3)).all()
    assert not output.grad[..., 44:].any()


def test_training_windows_and_the_networks_reach_grow_with_the_longest_class():
    config = load_config("events")
    assert CentreTask.adapt_config(config, intervals((0, 2, "a"))) == config
    long = CentreTask.adapt_config(config, intervals((0, 2, "a"), (0, 2, "a"), (0, 30, "b")))
    assert long.window.training == 45
    features = torch.randn(1, 1, 84, 2000, generator=torch.Generator().manual_seed(0), requires_grad=True)
    Model(long, LABELS).eval().network(features)[0, 0, 0, 500].backward()
    assert np.ptp(long.grid.seconds(features.grad.abs().sum((0, 1, 2)).nonzero())) > 30


def test_a_whole_tone_up_changes_nothing_whatever_the_weights():
    network, features = Model(load_config("events"), LABELS).eval().network, torch.full((1, 1, 160, 64), -2.0)
    features[:, :, 70:90] = torch.randn(20, 64)
    torch.testing.assert_close(network(features.roll(2, 2)), network(features))


@pytest.mark.parametrize("name", ["events", "short_events", "sections"])
def test_bfloat16_gradients_are_right(name):
    """oneDNN gives NaN for some shapes of dilated convolution."""
    torch.manual_seed(0)
    model = Model(load_config(name), LABELS).eval()
    samples, gradients = torch.randn(2, model.task.training_frames * model.task.grid.hop), []
    for enabled in False, True:
        with torch.autocast("cpu", enabled=enabled):
            total = model(samples).square().sum()
        gradients.append(
            torch.cat([each.flatten() for each in torch.autograd.grad(total, list(model.network.parameters()))])
        )
    assert torch.cosine_similarity(*gradients, 0) > 0.99


@pytest.mark.parametrize("seconds", [0.01, 3, 245.76, 246])
def test_sections_tile_a_recording_of_any_length_if_the_gate_is_open(our_section_run, seconds):
    model = rhythmseg.load(our_section_run)
    model.thresholds = model.thresholds.changed(foreign=1)
    sections = model.predict(noise(seconds), 8000)
    assert [0, *(each.end for each in sections)] == [*(each.start for each in sections), seconds]


def test_events_do_not_depend_on_where_windows_fall(our_event_run, motifs):
    model, (samples, rate) = rhythmseg.load(our_event_run, "cpu"), soundfile.read(next(motifs.glob("*.flac")))
    model.float32 = True
    whole = model.predict(samples, rate)
    frames = [model.grid.seconds(count).item() for count in (640, 320)]
    windowed = Model(
        replace(model.config, window=replace(model.config.window, seconds=frames[0], stride=frames[1])), model.labels
    )
    windowed.load_state_dict(model.model.state_dict())
    windowed = TrainedModel(windowed, model.thresholds)
    windowed.float32 = True
    starts = [[each.start for each in found if each.end < 100] for found in (whole, windowed.predict(samples, rate))]
    assert len(whole) > 10
    assert starts[1] == pytest.approx(starts[0], abs=0.01)
    assert model.predict(np.zeros(8000 * 20), 8000) == []


def test_the_cost_of_a_change_can_be_tuned(our_section_run):
    copy = shutil.copytree(our_section_run, Path("run"))
    searched = ok("tune", copy, "--dry-run", "--json").json
    assert searched["val/iou"] == metrics(copy)["val/iou"]
    assert ok("tune", copy, "thresholds.change_cost=1000", "--json").json["val/boundary_f1_3s"] == 0
    ok("tune", copy, "thresholds.foreign=1")
    assert len(rhythmseg.load(copy).predict(noise(30), 8000)) == 1
    assert "thresholds.change_cost" in refused("tune", copy, "thresholds.confidence=0.5")


def start(source, corpus, *settings, config="events"):
    quick = [*QUICK, "trainer.max_steps=1", "optimizer.lr=1e-9"]
    return ["fit", "--config", config, f"data.root={corpus}", f"start_from={source}", "run_dir=run", *quick, *settings]


def test_new_labels_keep_all_but_the_last_layer_and_the_memory_of_the_audio(our_event_run, motifs):
    for stem in "abc":
        add_recording(Path("corpus"), stem, "0,1,w\n1,2,x\n2,3,y\n3,4,z\n", seconds=4)
    assert "Use its config, events" in refused(*start(our_event_run, "corpus", config="short_events"))
    assert "new last layer" in ok(*start(our_event_run, "corpus")).err
    old, new = (dict(rhythmseg.load(folder).model.network.named_parameters()) for folder in (our_event_run, "run"))
    assert {name for name in old if not torch.allclose(old[name], new[name], atol=1e-6)} == {
        "head.weight",
        "head.bias",
    }
    assert ok("test", "run", "--json").json["test/true_count"] == 4
    assert "(train)" in refused("test", "run", f"data.root={motifs}", "data.labels={Forge: w}")


def test_the_same_labels_keep_all_weights_and_a_grown_corpus_keeps_its_split(our_event_run, motifs):
    assert "would flatter" in refused(*start(our_event_run, motifs, "data.fold=1/3"))
    grown = shutil.copytree(motifs, Path("grown"))
    for stem in "abcdef":
        add_recording(grown, stem, "0,2,Forge\n", seconds=30)
    ok(*start(our_event_run, grown))
    held_out = [
        [row for row in (folder / "splits.csv").read_text().splitlines() if ",train," not in row]
        for folder in (our_event_run, Path("run"))
    ]
    assert held_out[0] == held_out[1]
    assert metrics(Path("run"))["test/map50"] > 0.5


def test_a_new_performer_follows_a_split_by_piece_and_old_performers_are_owned_up_to():
    def add(folder, performers, tag=""):
        for performer, piece in itertools.product(performers, "xyz"):
            add_recording(Path(folder), performer + piece + tag)
        rows = [f"{path.name},{path.stem[0]},{path.stem[1]}\n" for path in Path(folder).glob("*.wav")]
        Path(folder, "recordings.csv").write_text("".join(["file,performer,piece\n", *rows]))

    add("corpus", "abc")
    ok(
        "fit",
        "--config",
        "events",
        "data.root=corpus",
        "data.split=piece",
        "run_dir=old",
        *QUICK,
        "trainer.max_steps=1",
    )
    add("corpus", "d")
    ok(*start("old", "corpus"))
    assert len({(known.piece, known.split) for known in rhythmseg.load("run").history.recordings}) == 3
    add("other", "abc", tag="2")
    assert "has met the test performer" in ok(*start("old", "other", "run_dir=again")).err
