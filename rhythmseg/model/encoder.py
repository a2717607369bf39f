"""A pretrained encoder in place of the spectrum: waveform in, features for each frame out."""

import math

import torch
import xxhash
from torch import Tensor, nn
from torch.nn.functional import pad

from rhythmseg.audio import cache
from rhythmseg.config import Config
from rhythmseg.errors import InputError
from rhythmseg.model import transformer
from rhythmseg.model.feature_cache import FeatureCache
from rhythmseg.model.frontend import Frontend
from rhythmseg.model.transformer import Architecture

DEPTHS = (4 / 6, 5 / 6, 1)  # Of the layers that are used by default.


class Waveform(nn.Module):
    """Stands in for the `Frontend` before an encoder, and passes on the samples of each frame as they are."""

    margin = 0

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.spectrum = Frontend(config.frontend)
        self.hop = config.frontend.hop

    @property
    def device(self) -> torch.device:
        return self.spectrum.device

    def forward(self, samples: Tensor) -> Tensor:
        """A spectrum for figures, since a picture of the encoder's features would say nothing."""
        return self.spectrum(samples)

    def power(self, samples: Tensor) -> Tensor:
        """(windows, hop, frames), so that windows can be cut from it as from a spectrum."""
        to_whole_frames = -samples.shape[1] % self.hop
        return pad(samples.float(), (0, to_whole_frames)).unflatten(1, (-1, self.hop)).mT

    def features(self, power: Tensor) -> Tensor:
        """(windows, samples) again."""
        return power.mT.flatten(1)


class Encoder(nn.Module):
    """(windows, samples) to (windows, frames, channels), where the channels are those of a few layers side by side.

    Args:
        config: Names the layers, says whether they learn, and sets the frame rate.
        architecture: What the layers follow from. Their weights are random until others are loaded.

    Attributes:
        cache: Where frozen features are looked up. Only training sets one, so predictions leave nothing on disk.
    """

    def __init__(self, config: Config, architecture: Architecture) -> None:
        super().__init__()
        depth = transformer.depth_of(architecture)
        self.layers = config.encoder.layers or sorted({round(share * depth) for share in DEPTHS})
        if max(self.layers) > depth:
            raise InputError(f"encoder.layers has {max(self.layers)}, but this encoder has only {depth} layers.")
        self.description = f"{architecture} {self.layers} {config.frontend.hop}"
        self.transformer = transformer.build(architecture, depth=max(self.layers))
        self.channels = len(self.layers) * self.transformer.stock.config.hidden_size
        self.hop = config.frontend.hop
        self._check_grid(config.frontend.sample_rate)
        self.is_frozen = not config.encoder.fine_tune
        self.cache: FeatureCache | None = None
        if self.is_frozen:
            self.requires_grad_(False)

    def forward(self, samples: Tensor) -> Tensor:
        if self.training:
            return self.encode(samples)
        return torch.stack([self._cached_or_encoded(window) for window in samples])

    def encode(self, samples: Tensor) -> Tensor:
        """Windows that are longer than the encoder can take are heard in equal pieces."""
        frames = samples.shape[1] // self.hop
        pieces = math.ceil(frames / (self.transformer.most_samples // self.hop))
        piece_samples = math.ceil(frames / pieces) * self.hop
        return torch.cat([self._encode_piece(piece) for piece in samples.split(piece_samples, 1)], 1)

    def open_cache(self) -> FeatureCache:
        """For the weights as they are now."""
        digest = xxhash.xxh3_128(self.description.encode())
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        self.cache = FeatureCache(cache.folder() / "features" / digest.hexdigest(), self.hop, self.channels)
        self.cache.folder.mkdir(parents=True, exist_ok=True)
        return self.cache

    def _cached_or_encoded(self, window: Tensor) -> Tensor:
        """One window at a time, so that its features are exactly the same with and without the cache."""
        cached = self.cache.entry(window).read() if self.cache else None
        return self.encode(window[None])[0] if cached is None else torch.from_numpy(cached).to(window.device)

    def _encode_piece(self, samples: Tensor) -> Tensor:
        """Each of our frames is the mean of the encoder's finer ones around its centre."""
        self.transformer.train(self.training and not self.is_frozen)  # Frozen layers never use dropout.
        states = self.transformer(samples)
        self.transformer.train(self.training)
        fine = torch.cat([states[layer].float() for layer in self.layers], 2)
        frames, pooled = samples.shape[1] // self.hop, self.hop // self.transformer.hop
        before_the_first = fine[:, :1].expand(-1, pooled // 2, -1)
        centred = torch.cat([before_the_first, fine], 1)[:, : frames * pooled]
        return centred.unflatten(1, (frames, pooled)).mean(2)

    def _check_grid(self, sample_rate: int) -> None:
        if sample_rate != transformer.SAMPLE_RATE:
            raise InputError(f"a pretrained encoder needs frontend.sample_rate={transformer.SAMPLE_RATE}.")
        finest, most = self.transformer.hop, self.transformer.most_samples
        if self.hop % finest or self.hop > most:
            raise InputError(f"this encoder needs a frontend.hop that is a multiple of {finest}, up to {most}.")
