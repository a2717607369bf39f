"""The yardstick: the papers' networks run with the stock libraries, in batches, in float32, with no augmentation.

    python benchmarks/stock.py predict deeplab|yolo AUDIO [DEVICE]
    python benchmarks/stock.py train deeplab|yolo CORPUS STEPS [DEVICE]

It stops at the network's output: nothing is merged, decoded, validated or written.
"""

import sys
import time
from pathlib import Path

import soundfile
import torch
import torchaudio
from nnAudio.features import CQT1992v2, MelSpectrogram

from rhythmseg.config import Config
from rhythmseg.networks import network_class
from rhythmseg.own_code import OwnCode

WARM_UP_STEPS = 2


class Recipe(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.is_mel = name == "deeplab"
        if self.is_mel:
            self.rate, self.seconds, self.stride, self.batch = 16_000, 60, 60, 8
            self.transform = MelSpectrogram(sr=self.rate, n_fft=1024, hop_length=500, n_mels=32, verbose=False)
        else:
            self.rate, self.seconds, self.stride, self.batch = 22_050, 15, 12, 32
            self.transform = CQT1992v2(verbose=False)
        self.network = network_class(Config(network={"name": name}), OwnCode())(7 if self.is_mel else 13)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        spectra = self.transform(windows).unsqueeze(1)
        return self.network(torch.log(spectra[..., :-1] + 1e-6) if self.is_mel else spectra)

    def load(self, path: Path) -> torch.Tensor:
        """By the minute, since torchaudio's resampler needs gigabytes for an hour."""
        parts = []
        with soundfile.SoundFile(path) as file:
            while len(minute := file.read(60 * file.samplerate, "float32", always_2d=True)):
                parts.append(
                    torchaudio.functional.resample(torch.as_tensor(minute).mean(1), file.samplerate, self.rate)
                )
        return torch.cat(parts)


def predict(name: str, audio: str, device: str = "cpu") -> None:
    recipe = Recipe(name).eval().to(device)
    windows = recipe.load(Path(audio)).unfold(0, recipe.seconds * recipe.rate, recipe.stride * recipe.rate)
    with torch.inference_mode():
        for batch in windows.split(recipe.batch):
            recipe(batch.to(device)).cpu()


def train(name: str, corpus: str, steps: str, device: str = "cpu") -> None:
    """Prints the seconds of audio trained on in each second."""
    recipe = Recipe(name).to(device)
    optimizer, size = torch.optim.Adam(recipe.network.parameters()), recipe.seconds * recipe.rate
    sound = torch.cat([recipe.load(path) for path in sorted(Path(corpus).glob("*.flac"))[:8]])
    times = []
    for _ in range(WARM_UP_STEPS + int(steps)):
        starts = torch.randint(len(sound) - size, (recipe.batch,))
        output = recipe(torch.stack([sound[start : start + size] for start in starts]).to(device))
        loss = -output.log_softmax(1)[:, 0].mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # A GPU must finish before the clock is read.
        times.append(time.perf_counter())
    print(round(int(steps) * recipe.batch * recipe.seconds / (times[-1] - times[WARM_UP_STEPS - 1])))


if __name__ == "__main__":
    (predict if sys.argv[1] == "predict" else train)(*sys.argv[2:])
