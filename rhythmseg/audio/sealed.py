"""Cache files that carry a checksum, so that one with any damage reads as missing."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from rhythmseg.files import as_json, atomic

CHECKSUM_BYTES = 8


def checksum(data: Any, key: str) -> bytes:
    """`key` says what the data is, so that whole data in the wrong place does not pass."""
    return xxhash.xxh3_64_digest(data, seed=xxhash.xxh3_64_intdigest(key.encode()))


def write_arrays(path: Path, arrays: Sequence[np.ndarray], key: str) -> None:
    archive = io.BytesIO()
    np.savez(archive, *arrays)
    with atomic(path, is_sealed=True) as file:
        file.write(archive.getbuffer())
        file.write(checksum(archive.getbuffer(), key))


def read_arrays(path: Path, key: str) -> list[np.ndarray] | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    archive, stored_checksum = data[:-CHECKSUM_BYTES], data[-CHECKSUM_BYTES:]
    if checksum(archive, key) != stored_checksum:
        return None
    return list(np.load(io.BytesIO(archive)).values())


def write_json(path: Path, values: dict[str, Any], key: str) -> None:
    with atomic(path, is_sealed=True) as file:
        file.write(as_json(_with_checksum(values, key)).encode())


def read_json(path: Path, key: str) -> dict[str, Any] | None:
    try:
        stored = json.loads(path.read_bytes())
        values = {name: stored[name] for name in stored if name != "checksum"}
        return values if stored == _with_checksum(values, key) else None
    except (OSError, ValueError, TypeError, IndexError):
        return None


def _with_checksum(values: dict[str, Any], key: str) -> dict[str, Any]:
    return values | {"checksum": checksum(as_json(values).encode(), key).hex()}
