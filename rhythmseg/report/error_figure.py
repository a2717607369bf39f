"""A picture of the stretch of a recording in which a model makes most of its errors."""

from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from wcwidth import wcswidth

from rhythmseg.corpus import Recording
from rhythmseg.evaluation.comparison import compare_evidence, evidence_for
from rhythmseg.evaluation.events import MATCH_IOU, NO_MATCH, match
from rhythmseg.model.trained import TrainedModel
from rhythmseg.report.plot_style import colours_of
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, cut_together

LABELS_ACROSS = 30  # As many labels of the usual length as can be made out side by side.
LETTERS_ACROSS = 110  # In the legend.
SHORTEST_SHOWN = 3.0
LONGEST_SHOWN = 1200.0
RIGHT, MISSED, FALSE_ALARM, WRONG = "#b8bec6", "#d95f02", "#5e3c99", "#c1121f"


@dataclass(frozen=True)
class Errors:
    """Where a model's labels differ from the true ones.

    Args:
        true, predicted: The labels that are scored.
        missed: True events that were not found, or true sections where they were labelled otherwise.
        false_alarms: Predicted events that match no true one.
    """

    true: Intervals
    predicted: Intervals
    missed: Intervals
    false_alarms: Intervals

    @staticmethod
    def of_events(true: Intervals, predicted: Intervals) -> "Errors":
        partners = match(true, predicted, [MATCH_IOU])[:, 0]
        is_missed = ~np.isin(np.arange(len(true)), partners)
        return Errors(true, predicted, true[is_missed], predicted[partners == NO_MATCH])

    @staticmethod
    def of_sections(true: Intervals, predicted: Intervals) -> "Errors":
        start, end, (true_label, predicted_label) = cut_together(true, predicted)
        pieces = Intervals(start, end, true_label, np.ones(len(start)))
        is_wrong = (true_label != UNLABELLED) & (true_label != predicted_label)
        return Errors(true, predicted, pieces[is_wrong], Intervals.unnamed([]))

    @property
    def all(self) -> Intervals:
        return Intervals.join([self.missed, self.false_alarms])


def worst_stretch(errors: Intervals, seconds: float, duration: float, by_time: bool) -> tuple[float, float]:
    """The stretch of that length with most errors in it, or with most wrong time."""
    if not len(errors) or duration <= seconds:
        return 0.0, min(seconds, duration)
    errors = errors.in_order()
    weights = (errors.end - errors.start).clip(max=seconds) if by_time else np.ones(len(errors))
    weight_before = np.append(0, weights.cumsum())
    beyond = errors.start.searchsorted(errors.start + 0.9 * seconds)
    first = int((weight_before[beyond] - weight_before[:-1]).argmax())

    earliest = errors.start[first]
    latest = min(errors.end[first : beyond[first]].max(), earliest + 0.95 * seconds)
    start = float(np.clip((earliest + latest - seconds) / 2, 0, duration - seconds))
    return start, start + seconds


