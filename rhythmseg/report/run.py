"""A run's report.html."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from rhythmseg import runs, tables
from rhythmseg.corpus import PARTS, Corpus
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.model.trained import TrainedModel
from rhythmseg.report.figures import draw_figures
from rhythmseg.report.page import data_url, write_page

WORST_LISTED, WORST_DRAWN = 20, 4


def report_run(run: runs.Run, model: TrainedModel, corpus: Corpus, test: Scorer, metrics: dict[str, Any]) -> list[Path]:
    """Writes the page and the figures, and returns the figures' files."""
    score = next(name for name in ("pixel_accuracy", "accuracy", "f1") if f"test/{name}" in metrics)
    scored = [(Scorer(test.labels, [each]).scores().get(score), each.recording) for each in test.scored]
    worst = sorted(scored, key=lambda pair: math.inf if pair[0] is None else pair[0])[:WORST_LISTED]
    drawn = [recording for _, recording in worst if not recording.is_clip][:WORST_DRAWN]
    figures = draw_figures(model, drawn, test, run)
    pictures = {path.stem: data_url("image/png", path.read_bytes()) for path in figures}
    parts = {part: corpus.part(part) for part in PARTS}
    write_page(
        "run.html",
        run.folder / runs.REPORT,
        title=f"{model.config.name} on {corpus.root.name}",
        is_demo=model.config.data.root is None,
        facts=run.read(runs.FACTS) | {"parameters": model.parameter_count},
        overall=tables.overall_rows(metrics, ["val", "test"]),
        classes={part: tables.class_rows(metrics, f"{part}/") for part in ("test", "val")},
        curves=_curves(test),
        pictures=pictures,
        worst=[["recording", score], *([recording.name, value] for value, recording in worst)],
        drawn=[(recording.name, pictures[f"test-{number}"]) for number, recording in enumerate(drawn, 1)],
        split=[
            ["split", "recordings", "minutes", "labels"],
            *(
                [part, len(each), f"{sum(r.seconds for r in each) / 60:.1f}", sum(len(r.annotated) for r in each)]
                for part, each in parts.items()
            ),
        ],
        recordings=[
            ["recording", "split", "performer", "piece"],
            *([r.name, part, r.performer, r.piece] for part, each in parts.items() for r in each),
        ],
    )
    return figures


def _curves(test: Scorer) -> list[tuple[str, str]]:
    """Each class's precision against recall at IoU 0.5, as the points of a line in a square of 100."""
    ranking = test.tally("ranking")
    if ranking is None:
        return []
    precisions = ranking.precisions()[:, 0]
    return [
        (test.labels[label], " ".join(f"{x},{100 - 100 * y:.1f}" for x, y in enumerate(precisions[label])))
        for label in np.flatnonzero(ranking.true)
    ]
