"""Make one table of any runs, with the seeds and folds of a config as mean ± sd."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", help="run folders, or folders above them")
    parser.add_argument("--split", choices=["val", "test"], default="test", help="choose between configs on val")


def run(args: Namespace) -> None:
    from rhythmseg.runs.compare import compare

    print(compare(args.runs, args.split))
