"""Find more of what a few marked examples show, in any key and tempo, with no training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import label_files, shared
from rhythmseg.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    meaning = "a table with file,start,end,label, a labelled recording, a corpus, or a folder of clips"
    parser.add_argument("examples", type=Path, help=meaning)
    parser.add_argument("audio", type=Path, nargs="*", help="the files or folders to search")
    shared.add_outputs(parser)
    meaning = "the least confidence, from 0 to 1 (default: 0.5; 0 gives every candidate)"
    parser.add_argument("--threshold", type=float, help=meaning)
    meaning = "keep the examples as a model, for predict, report, test and tune"
    parser.add_argument("--save", type=Path, metavar="FILE", help=meaning)
    label_files.add_reading_options(parser)
    shared.add_device(parser)


def run(args: Namespace) -> None:
    from rhythmseg.detector import outputs, sharing
    from rhythmseg.progress import log

    if not args.audio and not args.save:
        raise InputError("there is nothing to do. Give some audio to search after the examples, or --save FILE.")
    if args.save and args.save.exists():
        raise InputError("exists already, and is never replaced. Give --save another name.", args.save)
    destination = outputs.Destination(args.output, args.format, args.overwrite, args.part)
    with shared.quick_imports():
        from rhythmseg.examples.matcher import find

    matcher = find(args.examples, args.device, args.tier, args.encoding)
    shared.name_device(matcher)
    matcher.thresholds = matcher.thresholds_for(args.threshold)
    if args.save:
        matcher.save(args.save)
        log.info(f"Saved the examples as {args.save}")
    if args.audio:
        recipe = sharing.recipe(matcher)
        outputs.predict_files(
            matcher.predict, args.audio, destination, matcher.examples_in, recipe, matcher.batch_seconds
        )
