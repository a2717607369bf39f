"""`find`: the alignment against the textbook recurrence, and the command on tunes and knocks whose places are known."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from conftest import noise, ok, refused
from hypothesis import given
from hypothesis import strategies as st

import rhythmseg
from rhythmseg.corpus.demo.synth import RATE, clock, mix, timbre, tone
from rhythmseg.examples import alignment, choosing, sources
from rhythmseg.examples.embedding import Embedding, Spectrum
from rhythmseg.examples.matcher import WEIGHTS
from rhythmseg.timeline.intervals import iou

CALL = [(0, 1), (7, 0.5), (5, 0.5), (12, 1), (11, 0.5), (4, 0.5), (2, 1)]
NEAR_CALL = [*CALL[:-2], (14, 0.5), (17, 1)]
SIGH = [(9, 1.5), (8, 0.5), (3, 1), (4, 1), (-2, 1)]


def record(path, seconds, entries, seed=0):
    """Each entry is a start, a tune, a key and a beat. Gives each one's start and end."""
    rng = np.random.default_rng(seed)
    track, spans = rng.normal(0, 0.003, seconds * RATE), []
    for start, tune, key, beat in entries:
        at, instrument = start, timbre(rng)
        for step, beats in tune:
            time = clock(beats * beat)
            mix(track, at, 0.2 * np.exp(-time) * tone(np.full(len(time), key + step), instrument))
            at += beats * beat
        spans.append((start, at))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, track, RATE)
    return spans


