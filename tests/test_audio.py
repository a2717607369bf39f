import os
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import xxhash
from conftest import noise

from rhythmseg import InputError
from rhythmseg.audio import stream
from rhythmseg.audio.stream import AudioFile, Samples
from rhythmseg.files import find_files

MEDIA = Path(__file__).parent / "media"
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
        frame.sample_rate, frame.pts = 48_000, delay * 48_000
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


@pytest.mark.parametrize("name", ["gap-in-sound.mkv", "joined.mp3", "camcorder.MTS"])
def test_time_is_what_a_player_shows(name):
    assert MEDIA / name in find_files(MEDIA, stream.SUFFIXES)
    samples = read(MEDIA / name)
    tone = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 2)
    slack = 0.1 if name == "joined.mp3" else 0.04  # Players play the encoder's padding at the joint.
    assert np.array([tone[0], tone[-1], len(samples)]) / 16_000 == pytest.approx([6, 7, 10], abs=slack)


@pytest.mark.parametrize(
    ("name", "codec", "jump"),
    [("a.mkv", "flac", 0.1), ("a.mkv", "flac", 7), ("a.mp4", "aac", 0.1), ("a.ts", "mp2", 0.1), ("a.ts", "mp2", 0)],
)
def test_a_gap_in_the_sound_shifts_no_later_time(name, codec, jump):
    with av.open(name, "w") as container:
        track = container.add_stream(codec, rate=48_000, layout="mono")
        samples = np.concatenate([np.zeros(3 * 48_000, np.float32), sweep(48_000, 1)])
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        for packet in track.encode(frame) + track.encode(None):
            if packet.pts is not None and packet.pts * packet.time_base > 2:
                packet.pts = packet.dts = packet.pts + round(jump / packet.time_base)
            container.mux(packet)
    assert np.flatnonzero(np.abs(read(Path(name))) > 0.1)[0] / 16_000 == pytest.approx(3 + jump, abs=0.015)


def test_sound_that_runs_ahead_of_its_clock_is_kept_in_step():
    with av.open("a.mka", "w", "matroska") as container:
        track = container.add_stream("pcm_s16le", rate=8000, layout="mono")
        for second in range(20):
            frame = av.AudioFrame.from_ndarray(np.full((1, 8100), second * 1000, np.int16), layout="mono")
            frame.sample_rate, frame.pts = 8000, second * 8000
            container.mux(track.encode(frame))
    samples = read(Path("a.mka"), 8000)
    assert np.flatnonzero(samples == samples.max())[0] / 8000 == pytest.approx(19, abs=0.04)


def test_joined_mp3_files_may_have_pictures_in_their_tags():
    sound = encode("a.mp3").read_bytes()
    picture = np.random.default_rng(0).bytes(3 * 128**2)
    Path("joined.mp3").write_bytes(sound + b"ID3\4\0\0\0\3\0\0" + picture + sound[sound.index(b"\xff\xfb") :])
    assert len(read(Path("joined.mp3"))) / 16_000 == pytest.approx(8, abs=0.1)


def late_sweep():
    """The sound starts after the first block."""
    return np.pad(sweep(16_000), (20 * 16_000, 0))


@pytest.mark.parametrize("hiss", [0, 0.01])
@pytest.mark.parametrize("gains", [[1, -1], [0, 0, 1], [0] * 20 + [1] + [0] * 11, [0, 1, -1, 0]])
def test_cancelling_or_dead_channels_give_the_mono_result(gains, hiss):
    mono = late_sweep()[10_000 * len(gains) :]
    channels = mono[:, None] * np.float32(gains)
    channels += hiss * np.random.default_rng(0).standard_normal(channels.shape, np.float32)
    soundfile.write("a.wav", channels, 16_000, "FLOAT")
    for source in Path("a.wav"), Samples(channels, 16_000):
        assert np.abs(read(source) - mono).max() <= 6 * hiss


def test_a_quiet_voice_on_its_own_channel_is_not_taken_for_dead():
    loud, quiet = late_sweep(), np.roll(late_sweep(), -100_000) / 20
    channels = np.stack([loud, quiet, *np.zeros((6, len(loud)))])
    assert np.allclose(read(Samples(channels, 16_000)), (loud + quiet) / 2)


@pytest.mark.parametrize("right", ["unrelated", "silent", "briefly inverted", "offset"])
def test_ordinary_stereo_is_the_plain_mean_with_the_digest_of_that(right):
    left = noise(60, 16_000)
    rights = {
        "unrelated": noise(60, 16_000, seed=1),
        "silent": 0 * left,
        "briefly inverted": np.concatenate([-left[:300_000], left[300_000:]]),
        "offset": left - 0.5,
    }
    soundfile.write("a.wav", np.stack([left, rights[right]], axis=1), 16_000, "FLOAT")
    mean, file = (left + rights[right]) / 2, AudioFile(Path("a.wav"))
    assert (read(file) == mean).all()
    assert file.digest == xxhash.xxh3_128_hexdigest(mean.tobytes())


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
