"""Train a model, tune it on validation, score it on test, and write the run folder."""

from argparse import ArgumentParser, Namespace

from rhythmseg.commands import shared


def add_arguments(parser: ArgumentParser) -> None:
    meaning = "a YAML file, or the name of a packaged config such as sections or events"
    parser.add_argument("--config", required=True, help=meaning)
    shared.add_settings(parser, "data.root=FOLDER trainer.max_time=00:00:10:00 seed=1,2,3 data.fold=all/5")


def run(args: Namespace) -> None:
    from rhythmseg import runs, tables
    from rhythmseg.runs.compare import compare
    from rhythmseg.runs.grid import load_grid

    grid = load_grid(args.config, args.overrides)  # A mistake here is named before Lightning is imported.
    from rhythmseg.training.experiment import fit_grid
    from rhythmseg.training.processes import is_first_process

    finished = fit_grid(grid, args.config)
    if not is_first_process():
        return
    folder = finished[0].folder
    if grid.has_subfolders:
        print(compare([each.folder for each in finished], "test"))
    else:
        if parts := [part for part in ("val", "test") if tables.overall(finished[0].metrics, f"{part}/")]:
            print(tables.summary(finished[0].metrics, parts))
        print("", *finished[0].scope, sep="\n")
    if grid.configs[0].data.root is None:
        print("These scores are on synthetic demo audio.")
    print()
    if grid.has_subfolders:
        print(f"Runs: {folder.parent}")
        return
    if (folder / runs.REPORT).exists():
        print(f"Report: {folder / runs.REPORT}")
    print(f"Model: {folder / runs.MODEL}")
