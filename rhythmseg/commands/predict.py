"""Mark up audio or video files, or folders of them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from rhythmseg.commands import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("audio", type=Path, nargs="+", help="files or folders")
    shared.add_outputs(parser)
    shared.add_threshold(parser)
    parser.add_argument("--whole", action="store_true", help="for sections and clips: give one label for each file")
    shared.add_device(parser)


def run(args: Namespace) -> None:
    from rhythmseg.detector import outputs

    destination = outputs.Destination(args.output, args.format, args.overwrite)
    model = shared.open_model(args, args.device)
    model.thresholds_for(args.threshold)  # A bad one is refused once, and not for each file.

    def segments(audio: Any) -> list:
        return [model.classify(audio)] if args.whole else model.predict(audio, threshold=args.threshold)

    outputs.predict_files(segments, args.audio, destination, model.examples_in)
