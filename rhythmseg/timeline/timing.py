"""The one conversion between seconds, samples and frames."""

from dataclasses import dataclass

import numpy as np

DECIMALS = 6  # Results are rounded before they are scored, so that a written file scores the same.


@dataclass(frozen=True)
class Grid:
    """Frame i is centred on sample i * hop, and stands for the half hop on either side."""

    sample_rate: int
    hop: int

    @property
    def frame_seconds(self) -> float:
        return self.hop / self.sample_rate

    def samples(self, seconds: float) -> int:
        return samples_in(seconds, self.sample_rate)

    def frames(self, seconds: float) -> int:
        return round(seconds * self.sample_rate / self.hop)

    def frames_in(self, samples: int) -> int:
        """How many frames have their centre among these samples."""
        return -(-samples // self.hop)

    def seconds(self, frames: np.ndarray) -> np.ndarray:
        return np.asarray(frames, np.float64) * self.hop / self.sample_rate

    def sample_seconds(self, samples: int) -> float:
        return samples / self.sample_rate

    def edges(self, frames: int, duration: float) -> np.ndarray:
        """Where each frame starts, then where the last one ends: from 0 to `duration`."""
        return np.concatenate([[0.0], self.seconds(np.arange(1, frames) - 0.5).round(DECIMALS), [duration]])


def samples_in(seconds: float, sample_rate: int) -> int:
    return round(seconds * sample_rate)


def duration_of(samples: int, sample_rate: int) -> float:
    """Rounded down, so that nothing that ends here ends past the audio."""
    return samples * 10**DECIMALS // sample_rate / 10**DECIMALS
