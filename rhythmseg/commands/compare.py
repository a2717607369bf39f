"""Make one table of any runs, with seeds and folds as mean ± sd, and the differences between configs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", help="run folders, or folders above them")
    parser.add_argument("--split", choices=["val", "test"], default="test", help="choose between configs on val")


def run(args: Namespace) -> None:
    from rhythmseg.runs.compare import compare

    print(compare(args.runs, args.split))
