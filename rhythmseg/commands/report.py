"""Write one web page on which to look at and listen to what a model finds in a recording."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import label_files, shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("audio", type=Path, help="an audio or video file")
    parser.add_argument("--output", type=Path, metavar="FILE.html", help="default: the audio's name, in this folder")
    meaning = "the true labels, or `none` (default: those beside the audio, if any)"
    parser.add_argument("--reference", metavar="FILE", help=meaning)
    label_files.add_reading_options(parser)
    shared.add_threshold(parser)
    meaning = "auto embeds up to an hour, and links more"
    parser.add_argument("--sound", choices=["auto", "embed", "link"], default="auto", help=meaning)
    shared.add_device(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier report")


def run(args: Namespace) -> None:
    from rhythmseg.report.page import refuse_to_replace

    output = args.output or Path(f"{args.audio.stem}.html")
    refuse_to_replace(output, args.overwrite)
    model = shared.open_model(args, args.device)
    shared.name_device(model)
    from rhythmseg.report.recording import report

    report(model, args.audio, output, args.reference, args.tier, args.threshold, args.sound, args.encoding)
