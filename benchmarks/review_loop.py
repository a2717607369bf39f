"""F1 against the number of decisions, with a simulated reviewer that answers from the reference.

The reviewer gets a new folder with only the audio of the training recordings, and one example of each label. It
presses "Train again" at the start, and after each batch of decisions. Each model is scored on the recordings of
`--split`, which are not in that folder.

The reviewer sees one proposal at a time, and knows the true events that it has not accepted yet.
- If one of the proposal's label overlaps it with an IoU of 0.3, it accepts. That is one decision.
- Or else, if one of another label overlaps it with an IoU of 0.5, it relabels. That is one decision.
- Or else it rejects. That is one decision.
- An accepted edge stays where it was proposed, unless it is off by more than a quarter of the event's length. Then the
  reviewer drags it to the true edge, which is one more decision for each edge.
It never adds an event that was not proposed, and never marks time as checked. The first examples are not counted.
"""

import argparse
import json
import random
import shutil
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from find import choose_examples
from matplotlib.figure import Figure

import rhythmseg
from rhythmseg import annotations
from rhythmseg.annotations import Annotation
from rhythmseg.config import DataConfig
from rhythmseg.corpus import Recording, checked, load_corpus, read_labels
from rhythmseg.evaluation.scorer import evaluate
from rhythmseg.files import as_json, write_text
from rhythmseg.report.plot_style import our_style
from rhythmseg.review import learning, ordering, proposing
from rhythmseg.review.proposals import FOLDER
from rhythmseg.timeline.intervals import iou
from rhythmseg.timeline.segments import Segment, in_order

ACCEPT_IOU, RELABEL_IOU = 0.3, 0.5
EDGE_TOLERANCE = 0.25  # Of the true event's length.
PROPOSALS_PER_QUEUE = 10
ORDERS = {"ours": "our order", "random": "random order"}


class Reviewer:
    """Answers from the reference, and writes the files that the page writes.

    Args:
        root: The folder under review.
        truth: The training recordings, with their true labels.
    """

    def __init__(self, root: Path, truth: list[Recording]) -> None:
        self.root = root
        self.unfound = {each.name: list(each.segments) for each in truth}
        self.sheets = {each.name: Recording(each.name, root / each.name, None, [], checked=[]) for each in truth}
        self.counts = {"accepted": 0, "relabelled": 0, "rejected": 0, "edges": 0}

    @property
    def decisions(self) -> int:
        return sum(self.counts.values())

    def mark(self, name: str, true: Segment, marked: Segment) -> None:
        self.unfound[name].remove(true)
        self.sheets[name].segments.append(marked)
        self.save(name)

    def decide(self, name: str, proposal: Segment, budget: int) -> None:
        """With too few decisions left to drag the edges, it leaves them."""
        alike = [event for event in self.unfound[name] if event.label == proposal.label]
        true = nearest(proposal, alike, ACCEPT_IOU) or nearest(proposal, self.unfound[name], RELABEL_IOU)
        if true is None or true.label != proposal.label:
            self.sheets[name].rejected.append(replace(proposal, confidence=None))
        if true is None:
            self.counts["rejected"] += 1
            self.save(name)
            return
        self.counts["accepted" if true.label == proposal.label else "relabelled"] += 1
        edges = [proposal.start, proposal.end]
        for side, true_edge in enumerate([true.start, true.end]):
            if abs(edges[side] - true_edge) > EDGE_TOLERANCE * true.duration and self.decisions < budget:
                edges[side] = true_edge
                self.counts["edges"] += 1
        self.mark(name, true, Segment(edges[0], edges[1], true.label))

    def save(self, name: str) -> None:
        sheet, sound = self.sheets[name], self.root / name
        write_text(checked.file_for(sound), checked.as_text([], sheet.rejected))
        write_text(sound.with_suffix(".csv"), annotations.FORMATS["csv"].write(Annotation(in_order(sheet.segments))))

    def review(self, budget: int, order: str, rng: random.Random) -> None:
        """Until `budget` decisions have been made in all, or the queue is empty."""
        proposals = proposing.read_table(self.root)
        while self.decisions < budget:
            queue = ordering.queue(proposals, read_labels(self.root, None).recordings)
            if not queue:
                return
            if order == "random":
                rng.shuffle(queue)
            for name, proposal in queue[:PROPOSALS_PER_QUEUE]:
                if self.decisions < budget and ordering.still_open([proposal], self.sheets[name]):
                    self.decide(name, proposal, budget)


