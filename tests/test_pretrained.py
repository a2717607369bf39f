"""Pretrained encoders and ImageNet weights, with tiny random models in folders. No test reaches the hub."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import soundfile
import timm
import torch
import transformers
from conftest import metrics, noise, ok, refused
from safetensors.torch import load_file, save_file

import rhythmseg
from rhythmseg.config import load_config
from rhythmseg.errors import InputError
from rhythmseg.model.encoder import Encoder
from rhythmseg.model.feature_cache import CachedWindow
from rhythmseg.own_code import OwnCode
from rhythmseg.training.frozen import Encoded, FeatureWindows
from rhythmseg.training.pretrained import starting_model

SHORT = ["window.seconds=8", "window.stride=6.4", "data.batch_size=4", "trainer.accelerator=cpu"]
WAV2VEC2 = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
WAV2VEC2 |= {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}


@pytest.fixture(autouse=True)
def asked_of_the_hub(monkeypatch):
    """The hub cannot be reached, and nothing was downloaded before."""
    names = []

    def download(name, **options):
        names.append(name)
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return names


@pytest.fixture(scope="module")
def tiny_whisper(tmp_path_factory):
    """It hears four seconds at once."""
    layers = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 8}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = transformers.WhisperConfig(**layers, **heads, max_source_positions=200, init_std=0.2, dropout=0.1)
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("whisper")
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture
def whisper(tiny_whisper):
    """A copy that the test may change or remove."""
    return shutil.copytree(tiny_whisper, Path("whisper"))


def write_sections(path, count, seed=0):
    """Three seconds each, of noise and of a tone in noise by turns."""
    time = np.arange(3 * count * 16_000) / 16_000
    tone = np.sin((2000 + 20 * seed) * time) * (time // 3 % 2) / 2
    soundfile.write(path, noise(3 * count, 16_000, seed) + tone, 16_000)
    rows = [f"{3 * number},{3 * number + 3},{['noise', 'tone'][number % 2]}\n" for number in range(count)]
    path.with_suffix(".csv").write_text("".join(rows))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sections")
    for seed in range(4):
        write_sections(folder / f"{seed}.wav", 6, seed)
    return folder


def settings(corpus, *further, folder="run"):
    return [f"data.root={corpus}", "encoder.name=whisper", f"run_dir={folder}", *SHORT, *further]


@pytest.fixture(scope="module")
def frozen_run(tiny_whisper, corpus, tmp_path_factory):
    """Its encoder's folder is gone."""
    home = tmp_path_factory.mktemp("frozen")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        shutil.copytree(tiny_whisper, "whisper")
        ok("fit", "--config", "pretrained", *settings(corpus, "trainer.max_steps=60"))
        shutil.rmtree("whisper")
    return home / "run"


def start(config, *overrides):
    return starting_model(load_config(config, overrides), ["a", "b"], OwnCode(), None).eval()


def encoder_weights(run):
    return rhythmseg.load(run, "cpu").model.encoder.state_dict()


def test_whisper_gives_what_transformers_gives_at_any_loudness(whisper):
    samples = noise(3, 16_000)
    samples = 0.1 * (samples - samples.mean()) / samples.std()
    extractor = transformers.WhisperFeatureExtractor(chunk_length=4)
    spectrum = extractor(samples, sampling_rate=16_000, return_tensors="pt").input_features
    stock = transformers.WhisperModel.from_pretrained(whisper).encoder
    expected = torch.cat(stock(spectrum, output_hidden_states=True).hidden_states[1:], 2)[:, :150]
    encoder = start("pretrained", "encoder.name=whisper", "frontend.hop=320").encoder
    for gain in 1, 0.01:
        torch.testing.assert_close(encoder(gain * torch.from_numpy(samples)[None]), expected, atol=2e-3, rtol=0)

    coarse = start("pretrained", "encoder.name=whisper", "frontend.hop=960").encoder
    around_frame_7 = expected[0, 20:23].mean(0)
    torch.testing.assert_close(coarse(torch.from_numpy(samples)[None])[0, 7], around_frame_7, atol=2e-3, rtol=0)


@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "wavlm", "data2vec-audio"])
def test_wav2vec2_and_its_relatives_give_what_transformers_gives(family):
    stock = transformers.AutoModelForCTC.from_config(transformers.AutoConfig.for_model(family, **WAV2VEC2)).eval()
    stock.save_pretrained("encoder")
    samples = noise(1, 16_000)
    values = transformers.Wav2Vec2FeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt").input_values
    centred = torch.nn.functional.pad(values, (200, 200))  # A frame is 400 samples wide.
    expected = torch.cat(stock.base_model(centred, output_hidden_states=True).hidden_states[1:], 2)[:, :50]
    encoder = start("pretrained", "encoder.name=encoder", "frontend.hop=320", "encoder.fine_tune=true").encoder
    torch.testing.assert_close(encoder(torch.from_numpy(samples)[None]), expected, atol=1e-3, rtol=0)

    encoder.train()(torch.from_numpy(samples)[None]).square().sum().backward()
    assert [name for name, weight in encoder.named_parameters() if weight.grad is None] == []  # As DDP requires.


