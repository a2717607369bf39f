"""Sharing an archive among jobs, and telling which of its results are done."""

import re
from dataclasses import astuple, dataclass
from pathlib import Path

import xxhash

from rhythmseg.detector.base import Detector
from rhythmseg.errors import InputError
from rhythmseg.files import name_key


@dataclass(frozen=True)
class Part:
    """One job's share of the recordings.

    Args:
        number: Counted from 1.
        count: How many jobs there are.
    """

    number: int
    count: int

    @staticmethod
    def parse(text: str) -> "Part":
        match = re.fullmatch(r"(\d+)/(\d+)", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--part {text} is not a part. Write 2/8 for the second of eight.")
        return Part(int(match[1]), int(match[2]))

    def holds(self, name: Path) -> bool:
        """The name alone decides, so jobs agree even if the archive grows between their starts."""
        return xxhash.xxh3_64_intdigest(name_key(name.as_posix()).encode()) % self.count == self.number - 1


def recipe(detector: Detector, *options: object) -> str:
    """Equal for two commands only if they make the same segments of the same audio."""
    thresholds = [values.tolist() for values in astuple(detector.thresholds)]
    return repr([detector.checksum(), detector.labels, thresholds, *options])


def stamp(audio: Path) -> str:
    """It changes with the file. A digest would have to read the whole archive in order to skip it."""
    status = audio.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
