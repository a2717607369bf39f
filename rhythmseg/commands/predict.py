"""Mark up audio or video files, or folders of them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from rhythmseg.commands import label_files, shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("audio", type=Path, nargs="+", help="files or folders")
    meaning = "the folder to write to (default: print one file's result)"
    parser.add_argument("--output", type=Path, metavar="DIR", help=meaning)
    parser.add_argument("--format", default="csv", help=label_files.FORMATS)
    shared.add_threshold(parser)
    parser.add_argument("--whole", action="store_true", help="for sections and clips: give one label for each file")
    shared.add_device(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")


def run(args: Namespace) -> None:
    from rhythmseg import annotations
    from rhythmseg.detector import outputs

    format_ = annotations.format_named(args.format)
    model = shared.open_model(args, args.device)
    model.thresholds_for(args.threshold)  # A bad one is refused once, and not for each file.

    def segments(audio: Any) -> list:
        return [model.classify(audio)] if args.whole else model.predict(audio, threshold=args.threshold)

    outputs.predict_files(segments, args.audio, args.output, format_, args.overwrite)
