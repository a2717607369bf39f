"""Time each command at its usual size and at ten times that. None may take more than ten times as long."""

import argparse
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from growth_inputs import LOW_RATE, Inputs
from measure import OURS, Cost, python

from rhythmseg.tables import table

PREDICT_FILE = "import sys, rhythmseg; rhythmseg.load(sys.argv[1]).predict(sys.argv[2])"
PREDICT_ARRAY = """
import sys, soundfile, rhythmseg
rhythmseg.load(sys.argv[1]).predict(*soundfile.read(sys.argv[2], dtype="float32"))
"""
FIND = "import sys, rhythmseg; rhythmseg.find(sys.argv[1]).predict(sys.argv[2])"
STOP_AT_FIRST_STEP = """
import os, sys, rhythmseg.cli, rhythmseg.training.module
rhythmseg.training.module.Learner.training_step = lambda *_: os._exit(0)
settings = ["trainer.max_steps=1", *sys.argv[1:]]  # Or else the gate trains first, equally long on any corpus.
"""
FIT_BY_COMMAND = STOP_AT_FIRST_STEP + "rhythmseg.cli.main(['fit', '--config', 'events', *settings])"
FIT_BY_PYTHON = STOP_AT_FIRST_STEP + "rhythmseg.fit('events', *settings)"
REVIEW_START = """
import os, sys, rhythmseg.cli, rhythmseg.review.server

def open_the_page(server, opens_browser):
    statuses = {server.app.test_client().get(server.url + path).status_code for path in ("", "corpus")}
    os._exit(statuses != {200})

rhythmseg.review.server.Server.run = open_the_page
rhythmseg.cli.main(["review", *sys.argv[1:]])
"""


class Row(NamedTuple):
    """`run` takes the multiple of the usual size. `grows` is False for work that has only one size."""

    key: str
    work: str
    run: Callable[[int], Cost]
    grows: bool = True


def command(*arguments: object) -> Cost:
    return python(*OURS, *arguments)


def detector_rows(inputs: Inputs, new_path: Callable[[], Path]) -> list[Row]:
    model, exported = inputs.model, inputs.folder / "model.onnx"
    export = cache(lambda: command("export", model, exported))

    def predict(audio: Path, detector: Path = model) -> Cost:
        return command("predict", detector, audio, "--output", new_path())

    def ready_export() -> Path:
        export()
        return exported

    def on_new_recordings(n: int, name: str, *options: str) -> Cost:
        return command(name, model, f"data.root={inputs.new_recordings(n)}", *options)

    return [
        Row("predict-short", "`predict` on a WAV of 10 s", lambda n: predict(inputs.wav(10 * n))),
        Row("predict-many", "`predict` on 100 such files", lambda n: predict(inputs.clips(100 * n))),
        Row("predict-joined", "`predict` on their audio as one file", lambda n: predict(inputs.wav(1000 * n))),
        Row("predict-archive", "`predict` on 20 files of mixed kinds", lambda n: predict(inputs.archive(20 * n))),
        Row("predict-mp3", "`predict` on 1 min of MP3", lambda n: predict(inputs.encoded(60 * n, ".mp3"))),
        Row("predict-m4a", "`predict` on 1 min of M4A", lambda n: predict(inputs.encoded(60 * n, ".m4a"))),
        Row(
            "predict-python",
            "`model.predict` on an array of 3 min",
            lambda n: python("-c", PREDICT_ARRAY, model, inputs.wav(180 * n)),
        ),
        Row("export", "`export`", lambda _: export(), grows=False),
        Row("export-short", "`predict` from it on 10 s", lambda n: predict(inputs.wav(10 * n), ready_export())),
        Row("export-many", "the same on 30 such files", lambda n: predict(inputs.clips(30 * n), ready_export())),
        Row(
            "export-python",
            "its `model.predict` on their audio as one file",
            lambda n: python("-c", PREDICT_FILE, ready_export(), inputs.wav(300 * n)),
        ),
        Row(
            "find",
            "`find` with 5 examples in 2 min",
            lambda n: command("find", inputs.examples(), inputs.wav(120 * n), "--output", new_path()),
        ),
        Row(
            "find-python",
            "`rhythmseg.find` with them in 1 min",
            lambda n: python("-c", FIND, inputs.examples(), inputs.wav(60 * n)),
        ),
        Row(
            "report",
            "`report` on 3 min",
            lambda n: command("report", model, inputs.wav(180 * n), "--output", new_path().with_suffix(".html")),
        ),
        Row("tune", "`tune` on one recording", lambda n: on_new_recordings(n, "tune", "--dry-run")),
        Row("test", "`test` on one recording", lambda n: on_new_recordings(n, "test")),
    ]