def table(*rows, path="examples.csv"):
    Path(path).write_text("file,start,end,label\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def assert_found(segments, spans, least=0.8):
    assert len(segments) == len(spans), segments
    for segment, (start, end) in zip(segments, spans):
        assert iou(segment.start, segment.end, start, end) > least, segment


@pytest.fixture
def examples():
    call, sigh, _ = record("source.wav", 14, [(1, CALL, 62, 0.4), (5, SIGH, 62, 0.4), (9, NEAR_CALL, 62, 0.4)])
    return table(("source.wav", *call, "Call"), ("source.wav", *sigh, "Sigh"))


def plain_alignment(similarity):
    """The textbook recurrence, one cell at a time. For each last frame, the best total and all its first frames."""
    cost, best = round(alignment.SCALE * alignment.WARP_COST), {}
    for row, column in np.ndindex(similarity.shape):
        steps = [((row - 1, column - 1), 0), ((row - 1, column - 2), -cost)]
        steps.append(((row - 2, column - 1), similarity[row - 1, column] - cost))
        ways = [(best[cell][0] + gain, best[cell][1]) for cell, gain in steps if cell in best]
        if row == 0:
            ways = [(0, {column})]
        if ways:
            top = max(total for total, _ in ways)
            firsts = set().union(*(firsts for total, firsts in ways if total == top))
            best[row, column] = top + similarity[row, column], firsts
    return {column: value for (row, column), value in best.items() if row == len(similarity) - 1}


@given(st.lists(st.integers(2, 9), min_size=1, max_size=3), st.integers(1, 20), st.integers(0, 1000))
def test_alignment_is_the_textbook_recurrence(lengths, frames, seed):
    lengths.sort(reverse=True)
    rng = np.random.default_rng(seed)
    templates = torch.tensor(rng.integers(-4, 5, (lengths[0], len(lengths), 1, 3)) / 8).float()
    audio = torch.tensor(rng.integers(-4, 5, (frames, 3)) / 8).float()
    found = alignment.align(templates, lengths, audio)
    for number, length in enumerate(lengths):
        expected = plain_alignment(alignment.SCALE * (templates[:length, number, 0] @ audio.T).numpy())
        for last in range(frames):
            if last not in expected:
                assert found.similarity[number, last] < -10
                continue
            total, firsts = expected[last]
            assert found.similarity[number, last] == pytest.approx(total / alignment.SCALE / length, abs=1e-6)
            assert last + 1 - int(found.frames[number, last]) in firsts


def test_tunes_are_found_in_other_keys_and_tempi_and_across_the_seams_of_windows(examples):
    calls = [
        (0, CALL, 67, 0.3),
        (20, CALL, 51, 0.55),
        (51.5, CALL, 73.3, 0.4),
        (53.5, CALL, 60, 0.4),
        (68, CALL, 58, 0.4),
    ]
    spans = record("concert.wav", 70, [*calls, (30, SIGH, 70, 0.5), (40, CALL[::-1], 62, 0.4)])
    detector = rhythmseg.find(examples)
    found = detector.predict("concert.wav")
    assert detector.compared_by == {"Call": "melody", "Sigh": "melody"}
    assert_found([each for each in found if each.label == "Call"], spans[:5])
    assert_found([each for each in found if each.label == "Sigh"], spans[5:6])
    assert len(detector.predict("concert.wav", threshold=0)) > len(found)


def test_nothing_is_found_in_noise_silence_or_a_moment_of_sound(examples):
    detector = rhythmseg.find(examples)
    for samples in noise(20), np.zeros(80_000, np.float32), noise(0.01):
        assert detector.predict(samples, 8000) == []


def test_short_sounds_are_told_apart_by_timbre():
    def chirp(low, high):
        return 0.3 * tone(np.linspace(low, high, round(0.08 * RATE)), np.array([1, 0.3]))

    track = np.random.default_rng(0).normal(0, 0.002, 4 * RATE)
    for number in range(10):
        mix(track, 0.2 + 0.35 * number, chirp(90, 102) if number % 2 else 0.3 * chirp(104, 92))
    soundfile.write("bird.wav", track, RATE)
    detector = rhythmseg.find(table(("bird.wav", 0.2, 0.28, "down"), ("bird.wav", 0.55, 0.63, "up")))
    found = detector.predict("bird.wav")
    assert detector.compared_by == {"down": "timbre", "up": "timbre"}
    assert [each.label for each in found] == ["down", "up"] * 5
    assert_found(found, [(0.2 + 0.35 * number, 0.28 + 0.35 * number) for number in range(10)])


def test_a_rejected_example_removes_its_like_and_keeps_the_rest(examples):
    spans = record("concert.wav", 10, [(1, CALL, 66, 0.45), (6, NEAR_CALL, 57, 0.35)], seed=1)
    assert_found(rhythmseg.find(examples).predict("concert.wav"), spans, least=0.6)
    detector = rhythmseg.find(table(("source.wav", 1, 3, "Call"), ("source.wav", 9, 11, "! Call")))
    assert detector.labels == ["Call"]
    assert_found(detector.predict("concert.wav"), spans[:1])

    Path("source.txt").write_text("1\t3\tCall\n")
    Path("source.checked.csv").write_text("start,end,label\n9,11,!Call\n")
    assert rhythmseg.find("source.wav").checksum() == detector.checksum()


def test_every_form_of_examples_finds_the_same(examples):
    spans = record("concert.wav", 8, [(1, CALL, 66, 0.45), (5, SIGH, 57, 0.35)], seed=1)
    samples = soundfile.read("source.wav")[0]
    for folder in "corpus", "flat", "nested/Call", "nested/Sigh":
        Path(folder).mkdir(parents=True)
    shutil.copy("source.wav", "corpus")
    Path("corpus/source.txt").write_text("1\t3\tCall\n5\t7\tSigh\n")
    for label, start in ("Call", 1), ("Sigh", 5):
        clip = np.pad(samples[start * RATE : (start + 2) * RATE], RATE)
        soundfile.write(f"flat/{label}.flac", clip, RATE)
        soundfile.write(f"nested/{label}/1.flac", clip, RATE)
    for form in "corpus", "corpus/source.wav", "corpus/source.txt", "flat", "nested":
        found = rhythmseg.find(form).predict("concert.wav")
        assert [each.label for each in found] == ["Call", "Sigh"], form
        assert_found(found, spans)


def test_a_corpus_gives_examples_only_from_training_and_not_too_many():
    for split in "train", "test":
        record(f"corpus/{split}/a.wav", 4, [(0, CALL, 60 + len(split), 0.8)])
        Path(f"corpus/{split}/a.txt").write_text("".join(f"{at / 10}\t{at / 10 + 1}\tCall\n" for at in range(30)))
    chosen = choosing.examples_in(sources.labelled_recordings(Path("corpus"), None, None), Path("corpus"))
    assert {example.recording.name for example in chosen} == {"train/a.wav"}
    assert len({example.start for example in chosen}) == choosing.MOST_OF_A_LABEL


def test_saved_examples_work_in_every_command_and_are_never_scored_on_their_own_recording(examples):
    for number, name in enumerate(["val/a", "test/b"]):
        spans = record(f"corpus/{name}.wav", 9, [(1, CALL, 55 + number, 0.45), (5, SIGH, 70, 0.5)], seed=number + 1)
        Path(f"corpus/{name}.txt").write_text("{}\t{}\tCall\n{}\t{}\tSigh\n".format(*spans[0], *spans[1]))
    direct = ok("find", examples, "corpus/test/b.wav", "--save", "call.ckpt", "--threshold", 0.1).out
    assert "Call" in direct
    assert ok("predict", "call.ckpt", "corpus/test/b.wav").out == direct
    saved = Path("call.ckpt").read_bytes()
    assert "never replaced" in refused("find", examples, "--save", "call.ckpt", "--overwrite")
    assert Path("call.ckpt").read_bytes() == saved
    ok("report", "call.ckpt", "corpus/test/b.wav")
    assert "Sigh" in Path("b.html").read_text(encoding="utf-8")

    shutil.copy("source.wav", "corpus/test")
    Path("corpus/test/source.txt").write_text("1\t3\tCall\n5\t7\tSigh\n")
    assert ok("tune", "call.ckpt", "data.root=corpus", "--json").json["val/f1"] == 1
    assert rhythmseg.load("call.ckpt").thresholds.confidence.min() > 0.1
    tested = ok("test", "call.ckpt", "data.root=corpus", "--json")
    assert (tested.json["test/true_count"], tested.json["test/map50"]) == (2, 1)
    assert "leaving out test/source.wav" in tested.err
    Path("corpus/test/b.wav").unlink()
    assert "would flatter" in refused("test", "call.ckpt", "data.root=corpus")


def test_a_score_says_when_clips_are_too_short_to_trace(examples):
    soundfile.write("Call.wav", soundfile.read("source.wav")[0][RATE : round(1.5 * RATE)], RATE)
    record("corpus/a.wav", 4, [(1, CALL, 55, 0.45)])
    Path("corpus/a.txt").write_text("1\t3.25\tCall\n")
    ok("find", "Call.wav", "--save", "call.ckpt")
    assert "Call.wav are too short to be traced" in ok("test", "call.ckpt", "data.root=corpus").err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a.wav", 69, 72, "A")], "line 2: the example of 'A' at 69 s ends at 72 s, but a.wav lasts 70 s"),
        ([("a.wav", 5, 7, "A")], "is silent"),
        ([("a.wav", 1, 1.005, "A")], "lasts only 0.005 s"),
        ([("a.wav", 0, 65, "A")], "the limit is 60 s"),
        ([("a.wav", 1, 2, "!B")], "holds no example to search for"),
        ([("gone.wav", 0, 1, "A")], "names gone.wav, which is not there"),
        ([("a.wav", 0, 1, f"A{number}") for number in range(1001)], "the limits are 1,000 examples"),
        ([], "examples.csv: "),
    ],
)
def test_bad_examples_are_explained(rows, message):
    soundfile.write("a.wav", np.pad(noise(2), (0, 68 * 8000)), 8000)
    assert message in refused("find", table(*rows), "a.wav")


