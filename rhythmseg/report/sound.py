"""The sound of a recording's report: inside the page, or in a file that browsers can play from any exact time."""

import base64
import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import av
import numpy as np
import soxr

from rhythmseg.audio.stream import ANY_TAGS, OPTIONS, AudioFile
from rhythmseg.errors import InputError
from rhythmseg.files import atomic, composed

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


class PageSound:
    """Packs a recording's sound while it passes by, so that it need not be decoded once more.

    Args:
        audio: The recording.
        linked: What `file_to_link` gave.
    """

    def __init__(self, audio: AudioFile, linked: Path | None) -> None:
        self.audio = audio
        self.linked = linked
        self.embedded = io.BytesIO()

    def passing(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The blocks have the recording's own rate. This writes the copy, if one is to be linked."""
        if self.linked is None:
            yield from _writing_opus(blocks, self.audio.sample_rate, self.embedded)
        elif self.linked == self.audio.path:
            yield from blocks
        else:
            with atomic(self.linked) as file:
                yield from _writing_opus(blocks, self.audio.sample_rate, file)

    def for_page(self, page: Path) -> dict[str, Any]:
        if self.linked is None:
            return {"embedded": base64.b64encode(self.embedded.getvalue()).decode(), "link": None}
        address = quote(os.fsencode(Path(os.path.relpath(self.linked, page.parent)).as_posix()))
        link = {"address": address, "name": composed(self.linked.name), **_identity(self.linked)}
        return {"embedded": "", "link": link}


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


def _writing_opus(blocks: Iterable[np.ndarray], sample_rate: int, file: IO[bytes]) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(sample_rate, OPUS_RATE, 1)
    with av.open(file, "w", "webm") as container:
        container.metadata["title"] = MARK
        options = {"compression_level": "3", "frame_duration": "60"}
        stream: Any = container.add_stream("libopus", OPUS_RATE, options, layout="mono", bit_rate=OPUS_BITS)
        for block in blocks:
            container.mux(_encoded(stream, resampler.resample_chunk(block)))
            yield block
        container.mux(_encoded(stream, resampler.resample_chunk(np.zeros(0, np.float32), last=True)))
        container.mux(stream.encode(None))


def _encoded(stream: Any, samples: np.ndarray) -> list[av.Packet]:
    if not len(samples):
        return []
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate = OPUS_RATE
    return stream.encode(frame)
