"""`compare`: one table of any runs."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rhythmseg import runs, tables
from rhythmseg.errors import InputError, some
from rhythmseg.runs.claiming import INCIDENTAL_KEYS

SCORES = ["iou", "pixel_accuracy", "mse", "boundary_f1_3s", "accuracy", "clip_f1", "roc_auc"]
SCORES += ["f1", "map", "map50", "map75", "count_error", "frame_f1", "syllable_error_rate"]


@dataclass(frozen=True)
class Result:
    folder: Path
    config: dict[str, Any]
    facts: dict[str, Any]
    metrics: dict[str, Any]

    @property
    def recipe(self) -> dict[str, str]:
        """All that repeats of one experiment share. Of the fold, that is how many there are."""
        settings = self.config | {"data.fold": str(self.config["data.fold"]).rpartition("/")[2]}
        return {key: str(value) for key, value in settings.items() if not key.startswith((*INCIDENTAL_KEYS, "seed"))}


def compare(paths: Sequence[Path], part: str) -> str:
    """Seeds and folds of one config on one corpus make one row, as mean ± sd."""
    groups: dict[tuple, list[Result]] = defaultdict(list)
    results, unfinished = _results(paths)
    for result in results:
        data = result.facts["data"]  # Only folds may differ in how they split it.
        groups[str(sorted(result.recipe.items())), data["all"] if result.config["data.fold"] else str(data)].append(
            result
        )
    rows = list(groups.values())
    scored_on = [frozenset(result.facts["data"][part] for result in row) for row in rows]
    sets = list(dict.fromkeys(scored_on))
    names = [name for name in SCORES if any(f"{part}/{name}" in row[0].metrics for row in rows)]
    cells: list[list[Any]] = [["config", "runs", "parameters", "minutes", "audio s/s", *names, "data"]]
    for row, fingerprints in zip(rows, scored_on):
        minutes = statistics.mean(each.facts["training_seconds"] for each in row) / 60
        speed = statistics.mean(each.facts["audio_seconds"] for each in row) / max(60 * minutes, 0.1)
        scores = [_spread([each.metrics.get(f"{part}/{name}") for each in row]) for name in names]
        corpus = Path(row[0].config["data.root"] or "demo").name
        cells.append(
            [_title(row[0], rows), len(row), row[0].metrics["parameters"], f"{minutes:.1f}", round(speed), *scores]
        )
        cells[-1].append(f"{sets.index(fingerprints) + 1}: {corpus}")
    notes = [f"Scores are on the {part} split."]
    if len(sets) > 1:
        notes.append("These runs were scored on different data. Compare only rows with the same number under `data`.")
    if unfinished:
        notes.append(f"Left out as unfinished: {some(unfinished)}")
    for row in rows:
        if len({(each.config["seed"], each.config["data.fold"]) for each in row}) < len(row):
            notes.append(f"Runs of {row[0].config['name']} share a seed and fold, so their spread is too small.")
    for result in results:
        model = result.folder / runs.MODEL
        if model.exists() and runs.file_hash(model) != result.facts["model"]:
            notes.append(f"{model} has been tuned since it was scored. `rhythmseg test` gives its present scores.")
    return "\n\n".join([tables.table(cells if len(sets) > 1 else [row[:-1] for row in cells]), *notes])


def _results(paths: Sequence[Path]) -> tuple[list[Result], list[Path]]:
    folders: dict[Path, Path] = {}
    for path in paths:
        found = [path.parent] if path.is_file() else sorted(facts.parent for facts in path.rglob(runs.FACTS))
        if not found:
            raise InputError("holds no run. Give folders that `fit` wrote, or a folder above them.", path)
        folders |= {folder.resolve(): folder for folder in found}
    finished = [run for run in map(runs.Run, folders.values()) if run.is_finished]
    if not finished:
        raise InputError(f"no run is finished: {some(folders.values())}. Resume one with its `fit` command.")
    results = [Result(run.folder, run.settings, run.read(runs.FACTS), run.metrics) for run in finished]
    return results, [folder for folder in folders.values() if not runs.Run(folder).is_finished]


def _title(result: Result, rows: list[list[Result]]) -> str:
    """The config's name, and whatever tells this row from others of that name."""
    own = result.recipe
    namesakes = [row[0].recipe for row in rows if row[0].recipe["name"] == own["name"]]
    differences = [
        f"{key}={value}" for key, value in own.items() if any(other.get(key) != value for other in namesakes)
    ]
    return " ".join([own["name"], *differences])


def _spread(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return f"{known[0]:.3f}" if known else "-"
    return f"{statistics.mean(known):.3f} ± {statistics.stdev(known):.3f}"
