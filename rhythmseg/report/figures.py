"""Learning curves, the confusion matrix, and test recordings with their true and predicted segments."""

from importlib.metadata import distribution
from pathlib import Path

import matplotlib
import numpy as np
import torch
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rhythmseg.corpus import Recording
from rhythmseg.evaluation.comparison import evidence_for
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.files import atomic
from rhythmseg.model.trained import TrainedModel
from rhythmseg.runs import Run
from rhythmseg.timeline.segments import Segment

PAPER_COLOURS = {"Aniri": "#ff0000", "AniriChangzo": "#00ff00", "Jajinmori": "#0000ff", "Jinyangjo": "#ffff00"}
PAPER_COLOURS |= {"Jungjungmori": "#ff00ff", "Jungmori": "#008080", "Others": "#000000"}
SHOWN_SECONDS = {"sections": 1200, "events": 60}
# Importing the package would change matplotlib's settings for the whole program; only its font is needed.
KOREAN_FONT = str(distribution("koreanize-matplotlib").locate_file("koreanize_matplotlib/fonts/NanumGothic.ttf"))
STYLE = {"font.family": ["DejaVu Sans", "NanumGothic"], "text.parse_math": False, "figure.constrained_layout.use": True}


def draw_figures(model: TrainedModel, shown: list[Recording], scorer: Scorer, run: Run) -> list[Path]:
    font_manager.fontManager.addfont(KOREAN_FONT)
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figures = {"learning": _learning(run, ["train/loss", *(f"val/{name}" for name in model.model.task.monitored)])}
        if clips := scorer.tally("clips"):
            figures["confusion"] = _confusion(clips.confusion(), scorer.labels, "clips")
        elif sections := scorer.tally("sections"):
            figures["confusion"] = _confusion(sections.seconds[:, :-1], scorer.labels, "seconds")
        figures |= {f"test-{number}": _recording(model, each, scorer.labels) for number, each in enumerate(shown, 1)}
        files = [run.folder / "figures" / f"{name}.png" for name in figures]
        for path, figure in zip(files, figures.values()):
            with atomic(path) as file:
                figure.savefig(file, format="png", dpi=110)
    return files


def _learning(run: Run, names: list[str]) -> Figure:
    figure = Figure((10, 3))
    for axes, (name, history) in zip(figure.subplots(1, len(names), sharex=True), run.curves(names).items()):
        axes.plot(list(history), list(history.values()), "o-" if len(history) < 50 else "-")
        axes.set(xlabel="step", title=name)
    return figure


def _confusion(amounts: np.ndarray, labels: list[str], unit: str) -> Figure:
    side = min(3 + 0.5 * len(labels), 24)
    figure = Figure((side, side))
    axes, shares = figure.subplots(), amounts / amounts.sum(1, keepdims=True).clip(1e-9)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), amount in np.ndenumerate(amounts):
        if round(amount) or len(labels) <= 12:
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, f"{amount:.0f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="predicted", ylabel="true", title=f"Test {unit}, shaded by share of the row")
    return figure


def _recording(model: TrainedModel, recording: Recording, labels: list[str]) -> Figure:
    """From just before the first label, for as long as can be made out."""
    kind, grid = model.kind, model.grid
    first_label = min((each.start for each in recording.segments if each.end > recording.start), default=0)
    start = max(recording.start, min(first_label - 5, recording.end - SHOWN_SECONDS[kind]))
    end = min(recording.end, start + SHOWN_SECONDS[kind])
    predicted = model.decoder.decode(evidence_for(model, recording), model.thresholds).segments(model.labels)
    panels = {
        name: [each for each in segments if each.end > start and each.start < end]
        for name, segments in (("true", recording.segments), ("predicted", predicted))
    }
    present = sorted({segment.label for segments in panels.values() for segment in segments})
    height = 1 if kind == "sections" else max(1, 0.25 * len(present))
    figure = Figure((12, 3 + 2 * height))
    spectrogram, *lanes = figure.subplots(3, sharex=True, height_ratios=[2, height, height])
    samples = torch.from_numpy(recording.audio.read(grid.samples(start), max(grid.hop, grid.samples(end - start))))
    features = (
        model.model.frontend(torch.nn.functional.pad(samples, (0, grid.hop))[None].to(model.device))[0, 0].cpu().numpy()
    )
    spectrogram.imshow(features, origin="lower", aspect="auto", cmap="magma", extent=(start, end, 0, len(features)))
    spectrogram.set(title=recording.name, ylabel=f"{model.config.frontend.kind} bin")
    colours = _colours(labels)
    for axes, (name, segments) in zip(lanes, panels.items()):
        _draw_segments(axes, segments, colours, present if kind == "events" else [])
        for each in segments if kind == "sections" else []:
            left, right = max(start, each.start), min(end, each.end)
            if right - left > (end - start) / 70:  # Numbered, for those who cannot tell the colours apart.
                number, box = str(present.index(each.label) + 1), {"facecolor": "white", "linewidth": 0, "pad": 1}
                axes.text((left + right) / 2, 0, number, ha="center", va="center", bbox=box)
        axes.set(ylabel=name, xlim=(start, end))
    lanes[-1].set_xlabel("seconds")
    if kind == "sections" and present:
        handles = [Patch(facecolor=colours[label], edgecolor="grey") for label in present]
        figure.legend(
            handles,
            [f"{number}: {label}" for number, label in enumerate(present, 1)],
            loc="outside lower center",
            ncols=7,
        )
    return figure


def _colours(labels: list[str]) -> dict[str, str]:
    """The Pansori paper's for its classes. Other labels get the ones that are left, then further ones."""
    further = [matplotlib.colors.to_hex(matplotlib.colormaps["tab20"](number)) for number in range(20)]
    spare = [colour for label, colour in PAPER_COLOURS.items() if label not in labels] + further
    others = [label for label in labels if label not in PAPER_COLOURS]
    return PAPER_COLOURS | {label: spare[number % len(spare)] for number, label in enumerate(others)}


def _draw_segments(axes: Axes, segments: list[Segment], colours: dict[str, str], lanes: list[str]) -> None:
    """Events get a lane for each label, and an outline that parts those that touch."""
    axes.barh(
        [lanes.index(each.label) if lanes else 0 for each in segments],
        [each.duration for each in segments],
        left=[each.start for each in segments],
        height=0.8 if lanes else 1,
        color=[colours[each.label] for each in segments],
        edgecolor="grey",
        linewidth=1 if lanes else 0,
    )
    axes.set_yticks(range(len(lanes)), lanes)
    axes.set_ylim(max(1, len(lanes)) - 0.5, -0.5)
