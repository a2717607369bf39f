"""A finished run, as `compare` sees it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rhythmseg.config import parse_fold
from rhythmseg.runs.claiming import INCIDENTAL_KEYS
from rhythmseg.runs.folder import FACTS, Run


@dataclass(frozen=True)
class Result:
    """The contents of a run's folder.

    Args:
        folder: Where it lies.
        config: Its settings, by their dotted keys.
        facts: Those of run.json.
        metrics: Its scores.
    """

    folder: Path
    config: dict[str, Any]
    facts: dict[str, Any]
    metrics: dict[str, Any]

    @staticmethod
    def of(run: Run) -> "Result":
        return Result(run.folder, run.settings, run.read(FACTS), run.metrics)

    @property
    def folds(self) -> int | None:
        """How many the corpus was dealt into."""
        return parse_fold(self.config["data.fold"])[1] if self.config["data.fold"] else None

    @property
    def recipe(self) -> dict[str, str]:
        """All that the repeats of one experiment share."""
        settings = self.config | {"data.fold": self.folds}
        settings |= {f"{role} code": checksum[:6] for role, checksum in self.facts.get("own_code", {}).items()}
        settings["callback objects"] = self.facts.get("callback_objects", [])
        if self.facts.get("own_code"):  # A class can be made to differ by what lies outside its code.
            settings["parameters"] = self.metrics["parameters"]
        return {key: str(value) for key, value in settings.items() if not key.startswith((*INCIDENTAL_KEYS, "seed"))}

    @property
    def experiment(self) -> tuple:
        """Equal for runs that differ only in seed or fold. Only folds may split the same data in different ways."""
        data = self.data_hash("all") if self.folds else tuple(sorted(self.facts["data"].items()))
        return tuple(sorted(self.recipe.items())), data

    def data_hash(self, part: str) -> str | None:
        return self.facts["data"].get(part)
