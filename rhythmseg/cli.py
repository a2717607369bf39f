"""The command line. It parses and calls; each command imports only what it needs."""

import argparse
import gc
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rhythmseg import __version__, load
from rhythmseg.errors import InputError

if TYPE_CHECKING:
    from rhythmseg.model import Model

FORMATS = "csv (the default), tsv, audacity, sonic-visualiser, textgrid, label-studio, jams or lab"
MODEL = "a model.ckpt, or its run folder"
TIER = "which tier or annotator to read, or `all`"
DEVICE = "cpu, cuda or cuda:N (default: the GPU if there is one)"
THRESHOLD = "for events: one confidence from 0 to 1, in place of the tuned thresholds"


def fit(args: Namespace) -> None:
    """Train a model, tune it on validation, score it on test, and write the run folder."""
    from rhythmseg import runs, tables
    from rhythmseg.config import load_config

    config = load_config(args.config, args.overrides)
    from rhythmseg.training.run import fit

    if run := fit(config):
        print(tables.summary(run.read(runs.METRICS), ["val", "test"]))
        print("\nThese scores are on synthetic demo audio." * (config.data.root is None))
        print(f"Report: {run.folder / runs.REPORT}\nModel: {run.folder / runs.MODEL}")


def test(args: Namespace) -> None:
    """Score a model on its test split, or with data.root=FOLDER on another corpus."""
    from rhythmseg.config import parse_overrides
    from rhythmseg.training.retest import test

    if scores := test(_load(args.model, "cpu"), parse_overrides(args.overrides)):
        _show(scores, ["test"], args.json)


def tune(args: Namespace) -> None:
    """Search a model's thresholds on validation, or store given ones (thresholds.confidence=0.4)."""
    from rhythmseg import retune
    from rhythmseg.config import parse_overrides
    from rhythmseg.held_out import with_overrides

    model, overrides = _load(args.model, args.device), parse_overrides(args.overrides)
    wandb = with_overrides(model, {"wandb": overrides.get("wandb", {})}).wandb
    scores = retune.tune(model, overrides)
    if not args.dry_run:
        retune.store(model, args.model)
    if wandb.mode != "disabled":
        from rhythmseg.training.sweep import log_trial

        log_trial(wandb, scores)
    _show(scores, ["val"], args.json)


def predict(args: Namespace) -> None:
    """Mark up audio or video files, or folders of them."""
    from rhythmseg import annotations, outputs

    format_, model = annotations.format_named(args.format), _load(args.model, args.device)
    model.thresholds_for(args.threshold)

    def segments(audio: Any) -> list:
        return [model.classify(audio)] if args.whole else model.predict(audio, threshold=args.threshold)

    outputs.predict_files(segments, args.audio, args.output, format_, args.overwrite)


def report(args: Namespace) -> None:
    """Write one web page on which to look at and listen to what a model finds in a recording."""
    from rhythmseg.report.page import refuse_to_replace

    refuse_to_replace(output := args.output or Path(f"{args.audio.stem}.html"), args.overwrite)
    from rhythmseg.report.recording import report

    report(_load(args.model, args.device), args.audio, output, args.reference, args.tier, args.threshold, args.sound)


def score(args: Namespace) -> None:
    """Score one annotation file or folder against another. No model is needed."""
    from rhythmseg.config import parse_value
    from rhythmseg.scoring import score

    labels = args.labels and parse_value(args.labels)
    _show(score(args.reference, args.estimate, args.kind, labels, args.tier, args.partial), [], args.json)


def check(args: Namespace) -> None:
    """Say what is in a corpus and what is wrong with it, before any training."""
    from rhythmseg.config import make_config, parse_overrides
    from rhythmseg.corpus import summary
    from rhythmseg.files import as_json

    data = {"root": str(args.corpus), "tier": args.tier}
    corpus = summary.check(make_config({"task": "clip", "data": data}, parse_overrides(args.overrides)).data, args.kind)
    print(as_json(summary.as_dict(corpus)).rstrip() if args.json else summary.as_text(corpus))
    if any(problem.severity == "error" for problem in corpus.problems):
        sys.exit(1)


def convert(args: Namespace) -> None:
    """Write an annotation file in another format."""
    from rhythmseg.outputs import convert

    convert(args.input, args.output, args.format, args.tier)


