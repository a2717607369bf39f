"""Train a model, tune it on validation, score it on test, and write the run folder."""

from argparse import ArgumentParser, Namespace

from rhythmseg.commands import shared


def add_arguments(parser: ArgumentParser) -> None:
    meaning = "a YAML file, or the name of a packaged config such as sections or events"
    parser.add_argument("--config", required=True, help=meaning)
    shared.add_settings(parser, "data.root=FOLDER trainer.max_time=00:00:10:00 seed=1")


def run(args: Namespace) -> None:
    from rhythmseg import runs, tables
    from rhythmseg.config import load_config

    config = load_config(args.config, args.overrides)
    from rhythmseg.training.run import fit

    if run := fit(config):
        print(tables.summary(run.read(runs.METRICS), ["val", "test"]))
        print("\nThese scores are on synthetic demo audio." * (config.data.root is None))
        print(f"Report: {run.folder / runs.REPORT}\nModel: {run.folder / runs.MODEL}")
