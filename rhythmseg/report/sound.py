"""The sound of a recording's report: inside the page, or in a file that browsers can play from any exact time."""

import base64
import hashlib
import io
import os
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import av

from rhythmseg.audio.stream import ANY_TAGS, OPTIONS, AudioFile
from rhythmseg.errors import InputError
from rhythmseg.files import atomic, composed
from rhythmseg.progress import progress

LONGEST_EMBEDDED = 3600  # Seconds, which come to about 20 MB.
OPUS_RATE, OPUS_BITS = 24_000, 32_000
MARK = "The sound of a rhythmseg report"
SAMPLED_BYTES = 2**20
# A browser plays some other formats not at all, and seeks in MP3 by an estimate that can be seconds off.
EXACT_CODECS = {
    ".wav": {"pcm_s16le", "pcm_s24le", "pcm_f32le"},
    ".flac": {"flac"},
    ".m4a": {"aac"},
    ".opus": {"opus"},
}
MOST_CHANNELS = 2


def file_to_link(audio: AudioFile, page: Path, choice: str) -> Path | None:
    """The recording itself, or the place for a copy beside the page. None if the sound is to be embedded."""
    if choice == "embed" or (choice == "auto" and audio.duration <= LONGEST_EMBEDDED):
        return None
    if _plays_exactly(audio):
        return audio.path
    copy = page.with_suffix(".sound.webm")
    if copy.exists():
        with copy.open("rb") as file:
            if MARK.encode() not in file.read(1000):
                raise InputError("is not a report's sound, and is never replaced. Choose another --output.", copy)
    return copy


def for_page(audio: AudioFile, page: Path, linked: Path | None) -> dict[str, Any]:
    """Writes the copy, if one is to be linked."""
    if linked is None:
        packed = io.BytesIO()
        _write_opus(audio, packed)
        return {"embedded": base64.b64encode(packed.getvalue()).decode(), "link": None}
    if linked != audio.path:
        with atomic(linked) as file:
            _write_opus(audio, file)
    address = quote(os.fsencode(Path(os.path.relpath(linked, page.parent)).as_posix()))
    return {"embedded": "", "link": {"address": address, "name": composed(linked.name), **_identity(linked)}}


def _plays_exactly(audio: AudioFile) -> bool:
    with av.open(str(audio.path.absolute()), options=OPTIONS, **ANY_TAGS) as container:
        codec = container.streams.audio[0].codec_context
        is_exact = codec.codec.canonical_name in EXACT_CODECS.get(audio.path.suffix.lower(), ())
        return is_exact and codec.channels <= MOST_CHANNELS and not audio.delay


def _identity(path: Path) -> dict[str, Any]:
    """By this the page knows the file, if it has to ask for it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        first = file.seek(max(0, (size - SAMPLED_BYTES) // 2))
        sample = file.read(SAMPLED_BYTES)
    return {"size": size, "sampled": [first, first + len(sample)], "sha256": hashlib.sha256(sample).hexdigest()}


def _write_opus(audio: AudioFile, file: IO[bytes]) -> None:
    with av.open(file, "w", "webm") as container:
        container.metadata["title"] = MARK
        options = {"compression_level": "3", "frame_duration": "60"}
        stream: Any = container.add_stream("libopus", OPUS_RATE, options, layout="mono", bit_rate=OPUS_BITS)
        for block in progress(audio.blocks(OPUS_RATE), "Packing the sound", unit="block"):
            if len(block):
                frame = av.AudioFrame.from_ndarray(block[None], "flt", "mono")
                frame.sample_rate = OPUS_RATE
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
