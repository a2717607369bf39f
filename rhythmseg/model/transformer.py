"""The speech models of `transformers`, each as a layer from a waveform to its hidden states.

An architecture is the plain values from which a model's layers follow. A model file holds it beside the weights.
"""

import contextlib
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad
from torchaudio.transforms import MelSpectrogram

from rhythmseg.errors import InputError, some

Architecture = dict[str, Any]
SAMPLE_RATE = 16_000


class Whisper(nn.Module):
    """Whisper's encoder with its log-Mel spectrum. It always hears 30 s, so shorter audio is padded."""

    MEL_HOP = 160
    LEVEL = 0.1  # Root mean square. Whisper minds the loudness, and our models must not.

    def __init__(self, settings: Any) -> None:
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        super().__init__()
        self.stock = WhisperEncoder(settings)
        self.hop = 2 * self.MEL_HOP
        self.most_samples = settings.max_source_positions * self.hop
        self.mel = MelSpectrogram(
            SAMPLE_RATE, 400, hop_length=self.MEL_HOP, n_mels=settings.num_mel_bins, norm="slaney", mel_scale="slaney"
        )

    def forward(self, samples: Tensor) -> tuple[Tensor, ...]:
        with torch.autocast(samples.device.type, enabled=False):
            padded = pad(self.LEVEL * standardised(samples), (0, self.most_samples - samples.shape[1]))
            logs = self.mel(padded)[..., :-1].clamp(min=1e-10).log10()
            floor = logs.amax((1, 2), keepdim=True) - 8
            spectrum = (logs.maximum(floor) + 4) / 4
        return self.stock(spectrum, output_hidden_states=True).hidden_states


class Wav2Vec2(nn.Module):
    """wav2vec 2.0 and its relatives, which take the waveform itself."""

    most_samples = 30 * SAMPLE_RATE  # The cost of attention grows with the square of the length.

    def __init__(self, settings: Any) -> None:
        from transformers import AutoModel

        super().__init__()
        self.stock = AutoModel.from_config(settings)
        strides = settings.conv_stride
        self.hop = math.prod(strides)
        widths = [(kernel - 1) * math.prod(strides[:layer]) for layer, kernel in enumerate(settings.conv_kernel)]
        self.reach = math.ceil(sum(widths) / 2)  # Samples on either side of a frame's centre.

    def forward(self, samples: Tensor) -> tuple[Tensor, ...]:
        padded = pad(standardised(samples), (self.reach, self.reach))
        return self.stock(padded, output_hidden_states=True).hidden_states


FAMILIES: dict[str, type[Whisper | Wav2Vec2]] = {
    "whisper": Whisper,
    "wav2vec2": Wav2Vec2,
    "hubert": Wav2Vec2,
    "wavlm": Wav2Vec2,
    "data2vec-audio": Wav2Vec2,
}
# Dropping layers or masking frames would leave some weights with no gradient, which several processes cannot train.
ALWAYS = {"layerdrop": 0.0, "encoder_layerdrop": 0.0, "mask_time_prob": 0.0, "mask_feature_prob": 0.0}
ALWAYS |= {"add_adapter": False, "decoder_layers": 0}


def standardised(samples: Tensor) -> Tensor:
    return layer_norm(samples, samples.shape[1:], eps=1e-12)


def depth_of(architecture: Architecture) -> int:
    with _refusing_damage():
        return _settings(architecture).num_hidden_layers


def build(architecture: Architecture, depth: int) -> Whisper | Wav2Vec2:
    """Its first `depth` layers, with random weights. Nothing is read or downloaded."""
    with _refusing_damage():
        settings = _settings(architecture)
        settings.num_hidden_layers = depth
        return FAMILIES[architecture["model_type"]](settings)


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    library()
    try:
        yield
    except Exception as error:  # transformers checks the values in many places, and has errors of its own.
        raise InputError(f"the encoder's description is damaged ({error!r}).") from None


def _settings(architecture: Architecture) -> Any:
    """Only the family's own keys pass. Those that all models share can name code to download and run."""
    transformers = library()
    family = architecture["model_type"]
    if family not in FAMILIES:
        raise KeyError(family)
    shared_keys = transformers.PreTrainedConfig().to_dict().keys()
    own_keys = transformers.AutoConfig.for_model(family).to_dict().keys() - shared_keys
    values = {key: value for key, value in (architecture | ALWAYS).items() if key in own_keys}
    return transformers.AutoConfig.for_model(family, **values)


def read_architecture(folder: Path) -> Architecture:
    architecture = _read_json(folder / "config.json")
    family = str(architecture.get("model_type"))
    if family not in FAMILIES:
        raise InputError(f"holds a model of the kind {family}. Choose one of: {', '.join(FAMILIES)}.", folder)
    preprocessing = folder / "preprocessor_config.json"
    if preprocessing.exists() and _read_json(preprocessing).get("sampling_rate", SAMPLE_RATE) != SAMPLE_RATE:
        raise InputError(f"holds an encoder for another sample rate than {SAMPLE_RATE} Hz.", folder)
    return architecture


def read_weights(folder: Path, transformer: Whisper | Wav2Vec2) -> None:
    """The folder may hold more, such as a decoder, or layers that are not wanted."""
    transformers = library()
    transformers.logging.set_verbosity_error()  # It would list all of that.
    transformers.logging.disable_progress_bar()
    stock: Any = transformer.stock
    renamed = {r"^(model\.)?encoder\.": ""} if isinstance(transformer, Whisper) else None
    try:
        pretrained, report = type(stock).from_pretrained(
            folder,
            config=stock.config,
            key_mapping=renamed,
            dtype=torch.float32,
            use_safetensors=True,
            local_files_only=True,
            output_loading_info=True,
        )
    except Exception as error:
        raise InputError(f"holds weights that are damaged, or do not fit config.json ({error}).", folder) from None
    if report["missing_keys"]:
        raise InputError(f"lacks the weights {some(sorted(report['missing_keys']))}.", folder)
    stock.load_state_dict(pretrained.state_dict())


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError("is missing or damaged. Copy it from the encoder's page on the hub.", path) from None


def library() -> Any:
    """It is optional and slow to import, so that happens only once an encoder is used."""
    try:
        import transformers
    except ImportError:
        remedy = f"Install it with: {sys.executable} -m pip install transformers"
        raise InputError(f"a pretrained encoder needs the package transformers. {remedy}") from None
    return transformers