def test_a_frozen_run_learns_and_needs_neither_folder_nor_cache(frozen_run, corpus, asked_of_the_hub, monkeypatch):
    monkeypatch.setenv("RHYTHMSEG_CACHE", "empty")
    scores = metrics(frozen_run)
    assert scores["test/iou"] > 0.9
    assert ok("test", frozen_run, "--json", "trainer.accelerator=cpu").json == {
        key: value for key, value in scores.items() if not key.startswith("val/")
    }
    assert ok("predict", frozen_run, next(corpus.glob("*.wav"))).out.startswith("start,end,label,confidence\n")
    ok("report", frozen_run, next(corpus.glob("*.wav")), "--output", "page.html")
    assert rhythmseg.load(frozen_run).evidence(noise(0.01), 8000).probabilities.shape[0] == 1
    assert (frozen_run / "figures/test-1.png").exists()
    assert not Path("empty/features").exists()
    assert not asked_of_the_hub


def test_features_are_computed_once_and_again_if_damaged(whisper, corpus, monkeypatch):
    monkeypatch.setenv("RHYTHMSEG_CACHE", "cache")
    calls = []
    encode = Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, samples: calls.append(1) or encode(self, samples))
    ok("fit", "--config", "pretrained", *settings(corpus, "trainer.max_steps=2", "trainer.val_check_interval=1"))
    entries = sorted(Path("cache/features").rglob("*.f32"))
    assert len(calls) == len(entries) > 0

    calls.clear()
    entries[0].write_bytes(entries[0].read_bytes()[::-1])
    ok("fit", "--config", "pretrained", *settings(corpus, "trainer.max_steps=2", folder="again"))
    assert len(calls) == 1


def test_a_training_window_holds_the_features_of_its_own_frames(tmp_path):
    windows = []
    for first in 0, 6, 9:
        windows.append(CachedWindow(tmp_path / f"{first}.f32", frames=10, channels=2))
        windows[-1].write(np.stack([first + np.arange(10), np.full(10, first)], 1).astype(np.float32))
    frames, came_from = Encoded([0, 6, 9], windows).read(5, 16).T
    assert frames.tolist() == [*range(5, 19), 18, 18]
    assert came_from.tolist() == [0] * 3 + [6] * 4 + [9] * 9
    windows[1].path.unlink()
    with pytest.raises(InputError, match="Run the command again"):
        Encoded([0, 6, 9], windows).read(5, 16)


def test_targets_line_up_with_features_in_a_stretch_of_a_file(whisper):
    """A tone sounds in every other section, so the features' nearer mean tells each frame's label."""
    Path("corpus").mkdir()
    write_sections(Path("corpus/a.wav"), 32)
    module, data = rhythmseg.build("pretrained", *settings("corpus", "data.split=time", "data.fold=1/4"))
    assert any(recording.start > 0 for recording in data.corpus.part("train"))
    windows = FeatureWindows(data.regions(), data.task, data.config, module.model, [])
    features, _, targets = map(np.stack, zip(*map(pickle.loads(pickle.dumps(windows)).__getitem__, range(20))))
    labels = targets[:, 0]
    means = np.stack([features[labels == label].mean(0) for label in (0, 1)])
    nearer = np.square(features[:, :, None] - means).sum(3).argmin(2)
    assert (nearer == labels)[labels >= 0].mean() > 0.95


def test_events_are_found_too(whisper, tones):
    short = ["window.seconds=4", "window.stride=2", "window.training=4", "trainer.max_steps=80"]
    ok("fit", "--config", "pretrained_events", *settings("tones", *short))
    assert metrics(Path("run"))["test/f1"] > 0.8


def test_only_fine_tuning_changes_the_encoder(frozen_run, tiny_whisper, corpus, asked_of_the_hub):
    original = load_file(tiny_whisper / "model.safetensors")["model.encoder.layers.0.fc1.weight"]
    name = "transformer.stock.layers.0.fc1.weight"
    assert torch.equal(encoder_weights(frozen_run)[name], original)
    tuning = ["encoder.fine_tune=true", f"start_from={frozen_run}", "augment.splice=0.5", "trainer.max_steps=3"]
    ok("fit", "--config", "pretrained", *settings(corpus, *tuning))
    assert 0 < (encoder_weights("run")[name] - original).abs().max() < 2e-4  # Three steps at encoder.lr.
    assert not asked_of_the_hub


def crash(module):
    raise MemoryError


@pytest.mark.parametrize("seeds", ["1", "[1]"])
def test_a_stopped_run_resumes_without_the_folder(seeds, whisper, corpus, asked_of_the_hub, monkeypatch):
    arguments = settings(corpus, "trainer.max_steps=4", "trainer.val_check_interval=2", f"seed={seeds}")
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(rhythmseg.Learner, "on_validation_start", crash)
        rhythmseg.fit("pretrained", *arguments)
    shutil.rmtree(whisper)
    assert "Resuming" in ok("fit", "--config", "pretrained", *arguments).err
    assert not asked_of_the_hub


