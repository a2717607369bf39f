"""Many files at once, and long ones, through a detector that needs no torch."""

import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import noise
from scipy.ndimage import maximum_filter1d

from rhythmseg.config import make_config
from rhythmseg.detector import Detector
from rhythmseg.detector.decoders import Summary, WholeSections
from rhythmseg.detector.outputs import Destination, predict_files
from rhythmseg.detector.queueing import MOST_AHEAD, in_turn
from rhythmseg.detector.windows import Windowing
from rhythmseg.errors import InputError
from rhythmseg.progress import collecting_warnings, log
from rhythmseg.timeline import decoding
from rhythmseg.timeline.evidence import Thresholds
from rhythmseg.timeline.timing import Grid

GRID = Grid(8000, 320)


class Loudness(Detector):
    """Sections are soft or loud. What is very loud is foreign, and what is louder still is an error."""

    batch_samples = 0

    def __init__(self):
        decoder = WholeSections(["soft", "loud"], Windowing(GRID, 100, 75))
        decoder.rejects_foreign = True
        super().__init__(make_config({}), decoder)

    def summarise(self, batch):
        level = batch.samples[: batch.frames * GRID.hop].reshape(batch.frames, -1).std(1)
        if level.max() > 50:
            raise InputError("the network gives NaN.")
        loud = (4 * level).clip(0, 1)
        return [np.column_stack([1 - loud, loud, np.abs(np.gradient(loud)), level > 1])]

    def save(self, path):
        raise NotImplementedError

    def checksum(self):
        return "loudness"


def add_file(name, seconds, gain=1):
    path = Path("archive", f"{name}.wav")
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, gain * noise(seconds, seed=list(name.encode())), 8000, "FLOAT")
    return path


def predict_archive(output, side_by_side=True):
    detector = Loudness()
    short_seconds = detector.batch_seconds if side_by_side else 0
    predict_files(detector.predict, [Path("archive")], Destination(output, None, False), short_seconds=short_seconds)


def test_files_side_by_side_give_the_same_table_in_the_same_order():
    for number in range(3 * MOST_AHEAD):
        add_file(f"{number:02}", 9 if number in (0, 13, 14) else 1 + number / 10, gain=0.5 + number % 3)
    predict_archive("together.csv")
    predict_archive("one-by-one.csv", side_by_side=False)
    assert Path("together.csv").read_text() == Path("one-by-one.csv").read_text()
    assert all(f"{number:02}.wav" in Path("together.csv").read_text() for number in range(3 * MOST_AHEAD))


def test_bad_files_are_named_and_stop_no_other(monkeypatch):
    errors = []
    monkeypatch.setattr(log, "error", errors.append)
    for name in "a", "c", "e":
        add_file(name, 2)
    add_file("b", 2, gain=1000)
    Path("archive/d.wav").write_text("no audio")
    with pytest.raises(InputError, match="2 of 5 files"):
        predict_archive("found")
    assert sorted(path.stem for path in Path("found").glob("*.csv")) == ["a", "c", "e"]
    assert errors[0] == f"error: {Path('archive/b.wav')}: the network gives NaN."
    assert errors[1].startswith(f"error: {Path('archive/d.wav')}: is not audio")


def test_the_warning_of_foreign_sound_names_its_file():
    add_file("usual", 4)
    foreign = add_file("foreign", 3.9, gain=30)
    with collecting_warnings() as warnings:
        predict_archive("found")
        Loudness().predict(str(foreign))
        Loudness().predict(30 * noise(4), 8000)
    assert [warning.partition("100% of the time")[0] for warning in warnings] == [f"{foreign}: ", f"{foreign}: ", ""]


def test_short_files_run_side_by_side_and_a_long_one_alone():
    paths = [add_file("a", 1), add_file("b", 1), add_file("long", 3), add_file("c", 1), add_file("d", 1)]
    two_at_once, running = threading.Barrier(2, timeout=30), set()

    def work(sound):
        running.add(sound.path)
        company = len(running) - 1
        if sound.duration < 2:
            two_at_once.wait()
        running.remove(sound.path)
        return company

    company = {path: outcome() for path, outcome in in_turn(work, paths, short_seconds=2)}
    assert list(company) == paths
    assert company[paths[2]] == 0


def long_evidence(decoder, windows):
    rng, windowing = np.random.default_rng(0), decoder.windowing
    shape = windowing.frames, len(decoder.labels) + 2
    summaries = (Summary(number * windowing.stride, rng.random(shape, np.float32)) for number in range(windows))
    frames = windows * windowing.stride
    return decoder.merge(summaries, frames, frames * GRID.frame_seconds)


def test_section_evidence_is_held_once_while_it_is_merged_and_decoded():
    decoder = WholeSections(list(map(str, range(40))), Windowing(GRID, 1000, 900))
    tracemalloc.start()
    try:
        evidence = long_evidence(decoder, windows=200)
        decoder.decode(evidence, Thresholds.shared(40))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.6 * evidence.probabilities.nbytes


def test_sections_do_not_depend_on_how_many_pieces_are_weighed_at_once(monkeypatch):
    decoder = WholeSections(["a", "b", "c"], Windowing(GRID, 1000, 900))
    evidence, thresholds = long_evidence(decoder, windows=5), Thresholds.shared(3, change_cost=0.01, foreign=0.7)
    all_at_once = decoder.decode(evidence, thresholds).segments(decoder.labels)
    monkeypatch.setattr(decoding, "PIECES_AT_ONCE", 7)
    assert len(all_at_once) > 10
    assert decoder.decode(evidence, thresholds).segments(decoder.labels) == all_at_once


@pytest.mark.parametrize("length", [1, 2, 30, 500])
@pytest.mark.parametrize("reach", [1, 4, 25])
def test_the_highest_value_around_each_frame_is_scipys(length, reach):
    values = np.random.default_rng(0).random(length)
    assert (decoding._highest_around(values, reach) == maximum_filter1d(values, 2 * reach + 1)).all()
