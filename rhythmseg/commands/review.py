"""Label and correct a folder of recordings in the browser, with proposals from examples or a model."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import label_files
from rhythmseg.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="a folder of recordings, with or without labels")
    parser.add_argument("--model", type=Path, help="a model that makes the first proposals")
    meaning = "default: what the model finds, or what the labels look like"
    parser.add_argument("--as", dest="kind", choices=["sections", "events"], help=meaning)
    label_files.add_reading_options(parser)
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: any free one")
    meaning = "listen on every address of a container whose --port is published on the host's 127.0.0.1"
    parser.add_argument("--in-container", action="store_true", help=meaning)
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(args: Namespace) -> None:
    from rhythmseg.progress import log
    from rhythmseg.review import jobs
    from rhythmseg.review.server import Server
    from rhythmseg.review.workspace import Workspace

    if not 0 <= args.port <= 65535:
        raise InputError(f"a port lies between 1 and 65535, and {args.port} does not.")
    if args.in_container and not args.port:
        raise InputError("--in-container needs the --port that the container publishes.")
    kind = jobs.kind_of(args.model) if args.model else args.kind
    if args.kind not in (None, kind):
        raise InputError(f"finds {kind}, so it cannot propose {args.kind}. Leave out --as.", args.model)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It is no fault if tiles have to wait their turn.
    workspace = Workspace(args.corpus, kind, args.tier, args.encoding)
    server = Server(workspace, jobs.Jobs(), args.model, args.port, args.in_container)
    if args.in_container:
        log.info(f"Listening on every address. Publish the port as 127.0.0.1:{args.port}:{args.port}, and no wider.")
    server.run(opens_browser=not args.no_browser and not args.in_container)
