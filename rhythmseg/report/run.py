"""A run's report.html."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rhythmseg import runs, tables
from rhythmseg.corpus import PARTS, Corpus, Recording
from rhythmseg.corpus.time_split import rejoined
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.model.trained import TrainedModel
from rhythmseg.report.figures import draw_figures
from rhythmseg.report.meanings import MEANINGS
from rhythmseg.report.page import data_url, write_page

WORST_LISTED, WORST_DRAWN = 20, 4
HEADLINES = ("accuracy", "iou", "f1")  # For clips, sections and events.
# A mean over classes says little of one recording, where a stray second of a class would count as much as an hour.
RANKING_SCORES = ("pixel_accuracy", "accuracy", "f1")


@dataclass(frozen=True)
class Headline:
    """The test score to quote, with its 95% interval if it has one."""

    name: str
    value: float
    low: float | None
    high: float | None


def report_run(
    run: runs.Run, model: TrainedModel, corpus: Corpus, test: Scorer | None, metrics: dict[str, Any]
) -> list[Path]:
    """Writes the page and the figures, and returns the figures' files. A run may lack test or validation scores."""
    test = test or Scorer(model.labels)
    ranked_by = _first_on_test(RANKING_SCORES, metrics)
    worst = _worst_first(test, ranked_by)[:WORST_LISTED] if ranked_by else []
    drawn = [recording for recording, _ in worst if not recording.is_clip][:WORST_DRAWN]
    figures = draw_figures(model, drawn, test, run)
    pictures = {path.stem: data_url("image/png", path.read_bytes()) for path in figures}
    scored_parts = [part for part in ("val", "test") if tables.overall(metrics, f"{part}/")]
    write_page(
        "run.html",
        run.folder / runs.REPORT,
        title=f"{model.config.name} on {corpus.root.name}",
        is_demo=model.config.data.root is None,
        facts=run.read(runs.FACTS),
        parameters=model.parameter_count,
        patience=model.config.patience,
        monitored=model.model.task.monitored,
        headline=_headline(metrics),
        meanings=MEANINGS,
        overall=tables.overall_rows(metrics, scored_parts) if scored_parts else [],
        classes={part: tables.class_rows(metrics, f"{part}/") for part in scored_parts},
        curves=_curves(test),
        pictures=pictures,
        ranked_by=ranked_by,
        worst=[[recording.name, score] for recording, score in worst],
        drawn=[(recording.name, pictures[f"test-{number}"]) for number, recording in enumerate(drawn, 1)],
        split=[_split_row(part, corpus.part(part)) for part in PARTS],
        recordings=[[each.name, part, each.performer, each.piece] for part in PARTS for each in corpus.part(part)],
    )
    return figures


def _first_on_test(names: tuple[str, ...], metrics: dict[str, Any]) -> str | None:
    return next((name for name in names if metrics.get(f"test/{name}") is not None), None)


def _headline(metrics: dict[str, Any]) -> Headline | None:
    name = _first_on_test(HEADLINES, metrics)
    if name is None:
        return None
    key = f"test/{name}"
    return Headline(name, metrics[key], metrics.get(f"{key}_ci_low"), metrics.get(f"{key}_ci_high"))


def _worst_first(test: Scorer, score: str) -> list[tuple[Recording, float | None]]:
    """A recording with nothing on either side has no score, and comes last."""
    scored = [(each.recording, Scorer(test.labels, [each]).scores().get(score)) for each in test.scored]
    return sorted(scored, key=lambda pair: math.inf if pair[1] is None else pair[1])


def _split_row(part: str, recordings: list[Recording]) -> list[Any]:
    minutes = sum(recording.seconds for recording in recordings) / 60
    labels = sum(len(recording.annotated) for recording in recordings)
    return [part, len(rejoined(recordings)), f"{minutes:.1f}", labels]


def _curves(test: Scorer) -> list[tuple[str, str]]:
    """Each class's precision against recall at IoU 0.5, as the points of a line in a square of 100."""
    ranking = test.tally("ranking")
    if ranking is None:
        return []
    precisions = ranking.precisions()[:, 0]
    curves = []
    for label in np.flatnonzero(ranking.true):
        points = [f"{percent},{100 - 100 * precision:.1f}" for percent, precision in enumerate(precisions[label])]
        curves.append((test.labels[label], " ".join(points)))
    return curves
