"""Check a GPU: gradients against the CPU's, each config's scores, and the speed beside the stock recipe.

It prints a table for each, and exits with 0 only if all of them pass.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

import rhythmseg
from rhythmseg.config import load_config
from rhythmseg.config.reading import packaged_configs
from rhythmseg.errors import InputError
from rhythmseg.evaluation.held_out import held_out
from rhythmseg.evaluation.scorer import evaluate
from rhythmseg.model import hardware
from rhythmseg.model.assembly import Model
from rhythmseg.own_code import OwnCode
from rhythmseg.tables import table
from rhythmseg.tasks import task_class

PARTS = ["gradients", "scores", "speed"]
GRADIENT_TOLERANCE = 0.05  # Or three times what rounding alone does on the CPU, if that is more.
ROUNDING = 1e-6  # Of each sample. Deep networks with batch norm magnify it a great deal.
SCORE_TOLERANCE = 0.02
TARGET = 3  # Times the stock recipe's speed.
TINY = ["window.seconds=8", "window.stride=6", "data.batch_size=2", "trainer.max_steps=2"]
SPEED_OPTIONS = ["--length=10"]  # A GPU's first steps are slow, and would outweigh a short training.
TINY_SPEED_OPTIONS = ["--length=0.02", "--hours=0.02", "--repeats=1"]

Checked = tuple[list[object], bool]  # The cells of a row, and whether it passes.


def settings_for(name: str, args: argparse.Namespace) -> list[str]:
    config = load_config(name)
    corpus = getattr(args, task_class(config, OwnCode()).decoder_class.kind)
    settings = [f"data.root={corpus}"] if corpus else []
    if args.encoder and config.encoder.name:
        settings.append(f"encoder.name={args.encoder}")
    if args.tiny:
        settings += TINY
    return [*settings, *args.settings]


def gradients(model: Model, batch: list[Tensor], device: torch.device) -> dict[str, Tensor]:
    """As in training, but with no dropout or augmentation, since each device draws other random numbers."""
    model = model.copy().to(device).eval()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.train()
    samples, rates, target = (tensor.to(device) for tensor in batch)
    sum(model.task.loss(model(samples, rates), target).values()).backward()
    return {name: weight.grad.cpu() for name, weight in model.named_parameters() if weight.grad is not None}


def worst_error(ours: dict[str, Tensor], right: dict[str, Tensor]) -> tuple[float, str]:
    """For each weight by itself, since a wrong layer would vanish in a total. Those with no gradient count less."""
    floor = 1e-3 * max(gradient.norm() for gradient in right.values())
    errors = {name: (ours[name] - right[name]).norm() / right[name].norm().maximum(floor) for name in right}
    return max((float(error.nan_to_num(torch.inf)), name) for name, error in errors.items())


def check_gradients(name: str, args: argparse.Namespace) -> Checked:
    module, data = rhythmseg.build(name, *settings_for(name, args), "data.batch_size=4")
    samples, *rest = batch = next(iter(data.train_dataloader()))
    rounded = [samples * (1 + ROUNDING * torch.randn_like(samples)), *rest]
    cpu = torch.device("cpu")
    right = gradients(module.model, batch, cpu)
    by_rounding, _ = worst_error(gradients(module.model, rounded, cpu), right)
    error, weight = worst_error(gradients(module.model, batch, args.device), right)
    allowed = max(GRADIENT_TOLERANCE, 3 * by_rounding)
    return [f"{error:.1e}", weight, f"{allowed:.1e}"], error <= allowed


def check_scores(name: str, args: argparse.Namespace) -> Checked:
    """It trains and scores on the device. The CPU then scores the same weights in float32."""
    with tempfile.TemporaryDirectory() as folder:
        placement = f"trainer.accelerator={args.device.type}", f"run_dir={folder}/run"
        run = rhythmseg.fit(name, *placement, *settings_for(name, args))
        detector = rhythmseg.load(run.folder, "cpu")
        detector.float32 = True
        score = detector.model.task.monitored[0]
        on_device = run.metrics[f"test/{score}"]
        on_cpu = evaluate(detector, held_out(detector, {}, "test")).scores()[score]
    return [score, f"{on_device:.3f}", f"{on_cpu:.3f}"], abs(on_device - on_cpu) <= SCORE_TOLERANCE


def for_each_config(
    check: Callable[[str, argparse.Namespace], Checked], columns: list[str], args: argparse.Namespace
) -> bool:
    """One config that cannot run does not stop the rest."""
    rows = []
    for name in args.configs:
        try:
            cells, passes = check(name, args)
        except (InputError, RuntimeError, TypeError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            cells, passes = ["did not run"] * len(columns), False
        rows.append([name, *cells, "yes" if passes else "NO"])
    print(table([["config", *columns, "passes"], *rows]), end="\n\n", flush=True)
    return all(row[-1] == "yes" for row in rows)


def check_speed(args: argparse.Namespace) -> bool:
    options = [f"--device={args.device.type}", f"--target={TARGET}"]
    options += TINY_SPEED_OPTIONS if args.tiny else SPEED_OPTIONS
    options += [f"--{kind}={getattr(args, kind)}" for kind in ("sections", "events") if getattr(args, kind)]
    return subprocess.call([sys.executable, Path(__file__).with_name("speed.py"), *options]) == 0


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", help="key=value, for the gradients and scores of every config")
    parser.add_argument("--device", default="cuda", help="cuda or mps; CUDA_VISIBLE_DEVICES chooses among several")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--configs", nargs="+", default=packaged_configs(), help="for gradients and scores")
    for kind in "sections", "events":
        parser.add_argument(f"--{kind}", type=Path, help=f"a corpus of {kind} in FLAC files (default: demo audio)")
    parser.add_argument("--encoder", help="a folder, in place of the pretrained encoder that would be downloaded")
    parser.add_argument("--tiny", action="store_true", help="only see that all of it runs; the figures mean nothing")
    args = parser.parse_args()
    try:
        args.device = hardware.pick_device(args.device)
    except InputError as error:
        parser.error(str(error))
    return args


def main() -> None:
    args = arguments()
    print(f"{hardware.describe(args.device)}, torch {torch.__version__}\n", flush=True)
    hardware.use_full_float32()
    passed = {}
    if "gradients" in args.only:
        passed["gradients"] = for_each_config(check_gradients, ["worst relative error", "in", "allowed"], args)
    if "scores" in args.only:
        passed["scores"] = for_each_config(check_scores, ["test score", "on the device", "on the CPU"], args)
    if "speed" in args.only:
        passed["speed"] = check_speed(args)
    if failed := [part for part in passed if not passed[part]]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
