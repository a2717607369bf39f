"""The command line: it picks one of `commands/`, and turns a user's mistake into a message."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from rhythmseg import __version__
from rhythmseg.commands import (
    agree,
    check,
    compare,
    convert,
    count,
    demo,
    export,
    find,
    fit,
    predict,
    report,
    review,
    score,
    test,
    tune,
)
from rhythmseg.errors import InputError, explained
from rhythmseg.installs import needing_full_install

COMMANDS = [
    *(find, fit, test, tune, export, predict, report, review),
    *(count, score, agree, check, convert, compare, demo),
]


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser("rhythmseg", description="Learn to mark up long recordings.", allow_abbrev=False)
    root.add_argument("--version", action="version", version=f"rhythmseg {__version__}")
    parsers = root.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        name = command.__name__.rpartition(".")[2]
        own = parsers.add_parser(name, help=command.__doc__, description=command.__doc__, allow_abbrev=False)
        own.set_defaults(run=command.run, takes_overrides=False)
        command.add_arguments(own)
    return root


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parser()
    args, rest = arguments.parse_known_args(argv)
    if rest and not args.takes_overrides:
        arguments.error(f"unrecognized arguments: {' '.join(rest)}")
    args.overrides = rest
    log = logging.getLogger("rhythmseg")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    from tqdm.contrib.logging import logging_redirect_tqdm

    try:
        with logging_redirect_tqdm([log]), needing_full_install():  # Messages go above a progress bar, not through it.
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError) as error:
        print(f"error: {explained(error)}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
