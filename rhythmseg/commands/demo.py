"""Write a few synthetic recordings and an examples.csv, on which to try `find`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a new folder")


def run(args: Namespace) -> None:
    from rhythmseg.examples.demo import write_demo

    write_demo(args.folder)