def compare(args: Namespace) -> None:
    """Make one table of any runs, with the seeds and folds of a config as mean ± sd."""
    from rhythmseg.compare import compare

    print(compare(args.runs, args.split))


def _load(path: Path, device: str | None) -> "Model":
    """Importing torch makes a million objects and no garbage, so searching them for some would only cost a second."""
    gc.disable()
    try:
        return load(path, device)
    finally:
        gc.freeze()
        gc.enable()


def _show(scores: dict[str, Any], parts: list[str], as_json: bool) -> None:
    from rhythmseg import files, tables

    print(files.as_json(scores).rstrip() if as_json else tables.summary(scores, parts))


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="rhythmseg", description="Learn to mark up long recordings.", allow_abbrev=False
    )
    root.add_argument("--version", action="version", version=f"rhythmseg {__version__}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[Namespace], None], settings: str = "", json: bool = False) -> Callable[..., Any]:
        epilog = f"Settings follow as key=value, such as {settings}." if settings else None
        sub = commands.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, epilog=epilog, allow_abbrev=False
        )
        sub.set_defaults(run=run, takes_overrides=bool(settings))
        if json:
            sub.add_argument("--json", action="store_true", help="print JSON instead of tables")
        return sub.add_argument

    add = command(fit, "data.root=FOLDER trainer.max_time=00:00:10:00 seed=1")
    add("--config", required=True, help="a YAML file, or the name of a packaged config such as sections or events")

    add = command(test, "data.root=FOLDER trainer.devices=2", json=True)
    add("model", type=Path, help=MODEL)

    add = command(tune, "data.root=FOLDER thresholds.confidence=0.4 thresholds.nms_iou.LABEL=0.3", json=True)
    add("model", type=Path, help=MODEL)
    add("--dry-run", action="store_true", help="score the thresholds, but leave the model as it is")
    add("--device", help=DEVICE)

    add = command(predict)
    add("model", type=Path, help=MODEL)
    add("audio", type=Path, nargs="+", help="files or folders")
    add("--output", type=Path, metavar="DIR", help="the folder to write to (default: print one file's result)")
    add("--format", default="csv", help=FORMATS)
    add("--threshold", type=float, help=THRESHOLD)
    add("--whole", action="store_true", help="for sections and clips: give one label for each file")
    add("--device", help=DEVICE)
    add("--overwrite", action="store_true", help="replace earlier results in DIR")

    add = command(report)
    add("model", type=Path, help=MODEL)
    add("audio", type=Path, help="an audio or video file")
    add("--output", type=Path, metavar="FILE.html", help="default: the audio's name, in this folder")
    add("--reference", metavar="FILE", help="the true labels, or `none` (default: those beside the audio, if any)")
    add("--tier", help=TIER)
    add("--threshold", type=float, help=THRESHOLD)
    add("--sound", choices=["auto", "embed", "link"], default="auto", help="auto embeds up to an hour, and links more")
    add("--device", help=DEVICE)
    add("--overwrite", action="store_true", help="replace an earlier report")

    add = command(score, json=True)
    add("reference", type=Path, help="the true labels")
    add("estimate", type=Path, help="the labels to judge")
    add("--as", dest="kind", choices=["sections", "events"], required=True)
    add("--labels", help="a preset, list or mapping, as for data.labels")
    add("--tier", help=TIER)
    add("--partial", action="store_true", help="leave out recordings that only one side has")

    add = command(check, "data.split=piece data.labels=ring20", json=True)
    add("corpus", type=Path, help="a folder of recordings and labels")
    add("--as", dest="kind", choices=["sections", "events"], help="sections may not overlap, events may")
    add("--tier", help=TIER)

    add = command(convert)
    add("input", type=Path, help="an annotation file")
    add("output", help="a file, a folder, or - to print")
    add("--format", help=f"{FORMATS}; by default, the output's ending says which")
    add("--tier", help=TIER)

    add = command(compare)
    add("runs", type=Path, nargs="+", help="run folders, or folders above them")
    add("--split", choices=["val", "test"], default="test", help="choose between configs on val")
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
        with logging_redirect_tqdm([log]):  # Messages go above a progress bar, not through it.
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
