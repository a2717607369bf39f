"""What a media file says about its own length and start, so that it is never read short or shifted in silence."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

# From the bit rate or the last packet, as for an MP3 with no length header.
LENGTH_IS_GUESSED = ("aac", "ac3", "eac3", "amr", "mpeg", "mpegts", "avi", "asf")
ID3_HEADER = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", re.DOTALL)
ID3_HEADER_BYTES = 10
MP3_LENGTH_HEADER = re.compile(rb"(?:Xing|Info)\0\0\0[\3\7\x0b\x0f].{4}(.{4})", re.DOTALL)
MP3_END_TAGS = (b"TAG", b"APETAGEX", b"LYRICSBEGIN")


def stated_duration(path: Path, container: Any) -> float | None:
    stream, name = container.streams.audio[0], container.format.name
    if name in LENGTH_IS_GUESSED:
        return None
    if name == "mp3" and (not stream.start_time or _mp3_outgrew_its_header(path)):
        return None
    if stream.duration:
        return float(stream.duration * stream.time_base)
    if "DURATION" in stream.metadata:  # Matroska gives the time at which the track ends.
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return hours * 3600 + minutes * 60 + seconds - _start(stream)
    return None


def _mp3_outgrew_its_header(path: Path) -> bool:
    """Where MP3 files were joined end to end, the header tells only of the first, and FFmpeg guesses the length."""
    with path.open("rb") as file:
        tag = ID3_HEADER.match(file.read(ID3_HEADER_BYTES))
        start = file.seek(_tag_end(tag) if tag else 0)
        header = MP3_LENGTH_HEADER.search(file.read(256))
    return header is not None and path.stat().st_size - start > int.from_bytes(header[1], "big") * 17 / 16


def without_mp3_tags(packets: Iterable[Any]) -> Iterator[Any]:
    """Joined MP3 files have tags in the middle, which players skip. A tag with a picture spans many packets."""
    tag_bytes_left = 0
    for packet in packets:
        data = bytes(packet)
        if data and tag_bytes_left > 0:
            tag_bytes_left -= len(data)
        elif data.startswith((b"ID3", *MP3_END_TAGS)):
            tag = ID3_HEADER.search(data)
            tag_bytes_left = _tag_end(tag) - len(data) if tag else 0
        else:
            yield packet


def _tag_end(header: re.Match[bytes]) -> int:
    size = 0
    for byte in header[1]:
        size = size * 128 + byte
    return header.end() + size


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
