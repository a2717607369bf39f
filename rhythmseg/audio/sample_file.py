"""Samples on disk, in pages that each end in a checksum. Reading checks only the pages that it reads."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from rhythmseg.audio.sealed import CHECKSUM_BYTES, checksum
from rhythmseg.files import atomic

PAGE_SAMPLES = 2**13
PAGE = np.dtype([("samples", np.float32, PAGE_SAMPLES), ("checksum", np.uint8, CHECKSUM_BYTES)])


def write(path: Path, blocks: Iterable[np.ndarray], key: str) -> int:
    """Returns the number of samples. The last page is filled up with zeros."""
    length = 0
    with atomic(path, is_sealed=True) as file:
        for number, samples in enumerate(_in_pages(blocks)):
            length += len(samples)
            if len(samples) < PAGE_SAMPLES:
                samples = np.pad(samples, (0, PAGE_SAMPLES - len(samples)))
            file.write(samples.data)
            file.write(checksum(samples.data, f"{key} {number}"))
    return length


def read(path: Path, first: int, count: int, key: str) -> np.ndarray | None:
    """None if the samples are missing or damaged. A memory map would make the process grow with the corpus."""
    first_page, skipped = divmod(first, PAGE_SAMPLES)
    page_count = math.ceil((skipped + count) / PAGE_SAMPLES)
    try:
        pages = np.fromfile(path, PAGE, page_count, offset=first_page * PAGE.itemsize)
    except (OSError, ValueError):
        return None
    if len(pages) < page_count:
        return None
    for number, (samples, stored_checksum) in enumerate(zip(pages["samples"], pages["checksum"]), first_page):
        if checksum(samples.data, f"{key} {number}") != stored_checksum.tobytes():
            return None
    return pages["samples"].ravel()[skipped : skipped + count]


def has_length(path: Path, length: int) -> bool:
    return path.is_file() and path.stat().st_size == math.ceil(length / PAGE_SAMPLES) * PAGE.itemsize


def _in_pages(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    waiting = np.zeros(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= PAGE_SAMPLES:
            yield waiting[:PAGE_SAMPLES]
            waiting = waiting[PAGE_SAMPLES:]
    if len(waiting):
        yield waiting
