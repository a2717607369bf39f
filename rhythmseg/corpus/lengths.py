"""The lengths of recordings, for commands that need no sound."""

from pathlib import Path

from rhythmseg.audio.cache import cached
from rhythmseg.audio.stream import AudioFile


def duration_of(sound: Path) -> float:
    """As the file states it. Only a file that states none is decoded."""
    audio = AudioFile(sound)
    if audio.stated_duration:
        return audio.stated_duration + audio.delay
    return cached(sound, None).duration
