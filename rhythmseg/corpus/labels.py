"""Label presets, and the grouping of a corpus's labels into classes."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from rhythmseg.errors import InputError, suggestion
from rhythmseg.files import name_key

JANGDAN_SPELLINGS = {
    "Aniri": "아니리",
    "AniriChangzo": "AniriChangjo Changjo Changzo Doseop 창조 도섭",
    "Jajinmori": "Chajinmori 자진모리 DQ0404",
    "Jinyangjo": "Jinyang Chinyangjo 진양조 진양 DQ0603",
    "Jungjungmori": "Chungjungmori Joongjoongmori 중중모리 DQ0403",
    "Jungmori": "Chungmori Joongmori 중모리 QN1202",
    "Others": "Background Dockseoseong Eonmori Eotmori Eotjungmori Hwimori Semachi Sichang Jajinzungzungmori "
    "Danjungmari Pyungzungmori 독서성 엇모리 엇중모리 휘모리 세마치 시창 자진중중모리 단중모리 평중모리 "
    "DQ0601 QN0401 EN1001 QN0601",
}
JANGDAN = {
    spelling.casefold(): name for name, others in JANGDAN_SPELLINGS.items() for spelling in [name, *others.split()]
}
RING13 = [
    *("Nibelungen", "Ring", "Nibelungenhass", "Ritt", "Waldweben", "Waberlohe", "Horn"),
    *("Schwert", "Walhall-b", "Feuerzauber", "Unmuth", "Siegfried", "Vertrag"),
]
PRESETS = {
    "pansori7": list(JANGDAN_SPELLINGS),
    "ring13": RING13,
    "ring20": [*RING13, "Geschwisterliebe", "Jugendkraft", "Liebe", "Mannen", "Mime", "Riesen", "Schicksal"],
}


def tidy(label: str) -> str:
    return " ".join(label.split())


def loose(label: str) -> str:
    """Equal for labels that differ only in case, spaces or hyphens."""
    return re.sub(r"[\s_-]", "", name_key(label))


def plain_spelling(name: str) -> str:
    """Equal for names that differ only in case, spaces, punctuation or accents."""
    letters = unicodedata.normalize("NFKD", name_key(name))
    return "".join(letter for letter in letters if letter.isalnum()) or name


def default_choice(labels: Collection[str]) -> str:
    """Jangdan names are grouped, but a `background` among other kinds of label is no reason to."""
    telling = JANGDAN.keys() - {"others", "background"}
    return "jangdan" if any(loose(label) in telling for label in labels) else "all"


def group(labels: Iterable[str], choice: Any) -> dict[str, str | None]:
    """The class of each label under `data.labels`, or None where it is left out."""
    if choice == "all":
        return {label: label for label in labels}
    if choice == "jangdan":
        return {label: JANGDAN.get(loose(label), label) for label in labels}
    if isinstance(choice, dict):
        renamed = {name_key(tidy(str(old))): None if new is None else str(new) for old, new in choice.items()}
        return {label: renamed.get(name_key(label), label) for label in labels}
    if isinstance(choice, list):
        kept = {name_key(tidy(str(name))): str(name) for name in choice}
    elif choice in PRESETS:
        kept = {name_key(name): name for name in PRESETS[choice]}
    else:
        hint = suggestion(str(choice), [*PRESETS, "jangdan", "all"])
        raise InputError(f"data.labels={choice} is not a preset, a [list] or a {{mapping}}. {hint}")
    classes = {}
    for label in labels:
        jangdan = JANGDAN.get(loose(label), "")
        classes[label] = kept.get(name_key(label)) or kept.get(name_key(jangdan))
    return classes
