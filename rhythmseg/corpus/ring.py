"""Wagner's Ring: the published leitmotif instances, with whichever performances the user owns."""

import re
from dataclasses import replace
from pathlib import Path

from rhythmseg import annotations
from rhythmseg.audio import stream
from rhythmseg.corpus.folder import as_recording
from rhythmseg.corpus.recording import Corpus, Recording
from rhythmseg.errors import InputError
from rhythmseg.files import composed, name_key
from rhythmseg.progress import log

CONDUCTORS = {
    **{"Ba": "barenboim", "Bh": "b(?:ö|oe|o)hm", "Bo": "boulez", "Fu": "furtw", "Ha": "haitink", "Ja": "janowski"},
    **{"Ka": "karajan", "Ke": "keilberth", "Kr": "krau(?:ss|s)", "Le": "levine", "Ne": "neuhold", "Sa": "sawallisch"},
    **{"So": "solti", "Sw": "swarow", "Th": "thielemann", "We": "weigle"},
}
# The first name counts: KeilberthFurtw1952 is Keilberth's.
VERSION = re.compile("|".join(f"(?P<{code}>{name}|\\bp-{code.lower()}\\b)" for code, name in CONDUCTORS.items()))
ACT = re.compile(r"(?:^|wwv0?86)(a|[bc]-[1-3]|d-[0-3])(?:_|$|\.)")
PAPER_TRAIN = ["Bo", "Bh", "Fu", "Ja", "Ke", "Kr", "Le", "Ne", "Sa", "Th"]
PAPER_HELD_OUT = {"Ka": "val", "Sw": "val", "We": "test"}
HELD_OUT_ACTS = {"D-1": "val", "D-3": "val", "B-2": "test", "C-3": "test"}


def instance_files(files: list[Path]) -> list[Path]:
    files = [path for path in files if path.suffix.lower() == ".csv"]
    files = [path for path in files if "instances" in map(str.lower, path.absolute().parts[-3:-1])]
    return [path for path in files if identify(path.absolute())]


def identify(path: Path) -> tuple[str, str] | None:
    """Version and act: `P-Ka/B-2.csv`, `Wagner_RingKarajan_…/B-2.csv` or `Wagner_WWV086B-2_Karajan1966.wav`."""
    name = name_key(path.name)
    folder = name_key(path.parent.name).replace("p-bö", "p-bh")
    version = VERSION.search(name) or VERSION.search(folder)
    act = ACT.search(name)
    return (str(version.lastgroup), act[1].upper()) if version and act else None


def find_recordings(corpus: Corpus, instances: list[Path], files: list[Path], encoding: str | None) -> None:
    recordings: dict[tuple[str, str] | None, Recording] = {}
    for path in instances:
        version, act = identity = identify(path.absolute()) or ("", "")
        try:
            if identity in recordings:
                raise InputError(f"and {recordings[identity].labels_file} are the same act. Keep one.", path)
            annotation = annotations.read(path, encoding=encoding)[0]
            recording = as_recording(corpus, f"P-{version}/{act}", None, path, annotation)
            recordings[identity] = replace(recording, performer=version, piece=act)
        except InputError as error:
            corpus.fail(error)
    for path in (path for path in files if path.suffix.lower() in stream.SUFFIXES):
        corpus.has_audio = True
        if identify(path) not in recordings:
            corpus.warn("is left out: it is not named like an annotated act (Wagner_WWV086B-1_Krauss1953.wav).", path)
            continue
        recording = recordings[identify(path)]
        if recording.audio_file:
            corpus.fail(InputError(f"and {recording.audio_file} are the same act. Keep one.", path))
        else:
            recording.audio_file, recording.name = path, composed(path.relative_to(corpus.root).as_posix())
    corpus.recordings = list(recordings.values())


def version_split(owned: set[str]) -> dict[str, str]:
    """The paper's split, as far as the owned versions allow."""
    if owned >= {*PAPER_TRAIN, *PAPER_HELD_OUT}:
        log.info("Using the paper's version split, which has no place for Ba, Ha and So.")
        return dict.fromkeys(PAPER_TRAIN, "train") | PAPER_HELD_OUT
    if len(owned) < 3:
        raise InputError(
            f"a version split needs three versions, and there are {len(owned)}. Add more, or set data.split=act."
        )
    others = sorted(owned, reverse=True)
    test = next(version for version in ["We", "Kr", *others] if version in owned)
    val = next(version for version in ["Ka", "Sw", "Fu", *others] if version in owned - {test})
    log.info(f"Without all of the paper's versions: validating on {val}, testing on {test}, training on the rest.")
    return dict.fromkeys(owned, "train") | {val: "val", test: "test"}


def act_split(owned: set[str]) -> dict[str, str] | None:
    """None if the owned acts cannot fill the three splits in this way."""
    split = {act: HELD_OUT_ACTS.get(act, "train") for act in owned}
    return split if len(set(split.values())) == 3 else None