def test_a_model_file_cannot_name_code_or_downloads(frozen_run, asked_of_the_hub):
    contents = torch.load(frozen_run / "model.ckpt", weights_only=True)
    named = dict.fromkeys(["attn_implementation", "_attn_implementation", "_name_or_path"], "someone/code")
    torch.save(contents | {"encoder": contents["encoder"] | named | {"auto_map": named}}, "named.ckpt")
    assert "someone" not in str(vars(rhythmseg.load("named.ckpt").model.encoder.transformer.stock.config))
    for damaged in None, contents["encoder"] | {"model_type": "timm_wrapper"}, contents["encoder"] | {"d_model": "x"}:
        torch.save(contents | {"encoder": damaged}, "damaged.ckpt")
        with pytest.raises(InputError, match="damaged"):
            rhythmseg.load("damaged.ckpt")
    assert not asked_of_the_hub


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("encoder.name=owner/model", r"could not be downloaded \(no route\). Check the name and the connection"),
        ("encoder.name=null", "needs an encoder.name"),
        ("encoder.layers=[1,3]", "has only 2 layers"),
        ("encoder.layers=[0]", "Count them from 1"),
        ("frontend.hop=500", "a multiple of 320"),
        ("frontend.sample_rate=8000", "sample_rate=16000"),
        ("network.name=sections", "cannot follow an encoder"),
        ("augment.tempo=1.2", "Set augment.tempo=1"),
        ("augment.splice=0.5", "does not work with a frozen encoder"),
    ],
)
def test_settings_that_cannot_work_are_refused(setting, message, whisper):
    with pytest.raises(InputError, match=message):
        start("pretrained", "encoder.name=whisper", setting)


def test_folders_that_cannot_be_used_are_refused(whisper, corpus, monkeypatch):
    def message():
        return refused("fit", "--config", "pretrained", *settings(corpus))

    weights, config = whisper / "model.safetensors", whisper / "config.json"
    save_file({"other": torch.zeros(1)}, weights)
    assert "lacks the weights" in message()
    weights.write_bytes(b"cut off")
    assert "weights that are damaged" in message()
    config.write_text(json.dumps({"model_type": "bert"}))
    assert "Choose one of: whisper" in message()
    config.unlink()
    assert "config.json: is missing" in message()
    weights.rename(whisper / "pytorch_model.bin")
    assert "has no model.safetensors" in message()
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "pip install transformers" in message()
    assert not Path("run").exists()


def saved_image_network(architecture):
    network = timm.create_model(architecture).eval()
    Path("image").mkdir()
    save_file(network.state_dict(), "image/model.safetensors")
    return network


@pytest.mark.parametrize("encoder", ["resnet18", "tu-resnet18"])
def test_deeplab_sees_a_spectrogram_as_the_image_network_sees_a_grey_picture(encoder):
    stock = saved_image_network("resnet18")
    network = start("deeplab", f"network.encoder={encoder}", "network.weights=image").network
    grey = torch.randn(1, 1, 32, 64)
    expected = stock.forward_intermediates(grey.expand(-1, 3, -1, -1), intermediates_only=True)[3]
    torch.testing.assert_close(network.deeplab.encoder(grey)[4], expected, atol=1e-3, rtol=1e-3)


def test_hrnet_takes_its_own_weights_and_no_others():
    stock = saved_image_network("hrnet_w18")
    backbone = start("hrnet", "network.weights=image").network.backbone
    assert torch.equal(backbone.stage4[0].branches[0][0].conv1.weight, stock.stage4[0].branches[0][0].conv1.weight)
    with pytest.raises(InputError, match="holds no weights for resnet18"):
        start("deeplab", "network.weights=image")


def test_imagenet_weights_are_fetched_only_for_a_fresh_training(corpus, asked_of_the_hub):
    rhythmseg.build("deeplab", f"data.root={corpus}")[0].snapshot().save("plain.ckpt")
    contents = torch.load("plain.ckpt", weights_only=True)
    contents["config"]["network"]["weights"] = "imagenet"
    torch.save(contents, "model.ckpt")
    rhythmseg.load("model.ckpt")
    for weights in "imagenet", "none":
        rhythmseg.build("deeplab", f"data.root={corpus}", f"network.weights={weights}", "start_from=model.ckpt")
    assert not asked_of_the_hub
    assert "could not be downloaded" in refused(
        "fit", "--config", "deeplab", f"data.root={corpus}", "network.weights=imagenet"
    )
    assert set(asked_of_the_hub) == {"timm/resnet18.a1_in1k"}


def test_a_model_with_no_encoder_does_not_import_transformers():
    stored = Path(__file__).parent / "stored/run-2"
    code = f"import sys, rhythmseg; rhythmseg.load({str(stored)!r}); print('transformers' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
