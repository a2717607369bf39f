"""Opening a detector's file. Torch is imported only for the kinds that need it."""

from os import PathLike
from pathlib import Path

from rhythmseg.detector import Detector
from rhythmseg.detector.exported import ExportedModel, is_export
from rhythmseg.errors import InputError
from rhythmseg.installs import needing_full_install
from rhythmseg.own_code import ClassOrName, OwnCode
from rhythmseg.progress import log, warn
from rhythmseg.runs import model_file


def load(
    path: str | PathLike[str], device: str | None = None, network: ClassOrName = None, task: ClassOrName = None
) -> Detector:
    """Open a model.

    Args:
        path: A model file, its run folder, an exported model, or a checkpoint from your own Trainer.
        device: Such as cpu, cuda:1 or mps. By default, an NVIDIA GPU if there is one.
        network, task: Your own classes, or their names, if the model was trained with them.
    """
    file = model_file(Path(path))
    if not is_export(file):
        with needing_full_install():
            return _load_with_torch(file, device, network, task)
    if device not in (None, "auto", "cpu"):
        raise InputError(f"is an exported model, which runs on the CPU. For {device}, give the model.ckpt.", file)
    return ExportedModel(file.read_bytes(), file)


def _load_with_torch(file: Path, device: str | None, network: ClassOrName, task: ClassOrName) -> Detector:
    from rhythmseg.model import storage
    from rhythmseg.model.hardware import pick_device
    from rhythmseg.model.trained import TrainedModel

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
    file = model_file(path).resolve()  # Or else a link would be replaced, and its model left as it was.
    if isinstance(detector, ExportedModel):
        detector.save(file)
    else:
        _store_with_torch(detector, file)
    log.info(f"Stored in {file}. A run's metrics.json keeps the scores from `fit`; `test` gives new ones.")


def _store_with_torch(detector: Detector, file: Path) -> None:
    from rhythmseg.model import storage
    from rhythmseg.model.trained import TrainedModel

    contents = storage.read(file)
    if isinstance(detector, TrainedModel) and "loops" in contents:  # Lightning needs the rest in order to resume.
        tuned = storage.description(detector.model, detector.thresholds, detector.history)
        storage.write(file, contents | tuned | {"is_tuned": True})
    else:
        del contents  # It maps the file, which Windows then cannot replace.
        detector.save(file)
