"""Measure how far two annotators agree. It does not matter which comes first."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import label_files, shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("a", type=Path, metavar="A", help="one annotator's file or folder")
    parser.add_argument("b", type=Path, metavar="B", nargs="?", help="the other's; leave it out for two tiers of A")
    parser.add_argument("--as", dest="kind", choices=["sections", "events"], required=True)
    parser.add_argument("--tiers", nargs=2, metavar=("OF_A", "OF_B"), help="a tier or annotator for each side")
    parser.add_argument("--labels", help="a preset, list or mapping, as for data.labels")
    label_files.add_reading_options(parser)
    parser.add_argument("--allow-drafts", action="store_true", help="let a model's unchecked output be a side")
    parser.add_argument("--output", type=Path, metavar="FILE.csv", help="write every disagreement there")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier list")
    shared.add_json(parser)


def run(args: Namespace) -> None:
    from rhythmseg import files
    from rhythmseg.config import parse_value
    from rhythmseg.corpus import own_tables
    from rhythmseg.evaluation import agreement_tables
    from rhythmseg.evaluation.agreement_sides import Annotator, agree

    if args.output:
        own_tables.refuse_to_replace(args.output, args.overwrite)
    first_tier, second_tier = args.tiers or (args.tier, args.tier)
    annotators = [Annotator(args.a, first_tier), Annotator(args.b or args.a, second_tier)]
    choice = args.labels and parse_value(args.labels)
    compared = agree(annotators, args.kind, choice, args.encoding, args.allow_drafts)
    if args.output:
        own_tables.write(args.output, agreement_tables.as_csv(compared))
    if args.json:
        print(files.as_json(agreement_tables.as_dict(compared)).rstrip())
    else:
        print(agreement_tables.as_text(compared))
