"""What a run's folder holds."""

import csv
import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from rhythmseg.config import flatten, make_config
from rhythmseg.errors import InputError
from rhythmseg.files import as_json, write_text

FORMAT_VERSION = 2
MODEL = "model.ckpt"
METRICS = "metrics.json"
CONFIG = "config.yaml"
FACTS = "run.json"
REPORT = "report.html"
RESUME = "resume.ckpt"
BEST = "best-so-far.ckpt"
# For each count of classes that only the estimate has, the class means that format 1 took without them.
MEANS_OF_FORMAT_1 = {
    "unexpected_seconds": ("iou", "frame_f1"),
    "unexpected_count": ("f1", "precision", "frame_f1", "count_error"),
    "unexpected_clips": ("clip_f1",),
}


@dataclass(frozen=True)
class Run:
    """A run's folder. `metrics.json` is written last, and so marks the run as finished."""

    folder: Path

    @property
    def is_finished(self) -> bool:
        return (self.folder / METRICS).exists()

    @property
    def settings(self) -> dict[str, Any]:
        """By their dotted keys. Those that an earlier release lacked have their defaults."""
        return dict(flatten(asdict(make_config(self.read(CONFIG)))))

    @property
    def metrics(self) -> dict[str, Any]:
        """With the meaning that they have today."""
        metrics = self.read(METRICS)
        return _with_all_classes(metrics) if self.read(FACTS)["format_version"] == 1 else metrics

    def read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        parse = yaml.safe_load if name == CONFIG else json.loads
        try:
            return dict(parse(path.read_text(encoding="utf-8")))
        except (ValueError, TypeError, yaml.YAMLError, FileNotFoundError):
            raise InputError("is missing or damaged. Restore it from a copy.", path) from None

    def curves(self, names: list[str]) -> dict[str, dict[int, float]]:
        """Logged values at each step, over all starts. Steps that a crash undid count as they were done again."""
        curves: dict[str, dict[int, float]] = {name: {} for name in names}
        logs = self.folder.glob("logs/version_*/metrics.csv")
        for path in sorted(logs, key=lambda path: int(path.parent.name.removeprefix("version_"))):
            with path.open(encoding="utf-8", errors="replace", newline="") as file:
                for row in csv.DictReader(file):
                    is_cut_off = None in row.values()
                    for name in names:
                        if row.get(name) and not is_cut_off:
                            curves[name][int(row["step"])] = float(row[name])
        return {name: dict(sorted(curve.items())) for name, curve in curves.items()}

    def record(self, **facts: Any) -> None:
        write_text(self.folder / FACTS, as_json(self.read(FACTS) | facts))

    def record_warnings(self, warnings: list[str]) -> None:
        """Those of earlier starts stay."""
        earlier = self.read(FACTS).get("warnings", [])
        self.record(warnings=list(dict.fromkeys([*earlier, *warnings])))

    def finish(self, metrics: dict[str, Any]) -> None:
        self.record(format_version=FORMAT_VERSION)
        write_text(self.folder / METRICS, as_json(metrics))
        for name in RESUME, BEST:
            (self.folder / name).unlink(missing_ok=True)


def model_file(path: Path) -> Path:
    file = path / MODEL if path.is_dir() else path
    if not file.is_file():
        raise InputError("there is no such model. Give the model.ckpt of a finished run, or an export.", file)
    return file


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _with_all_classes(stored: dict[str, Any]) -> dict[str, Any]:
    """Each class's scores and the unexpected classes are stored, so the means can be taken again."""
    metrics = {name: value for name, value in stored.items() if not name.endswith(("_ci_low", "_ci_high"))}
    for key, amount in stored.items():
        part, _, rest = key.partition("/")
        count_name, _, label = rest.partition("/")
        for score in MEANS_OF_FORMAT_1.get(count_name, ()) if label else ():
            metrics[f"{part}/{score}/{label}"] = float(amount) if score == "count_error" else 0.0
            of_classes = [value for name, value in metrics.items() if name.startswith(f"{part}/{score}/")]
            counted = [value for value in of_classes if value is not None]
            metrics[f"{part}/{score}"] = sum(counted) / len(counted)
    return metrics