def nearest(proposal: Segment, events: list[Segment], least_iou: float) -> Segment | None:
    starts, ends = np.array([event.start for event in events]), np.array([event.end for event in events])
    overlap = iou(np.array(proposal.start), np.array(proposal.end), starts, ends)
    return events[overlap.argmax()] if events and overlap.max() >= least_iou else None


def score(model: Path, corpus: Path, split: str) -> dict:
    detector = rhythmseg.load(model)
    recordings = load_corpus(DataConfig(root=str(corpus)), "events", detector.grid.sample_rate).part(split)
    scores = evaluate(detector, recordings).scores()
    return {name: round(scores[name], 4) for name in ("f1", "precision", "recall", "map50")}


def quiet(share: float, message: str) -> None:
    pass


def begin(corpus: Path, root: Path, performances: int | None) -> Reviewer:
    """A folder with the training audio, and the first example of each label."""
    reference = read_labels(corpus, None)
    examples = choose_examples(reference, 1, from_the_end=False)
    with_examples = {name for name, _ in examples}
    by_piece = defaultdict(list)
    for recording in sorted(reference.part("train"), key=lambda each: each.name not in with_examples):
        by_piece[recording.piece].append(recording)
    training = [recording for own in by_piece.values() for recording in own[:performances]]
    if root.exists():
        raise SystemExit(f"{root} holds an earlier review. Give a new --work folder.")
    for recording in training:
        (root / recording.name).parent.mkdir(parents=True, exist_ok=True)
        (root / recording.name).symlink_to(recording.audio_file)
    reviewer = Reviewer(root, training)
    for name, example in examples:
        reviewer.mark(name, example, example)
    return reviewer


def run(given: argparse.Namespace, corpus: Path, order: str) -> list[dict]:
    folder = given.work / corpus.name
    root, first_round = folder / order, folder / "first-round"
    reviewer = begin(corpus, root, given.performances)
    if not first_round.exists():  # It is the same for every order.
        learning.train(root, quiet)
        shutil.copytree(root / FOLDER, first_round)
    shutil.copytree(first_round, root / FOLDER, dirs_exist_ok=True)
    first_score = folder / f"first-round-{given.split}.json"
    if not first_score.exists():
        write_text(first_score, as_json(score(first_round / learning.LATEST_MODEL, corpus, given.split)))

    points = [{"decisions": 0} | json.loads(first_score.read_text())]
    rng = random.Random(0)
    for budget in range(given.batch, given.decisions + 1, given.batch):
        reviewer.review(budget, order, rng)
        started = time.process_time()
        learning.train(root, quiet)
        point = {"decisions": reviewer.decisions, "cpu_seconds": round(time.process_time() - started)}
        points.append(point | reviewer.counts | score(root / FOLDER / learning.LATEST_MODEL, corpus, given.split))
        print(corpus.name, order, points[-1], flush=True)
    return points


def plot(work: Path, picture: Path, split: str) -> None:
    folders = sorted({path.parent for order in ORDERS for path in work.glob(f"*/{order}.json")})
    with our_style():
        figure = Figure(figsize=(3.8 * len(folders), 2.8))
        for axes, folder in zip(figure.subplots(1, len(folders), squeeze=False)[0], folders):
            for (order, name), style in zip(ORDERS.items(), ["o-", "s--"]):
                if (path := folder / f"{order}.json").exists():
                    points = json.loads(path.read_text())
                    decisions = [point["decisions"] for point in points]
                    axes.plot(decisions, [point["f1"] for point in points], style, markersize=4, label=name)
            axes.set(title=folder.name, xlabel="decisions", ylabel=f"{split} F1", ylim=(0.5, 1.02))
            axes.grid(alpha=0.3)
            axes.legend(loc="lower right")
        figure.savefig(picture, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, nargs="*", help="folders with a recordings.csv that gives the splits")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the reviews and their results")
    parser.add_argument("--orders", nargs="+", choices=list(ORDERS), default=list(ORDERS))
    parser.add_argument("--performances", type=int, help="review only this many training recordings of each piece")
    parser.add_argument("--plot", type=Path, help="a picture of all the results in the --work folder")
    parser.add_argument("--decisions", type=int, default=500)
    parser.add_argument("--batch", type=int, default=100, help="decisions between two rounds of training")
    parser.add_argument("--split", default="test", help="the recordings to score; develop on val")
    given = parser.parse_args()
    for corpus in given.corpora:
        for order in given.orders:
            points = run(given, corpus.absolute(), order)
            write_text(given.work / corpus.name / f"{order}.json", as_json(points))
    if given.plot:
        plot(given.work, given.plot, given.split)


if __name__ == "__main__":
    main()
