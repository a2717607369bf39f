"""Twins: recordings of a corpus that hold the same sound, whatever their codec, rate, gain or trim."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from rhythmseg.audio.cache import CachedAudio
from rhythmseg.audio.fingerprint import Fingerprint
from rhythmseg.audio.recognition import SoundIndex
from rhythmseg.corpus.recording import Corpus, Recording

TOUCHING_SECONDS = 0.5  # Stretches that overlap by no more than this only touch.


_fingerprint = lru_cache(maxsize=1)(CachedAudio.fingerprint)  # The clips of one recording come one after another.


def sound_between(audio: CachedAudio, start: float, end: float) -> Fingerprint:
    return _fingerprint(audio).between(start, min(end, audio.duration))


def annotated_sound(recording: Recording) -> Fingerprint:
    """Only the annotated stretch is learnt or scored, so only that can leak."""
    return sound_between(recording.audio, recording.start, recording.end)


def overlaps(recording: Recording, start: float, end: float) -> bool:
    """Whether the annotated stretch shares time with another stretch of the same samples."""
    shared = min(recording.end, end) - max(recording.start, start)
    return shared > min(TOUCHING_SECONDS, recording.seconds / 2)


def twin_names(corpus: Corpus) -> list[tuple[str, str]]:
    """Pairs of names, in the order of the corpus. They are found once, before any recording is cut into clips."""
    if corpus.twins is None:
        recordings = [recording for recording in corpus.recordings if recording.decoded]
        corpus.twins = [(recordings[first].name, recordings[second].name) for first, second in _pairs(recordings)]
    return corpus.twins


def joined(keys: dict[str, str], pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """`keys` gives the group of each recording's name. Groups that share twins become one, under one of their keys."""
    parents = {key: key for key in keys.values()}

    def root(key: str) -> str:
        while parents[key] != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for first, second in pairs:
        if first in keys and second in keys:
            parents[root(keys[second])] = root(keys[first])
    return {name: root(key) for name, key in keys.items()}


def families(corpus: Corpus) -> list[list[Recording]]:
    """Each recording with its twins and with theirs. Most families have one member."""
    recordings = [recording for recording in corpus.recordings if recording.decoded]
    keys = joined({recording.name: recording.name for recording in recordings}, twin_names(corpus))
    members: dict[str, list[Recording]] = {}
    for recording in recordings:
        members.setdefault(keys[recording.name], []).append(recording)
    return list(members.values())


def _pairs(recordings: Sequence[Recording]) -> list[tuple[int, int]]:
    pairs = set()
    with_digest: dict[str, list[int]] = defaultdict(list)
    index = SoundIndex([annotated_sound(recording).sketch() for recording in recordings])
    for number, recording in enumerate(recordings):
        twins = index.twins_of(annotated_sound(recording), itself=number)
        # Equal samples are twins even where they are too short or too plain to have a fingerprint.
        for earlier in with_digest[recording.audio.digest]:
            if overlaps(recording, recordings[earlier].start, recordings[earlier].end):
                twins.add(earlier)
                break
        with_digest[recording.audio.digest].append(number)
        pairs |= {(min(number, twin), max(number, twin)) for twin in twins}
    return sorted(pairs)
