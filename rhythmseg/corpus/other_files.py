"""The files of a folder that give neither sound nor labels. None that might matter is passed over in silence."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.audio import stream
from rhythmseg.corpus import index
from rhythmseg.corpus.names import Sounds
from rhythmseg.errors import some

# Pictures, prose, programs, and the waveform caches of audio editors.
HARMLESS_SUFFIXES = {
    *("", ".md", ".rst", ".pdf", ".html", ".jpg", ".jpeg", ".png", ".gif", ".svg", ".py", ".ipynb", ".sh"),
    *(".ini", ".db", ".log", ".m3u", ".m3u8", ".md5", ".asd", ".pkf", ".reapeaks", ".sfk", ".pfsx"),
}
NOTES = re.compile(r"(readme|licen[cs]e|copying|citation|changelog|credits)\b.*", re.IGNORECASE)
BYTES_TO_SAMPLE = 10_000


def passed_over(files: Iterable[Path]) -> list[str]:
    """A sentence for each ending that is not known. It might be audio, video or labels."""
    known = {*stream.SUFFIXES, *annotations.SUFFIXES, *HARMLESS_SUFFIXES}
    by_suffix = defaultdict(list)
    for path in files:
        if path.suffix.lower() not in known and not NOTES.match(path.name):
            by_suffix[path.suffix.lower()].append(path.name)
    return [
        f"passed over {some(names)}. If {suffix} files are audio, video or labels, save them as WAV or CSV."
        for suffix, names in by_suffix.items()
    ]


def could_be_annotation(path: Path, sounds: Sounds) -> bool:
    """Whether or not we can read it."""
    suffix = path.suffix.lower()
    if suffix in stream.SUFFIXES or suffix in HARMLESS_SUFFIXES or path.name.lower() == index.NAME:
        return False
    if sounds.files(sounds.stem_for(path)):
        return True
    if NOTES.match(path.name) or not path.is_file():
        return False
    if suffix != ".txt":
        return True
    with path.open("rb") as file:
        sample = file.read(BYTES_TO_SAMPLE).replace(b"\0", b"")
    # Prose has no time that stands apart from words: at the start of a line, between separators, or as 1:23.
    return bool(re.search(rb"(?m)^\s*\d|[\t,;|]\d|\d[:.]\d", sample))
