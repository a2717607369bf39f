"""`export`: trace a model's own torch modules into the one file that `detector/exported.py` opens."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from rhythmseg.detector import Detector, exported
from rhythmseg.detector.decoders import ScoredIntervals
from rhythmseg.detector.exported import ExportedModel
from rhythmseg.detector.windows import LENGTH_STEP, Batch
from rhythmseg.errors import InputError
from rhythmseg.files import atomic
from rhythmseg.model.frontend import Mel
from rhythmseg.model.matrix_mel import MatrixMel
from rhythmseg.model.trained import TrainedModel

OPSET = 18  # From 19 on, ONNX Runtime takes averages ten times as slowly.
TOLERANCE = 2e-3  # In probabilities and seconds.
STRAY_SHARE = 0.02  # Of the candidates for events. Rounding decides whether one on a plateau is a peak.


class WindowGraph(nn.Module):
    """From the samples of one window to `exported.OUTPUTS`.

    Args:
        detector: In float32 on the CPU. Its front-end is changed.
    """

    def __init__(self, detector: TrainedModel) -> None:
        super().__init__()
        self.detector = detector
        self.parts = nn.ModuleList(filter(None, [detector.model, detector.fast_network, detector.fast_gate]))
        self.frontend: Any = detector.model.frontend
        if isinstance(self.frontend.transform, Mel):
            self.frontend.transform = MatrixMel(self.frontend.transform)
        self.margin_frames = detector.margin // detector.grid.hop

    def forward(self, samples: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        frames = samples.shape[0] - 2 * self.margin_frames
        power = self.frontend.transform.energy(samples.reshape(1, -1)).narrow(2, self.margin_frames, frames)
        summaries, is_finite = self.detector.summarise_features(self.frontend.features(power), frames)
        return summaries[0], is_finite, power[0]


def export(detector: Detector, path: Path, overwrite: bool = False) -> None:
    """The file appears only if it gives what the model gives."""
    refuse_to_replace(path, overwrite)
    model = _exportable(detector)
    contents = exported.with_description(_traced(_plain_copy(model)), model)
    _check_agreement(_plain_copy(model), contents, path)
    refuse_to_replace(path, overwrite)  # Again, since tracing takes a while.
    with atomic(path) as file:
        file.write(contents)


def refuse_to_replace(path: Path, overwrite: bool) -> None:
    """Only an earlier export is ever replaced."""
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise InputError("is no name for an exported model. Give one that ends in .onnx.", path)
    if not path.exists():
        return
    try:
        ExportedModel(path.read_bytes(), path)
    except InputError:
        cause = "is not an exported model or is damaged, and is never replaced."
        raise InputError(f"{cause} Choose another name.", path) from None
    if not overwrite:
        raise InputError("exists already. Choose another name, or replace it with --overwrite.", path)


def _exportable(detector: Detector) -> TrainedModel:
    if isinstance(detector, ExportedModel):
        raise InputError("is exported already. Give the model.ckpt of a run.", detector.file)
    if not isinstance(detector, TrainedModel):
        raise InputError("examples from `find` cannot be exported. Train a model with `fit`, and export that.")
    if detector.model.encoder:
        raise InputError("a model with a pretrained encoder cannot be exported. Predict with its model.ckpt.")
    if type(detector.decoder) not in exported.DECODERS.values():
        raise InputError(f"an export holds no code, so it cannot use your decoder {type(detector.decoder).__name__}.")
    return detector


def _plain_copy(detector: TrainedModel) -> TrainedModel:
    copy = TrainedModel(detector.model.copy().cpu())
    copy.float32 = True
    return copy


def _traced(detector: TrainedModel) -> bytes:
    windowing = detector.decoder.windowing
    window = torch.zeros(windowing.samples + 2 * detector.margin).reshape(-1, windowing.grid.hop)
    has_short_windows = windowing.takes_any_length and windowing.frames > LENGTH_STEP
    try:
        with _quiet_exporter(), torch.no_grad():
            program = torch.onnx.export(
                WindowGraph(detector).eval(),
                (window,),
                input_names=[exported.INPUT],
                output_names=exported.OUTPUTS,
                dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] if has_short_windows else None,
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"torch cannot export this network. Predict with its model.ckpt. The cause: {cause}"
        ) from error
    assert program
    return _without_notes(program.model_proto).SerializeToString()


def _without_notes(model: Any) -> Any:
    """The exporter notes the source of each operation, with paths on this computer."""
    graph = model.graph
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer:
        part.ClearField("metadata_props")
    return model


@contextlib.contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Its remarks are for those who work on torch."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _check_agreement(model: TrainedModel, contents: bytes, path: Path) -> None:
    """Tracing follows one path through a network's code, and another length or sound may take another."""
    windowing = model.decoder.windowing
    lengths = {windowing.frames}
    if windowing.takes_any_length:
        lengths |= {min(steps * LENGTH_STEP, windowing.frames) for steps in (1, 3)}
    trials = [_trial(model, frames) for frames in lengths]
    remedy = "Its code may depend on the length or the values of its input. Predict with its model.ckpt."
    expected = [model.summarise(trial)[0] for trial in trials]
    try:
        traced = ExportedModel(contents, path)
        found = [traced.summarise(trial)[0] for trial in trials]
    except InputError as error:
        raise InputError(f"ONNX Runtime cannot run this network. {remedy}") from error
    agree = _same_candidates if isinstance(model.decoder, ScoredIntervals) else _same_rows
    if not all(map(agree, expected, found)):
        raise InputError(f"this network gives other results once it is exported. {remedy}")


def _trial(model: TrainedModel, frames: int) -> Batch:
    """One window of tones in noise, which change every few frames."""
    hop = model.grid.hop
    random = np.random.default_rng(0)
    size = frames * hop + 2 * model.margin
    note_of_sample = np.arange(size) // (7 * hop)
    pitches, levels = random.uniform(0.05, 0.5, (2, note_of_sample[-1] + 1))[:, note_of_sample]
    samples = levels * np.sin(pitches.cumsum()) + random.normal(0, 0.02, size)
    return Batch(samples.astype(np.float32), [model.margin // hop], frames, [0], frames)


def _same_rows(expected: np.ndarray, found: np.ndarray) -> bool:
    return expected.shape == found.shape and np.allclose(expected, found, atol=TOLERANCE)


def _same_candidates(expected: np.ndarray, found: np.ndarray) -> bool:
    if not len(expected) or not len(found):
        return len(expected) + len(found) <= 1
    distances, _ = KDTree(found).query(expected, distance_upper_bound=10 * TOLERANCE)
    strays = len(expected) + len(found) - 2 * np.isfinite(distances).sum()
    return strays <= 2 + STRAY_SHARE * len(expected)