def draw_errors(model: TrainedModel, recording: Recording, labels: list[str]) -> Figure:
    predicted, true, *_ = compare_evidence(model, evidence_for(model, recording), recording, labels)[model.kind]
    has_events = model.kind == "events"
    errors = Errors.of_events(true, predicted) if has_events else Errors.of_sections(true, predicted)
    duration = recording.audio.duration
    start, end = worst_stretch(errors.all, _legible_seconds(errors), duration, by_time=not has_events)

    in_view = Intervals.join([true, predicted]).clipped(start, end)
    present = np.unique(in_view.label).tolist()
    lanes_height = max(1, 0.3 * len(present)) if has_events else 1.2
    longest_entry = 10 + max(wcswidth(label) for label in labels)
    legend_columns = 3 if has_events else max(1, LETTERS_ACROSS // longest_entry)
    legend_height = 0.3 if has_events else 0.25 * (1 + len(present) // legend_columns)
    figure = Figure((11, 3.4 + lanes_height + legend_height))
    overview, spectrogram, lanes = figure.subplots(3, height_ratios=[0.25, 1.6, lanes_height])
    _draw_overview(overview, errors.all, start, end, duration)
    overview.set_title(f"{recording.name}: {_in_words(errors, has_events)}", loc="left")
    _draw_spectrogram(spectrogram, model, recording, start, end)
    if has_events:
        legend = _draw_events(lanes, errors, present, labels)
    else:
        legend = _draw_sections(lanes, errors, present, labels, start, end)
    lanes.set(xlabel="seconds", xlim=(start, end))
    figure.legend(handles=legend, loc="outside lower center", ncols=legend_columns)
    return figure


def _legible_seconds(errors: Errors) -> float:
    both = Intervals.join([errors.true, errors.predicted])
    sized = errors.true if len(errors.true) else both
    usual_length = float(np.median(sized.end - sized.start)) if len(sized) else LONGEST_SHOWN
    return float(np.clip(LABELS_ACROSS * usual_length, SHORTEST_SHOWN, LONGEST_SHOWN))


def _in_words(errors: Errors, has_events: bool) -> str:
    if has_events:
        return f"{len(errors.missed)} of {len(errors.true)} missed, and {len(errors.false_alarms)} falsely found"
    wrong_seconds = (errors.missed.end - errors.missed.start).sum()
    return f"{wrong_seconds:.1f} s labelled wrongly"


def _draw_overview(axes: Axes, errors: Intervals, start: float, end: float, duration: float) -> None:
    """Every error of the recording, and a frame round the stretch that is enlarged below."""
    axes.broken_barh(_bars(errors), (0.2, 0.6), color=WRONG, linewidth=0.5)
    axes.axvspan(start, end, facecolor="none", edgecolor="black", linewidth=1.5, clip_on=False)
    axes.set(xlim=(0, duration), ylim=(0, 1), facecolor="#f2f2f2")
    axes.set_yticks([0.5], ["all errors"])
    axes.spines[:].set_visible(False)


def _draw_spectrogram(axes: Axes, model: TrainedModel, recording: Recording, start: float, end: float) -> None:
    grid = model.grid
    samples = recording.audio.read(grid.samples(start), max(grid.hop, grid.samples(end - start)))
    padded = torch.from_numpy(np.pad(samples, (0, grid.hop))).to(model.device)
    features = model.model.frontend(padded[None])[0, 0].cpu().numpy()
    axes.imshow(features, origin="lower", aspect="auto", cmap="magma", extent=(start, end, 0, len(features)))
    axes.set(ylabel=f"{model.config.frontend.kind} bin")
    axes.set_title(f"Enlarged, from {start:.0f} to {end:.0f} s", loc="left", size=10)
    axes.tick_params(labelbottom=False)


def _draw_events(axes: Axes, errors: Errors, present: list[int], labels: list[str]) -> list[Patch]:
    """A lane for each label, with the true events in its upper half and the predicted ones in its lower."""
    upper, lower = -0.4, 0.02
    layers = [
        (errors.true, upper, RIGHT),
        (errors.predicted, lower, RIGHT),
        (errors.missed, upper, MISSED),
        (errors.false_alarms, lower, FALSE_ALARM),
    ]
    for lane, label in enumerate(present):
        for events, offset, colour in layers:
            bars = _bars(events[events.label == label])
            axes.broken_barh(bars, (lane + offset, 0.38), facecolor=colour, edgecolor="white", linewidth=0.5)
        axes.axhline(lane + 0.5, color="#dddddd", linewidth=0.5)
    axes.set_yticks(range(len(present)), [labels[label] for label in present])
    axes.set_ylim(max(1, len(present)) - 0.5, -0.5)
    return [
        Patch(color=RIGHT, label="right (true above, predicted below)"),
        Patch(color=MISSED, label="missed"),
        Patch(color=FALSE_ALARM, label="falsely found"),
    ]


def _draw_sections(
    axes: Axes, errors: Errors, present: list[int], labels: list[str], start: float, end: float
) -> list[Patch]:
    """Sections are also numbered, for those who cannot tell the colours apart."""
    colours = colours_of(labels)
    numbers = {label: number for number, label in enumerate(present, 1)}
    for lane, sections in enumerate([errors.true.clipped(start, end), errors.predicted.clipped(start, end)]):
        fills = [colours[labels[label]] for label in sections.label]
        axes.broken_barh(_bars(sections), (lane - 0.45, 0.9), facecolors=fills)
        for left, right, label in zip(sections.start, sections.end, sections.label):
            if right - left > (end - start) / 60:
                box = {"facecolor": "white", "linewidth": 0, "pad": 1}
                axes.text((left + right) / 2, lane, str(numbers[label]), ha="center", va="center", bbox=box)
    axes.broken_barh(_bars(errors.missed), (1.75, 0.5), color=WRONG, linewidth=0.5)
    axes.set_yticks(range(3), ["true", "predicted", "wrong"])
    axes.set_ylim(2.5, -0.5)
    return [Patch(color=colours[labels[label]], label=f"{numbers[label]}: {labels[label]}") for label in present]


def _bars(intervals: Intervals) -> list[tuple[float, float]]:
    return list(zip(intervals.start, intervals.end - intervals.start))
