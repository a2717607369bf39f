"""What a round works on: every recording of the folder, with only what a person has said about it."""

from dataclasses import replace
from pathlib import Path

from rhythmseg.audio.cache import cached
from rhythmseg.corpus import Corpus, Recording, checked, checks, index
from rhythmseg.errors import InputError, explained
from rhythmseg.files import find_files
from rhythmseg.progress import warn
from rhythmseg.review.ordering import HELD_OUT
from rhythmseg.review.workspace import Workspace


def read_recordings(root: Path, kind: str, tier: str | None, encoding: str | None) -> list[Recording]:
    """As the page has them, but unlabelled ones too get their split and their stretch from recordings.csv."""
    recordings = list(Workspace(root, kind, tier, encoding).recordings.values())
    index.apply_index(Corpus(root.absolute(), recordings=recordings), find_files(root.absolute()), encoding)
    return recordings


def to_learn_from(recordings: list[Recording], root: Path) -> list[Recording]:
    """All but those that are set aside to score a model."""
    usable = [recording for recording in recordings if recording.split not in HELD_OUT]
    if any(recording.segments for recording in usable):
        return usable
    if any(recording.segments for recording in recordings):
        cause = "has labels only in recordings of the splits val and test, from which nothing is learnt."
        raise InputError(f"{cause} Mark an example in another recording, or change {index.NAME}.", root)
    raise InputError("has no labels yet. Mark an example first.", root)


def decoded(recording: Recording, sample_rate: int) -> Recording | None:
    """A copy with its sound, or None if that cannot be read. Labels that do not fit the sound are an error."""
    assert recording.audio_file
    try:
        audio = cached(recording.audio_file, sample_rate)
    except (InputError, FileNotFoundError, PermissionError) as error:
        warn(f"{explained(error)} Nothing is learnt from it.")
        return None
    recording = replace(recording, decoded=audio)
    checks.fit_labels_to_length(recording, audio.duration)
    checked.fit_to_length(recording, recording.audio.duration, checks.SLACK_SECONDS)
    return recording
