"""Taking a folder for a run, without ever overwriting a finished run or another one."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from rhythmseg import __version__
from rhythmseg.annotations import spreadsheet
from rhythmseg.config import Config, flatten
from rhythmseg.corpus import time_split
from rhythmseg.corpus.recording import Recording
from rhythmseg.errors import InputError, some
from rhythmseg.files import as_json, write_text
from rhythmseg.own_code import OwnCode
from rhythmseg.runs.folder import CONFIG, FACTS, FORMAT_VERSION, Run
from rhythmseg.timeline.segments import as_rows

LOGS = Path("lightning_logs")
# These may differ when a run resumes.
INCIDENTAL_KEYS = ("run_dir", "data.workers", "data.root", "wandb.", "loggers")


def refuse_finished(config: Config) -> None:
    if config.run_dir and Run(Path(config.run_dir).expanduser()).is_finished:
        raise InputError("holds a finished run, which is never overwritten. Give another run_dir.", config.run_dir)


def folder_for(config: Config) -> Path:
    """`run_dir`, or else a new numbered folder."""
    if config.run_dir:
        return Path(config.run_dir).expanduser()
    parent = LOGS / Path(config.name).name
    parent.mkdir(parents=True, exist_ok=True)
    taken = [path.name.removeprefix("version_") for path in parent.glob("version_*")]
    number = max((int(name) + 1 for name in taken if name.isdigit()), default=0)
    while True:
        try:
            (parent / f"version_{number}").mkdir()  # Only one of two runs that start together can succeed.
            return parent / f"version_{number}"
        except FileExistsError:
            number += 1


def claim(config: Config, recordings: Sequence[Recording], own_code: OwnCode) -> tuple[Run, FileLock]:
    """A new folder, or this same run's unfinished one. It stays locked until the lock is released or we die."""
    run = Run(folder_for(config))
    run.folder.mkdir(parents=True, exist_ok=True)
    has_visible_files = any(not path.name.startswith(".") for path in run.folder.iterdir())
    if has_visible_files and not (run.folder / FACTS).exists():
        raise InputError("holds other files. Give a new or empty folder as run_dir.", run.folder)
    lock = FileLock(run.folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError("is in use by a run that is still going. Give another run_dir.", run.folder) from None
    try:
        refuse_finished(config)
        if (run.folder / CONFIG).exists():
            check_same(run, config, recordings, own_code)
        else:
            _start(run, config, recordings, own_code)
    except BaseException:
        lock.release()
        raise
    for partial in run.folder.glob(".*.partial"):
        partial.unlink()
    return run, lock


def check_same(run: Run, config: Config, recordings: Sequence[Recording], own_code: OwnCode) -> None:
    before, now = run.settings, dict(flatten(asdict(config)))
    changed = [key for key in before | now if before.get(key) != now.get(key) and not key.startswith(INCIDENTAL_KEYS)]
    if changed:
        was = some(f"{key} was {before.get(key)}" for key in changed)
        raise InputError(f"holds a run with another config ({was}). Use those values, or another run_dir.", run.folder)
    facts = run.read(FACTS)
    if facts["data"] != data_hashes(recordings):
        remedy = "Restore those, or give another run_dir."
        raise InputError(f"holds a run on other audio, labels or splits. {remedy}", run.folder)
    if facts.get("own_code", {}) != own_code.checksums:
        remedy = "Restore it from the run's code/ folder, or give another run_dir."
        raise InputError(f"holds a run with another version of your network or task. {remedy}", run.folder)


def data_hashes(recordings: Sequence[Recording]) -> dict[str, str]:
    """A hash of the sound, labels and checked time in each split, and in all of them. Names and paths play no part."""
    contents = defaultdict(list)
    for recording in recordings:
        contents[recording.split].append(_content(recording))
    contents["all"] = [_content(recording) for recording in time_split.rejoined(recordings)]
    texts = {part: "".join(sorted(contents[part])) for part in sorted(contents)}
    return {part: hashlib.sha256(text.encode()).hexdigest()[:16] for part, text in texts.items()}


def _content(recording: Recording) -> str:
    facts = [recording.audio.digest, recording.start, recording.end, as_rows(recording.segments)]
    if recording.checked is not None:
        facts += [as_rows(recording.checked), as_rows(recording.rejected)]
    return json.dumps(facts)


def _start(run: Run, config: Config, recordings: Sequence[Recording], own_code: OwnCode) -> None:
    """The config is written last, and so marks the start as complete."""
    facts = {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "data": data_hashes(recordings),
        "own_code": own_code.checksums,
    }
    write_text(run.folder / FACTS, as_json(facts))
    header = "file", "split", "performer", "piece", "start", "end"
    rows = [(each.name, each.split, each.performer, each.piece, each.start, each.end) for each in recordings]
    write_text(run.folder / "splits.csv", spreadsheet.write([header, *rows]))
    for role, source in own_code.sources.items():
        if source:
            write_text(run.folder / "code" / f"{role}.py", source)
    write_text(run.folder / CONFIG, yaml.safe_dump(asdict(config), sort_keys=False, allow_unicode=True))
