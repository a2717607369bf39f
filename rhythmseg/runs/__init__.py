"""A run's folder: claiming it, and what is kept in it."""

from __future__ import annotations

import csv
import hashlib
import itertools
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from filelock import FileLock, Timeout

from rhythmseg import __version__
from rhythmseg.annotations import spreadsheet
from rhythmseg.config import Config, flatten, make_config
from rhythmseg.errors import InputError, some
from rhythmseg.files import as_json, read_text, write_text

if TYPE_CHECKING:
    from rhythmseg.corpus import Recording

FORMAT_VERSION = 1
LOGS = Path("lightning_logs")
MODEL, METRICS, CONFIG, FACTS, RESUME = "model.ckpt", "metrics.json", "config.yaml", "run.json", "resume.ckpt"
BEST, REPORT = "best-so-far.ckpt", "report.html"
# These may differ when a run resumes.
INCIDENTAL_KEYS = ("run_dir", "data.workers", "data.root", "wandb.")


@dataclass(frozen=True)
class Run:
    """`metrics.json` is written last, and so marks a run as finished."""

    folder: Path

    @property
    def is_finished(self) -> bool:
        return (self.folder / METRICS).exists()

    @property
    def settings(self) -> dict[str, Any]:
        """By their dotted keys. Those that an earlier release lacked have their defaults."""
        return dict(flatten(asdict(make_config(self.read(CONFIG)))))

    def read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return dict((yaml.safe_load if name == CONFIG else json.loads)(read_text(path)))
        except InputError:
            raise
        except (ValueError, TypeError, yaml.YAMLError):
            raise InputError("is damaged. Restore it from a copy.", path) from None

    def history(self, name: str) -> dict[int, float]:
        """A logged value at each step, over all starts. Steps that a crash undid count as they were done again."""
        files = sorted(self.folder.glob("logs/*/metrics.csv"), key=lambda path: int(path.parent.name.split("_")[1]))
        rows = (row for path in files for row in csv.DictReader(read_text(path).splitlines()))
        return dict(sorted({int(row["step"]): float(row[name]) for row in rows if row.get(name)}.items()))

    def record(self, **facts: Any) -> None:
        write_text(self.folder / FACTS, as_json(self.read(FACTS) | facts))

    def finish(self, metrics: dict[str, Any]) -> None:
        write_text(self.folder / METRICS, as_json(metrics))
        for name in RESUME, BEST:
            (self.folder / name).unlink(missing_ok=True)


def model_file(path: Path) -> Path:
    file = path / MODEL if path.is_dir() else path
    if not file.is_file():
        raise InputError("there is no such model. Give the model.ckpt of a finished run.", file)
    return file


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def refuse_finished(config: Config) -> None:
    if config.run_dir and Run(Path(config.run_dir).expanduser()).is_finished:
        raise InputError("holds a finished run, which is never overwritten. Give another run_dir.", config.run_dir)


def claim(config: Config, recordings: Sequence[Recording]) -> tuple[Run, FileLock]:
    """A new folder, or this same run's unfinished one. It stays locked until the lock is released or we die."""
    run = Run(Path(config.run_dir).expanduser() if config.run_dir else _new_folder(LOGS / Path(config.name).name))
    run.folder.mkdir(parents=True, exist_ok=True)
    if not (run.folder / FACTS).exists() and any(not path.name.startswith(".") for path in run.folder.iterdir()):
        raise InputError("holds other files. Give a new or empty folder as run_dir.", run.folder)
    lock = FileLock(run.folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError("is in use by a run that is still going. Give another run_dir.", run.folder) from None
    try:
        refuse_finished(config)
        if (run.folder / CONFIG).exists():
            _check_same(run, config, recordings)
        else:
            _start(run, config, recordings)
    except BaseException:
        lock.release()
        raise
    for partial in run.folder.glob(".*.partial"):
        partial.unlink()
    return run, lock


def _new_folder(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    numbers = [path.name.removeprefix("version_") for path in parent.glob("version_*")]
    for number in itertools.count(max((int(number) + 1 for number in numbers if number.isdigit()), default=0)):
        try:
            (parent / f"version_{number}").mkdir()  # Only one of two runs that start together can succeed.
            break
        except FileExistsError:
            continue
    return parent / f"version_{number}"


def _start(run: Run, config: Config, recordings: Sequence[Recording]) -> None:
    facts = {"format_version": FORMAT_VERSION, "package_version": __version__, "data": fingerprints(recordings)}
    write_text(run.folder / FACTS, as_json(facts))
    rows = [(each.name, each.split, each.performer, each.piece, each.start, each.end) for each in recordings]
    write_text(
        run.folder / "splits.csv", spreadsheet.write([("file", "split", "performer", "piece", "start", "end"), *rows])
    )
    write_text(run.folder / CONFIG, yaml.safe_dump(asdict(config), sort_keys=False, allow_unicode=True))


def _check_same(run: Run, config: Config, recordings: Sequence[Recording]) -> None:
    before, now = run.settings, dict(flatten(asdict(config)))
    changed = [key for key in before | now if before.get(key) != now.get(key) and not key.startswith(INCIDENTAL_KEYS)]
    if changed:
        was = some(f"{key} was {before.get(key)}" for key in changed)
        raise InputError(f"holds a run with another config ({was}). Use those values, or another run_dir.", run.folder)
    if run.read(FACTS)["data"] != fingerprints(recordings):
        raise InputError(
            "holds a run on other audio, labels or splits. Restore those, or give another run_dir.", run.folder
        )


def fingerprints(recordings: Sequence[Recording]) -> dict[str, str]:
    """A hash of the sound and labels in each split, and in all of them. Names and paths play no part."""
    parts: dict[str, list[str]] = {"all": []}
    for each in recordings:
        content = json.dumps(
            [each.audio.digest, each.start, each.end, [(s.start, s.end, s.label) for s in each.segments]]
        )
        for part in "all", each.split:
            parts.setdefault(part, []).append(content)
    return {
        part: hashlib.sha256("".join(sorted(items)).encode()).hexdigest()[:16] for part, items in sorted(parts.items())
    }
