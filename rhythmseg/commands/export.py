"""Write a model as one file that predicts without PyTorch."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("output", type=Path, metavar="FILE.onnx", help="the file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")


def run(args: Namespace) -> None:
    from rhythmseg.progress import log

    model = shared.open_model(args, "cpu")
    from rhythmseg.model.export import export

    export(model, args.output, args.overwrite)
    log.info(f"Wrote {args.output} ({args.output.stat().st_size / 1e6:.1f} MB).")