def label_rows(inputs: Inputs, new_path: Callable[[], Path]) -> list[Row]:
    def on_two_sides(name: str, acts: int) -> Cost:
        return command(name, inputs.acts(acts, "first"), inputs.acts(acts, "second"), "--as", "events")

    return [
        Row("check", "`check` on 5,500 labels", lambda n: command("check", inputs.acts(17 * n, "first"))),
        Row("score", "`score` on the same", lambda n: on_two_sides("score", 17 * n)),
        Row("agree", "`agree` on the same", lambda n: on_two_sides("agree", 17 * n)),
        Row("count", "`count` on the same", lambda n: command("count", inputs.acts(17 * n, "first"))),
        Row("score-small", "`score` on one file of 324 labels", lambda n: on_two_sides("score", n)),
        Row("agree-small", "`agree` on the same", lambda n: on_two_sides("agree", n)),
        Row("count-small", "`count` on the same", lambda n: command("count", inputs.acts(n, "first"))),
        Row(
            "convert",
            "`convert` of 1,000 labels to ELAN",
            lambda n: command("convert", inputs.table(1000 * n, ".csv"), new_path().with_suffix(".eaf")),
        ),
        Row("compare", "`compare` on 10 runs", lambda n: command("compare", inputs.grid(10 * n))),
    ]


def corpus_rows(inputs: Inputs, new_path: Callable[[], Path]) -> list[Row]:
    def on_hours(n: int) -> Cost:
        low = f"frontend.sample_rate={LOW_RATE}", "frontend.hop=48", "frontend.bins=36"
        return python("-c", FIT_BY_PYTHON, f"data.root={inputs.hours(n)}", *low, f"run_dir={new_path()}")

    def on_snippets(n: int) -> Cost:
        return python("-c", FIT_BY_COMMAND, f"data.root={inputs.snippets(500 * n)}", f"run_dir={new_path()}")

    filling_the_cache = cache(on_snippets)

    def with_a_warm_cache(n: int) -> Cost:
        filling_the_cache(n)
        return on_snippets(n)

    return [
        Row("fit-cold", "`fit` up to its first step on 500 short files", filling_the_cache),
        Row("fit-warm", "the same with a warm cache", with_a_warm_cache),
        Row("fit-python", "`rhythmseg.fit` up to its first step on 1 h", on_hours),
        Row(
            "review",
            "`review` up to its first page on 500 short files",
            lambda n: python("-c", REVIEW_START, inputs.snippets(500 * n), "--as", "events"),
        ),
    ]


def all_rows(inputs: Inputs) -> list[Row]:
    numbers = itertools.count()

    def new_path() -> Path:
        return inputs.folder / f"output{next(numbers)}"

    return [
        Row("help", "`--help`", lambda _: command("--help"), grows=False),
        Row("demo", "`demo`", lambda _: command("demo", new_path()), grows=False),
        *detector_rows(inputs, new_path),
        *label_rows(inputs, new_path),
        *corpus_rows(inputs, new_path),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the run folder of a model of events")
    parser.add_argument("corpus", type=Path, help="its corpus, as FLAC and CSV files")
    parser.add_argument("--only", nargs="+", default=[""], metavar="ROW", help="the rows whose keys start like these")
    parser.add_argument("--sizes", nargs="+", type=int, default=[1, 10], help="multiples of the usual size")
    parser.add_argument("--cpu", action="store_true", help="give CPU seconds, for a machine that is not idle")
    parser.add_argument("--seed", type=int, default=0, help="another one gives other random inputs")
    args = parser.parse_args()
    began = time.perf_counter()

    def cell(cost: Cost) -> str:
        return f"{cost.cpu_seconds if args.cpu else cost.seconds:.2f} s, {cost.gigabytes:.2f} GB"

    lines = [["row", "work", *(f"{size} × this size" for size in args.sizes)]]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RHYTHMSEG_CACHE"] = f"{folder}/cache"
        model = args.model if args.model.is_dir() else args.model.parent
        rows = all_rows(Inputs(Path(folder), model, args.corpus, args.seed))
        for start in args.only:
            if not any(row.key.startswith(start) for row in rows):
                parser.error(f"no row starts with {start}. Choose from: {', '.join(row.key for row in rows)}.")
        for row in rows:
            if row.key.startswith(tuple(args.only)):
                cells = [cell(row.run(size)) if row.grows or size == args.sizes[0] else "" for size in args.sizes]
                lines.append([row.key, row.work, *cells])
                print(row.key, *cells, sep="\t", file=sys.stderr)
    print(table(lines))
    print(f"All of it took {time.perf_counter() - began:.0f} s.")


if __name__ == "__main__":
    main()
