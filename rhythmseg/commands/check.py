"""Say what is in a corpus and what is wrong with it, before any training."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import label_files, shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="a folder of recordings and labels")
    meaning = "sections may not overlap, events may"
    parser.add_argument("--as", dest="kind", choices=["sections", "events"], help=meaning)
    label_files.add_reading_options(parser)
    shared.add_json(parser)
    shared.add_settings(parser, "data.split=piece data.labels=ring20")


def run(args: Namespace) -> None:
    from rhythmseg.config import make_config, parse_overrides
    from rhythmseg.corpus import summary
    from rhythmseg.files import as_json

    data = {"root": str(args.corpus), "tier": args.tier, "encoding": args.encoding}
    config = make_config({"data": data}, parse_overrides(args.overrides))
    corpus = summary.check(config.data, args.kind)
    print(as_json(summary.as_dict(corpus)).rstrip() if args.json else summary.as_text(corpus))
    if any(problem.severity == "error" for problem in corpus.problems):
        sys.exit(1)
