import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr
import torch
from conftest import add_recording, noise, ok, refused, run

from rhythmseg.audio.fingerprint import Sketch, fingerprint_of
from rhythmseg.audio.recognition import SoundIndex
from rhythmseg.audio.stream import AudioFile
from rhythmseg.config import DataConfig
from rhythmseg.corpus import PARTS, load_corpus, split_and_check, splits
from rhythmseg.corpus.demo.synth import RATE, mix, timbre, tone
from rhythmseg.detector.history import History
from rhythmseg.errors import InputError
from rhythmseg.evaluation.seen import refuse_seen

ROOT = Path("corpus")
LABELS = "start,end,label\n0,1,a\n1,2,b\n"
CODECS = {".mp3": "libmp3lame", ".m4a": "aac", ".opus": "libopus", ".flac": "flac"}


def performance(piece, player=0, seconds=12):
    """Players share the notes and the instrument of a piece, and differ a little in timing and touch."""
    notes, touch = np.random.default_rng([0, piece]), np.random.default_rng([1, piece, player])
    track, instrument = touch.normal(0, 0.002, seconds * RATE), timbre(notes)
    for beat in np.arange(0.1, seconds - 0.5, 0.25):
        note = tone(np.full(RATE // 2, notes.integers(50, 80)), instrument) * np.geomspace(1, 0.1, RATE // 2)
        mix(track, beat + touch.normal(0, 0.015), touch.uniform(0.1, 0.2) * note)
    return track.astype(np.float32)


def save(path, samples, rate=48_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        track = container.add_stream(CODECS[path.suffix], rate, layout="mono", bit_rate=64_000)
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, RATE, rate)[None], "flt", "mono")
        frame.sample_rate = rate
        container.mux(track.encode(frame) + track.encode(None))
    path.with_suffix(".csv").write_text(LABELS)
    return path


def twins_among(sounds, fingerprint):
    sketches = [fingerprint_of([sound], RATE).sketch() for sound in sounds]
    return SoundIndex([Sketch.from_text(sketch.as_text()) for sketch in sketches]).twins_of(fingerprint)


@pytest.mark.parametrize(("suffix", "rate"), [(".mp3", 44_100), (".m4a", 32_000), (".opus", 48_000), (".flac", 8000)])
def test_a_quieter_excerpt_after_silence_is_recognised_in_any_codec(suffix, rate):
    sounds = [performance(0, player) for player in range(3)]
    copy = AudioFile(save(Path(f"copy{suffix}"), np.pad(sounds[1][50_123:130_000] / 10, (20_001, 0)), rate))
    assert twins_among(sounds, fingerprint_of(copy.blocks(rate), rate)) == {1}


def test_a_recording_is_the_twin_of_its_excerpt_and_of_one_that_overlaps_it():
    sound = performance(0, seconds=40)
    stored = [sound[100_001:140_000], sound[15 * RATE :], sound[29 * RATE :]]
    assert twins_among(stored, fingerprint_of([sound[: 30 * RATE]], RATE)) == {0, 1}


def test_a_shared_signature_tune_makes_no_twins():
    first, second = (np.concatenate([performance(0, seconds=5), performance(piece, seconds=40)]) for piece in (1, 2))
    assert twins_among([first], fingerprint_of([second], RATE)) == set()


@pytest.mark.parametrize("hiss", [0, 0.01])
@pytest.mark.parametrize("level", [0, 0.5])
def test_silence_and_steady_tones_make_no_twins(level, hiss):
    steady = np.float32(level * np.sin(2 * np.pi * 443 * np.arange(20 * RATE) / RATE))
    first, second = (steady[seed:] + hiss * noise(20, RATE, seed)[seed:] for seed in (0, 1))
    assert twins_among([first], fingerprint_of([second], RATE)) == set()


def test_a_fingerprint_does_not_depend_on_the_blocks():
    sound = performance(0)
    whole, in_pieces = fingerprint_of([sound], RATE), fingerprint_of(np.split(sound, [0, 3, 900, 70_001]), RATE)
    assert len(whole.words) == len(in_pieces.words)
    assert np.mean(whole.words == in_pieces.words) > 0.99


def test_fingerprints_keep_the_form_that_stored_models_hold():
    stored = Sketch.from_text(
        "BHmWtcg501T2NKllu7Qlmw2c5GbzmdyZ/Iy6M7/MccYOTOMw10zHyWBshjiYFC5zJjQcT9IyGBzhMtiR"
        "5nbGwzhmpiOjYZIUXMO5UOrGcck2znC2tI5szkm+vjLJQUnNJmFTqbIxk0lcMY92yTjGtRg="
    )
    time = np.arange(2 * RATE) / RATE
    chirps = sum(np.sin(2 * np.pi * (230 * n * time + 20 * np.sin(2 * n * time))) for n in range(1, 14))
    assert SoundIndex([stored]).twins_of(fingerprint_of([np.float32(chirps)], RATE)) == {0}


def loaded(drafts=(), **settings):
    data = DataConfig(root=str(ROOT), **settings)
    corpus = load_corpus(data, None, None)
    for recording in corpus.recordings:
        recording.is_draft = Path(recording.name).stem in drafts
    return corpus, data


def split(drafts=(), **settings):
    corpus, data = loaded(drafts, **settings)
    split_and_check(corpus, data)
    return corpus


def errors(corpus):
    return [problem.message for problem in corpus.problems if problem.severity == "error"]


def by_stem(corpus):
    return {Path(recording.name).stem: recording.split for recording in corpus.recordings}


def write_index(columns, rows):
    (ROOT / "recordings.csv").write_text("\n".join([columns, *rows]))


def add_copy(stem, of):
    samples, rate = soundfile.read(ROOT / f"{of}.wav")
    soundfile.write(ROOT / f"{stem}.wav", samples[77:] / 2, rate)
    (ROOT / f"{stem}.csv").write_text(LABELS)


@pytest.fixture
def doubled():
    """Each of eight recordings has a copy, which the index gives another performer and another piece."""
    for number in range(8):
        add_recording(ROOT, f"a{number}")
        add_copy(f"b{number}", of=f"a{number}")
    write_index("file,performer,piece", [f"{kind}{n},{kind}{n},{kind}{n}" for kind in "ab" for n in range(8)])


@pytest.mark.parametrize("fold", [None, "1/2", "3/4"])
@pytest.mark.parametrize("by", ["recording", "performer", "piece", "random_clips"])
def test_automatic_splits_keep_twins_together(doubled, by, fold):
    corpus = split(split=by, fold=fold)
    assert errors(corpus) == []
    assert {each.split for each in corpus.recordings} == set(PARTS)
    assert len({(each.name[1], each.split) for each in corpus.recordings}) == 8


def test_a_given_split_that_parts_twins_is_an_error():
    for number, part in enumerate(PARTS):
        save(ROOT / part / f"{number}.flac", performance(0, player=number))
    assert run("check", ROOT).status == 0
    save(ROOT / "test/other.mp3", performance(0, player=0)[RATE:])
    assert errors(split()) == [
        "(train) is the same audio, in a copy or an excerpt, as test/other.mp3 (test). "
        "Remove one of them, or give both one split."
    ]


@pytest.mark.parametrize("suffix", [".flac", ".mp3"])
@pytest.mark.parametrize(("start", "error_count"), [(6, 0), (1, 1)])
def test_separate_stretches_of_one_sound_may_lie_in_two_splits(suffix, start, error_count):
    for name, piece in ("a.flac", 0), (f"b{suffix}", 0), ("c.flac", 1):
        save(ROOT / name, performance(piece))
    write_index("file,split,start,end", ["a,train,0,6", f"b,test,{start},12", "c,val,,"])
    assert len(errors(split())) == error_count


def test_twins_count_as_one_towards_a_split():
    for stem in "ab":
        add_recording(ROOT, stem)
    add_copy("c", of="a")
    assert "there are 2. Those that share a sound count as one" in errors(split(split="recording"))[0]


@pytest.fixture
def five_performers():
    for number in range(10):
        add_recording(ROOT, str(number))
    write_index("file,performer", [f"{number},p{number // 2}" for number in range(10)])


@pytest.mark.parametrize("fold", [None, "1/3", "2/3", "3/3"])
@pytest.mark.parametrize("by", ["recording", "performer", "random_clips"])
def test_a_draft_only_ever_trains(five_performers, by, fold):
    drafts = ["0", "1", "3", "5", "7", "9"]
    corpus = split(drafts, split=by, fold=fold)
    assert errors(corpus) == []
    assert {each.split for each in corpus.recordings if each.is_draft} == {"train"}
    assert {each.split for each in corpus.recordings if not each.is_draft} == set(PARTS)
    if by == "performer":
        held_out = {each.performer for each in corpus.recordings if each.split != "train"}
        assert held_out.isdisjoint(each.performer for each in corpus.part("train"))
        assert len(corpus.recordings) == 10 - len(held_out)
        assert any("are left out" in problem.message for problem in corpus.problems)


def test_a_draft_whose_twin_is_held_out_is_left_out(doubled):
    found = by_stem(split([f"b{number}" for number in range(8)], split="recording"))
    for number in range(8):
        assert found.get(f"b{number}") == ("train" if found[f"a{number}"] == "train" else None)


def test_too_few_recordings_besides_the_drafts(five_performers):
    (message,) = errors(split(list("01234567"), split="recording"))
    assert "there are 2. Drafts and single decisions do not count" in message


def test_an_earlier_split_takes_in_twins_and_keeps_out_drafts(five_performers):
    add_copy("copy", of="8")
    add_recording(ROOT, "same-singer")
    add_recording(ROOT, "new")
    rows = [f"{number},p{number // 2}" for number in range(10)]
    write_index("file,performer", [*rows, "copy,q", "same-singer,q", "new,r"])
    corpus, _ = loaded(drafts=["0", "7", "9"])
    earlier = dict(zip("012345678", ["train"] * 6 + ["val", "val", "test"]))
    digests = {Path(each.name).stem: each.audio.digest for each in corpus.recordings}
    assert splits.keep_earlier_split(corpus, {digests[stem]: part for stem, part in earlier.items()})
    del earlier["7"]
    assert by_stem(corpus) == earlier | {"copy": "test", "same-singer": "test", "new": "train"}


TINY = ["--config", "framewise", "window.seconds=2", "window.stride=2", "data.batch_size=2", "trainer.max_steps=1"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run that trained on piece 0, validated on piece 1 and tested on piece 2. Its corpus has since moved."""
    folder = tmp_path_factory.mktemp("twins")
    for number, part in enumerate(PARTS):
        save(folder / ROOT / part / f"{number}.flac", performance(number))
    ok("fit", *TINY, f"data.root={folder / ROOT}", f"run_dir={folder / 'run'}")
    (folder / ROOT).rename(folder / "moved")
    return folder


def other_corpus(**sounds):
    shutil.rmtree("other", ignore_errors=True)
    for name, samples in sounds.items():
        save(Path("other", name, "take.mp3"), samples[RATE + 7 : 9 * RATE] / 4)
    return "data.root=other"


def test_a_model_knows_a_copy_when_its_corpus_is_gone(trained):
    model = shutil.copy(trained / "run/model.ckpt", "model.ckpt")
    assert "a/take.mp3 (train)" in refused("test", model, other_corpus(a=performance(0)))
    assert "a/take.mp3 (val)" in refused("test", model, other_corpus(a=performance(1)))
    assert "a/take.mp3 (test)" in refused("tune", model, other_corpus(a=performance(2)))
    ok("test", model, other_corpus(a=performance(2), b=performance(0, player=1)))
    ok("tune", model, other_corpus(a=performance(3)))
    assert "a/take.mp3 (val)" in refused("test", model, other_corpus(a=performance(3)[999:]))
    corpus = other_corpus(train=performance(4), val=performance(5), test=performance(0))
    assert "test/take.mp3 (train)" in refused("fit", *TINY, corpus, f"start_from={model}", "run_dir=again")
    ok("report", model, "other/test/take.mp3", "--output", "page.html")
    assert "or a copy of it, was in the model's train split" in Path("page.html").read_text(encoding="utf-8")


def test_a_model_with_no_fingerprints_takes_them_from_its_corpus(trained):
    contents = torch.load(trained / "run/model.ckpt", weights_only=True)
    for known in contents["recordings"]:
        del known["fingerprint"]
    contents["config"]["data"]["root"] = str(ROOT)
    torch.save(contents | {"format_version": 2}, "old.ckpt")
    copy = other_corpus(a=performance(0))
    assert "holds no fingerprint of train/0.flac, val/1.flac" in ok("test", "old.ckpt", copy).err
    shutil.copytree(trained / "moved", ROOT)
    assert "a/take.mp3 (train)" in refused("test", "old.ckpt", copy)


def test_clips_of_one_recording_may_train_and_test():
    loop = np.tile(performance(0, seconds=2), 6)
    save(ROOT / "a.flac", loop).with_suffix(".csv").write_text("".join(f"{2 * n},{2 * n + 2},a\n" for n in range(6)))
    corpus = split(split="random_clips")
    history = History.of(None, corpus.recordings)
    refuse_seen(history, corpus.part("test"), "test", "")
    with pytest.raises(InputError, match=r"a\.flac \(train\)"):
        refuse_seen(history, corpus.part("train"), "test", "")
