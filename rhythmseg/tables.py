"""Scores as tables, in Markdown."""

from collections.abc import Sequence
from typing import Any

from tabulate import tabulate


def table(rows: Sequence[Sequence[Any]]) -> str:
    """The first row is the header."""
    cells = [[_cell(value) for value in row] for row in rows]
    return tabulate(cells, headers="firstrow", tablefmt="github", disable_numparse=True)


def _cell(value: Any) -> str:
    """Labels are users' text, and must not steer a terminal or split a row."""
    return "".join(letter if letter.isprintable() else " " for letter in as_text(value)).replace("|", "\\|")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return "absent"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def overall(scores: dict[str, Any], prefix: str) -> dict[str, Any]:
    named = {name.removeprefix(prefix): value for name, value in scores.items() if name.startswith(prefix)}
    return {name: value for name, value in named.items() if "/" not in name}


def class_rows(scores: dict[str, Any], prefix: str) -> list[list[Any]]:
    """A header, then a row for each class."""
    columns: dict[str, dict[str, Any]] = {}
    for key, value in scores.items():
        name, _, label = key.removeprefix(prefix).partition("/")
        if key.startswith(prefix) and label:
            columns.setdefault(name, {})[label] = value
    labels = next(iter(columns.values()), {})
    rows = [[label, *(column.get(label, 0) for column in columns.values())] for label in labels]
    return [["class", *columns], *rows]


def overall_rows(scores: dict[str, Any], parts: Sequence[str]) -> list[list[Any]]:
    """A header, then a row for each overall score, with its interval in the last of `parts`."""
    columns = [overall(scores, f"{part}/") for part in parts] or [overall(scores, "")]
    last = columns[-1]
    has_intervals = any(name.endswith("_ci_low") for name in last)
    rows: list[list[Any]] = [["score", *(parts or ["value"]), "95% interval"]]
    for name in last:
        values = [column.get(name) for column in columns]
        is_nothing_unexpected = name.startswith("unexpected") and not any(values)
        if "_ci_" in name or is_nothing_unexpected:
            continue
        low, high = last.get(f"{name}_ci_low"), last.get(f"{name}_ci_high")
        rows.append([name, *values, "" if low is None else f"{low:.3f} to {high:.3f}"])
    return rows if has_intervals else [row[:-1] for row in rows]


def summary(scores: dict[str, Any], parts: Sequence[str] = ()) -> str:
    """Each class in the last of `parts`, then the overall scores of them all."""
    classes = class_rows(scores, f"{parts[-1]}/" if parts else "")
    classes[0][0] = " ".join([*parts[-1:], "class"])
    return "\n\n".join(table(rows) for rows in (classes, overall_rows(scores, parts)) if len(rows) > 1)
