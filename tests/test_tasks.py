import numpy as np
import pytest
import torch
from conftest import noise
from strategies import LABELS, intervals

from rhythmseg.config import load_config
from rhythmseg.detector.decoders import Summary
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.tasks import TASKS
from rhythmseg.tasks.interval import OBJECT, PADDING
from rhythmseg.timeline.evidence import Thresholds
from rhythmseg.timeline.intervals import UNLABELLED


def make_task(name, step=1):
    config = load_config(name)
    return TASKS[config.task](config, LABELS, step)


@pytest.fixture
def yolo():
    task = make_task("yolo", step=64)
    task.fit(intervals((0, 1, "a"), (0, 3, "a"), (0, 9, "a")))
    return task


@pytest.mark.parametrize(
    ("name", "classes", "parameters"),
    [
        ("glocal8", 7, 1_753_567),
        ("glocal16", 7, 6_967_951),
        ("hrnet_classifier", 7, 9_523_655),
        ("yolo", 13, 1_970_000),
        ("framewise", 13, 2_190_000),
    ],
)
def test_networks_have_the_papers_sizes(name, classes, parameters):
    model = Model(load_config(name), [str(number) for number in range(classes)])
    assert sum(each.numel() for each in model.parameters()) == pytest.approx(parameters, rel=0.05)


@pytest.mark.parametrize(
    ("name", "setting", "shape"),
    [
        ("deeplab", "network.encoder=tu-xception65", (1, 3, 32, 1920)),
        ("hrnet_2dto1d", "network.pool=average", (1, 3, 1, 1920)),
        ("yolo", "seed=0", (1, 11, 3, 6)),
    ],
)
def test_outputs_have_the_papers_shapes(name, setting, shape):
    model = Model(load_config(name, [setting]), LABELS).eval()
    with torch.no_grad():
        assert model(torch.randn(1, model.task.windowing.samples)).shape == shape


def test_a_mask_leaves_out_unlabelled_time_and_padding():
    task = make_task("deeplab")
    target = task.target(intervals((-5, 1, "b"), (2, 50, "c")), seconds=3)
    assert target.tolist() == [1] * 32 + [UNLABELLED] * 32 + [2] * 32 + [UNLABELLED] * 1824
    output = torch.randn(1, 3, 4, 1920)
    stock = torch.nn.functional.cross_entropy(output, torch.tensor(target).expand(1, 4, -1), ignore_index=UNLABELLED)
    assert task.loss(output, torch.tensor(target)[None])["mask"].item() == pytest.approx(stock.item(), rel=1e-5)
    assert task.loss(output, torch.full((1, 1920), UNLABELLED))["mask"] == 0


def test_activity_counts_unlabelled_time_as_negative_but_not_padding():
    task = make_task("framewise")
    target = torch.tensor(task.target(intervals((0, 1, "a")), seconds=2))[None]
    assert target[0, :2, [10, 60, 100]].tolist() == [[1, 0, UNLABELLED], [0, 0, UNLABELLED]]
    assert task.loss(torch.where(target == 0, -30.0, 30.0), target)["activity"] == pytest.approx(0, abs=1e-6)


def test_a_classifier_segments_by_algorithm_1():
    """Each window votes for the second class if it starts with a tone."""
    samples = np.repeat([0, 1, 1, 0, 0], 160_000) * np.sin(np.arange(800_000))

    def network(features):
        return 100.0 * torch.nn.functional.one_hot((features[:, 0, :, 9].amax(1) > 0).long(), 3)

    detector = TrainedModel(Model(load_config("glocal8"), LABELS))
    detector.fast_network = network
    frames = detector.evidence(samples, 16_000)
    assert frames.probabilities[160::320, 0] == pytest.approx([1, 1 / 2, 1 / 3, 0, 0], abs=1e-6)


def test_a_short_clip_is_repeated():
    clip = noise(7, 16_000)
    assert (make_task("glocal8").windowing.pad_short_recording(clip) == np.tile(clip, 5)[:480_000]).all()


def test_windows_that_disagree_leave_no_seam():
    task = make_task("deeplab")
    windows = [Summary(first, np.tile(np.eye(3)[label], (1920, 1))) for first, label in ((0, 0), (1600, 1))]
    probabilities = task.decoder.merge(windows, 3520, 110).probabilities
    assert np.abs(np.diff(probabilities, axis=0)).max() < 0.005
    assert probabilities.sum(1) == pytest.approx(1)


def test_anchors_are_the_centres_of_clusters(yolo):
    yolo.fit(intervals(*((0, length * scale, "a") for length in (0.5, 2, 2, 2, 10) for scale in (0.9, 1 / 0.9))))
    assert yolo.anchors.tolist() == pytest.approx([0.5, 2, 10])


def test_two_events_that_want_one_slot_both_get_one(yolo):
    target = yolo.target(intervals((4, 8, "a"), (4.5, 7.5, "b")), 15)
    assert target[4, :, [0, 3]].T.tolist() == [[0, 0], [OBJECT, 1], [OBJECT, 0]]


def test_a_cut_event_keeps_its_length_and_belongs_where_its_centre_is(yolo):
    target = yolo.target(intervals((-4, 5, "a"), (-3, 1, "b")), seconds=6)
    assert np.argwhere(target[..., 0] == OBJECT).tolist() == [[0, 2]]
    assert target[0, 2, 2] == pytest.approx(0, abs=1e-6)
    assert (target[5:, :, 0] == PADDING).all()


def test_a_perfect_network_gives_back_every_event_of_a_long_act_once(yolo):
    """Repeats that touch, motifs that overlap and events longer than a window, at every offset to the windows."""
    rows = [(1.7 * number, 1.7 * (number + 1), "a") for number in range(5290)]
    rows += [(start, start + 3, "b") for start in np.arange(0.2, 8990, 7.7)]
    rows += [(start, start + 28, "c") for start in np.arange(5, 8900, 101.3)]
    truth, windows = intervals(*rows), []
    for first in range(0, yolo.grid.frames(9000), yolo.windowing.stride):
        offset = float(yolo.grid.seconds(first))
        shifted = type(truth)(truth.start - offset, truth.end - offset, truth.label, truth.confidence)
        target = torch.tensor(yolo.target(shifted, 15))
        slots = [40 * target[..., :1] - 20, target[..., 1:2].logit(1e-7), target[..., 2:3]]
        output = torch.cat([*slots, 20.0 * torch.nn.functional.one_hot(target[..., 3].long(), 3)], -1)[None]
        windows.append(Summary(first, yolo.summarise(output)[0].numpy()))
    assert sum(yolo.loss(output, target[None]).values()) < 1e-4
    found = yolo.decoder.decode(yolo.decoder.merge(windows, 0, 9000), Thresholds.shared(3))
    found = found[np.lexsort((found.start, found.label))]
    assert found.label.tolist() == truth.label.tolist()
    assert np.abs([found.start - truth.start, found.end - truth.end]).max() < 1e-4
