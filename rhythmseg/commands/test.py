"""Score a model on its test split, or with data.root=FOLDER on another corpus."""

import sys
from argparse import ArgumentParser, Namespace

from rhythmseg.commands import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_json(parser)
    shared.add_settings(parser, "data.root=FOLDER trainer.devices=2")


def run(args: Namespace) -> None:
    from rhythmseg.config import parse_overrides
    from rhythmseg.training.retest import test

    model = shared.open_model(args, "cpu")
    if tested := test(model, parse_overrides(args.overrides)):
        scores, scope = tested
        shared.show_scores(scores, ["test"], args.json)
        print("", *scope.sentences(), sep="\n", file=sys.stderr if args.json else sys.stdout)
