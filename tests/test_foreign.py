"""Sound that is of no class gets no label."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import noise, ok, refused
from hypothesis import given
from hypothesis import strategies as st
from strategies import LABELS, intervals

import rhythmseg
from rhythmseg.detector.silence import Silence
from rhythmseg.timeline import decoding
from rhythmseg.timeline.evidence import Candidates, Frames
from rhythmseg.timeline.timing import Grid

RATE = 16_000
TIME = np.arange(20 * RATE) / RATE
FOREIGN = {
    "silence": np.zeros(len(TIME)),
    "hiss": noise(20, RATE),
    "hum": 0.1 * np.abs(np.sin(2 * np.pi * 50 * TIME)) + noise(20, RATE) / 100,
}


def labelled_seconds(segments):
    return sum(each.duration for each in segments)


def music_of(run):
    model = rhythmseg.load(run)
    tested = next(each.file for each in model.history.recordings if each.split == "test")
    return model, soundfile.read(Path(model.config.data.root) / tested)[0]


@pytest.mark.parametrize("name", FOREIGN)
def test_noise_holds_no_sections_and_no_events(name, our_section_run, our_event_run):
    model = rhythmseg.load(our_section_run)
    assert model.predict(FOREIGN[name], RATE) == rhythmseg.load(our_event_run).predict(FOREIGN[name], RATE) == []
    assert model.classify(FOREIGN[name], RATE) is None


@pytest.mark.parametrize("name", ["hiss", "silence"])
def test_noise_within_a_recording_is_a_gap(name, our_section_run):
    model, music = music_of(our_section_run)
    found = model.predict(np.concatenate([music[: 30 * RATE], FOREIGN[name], music[30 * RATE : 60 * RATE]]), RATE)
    assert not [each for each in found if each.end > 33 and each.start < 47]
    assert labelled_seconds(found) == pytest.approx(60, abs=5)
    assert model.classify(np.concatenate([music[: 10 * RATE], FOREIGN["hiss"]]), RATE).confidence < 0.45


def test_a_short_clip_is_not_foreign_for_its_padding(our_section_run):
    model, music = music_of(our_section_run)
    clips = music[: 20 * RATE].reshape(10, -1)
    assert sum(model.classify(clip, RATE) is not None for clip in clips) >= 9


def test_the_user_is_told_and_can_have_everything_labelled(our_section_run):
    run = shutil.copytree(our_section_run, Path("run"))
    soundfile.write("hiss.wav", FOREIGN["hiss"], RATE)
    predicted = ok("predict", run, "hiss.wav")
    assert (predicted.out, "100% of the time got no label" in predicted.err) == ("start,end,label,confidence\n", True)
    ok("report", run, "hiss.wav", "--output", "page.html")
    assert '"notice">100% of the time got no label' in Path("page.html").read_text(encoding="utf-8")
    ok("tune", run, "thresholds.foreign=1")
    assert labelled_seconds(rhythmseg.load(run).predict("hiss.wav")) == pytest.approx(20)


def corpus_with_pauses(rows):
    """Each recording has hiss, a tone and digital silence, for 8 s each."""
    Path("corpus").mkdir()
    for number in range(6):
        tone = 0.2 * np.sin(2 * np.pi * (300 + 10 * number) * TIME[: 8 * RATE]) * (TIME[: 8 * RATE] % 0.5 < 0.4)
        soundfile.write(f"corpus/{number}.wav", np.concatenate([noise(8, RATE, number), tone, 0 * tone]), RATE)
        Path(f"corpus/{number}.csv").write_text(rows)


def test_silence_and_hiss_stay_classes_if_the_user_labelled_them():
    corpus_with_pauses("0,8,Others\n8,16,tone\n16,24,silence\n")
    settings = "window.training=5", "data.batch_size=4", "trainer.max_steps=60", "trainer.accelerator=cpu"
    model = rhythmseg.fit("sections", "data.root=corpus", *settings).model
    for sound, label in ("silence", "silence"), ("hiss", "Others"):
        found = [each for each in model.predict(FOREIGN[sound], RATE) if each.label == label]
        assert labelled_seconds(found) > 18


@pytest.mark.parametrize("config", ["yolo", "framewise"])
def test_the_papers_detectors_find_nothing_in_silence_but_a_class_of_silence(config):
    corpus_with_pauses("9,11,tone\n12,15,tone\n17,19,pause\n20,23,pause\n")
    settings = "window.seconds=8", "window.stride=6", "data.batch_size=2", "trainer.accelerator=cpu"
    model = rhythmseg.fit(config, "data.root=corpus", "trainer.max_steps=2", *settings).model
    dither = np.random.default_rng(0).integers(-1, 2, 9 * RATE) / 2**15
    for silent in FOREIGN["silence"], dither:
        assert {each.label for each in model.predict(silent, RATE, threshold=1e-6)} == {"pause"}
    assert {each.label for each in model.predict(noise(9, RATE) / 100, RATE, threshold=1e-6)} == {"pause", "tone"}


@given(st.lists(st.integers(1, 900), min_size=1, max_size=8))
def test_silences_are_the_same_however_the_audio_arrives(sizes):
    samples = np.ones(1005)
    samples[95:300] = samples[800:] = 0
    silence = Silence(1000)
    blocks = np.split(samples, np.cumsum(sizes))
    assert list(silence.passing(blocks)) == blocks
    assert np.array(silence.stretches()) == pytest.approx(np.array([[0.1, 0.8], [0.3, 1.01]]))
    found = Candidates(*intervals((0.1, 0.3, "a"), (0.1, 0.3, "b"), (0.2, 0.35, "a"), (0.9, 1, "a")).columns, LABELS, 1)
    assert silence.cleared(found, np.array([True, False, True])).label.tolist() == [1, 0]


def test_each_class_has_its_own_threshold_for_foreign_sound():
    probabilities = np.repeat([[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.34, 0.33, 0.33]], 100, axis=0)
    changes = np.where(np.arange(300) % 100 == 0, 0.9, 0.001)
    foreign = np.repeat([0.8, 0.8, 0.4], 100)
    frames = Frames(probabilities, LABELS, 30, Grid(10, 1), changes, foreign)
    found = decoding.whole_sections(frames, np.ones(3), foreign=np.array([0.5, 0.9, 0.5]))
    assert (found.start.min(), found.end.max(), found.label[0]) == (9.95, 30, 1)


def test_only_a_sure_event_stands_in_foreign_sound():
    found = intervals((0, 1, "a", 0.7), (2, 3, "a", 0.7), (4, 5, "a", 0.98))
    candidates = Candidates(*found.columns, LABELS, 5, foreign=np.array([0.4, 0.99, 0.99]))
    assert (decoding.doubting_foreign(candidates, np.full(3, 0.5)).confidence > 0.5).tolist() == [True, False, True]
    assert decoding.doubting_foreign(candidates, np.ones(3)).confidence.tolist() == [0.7, 0.7, 0.98]


def test_a_task_that_cannot_leave_time_unlabelled_says_so():
    assert "Set reject_foreign=false" in refused("fit", "--config", "deeplab", "reject_foreign=true")
