"""`check`: what is in a corpus, and what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from rhythmseg.config import DataConfig
from rhythmseg.corpus import PARTS, Corpus, Recording, load_corpus, split_and_check
from rhythmseg.corpus.time_split import rejoined
from rhythmseg.tables import table
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.stretches import Stretches


def check(data: DataConfig, kind: str | None) -> Corpus:
    corpus = load_corpus(data, kind, sample_rate=None)
    if corpus.recordings and not corpus.has_audio:
        corpus.warn("has labels but no audio, so it can be scored but not trained on.", corpus.root)
    else:
        split_and_check(corpus, data, kind)
    return corpus


def as_dict(corpus: Corpus) -> dict[str, Any]:
    summary = _contents(corpus.recordings)
    summary["labels"] |= {label: counts | {"left_out": True} for label, counts in _counts(corpus.left_out).items()}
    if any(recording.checked is not None for recording in corpus.recordings):
        summary["checked"] = {label: _decisions(corpus.recordings, label) for label in corpus.labels}
    return summary | {
        "splits": {part: _contents(corpus.part(part)) for part in PARTS if corpus.part(part)},
        "problems": [
            {"file": str(each.file), "line": each.line, "severity": each.severity, "message": each.message}
            for each in corpus.problems
        ],
    }


def as_text(corpus: Corpus) -> str:
    summary = as_dict(corpus)
    splits = summary["splits"]
    amounts = [
        [name, each["recordings"], each["hours"], each["checked_hours"], f"{each['unlabelled_share']:.1%}"]
        for name, each in (splits | {"all": summary}).items()
    ]
    labels = [
        [
            f"{label} (left out)" if each.get("left_out") else label,
            *(each["count"], f"{each['seconds']:,.1f}", each["shortest"], each["median"], each["longest"]),
            *(_amount(split["labels"].get(label)) for split in splits.values()),
        ]
        for label, each in summary["labels"].items()
    ]
    errors = sum(problem.severity == "error" for problem in corpus.problems)
    blocks = [
        table([["split", "recordings", "hours", "checked hours", "unlabelled"], *amounts]),
        table([["label", "count", "seconds", "shortest", "median", "longest", *splits], *labels]),
        _decisions_table(summary["checked"]) if "checked" in summary else "",
        "\n".join(corpus.grouping()),
        "\n".join([*map(str, corpus.problems), f"{errors} errors, {len(corpus.problems) - errors} warnings"]),
    ]
    return "\n\n".join(filter(None, blocks))


def _decisions(recordings: list[Recording], label: str) -> dict[str, Any]:
    """How long the label has been checked for, and its single decisions."""
    accepted = rejected = 0
    for recording in recordings:
        accepted += sum(each.label == label and not recording.is_checked(each) for each in recording.annotated)
        own = Intervals.unnamed([each for each in recording.rejected if each.label == label])
        rejected += len(own.centred_in(recording.start, recording.end))
    seconds = sum(recording.checked_seconds(label) for recording in _by_people(recordings))
    return {"hours": seconds / 3600, "accepted": accepted, "rejected": rejected}


def _by_people(recordings: list[Recording]) -> list[Recording]:
    """Nobody has checked a draft."""
    return [recording for recording in recordings if recording.decoded and not recording.is_draft]


def _decisions_table(by_label: dict[str, dict[str, Any]]) -> str:
    rows = [[label, *counts.values()] for label, counts in by_label.items()]
    return table([["label", "checked hours", "accepted outside them", "rejected"], *rows])


def _amount(counts: dict[str, Any] | None) -> str:
    return f"{counts['count']:,} ({counts['seconds']:,.0f} s)" if counts else "-"


def _contents(recordings: list[Recording]) -> dict[str, Any]:
    seconds = sum(recording.seconds for recording in recordings)
    checked_seconds = sum(recording.checked_for_any.seconds for recording in _by_people(recordings))
    return {
        "recordings": len(rejoined(recordings)),
        "hours": seconds / 3600,
        "checked_hours": checked_seconds / 3600,
        "unlabelled_share": sum(map(_unlabelled_seconds, recordings)) / seconds if seconds else 0.0,
        "labels": _counts(segment for recording in recordings for segment in recording.annotated),
    }


def _counts(segments: Iterable[Segment]) -> dict[str, dict[str, Any]]:
    lengths = defaultdict(list)
    for segment in segments:
        lengths[segment.label].append(segment.duration)
    measures: dict[str, Any] = {"seconds": np.sum, "shortest": np.min, "median": np.median, "longest": np.max}
    return {
        label: {"count": len(values)} | {name: round(float(measure(values)), 6) for name, measure in measures.items()}
        for label, values in sorted(lengths.items())
    }


def _unlabelled_seconds(recording: Recording) -> float:
    if not recording.decoded:
        return 0.0
    labelled = Stretches.under(Intervals.unnamed(recording.annotated))
    return (Stretches.between(recording.start, recording.end) - labelled).seconds
