"""`compare`: one table of any runs, and the differences between their configs."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rhythmseg import runs, tables
from rhythmseg.errors import InputError, some
from rhythmseg.runs.differences import paired_difference
from rhythmseg.runs.results import Result

SCORES = ["iou", "pixel_accuracy", "mse", "boundary_f1_3s", "accuracy", "clip_f1", "roc_auc"]
SCORES += ["f1", "map", "map50", "map75", "count_error", "frame_f1", "syllable_error_rate"]
DIFFERENCE_SCORES = ["iou", "boundary_f1_3s", "accuracy", "clip_f1", "f1", "map"]
Row = list[Result]  # The seeds and folds of one config on one corpus.


def compare(paths: Sequence[Path], part: str) -> str:
    """`part` is the split whose scores are shown."""
    found = _runs_in(paths)
    results = [Result.of(run) for run in found if run.is_finished]
    if not results:
        raise InputError(f"no run is finished: {some(run.folder for run in found)}. Resume one with its `fit` command.")
    by_experiment = defaultdict(list)
    for result in results:
        by_experiment[result.experiment].append(result)
    rows = list(by_experiment.values())
    titles = [_title(row[0], rows) for row in rows]
    blocks = [_score_table(rows, titles, part), *_notes(rows, titles, part)]
    if unfinished := [run.folder for run in found if not run.is_finished]:
        blocks.append(f"Left out as unfinished: {some(unfinished)}")
    return "\n\n".join([*blocks, *_differences(rows, titles, part)])


def _runs_in(paths: Sequence[Path]) -> list[runs.Run]:
    folders: dict[Path, Path] = {}
    for path in paths:
        found = [path.parent] if path.is_file() else sorted(facts.parent for facts in path.rglob(runs.FACTS))
        if not found:
            raise InputError("holds no run. Give folders that `fit` wrote, or a folder above them.", path)
        folders |= {folder.resolve(): folder for folder in found}
    return [runs.Run(folder) for folder in folders.values()]


def _scored_on(row: Row, part: str) -> frozenset[str | None]:
    return frozenset(result.data_hash(part) for result in row)


def _score_table(rows: list[Row], titles: list[str], part: str) -> str:
    data_sets = list(dict.fromkeys(_scored_on(row, part) for row in rows))
    names = [name for name in SCORES if any(f"{part}/{name}" in row[0].metrics for row in rows)]
    cells: list[list[Any]] = [["config", "runs", "parameters", "minutes", "audio s/s", *names, "data"]]
    for row, title in zip(rows, titles):
        seconds = statistics.mean(result.facts["training_seconds"] for result in row)
        audio_seconds = statistics.mean(result.facts["audio_seconds"] for result in row)
        effort = [row[0].metrics["parameters"], f"{seconds / 60:.1f}", round(audio_seconds / max(seconds, 0.1))]
        scores = [_mean_and_spread([result.metrics.get(f"{part}/{name}") for result in row]) for name in names]
        corpus = Path(row[0].config["data.root"] or "demo").name
        cells.append([title, len(row), *effort, *scores, f"{data_sets.index(_scored_on(row, part)) + 1}: {corpus}"])
    if len(data_sets) == 1:
        cells = [line[:-1] for line in cells]
    return tables.table(cells)


def _notes(rows: list[Row], titles: list[str], part: str) -> list[str]:
    notes = [f"Scores are on the {part} split."]
    if part == "test":
        scopes = {result.facts["scope"][0] for row in rows for result in row if result.facts.get("scope")}
        if len(scopes) == 1:
            notes[0] += f" {scopes.pop()}"
    if len({_scored_on(row, part) for row in rows}) > 1:
        notes.append("These runs were scored on different data. Compare only rows with the same number under `data`.")
    for row, title in zip(rows, titles):
        if len({(result.config["seed"], result.config["data.fold"]) for result in row}) < len(row):
            notes.append(f"Runs of {title} share a seed and fold, so their spread is too small.")
        for result in row:
            model = result.folder / runs.MODEL
            if model.exists() and runs.file_hash(model) != result.facts["model"]:
                notes.append(f"{model} has been tuned since it was scored. `rhythmseg test` gives its present scores.")
    if warned := [result.folder for row in rows for result in row if result.facts.get("warnings")]:
        notes.append(f"These runs had warnings, which their reports list: {some(warned, 3)}")
    return notes


def _differences(rows: list[Row], titles: list[str], part: str) -> list[str]:
    """Each row against the first one that was scored on the same data."""
    cells: list[list[Any]] = [["config", "minus", "score", "pairs", "difference", "95% interval"]]
    meanings: dict[str, None] = {}
    for number, row in enumerate(rows):
        partners = [other for other in range(number) if _scored_on(rows[other], part) & _scored_on(row, part)]
        if not partners:
            continue
        for name in DIFFERENCE_SCORES:
            if difference := paired_difference(row, rows[partners[0]], part, name):
                interval = "{:+.3f} to {:+.3f}".format(*difference.interval) if difference.interval else "none"
                cells.append([titles[number], titles[partners[0]], name, difference.pairs, f"{difference.mean:+.3f}"])
                cells[-1].append(interval)
                meanings[difference.meaning] = None
    return [tables.table(cells), *meanings] if meanings else []


def _title(result: Result, rows: list[Row]) -> str:
    """The config's name, and whatever tells this row from others of that name."""
    own = result.recipe
    namesakes = [row[0].recipe for row in rows if row[0].recipe["name"] == own["name"]]
    differing = [key for key, value in own.items() if any(other.get(key) != value for other in namesakes)]
    return " ".join([own["name"], *(f"{key}={own[key]}" for key in differing)])


def _mean_and_spread(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    if len(known) == 1:
        return f"{known[0]:.3f}"
    return f"{statistics.mean(known):.3f} ± {statistics.stdev(known):.3f}"
