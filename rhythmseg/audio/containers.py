"""What a media file says about its own length, so that one that is cut off is never read short in silence."""

import os
from pathlib import Path
from typing import IO, Any

LENGTH_IS_GUESSED = ("aac", "mpeg", "avi", "asf")  # From the bit rate, as for an MP3 with no length header.


def stated_duration(container: Any) -> float | None:
    stream, name = container.streams.audio[0], container.format.name
    if name in LENGTH_IS_GUESSED or (name == "mp3" and not stream.start_time):
        return None
    if stream.duration:
        return float(stream.duration * stream.time_base)
    if "DURATION" in stream.metadata:  # Matroska gives the time at which the track ends.
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return hours * 3600 + minutes * 60 + seconds - _start(stream)
    return None


def sound_delay(container: Any) -> float:
    """Seconds of a video before its sound starts. Labels count from the start of the picture."""
    pictures = [stream for stream in container.streams.video if stream.start_time is not None and stream.average_rate]
    return max(0.0, _start(container.streams.audio[0]) - _start(pictures[0])) if pictures else 0.0


def _start(stream: Any) -> float:
    return float((stream.start_time or 0) * stream.time_base)


def lacks_its_end(path: Path, container: Any) -> bool:
    """FFmpeg takes the length of these formats from what is left of the file, so we look for ourselves."""
    check = {"wav": _wav, "w64": _wave64, "caf": _caf, "ogg": _ogg}.get(container.format.name)
    with path.open("rb") as file:
        return check(file, path.stat().st_size) if check else False


def _wav(file: IO[bytes], size: int) -> bool:
    file.seek(12)
    while len(header := file.read(8)) == 8:
        length = int.from_bytes(header[4:], "little")
        if header.startswith(b"data"):
            is_placeholder = 0x7FFFF000 <= length <= 0x80000000 or length >= 0xFFFFF000  # From a pipe, or RF64.
            return size - file.tell() < length and not is_placeholder
        file.seek(length + length % 2, os.SEEK_CUR)
    return False


def _wave64(file: IO[bytes], size: int) -> bool:
    return size < int.from_bytes(file.read(24)[16:], "little", signed=True)


def _caf(file: IO[bytes], size: int) -> bool:
    file.seek(8)
    while len(header := file.read(12)) == 12 and (length := int.from_bytes(header[4:], "big", signed=True)) >= 0:
        if header.startswith(b"data"):
            return size - file.tell() < length
        file.seek(length, os.SEEK_CUR)
    return False


def _ogg(file: IO[bytes], size: int) -> bool:
    file.seek(max(0, size - 2**16))
    page = file.read().rpartition(b"OggS\0")[2]
    if len(page) < 22:
        return True
    is_last, table = page[0] & 4, page[22 : 22 + page[21]]
    return not is_last or len(page) < 22 + page[21] + sum(table)
