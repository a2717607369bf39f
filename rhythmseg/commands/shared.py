"""Options and output that several commands have in common."""

import contextlib
import gc
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rhythmseg.commands import label_files

if TYPE_CHECKING:
    from rhythmseg.detector import Detector


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.ckpt, its run folder, or an exported FILE.onnx")
    for role in "network", "task":
        meaning = f"your own {role}, if the model was trained with one; this runs its code"
        parser.add_argument(f"--{role}", metavar="FILE.py:CLASS", help=meaning)


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:N or mps (default: an NVIDIA GPU if there is one)")


def add_threshold(parser: ArgumentParser) -> None:
    meaning = "for events: one confidence from 0 to 1, in place of the tuned thresholds"
    parser.add_argument("--threshold", type=float, help=meaning)


def add_outputs(parser: ArgumentParser) -> None:
    """The arguments of `detector.outputs.Destination`."""
    meaning = "a folder to write to, or one table such as all.csv (default: print one file's result)"
    parser.add_argument("--output", metavar="DIR", help=meaning)
    parser.add_argument("--format", help=label_files.FORMATS)
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results that nobody has changed")
    meaning = "do only the Kth of N shares of the files, and skip those that are done; 1/1 only skips"
    parser.add_argument("--part", metavar="K/N", help=meaning)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def add_settings(parser: ArgumentParser, examples: str) -> None:
    """Whatever argparse does not know reaches the command as `args.overrides`."""
    parser.epilog = f"Settings follow as key=value, such as {examples}."
    parser.set_defaults(takes_overrides=True)


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """Importing torch makes a million objects and no garbage, so searching them for some would only cost a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def open_model(args: Namespace, device: str | None) -> "Detector":
    with quick_imports():
        from rhythmseg.loading import load

        return load(args.model, device, args.network, args.task)


def name_device(detector: "Detector") -> None:
    from rhythmseg.progress import log

    log.info(f"Running on {detector.runs_on}")


def show_scores(scores: dict[str, Any], parts: list[str], as_json: bool) -> None:
    from rhythmseg import files, tables

    print(files.as_json(scores).rstrip() if as_json else tables.summary(scores, parts))
