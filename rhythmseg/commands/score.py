"""Score one annotation file or folder against another. No model is needed."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import label_files, shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reference", type=Path, help="the true labels")
    parser.add_argument("estimate", type=Path, help="the labels to judge")
    parser.add_argument("--as", dest="kind", choices=["sections", "events"], required=True)
    parser.add_argument("--labels", help="a preset, list or mapping, as for data.labels")
    label_files.add_reading_options(parser)
    parser.add_argument("--partial", action="store_true", help="leave out recordings that only one side has")
    meaning = "take a model's unchecked output as the reference, to compare two models"
    parser.add_argument("--allow-drafts", action="store_true", help=meaning)
    shared.add_json(parser)


def run(args: Namespace) -> None:
    from rhythmseg.config import parse_value
    from rhythmseg.evaluation.scoring import score

    labels = args.labels and parse_value(args.labels)
    scores = score(
        args.reference, args.estimate, args.kind, labels, args.tier, args.partial, args.encoding, args.allow_drafts
    )
    shared.show_scores(scores, [], args.json)
