"""Measure rhythmseg beside the stock recipe, and print the ratios. Run it on an idle Linux machine."""

import argparse
import json
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import OURS, Cost, make_audio, python

from rhythmseg.corpus.demo import demo_corpus
from rhythmseg.tables import table

# Each config's yardstick, kind of corpus, and steps: two validations for the papers' models.
CONFIGS = {
    "deeplab": ("deeplab", "sections", 100),
    "sections": ("deeplab", "sections", 100),
    "yolo": ("yolo", "events", 100),
    "events": ("yolo", "events", 300),
}
STOCK_STEPS = 10
SHORT_SECONDS = 10
SAVE_UNTRAINED = """
import sys
from rhythmseg.config import load_config
from rhythmseg.model.assembly import Model
from rhythmseg.model.trained import TrainedModel
TrainedModel(Model(load_config(sys.argv[1]), list("abcdefg"))).save(sys.argv[2])
"""
Row = list[object]


def scaled(steps: int, args: argparse.Namespace) -> int:
    return math.ceil(steps * args.length)


def training(args: argparse.Namespace, folder: Path) -> Iterator[Row]:
    for name, (yardstick, kind, steps) in CONFIGS.items():
        corpus, settings = (
            getattr(args, kind),
            [f"trainer.max_steps={scaled(steps, args)}", f"trainer.accelerator={args.device}"],
        )
        python(*OURS, "fit", "--config", name, f"data.root={corpus}", f"run_dir={folder / name}", *settings)
        if name == yardstick:
            stock = int(
                python(args.stock, "train", name, corpus, scaled(STOCK_STEPS, args), *args.stock_device).printed
            )
        facts = json.loads((folder / name / "run.json").read_text())
        ours = round(facts["audio_seconds"] / facts["training_seconds"])
        yield [f"train `{name}`, audio s/s", stock, ours, "", f"{ours / stock:.1f}×"]


def models(args: argparse.Namespace, folder: Path) -> dict[str, Path]:
    """For each config, the run that was given, or else the one just trained, or else random weights."""
    given = dict(pair.split("=", 1) for pair in args.model)
    found = {name: Path(given.get(name, folder / name)) for name in CONFIGS}
    for name in CONFIGS.keys() - given.keys():
        if not found[name].exists():
            python("-c", SAVE_UNTRAINED, name, found[name])
    return found


def exports(args: argparse.Namespace, runs: dict[str, Path], folder: Path) -> dict[str, Path]:
    """They run on the CPU only."""
    found = {name: folder / f"{name}.onnx" for name in runs if args.device == "cpu"}
    for name, file in found.items():
        python(*OURS, "export", runs[name], file)
    return found


def median_cost(args: argparse.Namespace, *command: object) -> Cost:
    return statistics.median_low(python(*command) for _ in range(args.repeats))


def shown(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.gigabytes:.2f} GB"


def prediction(
    args: argparse.Namespace, runs: dict[str, Path], exported: dict[str, Path], folder: Path
) -> Iterator[Row]:
    """The ratio is that of the faster of model and export."""
    for name, (yardstick, kind, _) in CONFIGS.items():
        if name == yardstick:
            audio = make_audio(folder / "long.wav", getattr(args, kind), args.hours * 3600)
            stock = median_cost(args, args.stock, "predict", name, audio, *args.stock_device)
        ours = [median_cost(args, *OURS, "predict", runs[name], audio, "--device", args.device)]
        if exported:
            ours.append(median_cost(args, *OURS, "predict", exported[name], audio))
        costs = [shown(stock), shown(ours[0]), shown(ours[1]) if exported else ""]
        yield [f"`predict` with `{name}`, {args.hours:g} h", *costs, f"{stock.seconds / min(ours).seconds:.1f}×"]


def short_file(
    args: argparse.Namespace, runs: dict[str, Path], exported: dict[str, Path], folder: Path
) -> Iterator[Row]:
    """The ratio is that of the export to the model."""
    for name in sorted(exported.keys() & {"sections", "events"}):
        audio = make_audio(folder / "short.wav", getattr(args, name), SHORT_SECONDS)
        model, export = (median_cost(args, *OURS, "predict", each[name], audio) for each in (runs, exported))
        work = f"`predict` with `{name}`, {SHORT_SECONDS} s"
        yield [work, "", shown(model), shown(export), f"{model.seconds / export.seconds:.1f}×"]


def transform(args: argparse.Namespace) -> Iterator[Row]:
    # Imported last, since a process's peak memory counts towards those that it starts.
    import librosa
    import torch
    from nnAudio.features import CQT1992v2

    from rhythmseg.config import load_config
    from rhythmseg.model.frontend import CQT

    def seconds(work: Callable[[], object]) -> float:
        times = []
        for _ in range(1 + args.repeats):
            began = time.perf_counter()
            work()
            times.append(time.perf_counter() - began)
        return statistics.median_low(times[1:])

    batch = torch.randn(32, 15 * 22_050, device=args.device)
    fast, stock = CQT(load_config("yolo").frontend), CQT1992v2(verbose=False, pad_mode="constant")
    fast, stock = fast.to(args.device), stock.to(args.device)
    ours, difference = seconds(lambda: fast(batch).cpu()), (fast(batch) - stock(batch)).abs().max() / stock(batch).max()
    for name, theirs in {
        f"nnAudio (differs by {difference:.0e})": seconds(lambda: stock(batch).cpu()),
        "librosa": seconds(lambda: librosa.cqt(batch.cpu().numpy())),
    }.items():
        work = f"CQT of 32 × 15 s, against {name}"
        yield [work, f"{theirs:.3f} s", f"{ours:.3f} s", "", f"{theirs / ours:.1f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for kind in "sections", "events":
        parser.add_argument(f"--{kind}", type=Path, help=f"a corpus of {kind} in FLAC files (default: demo audio)")
    parser.add_argument("--only", choices=["train", "predict"], help="leave out the other rows")
    meaning = "a run to predict with, such as events=my-run (default: as just trained, or random weights with --only)"
    parser.add_argument("--model", action="append", default=[], metavar="CONFIG=RUN", help=meaning)
    parser.add_argument("--device", choices=["cpu", "cuda", "mps"], default="cpu")
    parser.add_argument("--hours", type=float, default=2.5, help="of audio to predict on")
    parser.add_argument("--length", type=float, default=1, help="a factor for the steps of each training")
    parser.add_argument("--target", type=float, default=0, help="fail if training or prediction has a lower ratio")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    parser.add_argument("--stock", type=Path, default=Path(__file__).with_name("stock.py"), help="another yardstick")
    args = parser.parse_args()
    args.stock_device = [] if args.device == "cpu" else [args.device]
    args.sections, args.events = (
        args.sections or demo_corpus(None, "sections"),
        args.events or demo_corpus(None, "events"),
    )
    rows: list[Row] = []
    without_target: list[Row] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.only != "predict":
            rows += training(args, folder)
        if args.only != "train":
            runs = models(args, folder)
            exported = exports(args, runs, folder)
            rows += prediction(args, runs, exported, folder)
            without_target += [*short_file(args, runs, exported, folder), *transform(args)]
    print(table([["work", "stock", "model", "export", "ratio"], *rows, *without_target]))
    if too_slow := [str(work) for work, *_, ratio in rows if float(str(ratio).removesuffix("×")) < args.target]:
        sys.exit(f"Below the target of {args.target:g}×: {'; '.join(too_slow)}")


if __name__ == "__main__":
    main()
