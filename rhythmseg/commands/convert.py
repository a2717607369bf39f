"""Write an annotation file in another format."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import label_files


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="an annotation file")
    parser.add_argument("output", help="a file, a folder, or - to print")
    parser.add_argument("--format", help=f"{label_files.FORMATS}; by default, the output's ending says which")
    label_files.add_reading_options(parser)


def run(args: Namespace) -> None:
    from rhythmseg.corpus.convert import convert

    convert(args.input, args.output, args.format, args.tier, args.encoding)
