"""`check`: what is in a corpus, and what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from rhythmseg.config import DataConfig
from rhythmseg.corpus import PARTS, Corpus, Recording, load_corpus, split_and_check
from rhythmseg.tables import table
from rhythmseg.timeline.intervals import UNLABELLED, Intervals, cut_together
from rhythmseg.timeline.segments import Segment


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
        [name, each["recordings"], each["hours"], f"{each['unlabelled_share']:.1%}"]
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
        table([["split", "recordings", "hours", "unlabelled"], *amounts]),
        table([["label", "count", "seconds", "shortest", "median", "longest", *splits], *labels]),
        "\n".join(corpus.grouping()),
        "\n".join([*map(str, corpus.problems), f"{errors} errors, {len(corpus.problems) - errors} warnings"]),
    ]
    return "\n\n".join(filter(None, blocks))


def _amount(counts: dict[str, Any] | None) -> str:
    return f"{counts['count']:,} ({counts['seconds']:,.0f} s)" if counts else "-"


def _contents(recordings: list[Recording]) -> dict[str, Any]:
    seconds = sum(recording.seconds for recording in recordings)
    return {
        "recordings": len(recordings),
        "hours": seconds / 3600,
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
    labelled = Intervals.unnamed(recording.annotated)
    start, end, (labels,) = cut_together(labelled, more_edges=[recording.start, recording.end])
    return float((end - start)[labels == UNLABELLED].sum())
