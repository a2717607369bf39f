"""A run's pictures: learning curves, the confusion matrix, reliability, and the errors in test recordings."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rhythmseg import runs
from rhythmseg.corpus import Recording
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.files import atomic
from rhythmseg.model.trained import TrainedModel
from rhythmseg.report.error_figure import draw_errors
from rhythmseg.report.plot_style import our_style

MOST_POINTS_MARKED = 50
MOST_CLASSES_WITH_ZEROS = 12


def draw_figures(model: TrainedModel, shown: list[Recording], test: Scorer, run: runs.Run) -> list[Path]:
    """Writes those for which the run has anything to show, and returns their files."""
    figures = {}
    files = []
    with our_style():
        names = ["train/loss", *(f"val/{name}" for name in model.model.task.monitored)]
        curves = {name: curve for name, curve in run.curves(names).items() if curve}
        if curves:
            figures["learning"] = _learning(curves, run.read(runs.FACTS)["kept_step"])
        if clips := test.tally("clips"):
            figures["confusion"] = _confusion(clips.confusion(), test.labels, "clips")
        elif sections := test.tally("sections"):
            figures["confusion"] = _confusion(sections.seconds, test.labels, "seconds")
        if (tally := test.tally(model.kind)) and tally.reliability.any():
            figures["reliability"] = _reliability(tally.reliability, "events" if model.kind == "events" else "seconds")
        for number, recording in enumerate(shown, 1):
            figures[f"test-{number}"] = draw_errors(model, recording, test.labels)

        for name, figure in figures.items():
            files.append(run.folder / "figures" / f"{name}.png")
            with atomic(files[-1]) as file:
                figure.savefig(file, format="png", dpi=110)
    return files


def _learning(curves: dict[str, dict[int, float]], kept_step: int) -> Figure:
    figure = Figure((min(5 * len(curves), 11), 3))
    panels = figure.subplots(1, len(curves), sharex=True, squeeze=False)[0]
    for axes, (name, curve) in zip(panels, curves.items()):
        marker = "o" if len(curve) < MOST_POINTS_MARKED else ""
        steps_done = [step + 1 for step in curve]  # Lightning logs its first step as 0.
        axes.plot(steps_done, list(curve.values()), marker=marker, markersize=4, color="#14508c")
        kept = axes.axvline(kept_step, color="#b45309", linestyle="--", linewidth=1)
        better = "lower" if name == "train/loss" else "higher"
        axes.set(xlabel="step", title=f"{name} ({better} is better)")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid(color="#eeeeee")
    figure.legend([kept], [f"the model that was kept, from step {kept_step:,}"], loc="outside lower center")
    return figure


def _reliability(bins: np.ndarray, unit: str) -> Figure:
    found, expected, right = bins[:, bins[0] > 0]
    figure = Figure((4.6, 5.6))
    curve, amounts = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    curve.plot([0, 1], [0, 1], color="#999999", linestyle="--", linewidth=1, label="perfect")
    curve.plot(expected / found, right / found, marker="o", color="#14508c", label="this model", clip_on=False)
    curve.set(xlim=(0, 1), ylim=(0, 1), ylabel="share that is right")
    curve.grid(color="#eeeeee")
    figure.legend(loc="outside upper center", ncols=2)
    width = 1 / bins.shape[1]
    bars = amounts.bar(width * (np.flatnonzero(bins[0]) + 0.5), found, 0.9 * width, color="#9db8d6")
    amounts.bar_label(bars, fmt="{:,.0f}", size=8)
    amounts.set(xlabel="confidence", ylabel=f"test {unit}", yticks=[])
    return figure


def _confusion(amounts: np.ndarray, labels: list[str], unit: str) -> Figure:
    """A column beyond the labels is what the model left unlabelled."""
    predicted = list(labels)
    if amounts[:, len(labels) :].round().any():
        predicted.append("(no label)")
    amounts = amounts[:, : len(predicted)]
    shares = amounts / amounts.sum(1, keepdims=True).clip(1e-9)

    is_small = len(labels) <= MOST_CLASSES_WITH_ZEROS
    side = 2.5 + 0.45 * len(labels) if is_small else min(4 + 0.25 * len(labels), 24)
    figure = Figure((side + 0.5, side))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), amount in np.ndenumerate(amounts):
        if is_small or round(amount):
            colour = "white" if shares[row, column] > 0.5 else "black"
            size = 10 if is_small else 7
            axes.text(column, row, f"{amount:.0f}", ha="center", va="center", color=colour, size=size)
    axes.set_xticks(range(len(predicted)), predicted, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="predicted", ylabel="true", title=f"Test {unit}")
    return figure
