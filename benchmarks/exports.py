"""Compare exported models with their originals in float32, on recordings from 0.1 s to hours."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from measure import make_audio
from scipy.spatial import KDTree

import rhythmseg
from rhythmseg.audio.stream import AudioFile
from rhythmseg.config import load_config
from rhythmseg.config.reading import packaged_configs
from rhythmseg.corpus.demo import demo_corpus
from rhythmseg.detector import Detector
from rhythmseg.model.assembly import Model
from rhythmseg.model.export import export
from rhythmseg.model.trained import TrainedModel
from rhythmseg.tables import table
from rhythmseg.timeline.evidence import Candidates, Evidence, Frames

SECONDS = (0.1, 1, 5.12, 10, 33.3, 61, 181, 250)
TOLERANCE = 0.005  # In probabilities and seconds.
MOST_STRAYS = 0.01


def untrained(name: str, audio: Path) -> TrainedModel:
    """Its batch norms have met the audio, or else its output would hardly depend on the sound."""
    torch.manual_seed(0)
    model = Model(load_config(name), list("abcd"))
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    size = model.task.training_frames * model.task.grid.hop
    samples = np.concatenate(list(AudioFile(audio).blocks(model.task.grid.sample_rate)))
    windows = torch.from_numpy(samples[: 4 * size]).reshape(4, size)
    with torch.no_grad():
        model(windows)
        if model.gate:
            model.gate.head.weight.normal_(0, 0.1)
            model.gate(model.frontend(windows))
    return TrainedModel(model)


def columns(evidence: Evidence) -> np.ndarray:
    if isinstance(evidence, Frames):
        parts = [evidence.probabilities, evidence.changes, evidence.foreign]
    else:
        parts = [evidence.start, evidence.end, evidence.label, evidence.confidence, evidence.foreign]
    return np.column_stack([part for part in parts if part is not None])


def distances(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """From each row of either side to the nearest of the other."""
    if not len(ours) or not len(theirs):
        return np.full(len(ours) + len(theirs), np.inf)
    return np.append(KDTree(ours).query(theirs, p=np.inf)[0], KDTree(theirs).query(ours, p=np.inf)[0])


def differences(model: Detector, exported: Detector, audio: Path) -> tuple[np.ndarray, np.ndarray]:
    """For each frame or candidate, and for each segment."""
    sides = [model.evidence(audio), exported.evidence(audio)]
    if isinstance(sides[0], Candidates):
        in_evidence = distances(*map(columns, sides))
    else:
        in_evidence = np.abs(columns(sides[0]) - columns(sides[1])).max(1)
    found = [each.decoder.decode(evidence, each.thresholds) for each, evidence in zip([model, exported], sides)]
    rows = [np.column_stack([each.start, each.end, each.label, each.confidence]) for each in found]
    return in_evidence, distances(*rows)


def compare(names: list[str], recordings: list[Path], folder: Path) -> Iterator[list[object]]:
    for name in names:
        model = rhythmseg.load(name, "cpu") if Path(name).exists() else untrained(name, recordings[len(SECONDS) - 1])
        model.float32 = True
        export(model, folder / "model.onnx", overwrite=True)
        exported = rhythmseg.load(folder / "model.onnx")
        in_evidence, in_segments = zip(*(differences(model, exported, audio) for audio in recordings))
        strays = max(np.mean(each > TOLERANCE) for each in in_evidence if len(each))
        evidence, segments = np.concatenate(in_evidence), np.concatenate(in_segments)
        row = [name, f"{np.quantile(evidence, 0.999, method='lower'):.0e}", f"{strays:.2%}"]
        row.append(f"{np.sum(segments > TOLERANCE)} of {len(segments)}")
        print(*row, file=sys.stderr)
        yield [*row, "yes" if strays <= MOST_STRAYS else "no"]


def main() -> None:
    configs = [name for name in packaged_configs() if not load_config(name).encoder.name]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=configs, help="runs, or configs with random weights (default: all)"
    )
    parser.add_argument("--corpus", type=Path, help="the audio to compare on (default: demo audio)")
    parser.add_argument("--hours", type=float, default=2, help="of the longest recording")
    args = parser.parse_args()
    corpus = args.corpus or demo_corpus(None, "events")
    with tempfile.TemporaryDirectory() as folder:
        lengths = [*SECONDS, args.hours * 3600]
        recordings = [make_audio(Path(folder) / f"{seconds}.wav", corpus, seconds) for seconds in lengths]
        rows = list(compare(args.models, recordings, Path(folder)))
    print(table([["model", "99.9% differ by less", "strays, at the worst length", "other segments", "agrees"], *rows]))
    if any(row[-1] == "no" for row in rows):
        sys.exit("Some exports differ from their models.")


if __name__ == "__main__":
    main()
