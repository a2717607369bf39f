"""Whether a model has already met a recording, or a copy of it, in another role."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rhythmseg.audio.cache import CachedAudio, cached
from rhythmseg.audio.fingerprint import Fingerprint, Sketch
from rhythmseg.audio.recognition import SoundIndex
from rhythmseg.audio.stream import MISSING_SECONDS, SUFFIXES, AudioFile
from rhythmseg.corpus.recording import Recording
from rhythmseg.corpus.twins import annotated_sound, overlaps, sound_between
from rhythmseg.detector.history import History, KnownRecording, likeness
from rhythmseg.errors import InputError, some
from rhythmseg.files import composed, find_files
from rhythmseg.progress import progress, warn


def refuse_seen(history: History, recordings: Sequence[Recording], part: str, remedy: str) -> None:
    """`recordings` are about to play the role `part`."""
    elsewhere = [known for known in history.recordings if known.split != part]
    index = _index(elsewhere)
    by_digest, by_likeness = defaultdict(list), defaultdict(list)
    for known in elsewhere:
        by_digest[known.digest].append(known)
        by_likeness[known.likeness].append(known)
    own = {(known.digest, known.start, known.end) for known in history.own_recordings if known.split == part}

    seen = []
    for recording in recordings:
        audio = recording.audio
        is_own = (audio.digest, recording.start, recording.end) in own
        same = [known for known in by_digest[audio.digest] if _is_same_stretch(recording, known)]

        twins = [elsewhere[number] for number in index.twins_of(annotated_sound(recording))]
        twins = [known for known in twins if known.digest != audio.digest]
        if is_own and recording.is_clip and recording.seconds < audio.duration:
            # `random_clips` kept twins together as whole recordings. Two short clips may sound alike by chance.
            twins = [known for known in twins if not known.is_own]

        # Numbered clips of one length are too common for their names to count.
        namesakes = [] if recording.is_clip else by_likeness[likeness(recording)]
        namesakes = [known for known in namesakes if _is_same_stretch(recording, known)]
        if is_own:  # In the model's own corpus, their sound has the last word.
            namesakes = [known for known in namesakes if not (known.is_own and known.fingerprint)]

        seen += [f"{recording.name} ({known.split})" for known in same + twins + namesakes]
    if seen:
        cause = f"the model has met {some(dict.fromkeys(seen))}, or a copy, in that other split"
        raise InputError(f"{cause}, so using them for {part} would flatter it. {remedy}")


def splits_that_held(history: History, file: AudioFile, fingerprint: Fingerprint) -> set[str]:
    """The splits in which the model met this sound, or a part or a copy of it."""
    twins = [history.recordings[number] for number in _index(history.recordings).twins_of(fingerprint)]
    same = [known for known in history.recordings if known.digest == file.digest]
    return {known.split for known in same + twins}


def recover_fingerprints(history: History, root: str | None, at_hand: Iterable[Recording]) -> None:
    """Models of format 1 and 2 hold none. Take them from the audio that is at hand, or still in the corpus `root`."""
    lacking = [known for known in history.recordings if not known.fingerprint]
    if not lacking:
        return
    sounds = {recording.audio.digest: recording.audio for recording in at_hand}
    if root:
        names = {known.file for known in lacking if known.digest not in sounds}
        sounds |= {audio.digest: audio for audio in _sounds_named(names, Path(root).expanduser())}
    for number, known in enumerate(history.recordings):
        if not known.fingerprint and known.digest in sounds:
            sketch = sound_between(sounds[known.digest], known.start, known.end).sketch()
            history.recordings[number] = replace(known, fingerprint=sketch.as_text())
    lost = {known.file: None for known in history.recordings if not known.fingerprint and known.split != "test"}
    if lost and root:
        cause = f"the model holds no fingerprint of {some(lost)}, and they are no longer in {root}"
        warn(f"{cause}. A copy of them that has another name and another codec would not be recognised.")


def _sounds_named(names: set[str], root: Path) -> list[CachedAudio]:
    if not names or not root.is_dir():
        return []
    files = [path for path in find_files(root, SUFFIXES) if composed(path.relative_to(root).as_posix()) in names]
    sounds = []
    for path in progress(files, "Reading the model's corpus", unit="file"):
        try:
            sounds.append(cached(path, None))
        except (InputError, OSError):
            continue  # The warning names it.
    return sounds


def _index(recordings: Sequence[KnownRecording]) -> SoundIndex:
    return SoundIndex([Sketch.from_text(known.fingerprint) for known in recordings])


def _is_same_stretch(recording: Recording, known: KnownRecording) -> bool:
    is_as_long = abs(recording.audio.duration - known.duration) < MISSING_SECONDS
    return is_as_long and overlaps(recording, known.start, known.end)