def test_the_demo_finds_its_motifs():
    ok("demo", "demo")
    ok("find", "demo/examples.csv", "demo/recordings/performer02-take1.flac", "--output", "found")
    true, found = "demo/recordings/performer02-take1.csv", "found/performer02-take1.csv"
    assert ok("score", true, found, "--as", "events", "--json").json["f1"] > 0.8
    assert "exists already" in refused("demo", "demo")


def test_a_change_of_key_turns_the_embedding_round():
    network, pitches = Embedding(), []
    network.load_state_dict(torch.load(WEIGHTS, weights_only=True))
    for key in 60, 65:
        record("a.wav", 2, [(0, CALL, key, 0.4)])
        pitch, _ = network(Spectrum()(torch.from_numpy(soundfile.read("a.wav", dtype="float32")[0])[None]))
        pitches.append(pitch.detach()[0])
    similarities = [float((pitches[0].roll(turn, 1) * pitches[1]).sum()) / len(pitches[0]) for turn in range(12)]
    assert np.argmax(similarities) == 5
    assert max(similarities) > 0.9


def test_the_command_that_trains_the_embedding_writes_weights_that_fit():
    from rhythmseg.examples.pretraining.__main__ import main

    main(["weights.pt", "--pairs", "1", "--steps", "2"])
    weights = torch.load("weights.pt", weights_only=True)
    Embedding().load_state_dict(weights)
    assert all(tensor.isfinite().all() for tensor in weights.values())


@pytest.mark.gpu
def test_a_gpu_finds_the_same(examples):
    on_cpu, on_gpu = (rhythmseg.find(examples, device).predict("source.wav") for device in ("cpu", "cuda"))
    assert_found(on_gpu, [(each.start, each.end) for each in on_cpu])


@pytest.mark.parametrize("output", ["found", "found.csv"])
def test_an_example_that_is_found_again_is_no_success(output):
    """The other two labels lie where nothing sounds, and the one real return of the tune is found."""
    [example] = record("corpus/sub/a.wav", 9, [(1, CALL, 62, 0.4)])
    [other] = record("corpus/b.wav", 9, [(1, CALL, 65, 0.4)], seed=1)
    for name, span in ("sub/a", example), ("b", other):
        Path(f"corpus/{name}.csv").write_text(f"start,end,label\n{span[0]},{span[1]},Call\n6,8,Call\n")
    ok("find", table(("corpus/sub/a.wav", *example, "Call")), "corpus", "--output", output, "--save", "call.ckpt")
    ok("predict", "call.ckpt", "corpus", "--output", f"again-{output}")
    for finds in output, f"again-{output}":
        scores = ok("score", "corpus", finds, "--as", "events", "--json").json
        assert (scores["true_count"], scores["found_count"], scores["unscored_examples"]) == (3, 1, 1)
        assert scores["f1"] == pytest.approx(0.5)
