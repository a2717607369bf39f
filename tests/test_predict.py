import shutil
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import add_recording, noise, ok, refused

import rhythmseg
from rhythmseg import annotations


@pytest.fixture(scope="module")
def model(section_run):
    return rhythmseg.load(section_run / "model.ckpt", "cpu")


@pytest.mark.parametrize("samples", [noise(0.1, 44_100), np.zeros(44_100 * 20), noise(17.123, 44_100)])
def test_sections_tile_the_recording(model, samples):
    sections = model.predict(samples, sample_rate=44_100)
    assert [0, *(each.end for each in sections[:-1])] == [each.start for each in sections]
    assert sections[-1].end == pytest.approx(len(samples) / 44_100, abs=1e-6)
    assert all(0 < each.confidence <= 1 and each.label in model.labels for each in sections)


def test_events_stay_within_a_tiny_or_silent_recording(event_run, motifs):
    detector = rhythmseg.load(event_run)
    samples, rate = soundfile.read(next(motifs.glob("*.flac")))
    tiny_pieces = [samples[second * rate :][: rate // 2] for second in range(4, 24)]
    found = [event for piece in tiny_pieces for event in detector.predict(piece, rate, threshold=0)]
    assert found
    assert all(0 <= each.start < each.end <= 0.5 for each in found)
    assert detector.predict(np.zeros(8000 * 40), 8000) == []


def test_several_threads_give_what_one_does(event_run, motifs, monkeypatch):
    detector, audio = rhythmseg.load(event_run, "cpu"), next(motifs.glob("*.flac"))
    alone, threads, summarise = detector.predict(audio), set(), detector.summarise

    def noting_the_thread(batch):
        threads.add(threading.current_thread())
        return summarise(batch)

    monkeypatch.setattr(detector, "summarise", noting_the_thread)
    torch.set_num_threads(2)
    try:
        assert detector.predict(audio) == alone != []
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    assert len(threads - {threading.main_thread()}) == 2


def test_a_file_an_array_and_a_copy_26_db_quieter_agree(model, pansori):
    path = next(pansori.glob("*.flac"))
    samples, rate = soundfile.read(path)
    expected = [(each.start, each.label) for each in model.predict(path)]
    for same in torch.tensor(samples), samples / 20, soundfile.read(path, dtype="int16")[0]:
        assert [(each.start, each.label) for each in model.predict(same, sample_rate=rate)] == expected
    evidence = model.evidence(str(path))
    assert evidence.probabilities.shape == (len(evidence.times), 7) == (28 * 32, 7)


def test_audio_is_streamed_not_held(model, monkeypatch):
    monkeypatch.setattr(model, "fast_network", lambda features: torch.zeros(len(features), 7, 1, 256))
    with soundfile.SoundFile("hour.wav", "w", 16_000, 1) as file:
        for _ in range(60):
            file.write(np.zeros(60 * 16_000, np.int16))
    tracemalloc.start()
    frames = model.evidence("hour.wav")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames.duration == 3600
    assert peak < 3600 * 16_000 * 4 / 4


def test_a_batch_mirrors_folders_and_survives_a_bad_file(section_run):
    for stem in "a", "bad", "sub/c":
        add_recording(Path("in"), stem, None)
    Path("in/bad.wav").write_text("not audio")
    soundfile.write("in/a.flac", noise(1), 8000)
    assert "--output" in refused("predict", section_run, "in")
    assert "bad.wav" in refused("predict", section_run, "in", "--output", "out")
    written = sorted(path.relative_to("out").as_posix() for path in Path("out").rglob("*.csv"))
    assert written == ["a.flac.csv", "a.wav.csv", "sub/c.csv"]


def test_labels_are_never_replaced_and_results_only_on_request(section_run):
    audio = add_recording(Path("corpus"), "a")
    labels = Path("corpus/a.csv").read_text()
    assert "never replaced" in refused("predict", section_run, audio, "--output", "corpus", "--overwrite")
    assert Path("corpus/a.csv").read_text() == labels
    ok("predict", section_run, audio, "--output", "out")
    assert "--overwrite" in refused("predict", section_run, audio, "--output", "out")
    ok("predict", section_run, audio, "--output", "out", "--overwrite")
    for name, text in ("csv", labels), ("csv", "start,end,label\n0,?,a\n"), ("audacity", "0.000000\t1.500000\ta\n"):
        Path(f"out/a{annotations.FORMATS[name].suffix}").write_text(text)
        assert "never replaced" in refused(
            "predict", section_run, audio, "--output=out", "--overwrite", "--format", name
        )


@pytest.mark.parametrize("name", annotations.FORMATS)
def test_predictions_in_every_format(name, model, section_run):
    audio = add_recording(Path(), "a", None)
    for _ in range(2):
        ok("predict", section_run, audio, "--output", "out", "--format", name, "--device", "cpu", "--overwrite")
    written = annotations.read(next(Path("out").glob("a.*")))[0].segments
    expected = [(pytest.approx(each.end, abs=0.0005), each.label) for each in model.predict(audio)]  # ELAN has ms.
    assert [(each.end, each.label) for each in written] == expected


def test_mistakes(section_run):
    audio = add_recording(Path(), "a")
    assert "no such model" in refused("predict", "nowhere.ckpt", audio)
    assert "not a rhythmseg model" in refused("predict", "a.csv", audio)
    assert "no such file" in refused("predict", section_run, "nowhere.wav")
    assert "no device" in refused("predict", section_run, audio, "--device", "cuda:99")
    assert "between 0 and 1" in refused("predict", section_run, audio, "--threshold", 1.5)
    torch.save({"format_version": 99, "package_version": "9.0"}, "later.ckpt")
    assert "Upgrade" in refused("predict", "later.ckpt", audio)


def test_opening_a_model_runs_no_code():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    torch.save({"format_version": Trap()}, "trap.ckpt")
    with pytest.raises(rhythmseg.InputError):
        rhythmseg.load("trap.ckpt")
    assert not Path("sprung").exists()


def test_a_model_stands_alone_and_needs_neither_lightning_nor_wandb(event_run):
    shutil.copy(event_run / "model.ckpt", "alone.ckpt")
    add_recording(Path(), "a", None)
    script = (
        "import sys, rhythmseg.cli as c; c.main(['predict', 'alone.ckpt', 'a.wav']); "
        "sys.exit(bool({'lightning', 'wandb'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
