import os
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from conftest import noise

from rhythmseg import InputError
from rhythmseg.audio import cache, stream
from rhythmseg.audio.stream import AudioFile, Samples

CODECS = {
    "a.wav": "pcm_s16le",
    "a.AIFF": "pcm_s24be",
    "a.flac": "flac",
    "a.caf": "pcm_s16be",
    "a.w64": "pcm_s16le",
    "a.mp3": "libmp3lame",
    "a.opus": "libopus",
    "a.m4a": "aac",
    "a.mp4": "aac",
    "a.mkv": "flac",
}


def sweep(rate, seconds=4):
    time = np.arange(seconds * rate) / rate
    return (0.3 * np.sin(2 * np.pi * (200 + 100 * time) * time)).astype(np.float32)


def encode(name, delay=0):
    if name.endswith(".ogg"):
        soundfile.write(name, sweep(48_000), 48_000)
        return Path(name)
    with av.open(name, "w", options={"movflags": "faststart"} if name.endswith(("m4a", "mp4")) else {}) as container:
        video = container.add_stream("mpeg4", rate=1) if name.endswith(("mp4", "mkv")) else None
        stream = container.add_stream(CODECS[name], rate=48_000)
        frame = av.AudioFrame.from_ndarray(np.stack([sweep(48_000)] * 2), format="fltp", layout="stereo")
        frame.rate, frame.pts = 48_000, delay * 48_000
        container.mux(stream.encode(frame) + stream.encode(None))
        if video:
            picture = av.VideoFrame.from_ndarray(np.zeros((480, 640, 3), np.uint8))
            container.mux(video.encode(picture) + video.encode(None))
    return Path(name)


def read(source, rate=16_000):
    return np.concatenate(list((AudioFile(source) if isinstance(source, Path) else source).blocks(rate)))


@pytest.mark.parametrize("name", [*CODECS, "a.ogg"])
def test_every_container_gives_the_same_sound_at_the_same_time(name):
    samples = read(encode(name))
    assert len(samples) == pytest.approx(64_000, abs=400)
    assert np.corrcoef(samples[:60_000], sweep(16_000)[:60_000])[0, 1] > 0.99


@pytest.mark.parametrize("name", [*CODECS, "a.ogg"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.85])
def test_an_empty_or_cut_off_file_is_named(name, share):
    path = encode(name)
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(InputError, match=rf"{name}: .*(empty|cut off|no sound)"):
        read(path)


@pytest.mark.parametrize("rate", [8000, 44_100, 192_000])
@pytest.mark.parametrize("gains", [[1], [2, 0], [1] * 6, [1] * 8])
def test_any_rate_and_channels(rate, gains):
    channels = sweep(rate)[:, None] * gains
    soundfile.write("a.wav", channels, rate)
    for source in Path("a.wav"), Samples(channels, rate), Samples(channels.T, rate):
        assert np.abs(read(source) - sweep(16_000))[200:-200].max() < 1e-3


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_videos_times_count_from_its_picture(name):
    samples = read(encode(name, delay=2))
    assert np.flatnonzero(np.abs(samples) > 0.1)[0] == pytest.approx(32_000, abs=32)


def test_channels_that_cancel_are_not_taken_for_silence():
    soundfile.write("a.wav", sweep(8000)[:, None] * [1, -1], 8000)
    with pytest.raises(InputError, match="cancel"):
        read(Path("a.wav"))


def test_a_wav_written_to_a_pipe_is_whole():
    data = bytearray(encode("a.wav").read_bytes())
    at = data.index(b"data") + 4
    data[4:8] = data[at : at + 4] = b"\xff" * 4
    Path("a.wav").write_bytes(data)
    assert len(read(Path("a.wav"))) == 64_000


def test_damage_in_the_middle_is_named():
    soundfile.write("a.flac", noise(60), 8000)
    data = bytearray(Path("a.flac").read_bytes())
    data[300_000:400_000] = bytes(100_000)
    Path("a.flac").write_bytes(data)
    with pytest.raises(InputError, match=r"damaged|cut off"):
        read(Path("a.flac"))


def test_tags_in_another_encoding_do_no_harm():
    with soundfile.SoundFile("a.wav", "w", 16_000, 1) as file:
        file.title = "??????"
        file.write(sweep(16_000))
    Path("a.wav").write_bytes(Path("a.wav").read_bytes().replace(b"??????", "춘향가".encode("cp949")))
    assert len(read(Path("a.wav"))) == 64_000


def test_a_name_is_never_taken_for_an_address():
    assert len(read(encode("a.wav").rename("concat:진양조.wav"))) == 64_000


def test_nan_and_too_long_audio_are_refused(monkeypatch):
    soundfile.write("nan.wav", np.float32([0, np.nan] * 100), 8000, subtype="FLOAT")
    with pytest.raises(InputError, match=r"nan\.wav: .*NaN"):
        read(Path("nan.wav"))
    monkeypatch.setattr(stream, "MAX_HOURS", 0.001)
    with pytest.raises(InputError, match="over the limit"):
        AudioFile(encode("a.wav"))


def test_the_cache_decodes_once_and_notices_a_change(monkeypatch):
    path = Path("a.wav")
    soundfile.write(path, noise(2), 8000)
    first, before = cache.cached(path, 16_000), path.stat()
    assert (first.read(0, 10**6) == read(path)).all()
    with monkeypatch.context() as patch:
        patch.delattr(cache, "AudioFile")
        assert cache.cached(path, 16_000) == first
    soundfile.write(path, noise(2, seed=1), 8000)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = cache.cached(path, 16_000)
    assert second.digest != first.digest
    assert (second.read(100, 50) == read(path)[100:150]).all()
