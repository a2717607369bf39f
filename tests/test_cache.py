import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import noise
from hypothesis import given
from hypothesis import strategies as st

from rhythmseg import InputError
from rhythmseg.audio import cache, sample_file
from rhythmseg.config import load_config
from rhythmseg.corpus import Recording, demo
from rhythmseg.evaluation.evidence_cache import cached_evidence
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
from rhythmseg.timeline.segments import Segment

SOUND = Path("a.wav")
SAMPLES = noise(5)


@pytest.fixture
def audio():
    soundfile.write(SOUND, SAMPLES, 8000, "FLOAT")
    return cache.cached(SOUND, 8000)


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


DAMAGE = {
    "emptied": lambda data: b"",
    "cut off": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "one bit": flip_a_bit,
    "other JSON": lambda data: b"[7]",
}


def test_the_cache_decodes_once_and_notices_a_change(audio, monkeypatch):
    before = SOUND.stat()
    with monkeypatch.context() as patch:
        patch.delattr(cache, "AudioFile")
        assert cache.cached(SOUND, 8000) == audio
        assert (audio.read(0, 10**6) == SAMPLES).all()
    soundfile.write(SOUND, SAMPLES[::-1], 8000, "FLOAT")
    os.utime(SOUND, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = cache.cached(SOUND, 8000)
    assert second.digest != audio.digest
    assert (second.read(100, 50) == SAMPLES[::-1][100:150]).all()
    with pytest.raises(InputError, match="has changed while it was in use"):
        audio.read(0, 10)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["8000.f32", "facts.json", "fingerprint.npz"])
def test_a_damaged_entry_is_made_again(audio, name, damage):
    words, file = audio.fingerprint().words, audio.entry / name
    whole = file.read_bytes()
    file.write_bytes(DAMAGE[damage](whole))
    again = cache.cached(SOUND, 8000)
    assert again == audio
    assert (again.read(0, 10**6) == SAMPLES).all()
    assert (again.fingerprint().words == words).all()
    assert len(file.read_bytes()) == len(whole)


def test_a_wrong_fact_is_not_believed(audio):
    file = audio.entry / "facts.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"duration": 4.0}))
    assert cache.cached(SOUND, 8000).duration == 5


def test_another_recordings_samples_are_not_believed(audio):
    soundfile.write("b.wav", noise(5, seed=1), 8000)
    shutil.copy(cache.cached(Path("b.wav"), 8000).entry / "8000.f32", audio.entry)
    assert (audio.read(0, 10**6) == SAMPLES).all()


def test_an_entry_may_vanish_while_it_is_in_use(audio):
    shutil.rmtree(audio.entry)
    assert (audio.read(9000, 10) == SAMPLES[9000:9010]).all()


def test_an_entry_of_an_earlier_version_is_not_used(audio):
    status = SOUND.stat()
    facts = {"stamp": [status.st_size, status.st_mtime_ns, status.st_ctime_ns], "duration": 3.0, "digest": "old"}
    (audio.entry / "facts.json").write_text(json.dumps(facts))
    (audio.entry / "16000.f32").write_bytes(bytes(4 * 48_000))
    again = cache.cached(SOUND, 16_000)
    assert (again.duration, again.digest, len(again.read(0, 10**6))) == (5, audio.digest, 80_000)


def test_any_piece_of_the_samples_reads_back():
    path = Path("samples")
    assert sample_file.write(path, np.split(SAMPLES, [0, 5, 20_000]), "key") == len(SAMPLES)

    @given(st.integers(0, len(SAMPLES) - 1), st.integers(1, len(SAMPLES)))
    def reads_back(first, count):
        expected = SAMPLES[first : first + count]
        assert (sample_file.read(path, first, len(expected), "key") == expected).all()

    reads_back()


def test_damaged_evidence_is_made_again(audio):
    model = TrainedModel(Model(load_config("framewise"), ["a", "b"]).eval())
    recording = Recording("a.wav", SOUND, None, [], decoded=cache.cached(SOUND, model.config.frontend.sample_rate))
    earlier = set(cache.folder().glob("evidence/*.npz"))
    expected = cached_evidence(model, recording).probabilities
    (file,) = set(cache.folder().glob("evidence/*.npz")) - earlier
    for damage in DAMAGE.values():
        file.write_bytes(damage(file.read_bytes()))
        assert (cached_evidence(model, recording).probabilities == expected).all()


def test_a_damaged_demo_corpus_is_made_again(monkeypatch):
    monkeypatch.setitem(demo.DEMOS, "hiss", lambda performer, rng: (rng.normal(size=100), [Segment(0, 0.005, "a")]))
    labels = demo.demo_corpus("hiss", "events") / "performer01-take1.csv"
    whole = labels.read_text()
    labels.write_text(whole.splitlines()[0])
    demo.demo_corpus("hiss", "events")
    assert labels.read_text() == whole
