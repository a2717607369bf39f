"""Scores as tables, in Markdown."""

from collections.abc import Sequence
from typing import Any

from tabulate import tabulate


def table(rows: Sequence[Sequence[Any]]) -> str:
    """The first row is the header."""
    cells = [[_cell(value) for value in row] for row in rows]
    return tabulate(cells, headers="firstrow", tablefmt="github", disable_numparse=True)


def _cell(value: Any) -> str:
    if isinstance(value, str):  # Labels are users' text, and must not steer a terminal or split a row.
        return "".join(letter if letter.isprintable() else " " for letter in value).replace("|", "\\|")
    return "absent" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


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
    return [["class", *columns], *([label, *(column.get(label, 0) for column in columns.values())] for label in labels)]


def summary(scores: dict[str, Any], parts: Sequence[str] = ()) -> str:
    """Each class in the last of `parts`, then the overall scores of them all."""
    prefixes = [f"{part}/" for part in parts] or [""]
    columns = [overall(scores, prefix) for prefix in prefixes]
    names = [
        name for name in columns[-1] if not name.startswith("unexpected") or any(each.get(name) for each in columns)
    ]
    totals: list[list[Any]] = [
        ["score", *(parts or ["value"])],
        *([name, *(column.get(name) for column in columns)] for name in names),
    ]
    classes = class_rows(scores, prefixes[-1])
    classes[0][0] = " ".join([*parts[-1:], "class"])
    return f"{table(classes)}\n\n{table(totals)}"
