import itertools
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import LABELS, events, intervals
from torchvision.ops import batched_nms

from rhythmseg.detector.windows import slide
from rhythmseg.timeline import decoding
from rhythmseg.timeline.evidence import Frames
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.timing import Grid, duration_of

grids = st.builds(Grid, st.sampled_from([16_000, 22_050, 44_100]), st.integers(32, 1024))


@given(grids, st.integers(0, 10**7))
def test_frame_times_do_not_drift(grid, frame):
    seconds = float(grid.seconds(frame))
    assert seconds == pytest.approx(Fraction(frame * grid.hop, grid.sample_rate), abs=1e-9)
    assert (grid.frames(seconds), grid.samples(seconds)) == (frame, frame * grid.hop)


@given(grids, st.integers(50, 10**6))
def test_frames_tile_the_recording(grid, samples):
    duration = duration_of(samples, grid.sample_rate)
    edges = grid.edges(grid.frames_in(samples), duration)
    assert (edges[0], edges[-1]) == (0, duration)
    assert (np.diff(edges) > 0).all()
    assert 0 <= samples / grid.sample_rate - duration < 1e-6


@given(st.integers(1, 900), st.integers(1, 200), st.integers(1, 12), st.integers(1, 12), st.integers(1, 4))
def test_windows_cover_every_sample_whatever_the_blocks(total, block, stride_frames, extra_frames, together):
    hop, margin, samples = 5, 10, np.arange(1, total + 1, dtype=np.float32)
    size, padded = (stride_frames + extra_frames - 1) * hop, np.pad(samples, margin)
    blocks, starts = np.split(samples, range(block, total, block)), []
    for firsts, end, heard in slide(blocks, size, stride_frames * hop, hop, together, margin):
        assert heard.tolist() == padded[firsts[0] : end + 2 * margin].tolist()
        assert end > firsts[-1] + min(total, size) - hop
        starts += firsts
    assert starts[:-1] == list(range(0, starts[-1], stride_frames * hop))
    assert starts[-1] % hop == 0
    assert end == total <= starts[-1] + size


@given(st.integers(1, 6), st.integers(0, 999))
def test_the_best_path_is_the_best_of_all_paths(pieces, seed):
    earnings, costs = np.random.default_rng(seed).uniform(0, 2, (2, pieces, 3))

    def worth(path):
        return sum(earnings[at, k] - costs[at, k] * (at > 0 and k != path[at - 1]) for at, k in enumerate(path))

    assert tuple(decoding.best_path(earnings, costs)) == max(itertools.product(range(3), repeat=pieces), key=worth)


def test_twenty_minutes_do_not_flicker_and_five_seconds_survive():
    rng, grid = np.random.default_rng(0), Grid(10, 1)
    logits = np.repeat(rng.normal(0, 1, (1205, 3)), 10, 0) + np.array([1, 0, 0])
    logits[3000:3150, 1] += 2  # A doubt, with no change to be heard.
    logits[12_000:, 2] += 5
    logits = np.concatenate([logits, logits[:600]])
    changes = rng.uniform(0, 0.01, len(logits))
    changes[[7000, 12_000, 12_050]] = 0.9
    frames = Frames(torch.tensor(logits).softmax(1).numpy(), LABELS, 1265, grid, changes)
    assert len(decoding.sections(frames)) > 100
    found = decoding.whole_sections(frames, np.full(3, 3)).segments(LABELS)
    assert [(each.end, each.label) for each in found] == [(1199.95, "a"), (1204.95, "c"), (1265, "a")]


@given(st.lists(st.integers(0, 2), min_size=1))
def test_sections_give_back_the_most_probable_classes(classes):
    frames = Frames(np.eye(3)[classes] * 0.7 + 0.1, LABELS, len(classes) / 10, Grid(100, 10))
    sections = decoding.sections(frames)
    assert sections.label_at(frames.times).tolist() == classes
    assert [0, *sections.end] == [*sections.start, frames.duration]
    assert np.diff(sections.label).all()
    assert set(sections.confidence) == {0.8}


def test_runs_of_different_classes_may_overlap():
    probabilities = np.array([[0.9, 0.7, 0.1, 0.6], [0.0, 0.4, 0.4, 0.0]]).T
    runs = decoding.active_runs(Frames(probabilities, LABELS[:2], 4.0, Grid(10, 10)), np.array([0.5, 0.3]))
    assert runs.segments(LABELS) == [Segment(0, 1.5, "a", 0.8), Segment(0.5, 2.5, "b", 0.4), Segment(2.5, 4, "a", 0.6)]


@given(events(), st.sampled_from([0.0, 0.25, 0.5, 0.75]))
def test_nms_agrees_with_torchvision(found, limit):
    boxes = torch.tensor(np.column_stack([found.start, np.zeros(len(found)), found.end, np.ones(len(found))]))
    kept = batched_nms(boxes, torch.tensor(found.confidence), torch.tensor(found.label), limit).numpy()
    assert decoding.suppress(found, np.full(3, limit)).segments(LABELS) == found[kept].segments(LABELS)


def test_nms_keeps_repeats_apart_and_has_a_limit_for_each_class():
    rows = [(0, 2, "a", 0.9), (2, 4, "a", 0.8), (1, 3, "a", 0.7), (0, 2, "b", 0.6), (1, 3, "b", 0.5)]
    kept = decoding.suppress(intervals(*rows), np.array([0.1, 0.5, 0.5]))
    assert kept.confidence.tolist() == [0.9, 0.8, 0.6, 0.5]
