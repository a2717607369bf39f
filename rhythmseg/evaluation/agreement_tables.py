"""What `agree` prints and writes."""

import math
from collections import Counter
from typing import Any

from rhythmseg import tables
from rhythmseg.annotations import spreadsheet
from rhythmseg.evaluation.agreement import LabelPair
from rhythmseg.evaluation.agreement_sides import Compared
from rhythmseg.timeline.timing import DECIMALS

MOST_ROWS_SHOWN = 20
NOTHING = "(nothing)"
LIST_HEADER = ["disagreement_in", "from", "to"]
MEANINGS = {
    "kappa": "Cohen's kappa: 1 is full agreement, 0 is chance",
    "same_label": "share of the time with the same label",
    "boundary_f1_0.5s": "changes of label that both have, within 0.5 s",
    "boundary_f1_3s": "changes of label that both have, within 3 s",
    "boundary_deviation_median": "seconds to the other's nearest change",
    "boundary_deviation_90": "nine in ten lie within this",
    "f1": "share of events that both marked, mean over labels",
    "pooled_f1": "the same, with all labels pooled",
    "start_deviation_median": "seconds between the starts of those events",
    "start_deviation_90": "nine in ten lie within this",
    "end_deviation_median": "seconds between their ends",
    "end_deviation_90": "nine in ten lie within this",
}


def as_dict(compared: Compared) -> dict[str, Any]:
    agreement = compared.agreement
    unit = _unit(compared)
    seconds = agreement.compared_seconds
    return {
        "annotators": compared.names,
        "recordings": compared.recordings,
        "left_out_recordings": compared.left_out,
        "compared_seconds": round(seconds, DECIMALS) if seconds < math.inf else None,
        f"left_out_{unit}": [round(amount, DECIMALS) for amount in agreement.unshared],
        **agreement.scores,
        "confusions": [
            {"labels": labels, unit: round(amount, DECIMALS)} for labels, amount in agreement.confusions.most_common()
        ],
        "disagreements": [vars(disagreement) for disagreement in agreement.disagreements],
    }


def as_csv(compared: Compared) -> str:
    """Every disagreement."""
    rows = [[each.file, each.start, each.end, *each.labels] for each in compared.agreement.disagreements]
    return spreadsheet.write([[*LIST_HEADER, *compared.names], *rows])


def as_text(compared: Compared) -> str:
    """The scores come last, where they stay in view."""
    overall = tables.overall(compared.agreement.scores, "")
    scores = [["score", "value", "meaning"], *([name, value, MEANINGS[name]] for name, value in overall.items())]
    parts = [_disagreements(compared), _confusions(compared), _each_label(compared), tables.table(scores)]
    return "\n\n".join(filter(None, [*parts, _coverage(compared)]))


def _unit(compared: Compared) -> str:
    return "seconds" if compared.kind == "sections" else "events"


def _named(labels: LabelPair) -> list[str]:
    return [label or NOTHING for label in labels]


def _disagreements(compared: Compared) -> str:
    found = compared.agreement.disagreements
    if not found:
        return "There are no disagreements."
    title = f"Disagreements: {len(found):,}"
    if len(found) > MOST_ROWS_SHOWN:
        title += f". These are the {MOST_ROWS_SHOWN} longest; --output FILE.csv writes them all."
        found = sorted(found, key=lambda each: each.end - each.start, reverse=True)[:MOST_ROWS_SHOWN]
    rows = [[each.file, each.start, each.end, *_named(each.labels)] for each in found]
    return f"{title}\n{tables.table([['file', 'start', 'end', *compared.names], *rows])}"


def _confusions(compared: Compared) -> str:
    amounts = compared.agreement.confusions.most_common()
    rows = [[*_named(labels), amount] for labels, amount in amounts if labels[0] != labels[1]]
    if not rows:
        return ""
    title = "Confusions"
    if len(rows) > MOST_ROWS_SHOWN:
        title += f": the {MOST_ROWS_SHOWN} largest of {len(rows):,}. --json gives them all."
    return f"{title}\n{tables.table([[*compared.names, _unit(compared)], *rows[:MOST_ROWS_SHOWN]])}"


def _each_label(compared: Compared) -> str:
    agreement = compared.agreement
    first: Counter[str | None] = Counter()
    second: Counter[str | None] = Counter()
    for (first_label, second_label), amount in agreement.confusions.items():
        first[first_label] += amount
        second[second_label] += amount
    score = "kappa" if compared.kind == "sections" else "f1"
    rows: list[list[Any]] = [["label", *compared.names, "both", score]]
    for label in sorted(filter(None, first | second)):
        both = agreement.confusions[label, label]
        rows.append([label, first[label], second[label], both, agreement.scores[f"{score}/{label}"]])
    return f"Each label, in {_unit(compared)}\n{tables.table(rows)}"


def _coverage(compared: Compared) -> str:
    agreement = compared.agreement
    recordings = "1 recording" if compared.recordings == 1 else f"{compared.recordings:,} recordings"
    dealt_with = "labelled" if compared.kind == "sections" else "checked"
    if agreement.compared_seconds < math.inf:
        sentences = [f"Compared: the {agreement.compared_seconds:,.1f} s that both {dealt_with}, in {recordings}."]
    else:
        sentences = [f"Compared: all that both checked, in {recordings}. Without the audio, its length is not known."]
    for name, amount in zip(compared.names, agreement.unshared):
        if round(amount, 1):
            sentences.append(f"Left out: {round(amount, 1):,} {_unit(compared)} of {name} outside that time.")
    if compared.left_out:
        sentences.append(f"Left out: the recordings that only one of them has ({compared.left_out:,}).")
    if agreement.scores.get("kappa", 0) is None:
        sentences.append("There is no kappa, since both give one label only: chance would agree as well.")
    return "\n".join(sentences)
