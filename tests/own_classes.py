"""What a researcher might write. The tests copy this file, and train with it since it is quick."""

from pathlib import Path

import lightning
from torch import nn

import rhythmseg


class Tiny(rhythmseg.Network):
    task = "activity"

    def __init__(self, classes, width=8):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, width, 3, padding=1), nn.BatchNorm2d(width), nn.Dropout(0.1))
        self.output = nn.Conv1d(4 * width, classes, 5, padding=2)

    def forward(self, spectrum):
        bands = nn.functional.adaptive_max_pool2d(self.features(spectrum), (4, None)).contiguous()
        return self.output(bands.view(len(spectrum), -1, spectrum.shape[3]))


class HalfAsLong(Tiny):
    def forward(self, spectrum):
        return super().forward(spectrum)[..., ::2]


class SquaredError(rhythmseg.ActivityTask):
    def loss(self, output, target):
        return {"squared": (output.sigmoid() - target)[target >= 0].square().mean()}


class EpochCounter(lightning.Callback):
    def __init__(self, file):
        self.file = Path(file)

    def on_train_epoch_end(self, trainer, module):
        self.file.write_text(str(trainer.current_epoch + 1))
