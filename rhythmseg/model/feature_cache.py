"""A frozen encoder's features on disk, under a hash of all that they depend on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import xxhash
from torch import Tensor

from rhythmseg.audio import sample_file

VERSION = 1  # Raise it when the same weights would give other features.


@dataclass(frozen=True)
class CachedWindow:
    """The features of one window, as (frames, channels). They are checked against a checksum as they are read."""

    path: Path
    frames: int
    channels: int

    def read(self, first: int = 0, count: int | None = None) -> np.ndarray | None:
        """None if they are missing or damaged."""
        count = self.frames - first if count is None else count
        values = sample_file.read(self.path, first * self.channels, count * self.channels, self.path.name)
        return None if values is None else values.reshape(count, self.channels)

    def write(self, features: np.ndarray) -> None:
        sample_file.write(self.path, [features.ravel()], self.path.name)


@dataclass(frozen=True)
class FeatureCache:
    """The windows of one encoder.

    Args:
        folder: Named for the encoder's weights and settings.
        hop, channels: Of its features.
    """

    folder: Path
    hop: int
    channels: int

    def entry(self, samples: Tensor) -> CachedWindow:
        """Devices and precisions differ in the last digits, so each has entries of its own."""
        device = samples.device.type
        precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        digest = xxhash.xxh3_128(f"{VERSION} {self.folder.name} {device} {precision}".encode())
        digest.update(samples.cpu().numpy().tobytes())
        return CachedWindow(self.folder / f"{digest.hexdigest()}.f32", len(samples) // self.hop, self.channels)
