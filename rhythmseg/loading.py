"""Opening a detector's file."""

from os import PathLike
from pathlib import Path

from rhythmseg.detector import Detector
from rhythmseg.model import storage
from rhythmseg.model.hardware import pick_device
from rhythmseg.model.trained import TrainedModel
from rhythmseg.own_code import ClassOrName, OwnCode
from rhythmseg.progress import log, warn
from rhythmseg.runs import model_file


def load(
    path: str | PathLike[str], device: str | None = None, network: ClassOrName = None, task: ClassOrName = None
) -> Detector:
    """Open a model.

    Args:
        path: A model file, its run folder, or a checkpoint from your own Trainer.
        device: Such as cpu, cuda:1 or mps. By default, an NVIDIA GPU if there is one.
        network, task: Your own classes, or their names, if the model was trained with them.
    """
    file = model_file(Path(path))
    target = pick_device(device)
    contents = storage.read(file)
    if "templates" in contents:
        from rhythmseg.examples.matcher import Matcher  # Models start sooner without it.

        return Matcher.restore(contents, file).to(target)
    model, thresholds, history = storage.restore(contents, file, OwnCode.given(network, task))
    if not contents.get("is_tuned", True):
        warn(f"the thresholds of {file} are not tuned yet. `rhythmseg tune` does that.")
    return TrainedModel(model.to(target), thresholds, history)


def store_tuning(detector: Detector, path: Path) -> None:
    """Write a detector's new thresholds back to the file that it came from."""
    file = model_file(path)
    contents = storage.read(file)
    if isinstance(detector, TrainedModel) and "loops" in contents:  # Lightning needs the rest in order to resume.
        tuned = storage.description(detector.model, detector.thresholds, detector.history)
        storage.write(file, contents | tuned | {"is_tuned": True})
    else:
        del contents  # It maps the file, which Windows then cannot replace.
        detector.save(file)
    log.info(f"Stored in {file}. A run's metrics.json keeps the scores from `fit`; `test` gives new ones.")
