"""Teaching the gate what the training recordings sound like, before the main network trains."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Timer
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from rhythmseg.config import Config
from rhythmseg.config.schema import AugmentConfig
from rhythmseg.corpus.recording import Recording, labelled_by_class
from rhythmseg.detector.silence import audible_labels
from rhythmseg.model.assembly import Model
from rhythmseg.model.augment import change_sound, change_tempo
from rhythmseg.model.frontend import Frontend
from rhythmseg.model.gate import Gate
from rhythmseg.model.hardware import has_bf16
from rhythmseg.progress import progress
from rhythmseg.training import foreign

MOST_STEPS = 800
STEPS_A_SECOND = 7  # Of a time budget. On one core, that is about a tenth of it.
FRAMES = 96  # Of an example, after its tempo is changed.
SPARE_FRAMES = 130  # Before that.
AUGMENT = AugmentConfig(tempo=1.3, eq=4.5, reverb=0.5, noise=0.5, mix=0.5)
HALF_BATCH = 9
LEARNING_RATE = 5e-3
# With fewer recordings in validation, nothing shows how much a new recording of the same music may differ.
FEWEST_TO_JUDGE_MUSIC = 3


def gate_steps(trainer: Trainer) -> int:
    """A short training gets a short one for its gate."""
    limits = [MOST_STEPS, trainer.max_steps if trainer.max_steps > 0 else math.inf]
    for timer in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(timer, Timer) and (remaining := timer.time_remaining()) is not None:
            limits.append(STEPS_A_SECOND * round(remaining))
    return max(1, int(min(limits)))


def teach_gate(model: Model, training: list[Recording], validation: list[Recording], steps: int) -> None:
    """Against noise, and if validation can vouch for new recordings, against other music too."""
    from timm.optim import Muon  # It takes seconds to import.

    assert model.gate
    new_recordings = {each.name for each in validation} - {each.name for each in training}
    judges_music = len(new_recordings) >= FEWEST_TO_JUDGE_MUSIC
    gate = copy.deepcopy(model.gate).train().requires_grad_()
    examples = Examples(gate, model.config, training, count=min(1024, 16 + 2 * steps), device=model.device)
    optimizer = Muon(gate.parameters(), LEARNING_RATE, weight_decay=0.05, nesterov=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: (1 + math.cos(math.pi * step / steps)) / 2)
    torch.manual_seed(model.config.seed)
    for _ in progress(range(steps), "Learning what is foreign", unit="step"):
        features, is_foreign = examples.batch(judges_music)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=has_bf16(model.device)):
            logits = gate(features).flatten(1)
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(logits, is_foreign[:, None].expand_as(logits)).backward()
        optimizer.step()
        schedule.step()
    gate.is_trained.fill_(True)
    model.gate.load_state_dict(gate.state_dict())


class Examples:
    """Power spectra of labelled moments and of synthetic sound, from which the gate's batches are drawn.

    Args:
        gate: Says which front-end it takes.
        config: Has the seed, and the keys in which the music may come.
        recordings: Those that train.
        count: The labelled moments. There are fewer of each kind of synthetic sound.
        device: Where the spectra are kept.
    """

    def __init__(self, gate: Gate, config: Config, recordings: list[Recording], count: int, device: torch.device):
        self.frontend = Frontend(gate.frontend_config).to(device)
        self.config = replace(config, augment=AUGMENT)
        self.rng = np.random.default_rng(config.seed)
        self.samples = SPARE_FRAMES * gate.frontend_config.hop
        silence_is_a_class = labelled_by_class(recordings).keys() != set(audible_labels(recordings))
        noises = [kind for kind in foreign.NOISES if kind is not foreign.silence or not silence_is_a_class]
        self.own = self._spectra(self._labelled_moments(recordings, count))
        self.noise = self._spectra(self._synthetic(noises, count // 6))
        self.music = self._spectra(self._synthetic(foreign.MUSIC, count // 6))

    def batch(self, judges_music: bool) -> tuple[Tensor, Tensor]:
        """Features, and for each window 1 if it is foreign."""
        if judges_music:
            familiar = _drawn(self.own, HALF_BATCH)
            bands = _drawn(self.music, 2) + _drawn(self.music, 2) + 0.3 * _drawn(self.noise, 2)
            others = [_drawn(self.noise, 2), _drawn(self.music, 2), bands, *_distorted(_drawn(self.own, 4))]
        else:
            familiar = torch.cat([_drawn(self.own, HALF_BATCH - 3), _drawn(self.music, 3)])
            others = [_drawn(self.noise, HALF_BATCH)]
        power = torch.cat([familiar, *others])
        order = torch.randperm(len(power), device=power.device)  # Since each window is mixed with its neighbour.
        rates = AUGMENT.tempo ** (2 * torch.rand(len(power), device=power.device) - 1)
        power = change_sound(change_tempo(power[order], rates, FRAMES), self.config)
        return self.frontend.features(power), (order >= HALF_BATCH).float()

    def _labelled_moments(self, recordings: list[Recording], count: int) -> list[np.ndarray]:
        """Every class in turn, so that a rare one is as familiar as the rest."""
        classes, moments = list(labelled_by_class(recordings).values()), []
        for number in range(count):
            labelled = classes[number % len(classes)]
            recording, segment = labelled[self.rng.integers(len(labelled))]
            to_samples = self.config.grid.samples
            centre = to_samples(self.rng.uniform(segment.start, segment.end))
            earliest, end = to_samples(recording.start), to_samples(recording.end)
            first = max(earliest, min(centre - FRAMES * self.frontend.hop // 2, end - self.samples))
            moments.append(np.resize(recording.audio.read(first, min(self.samples, end - first)), self.samples))
        return moments

    def _synthetic(self, kinds: list[foreign.Maker], count: int) -> list[np.ndarray]:
        rate = self.config.frontend.sample_rate
        return [kinds[number % len(kinds)](self.samples, rate, self.rng) for number in range(max(count, len(kinds)))]

    def _spectra(self, sounds: list[np.ndarray]) -> Tensor:
        """All equally loud."""
        waveforms = torch.from_numpy(np.stack(sounds, dtype=np.float32))
        power = torch.cat([self.frontend.power(some.to(self.frontend.device)) for some in waveforms.split(16)])
        power = power[..., :SPARE_FRAMES]
        return power / power.mean((1, 2), keepdim=True).clamp(min=1e-30)


def _drawn(spectra: Tensor, count: int) -> Tensor:
    return spectra[torch.randint(len(spectra), (count,), device=spectra.device)]


def _distorted(four: Tensor) -> list[Tensor]:
    """Backwards, upside down, in a far register, and three times as slow. So the gate learns the real thing closely."""
    backwards, upside_down, moved, slow = four.split(1)
    bins = four.shape[1]
    shift = torch.randint(2 * bins // 7, 5 * bins // 7, (1,), device=four.device)
    far_bins = (torch.arange(bins, device=four.device) + shift) % bins
    slowed = change_tempo(slow, slow.new_full((1,), 1 / 3), SPARE_FRAMES)
    return [backwards.flip(2), upside_down.flip(1), moved[:, far_bins], slowed]
