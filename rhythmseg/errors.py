"""Mistakes that the user can put right."""

import difflib
import errno
from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """Something wrong with a file or a setting. The command line shows it without a traceback."""

    def __init__(self, message: str, file: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(located(message, file, line))
        self.message, self.file, self.line = message, file, line
        self.others: list[InputError] = []  # Further mistakes in the same file, which `check` lists too.


def located(message: str, file: Path | str | None, line: int | None) -> str:
    if file is None:
        return message
    return f"{file}, line {line}: {message}" if line else f"{file}: {message}"


def explained(error: Exception) -> str:
    """The system's own words name no remedy."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        cause = f"cannot be written, because the disk is full ({error.strerror})"
        remedy = "Free some space and repeat the command; with its run_dir, a run resumes from its last checkpoint."
        return f"{error.filename or 'a file'} {cause}. {remedy}"
    return located(f"{error.strerror}.", error.filename, None)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest choice, or with all of them if none is near."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."


def some(names: Iterable[object], most: int = 5) -> str:
    """A list short enough for a message."""
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
