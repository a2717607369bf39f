"""How often the 95% intervals hold the true score, on simulated test sets whose true score is known.

Each cell has the least and the most often that it happened, over all the scores that get an interval.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from scipy.special import expit

from rhythmseg.corpus import Recording
from rhythmseg.evaluation import uncertainty
from rhythmseg.evaluation.clips import tally_clips
from rhythmseg.evaluation.events import tally_events, tally_ranking
from rhythmseg.evaluation.scorer import Scored, Scorer
from rhythmseg.evaluation.sections import tally_sections
from rhythmseg.evaluation.tally import Tally
from rhythmseg.tables import table
from rhythmseg.timeline.intervals import Intervals

Tallies = dict[str, Tally]


def events(rng: np.random.Generator, classes: int, count: int, skill: float, failures: float = 0) -> Tallies:
    """One recording. Some classes are rarer and harder than others, and some recordings are harder as a whole."""
    skill += rng.normal(0, 0.6) - 3 * (rng.random() < failures)
    shares = 1 / np.arange(1, classes + 1)
    label = rng.choice(classes, rng.poisson(count * rng.lognormal(0, 0.4)), p=shares / shares.sum())
    start = 10.0 * np.arange(len(label))
    reference = Intervals(start, start + 4, label, np.ones(len(label)))
    chance = expit(skill - label / classes)
    hits, false_alarms = reference[rng.random(len(label)) < chance], reference[rng.random(len(label)) > chance]
    ends = hits.end + rng.normal(0, 0.4, len(hits))
    found = Intervals.join(
        [
            Intervals(hits.start, ends, hits.label, rng.beta(4, 2, len(hits))),
            Intervals(
                false_alarms.end + 1, false_alarms.end + 5, false_alarms.label, rng.beta(2, 3, len(false_alarms))
            ),
        ]
    )
    return {
        "events": tally_events(found, reference, classes=classes),
        "ranking": tally_ranking(found, reference, classes=classes),
    }


def sections(rng: np.random.Generator, classes: int, count: int, skill: float) -> Tallies:
    """Whole sections are right or wrong, and boundaries are off by a second or so."""
    edges = np.append(0, (10 + rng.lognormal(3.5, 0.7, count)).cumsum())
    label = rng.integers(1, classes, count).cumsum() % classes
    is_right = rng.random(count) < expit(skill + rng.normal(0, 0.6) - label / classes)
    found_label = np.where(is_right, label, rng.integers(classes, size=count))
    found_edges = np.append(0, edges[1:] + rng.normal(0, 1.5, count).clip(-4, 4))
    reference = Intervals(edges[:-1], edges[1:], label, np.ones(count))
    found = Intervals(found_edges[:-1], found_edges[1:], found_label, np.ones(count))
    return {"sections": tally_sections(found, reference, classes=classes)}


def clip(rng: np.random.Generator, classes: int, skill: float) -> Tallies:
    true = rng.integers(classes, size=1)
    weights = np.exp(rng.normal(size=(1, classes)) + skill * np.eye(classes)[true])
    return {"clips": tally_clips(weights / weights.sum(), true, classes=classes)}


# Each with its number of classes, and what draws one recording.
CASES: dict[str, tuple[int, Callable[[np.random.Generator], Tallies]]] = {
    "events, F1 near 0.7": (8, lambda rng: events(rng, 8, 60, 1.5)),
    "events, F1 near 0.98": (8, lambda rng: events(rng, 8, 100, 4.5)),
    "events, 1 recording in 10 fails": (8, lambda rng: events(rng, 8, 60, 3.5, failures=0.1)),
    "events, 30 classes, many rare": (30, lambda rng: events(rng, 30, 20, 2)),
    "sections, IoU near 0.6": (6, lambda rng: sections(rng, 6, 8, 1.2)),
    "sections, IoU near 0.9": (6, lambda rng: sections(rng, 6, 8, 4)),
    "one clip a recording": (4, lambda rng: clip(rng, 4, 1.8)),
}


def population(case: str, size: int, rng: np.random.Generator) -> Scorer:
    classes, draw = CASES[case]
    scored = [Scored(Recording(str(number), None, None, []), draw(rng)) for number in range(size)]
    return Scorer([str(label) for label in range(classes)], scored)


def coverage(everyone: Scorer, recordings: int, trials: int, rng: np.random.Generator) -> dict[str, list[bool]]:
    """For each score, and each test set that got an interval for it: whether that held the true score."""
    truth = everyone.scores()
    held = defaultdict(list)
    for _ in range(trials):
        chosen = rng.choice(len(everyone.scored), recordings, replace=False)
        ends = uncertainty.intervals(
            Scorer(everyone.labels, [everyone.scored[number] for number in chosen]), "recording"
        )
        for name in (key.removesuffix("_ci_low") for key in ends if key.endswith("_ci_low")):
            held[name].append(ends[f"{name}_ci_low"] <= truth[name] <= ends[f"{name}_ci_high"])
    return held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, nargs="+", default=[10, 20, 40], help="in each test set")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    rows = [["case", *(f"{count} recordings" for count in args.recordings)]]
    for case in CASES:
        everyone = population(case, 2000, rng)
        rows.append([case])
        for recordings in args.recordings:
            shares = [np.mean(held) for held in coverage(everyone, recordings, args.trials, rng).values()]
            rows[-1].append(f"{min(shares):.0%} to {max(shares):.0%}" if shares else "no intervals")
    print(table(rows))


if __name__ == "__main__":
    main()
