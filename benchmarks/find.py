"""Score `rhythmseg find` on labelled corpora, as a whole process.

The examples of a label are its first rows in the corpus's examples.list, and then its first occurrences in the training
recordings. Every recording of the split is searched for every label. An example, and a find that covers half of it,
count for nothing.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from measure import OURS, python

from rhythmseg import annotations
from rhythmseg.annotations import spreadsheet
from rhythmseg.audio.stream import AudioFile
from rhythmseg.corpus import Corpus, Recording, read_labels
from rhythmseg.evaluation.events import EventTally, RankingTally, tally_events, tally_ranking
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment

Example = tuple[str, Segment]  # With the name of its recording.


def choose_examples(corpus: Corpus, count: int, from_the_end: bool) -> list[Example]:
    listed = []
    if (path := corpus.root / "examples.list").exists() and not from_the_end:
        rows = (line.split(",") for line in path.read_text(encoding="utf-8").splitlines()[1:])
        listed = [(name, Segment(float(start), float(end), label)) for name, start, end, label in rows]
    order = [line.split(",")[0] for line in (corpus.root / "recordings.csv").read_text(encoding="utf-8").splitlines()]
    sources = sorted(corpus.part("train") or corpus.recordings, key=lambda recording: order.index(recording.name))
    occurrences = [(recording.name, segment) for recording in sources for segment in recording.segments]
    by_label = defaultdict(list)
    for example in listed + (occurrences[::-1] if from_the_end else occurrences):
        own = by_label[example[1].label]
        if len(own) < count and example not in own:
            own.append(example)
    return [example for own in by_label.values() for example in own]


def without_examples(segments: list[Segment], recording: Recording, examples: list[Example]) -> list[Segment]:
    def covers(segment: Segment, example: Segment) -> bool:
        shared = min(segment.end, example.end) - max(segment.start, example.start)
        return segment.label == example.label and shared >= example.duration / 2

    own = [example for name, example in examples if name == recording.name]
    return [segment for segment in segments if not any(covers(segment, example) for example in own)]


def score(recordings: list[Recording], examples: list[Example], results: Path) -> dict:
    """mAP over all candidates, and the other scores at the default threshold."""
    labels = sorted({example.label for _, example in examples})
    rankings, events = [], []
    for recording in recordings:
        found = annotations.read(results / Path(recording.name).with_suffix(".csv").name)[0].segments
        estimate = Intervals.of(without_examples(found, recording, examples), labels)
        true = [each for each in recording.segments if each.label in labels and (recording.name, each) not in examples]
        reference = Intervals.of(true, labels)
        rankings.append(tally_ranking(estimate, reference, classes=len(labels)))
        events.append(
            tally_events(estimate[np.flatnonzero(estimate.confidence >= 0.5)], reference, classes=len(labels))
        )
    return RankingTally.pooled(rankings).scores(labels) | EventTally.pooled(events).scores(labels)


def false_finds(table: Path, audio: list[Path], label_count: int) -> str:
    """In audio that lacks the motifs, at the default threshold."""
    results = table.with_name("absent.csv")
    python(*OURS, "find", table, *audio, "--output", results)
    counts = {each.audio_name: len(each.segments) for each in annotations.read(results) if each.segments}
    hours = sum(AudioFile(path).duration for path in audio) / 3600
    rate = sum(counts.values()) / hours / label_count
    return f"{rate:.2f} finds an hour for each of {label_count} labels, in {hours:.2f} hours: {counts}"


def measure(root: Path, count: int, given: argparse.Namespace) -> str:
    corpus = read_labels(root.absolute(), None)
    examples = choose_examples(corpus, count, given.last)
    recordings = corpus.part(given.split)
    audio = [recording.audio_file for recording in recordings]
    with tempfile.TemporaryDirectory() as folder:
        table, results = Path(folder, "examples.csv"), Path(folder, "found")
        rows = [(str(corpus.root / name), str(each.start), str(each.end), each.label) for name, each in examples]
        table.write_text(spreadsheet.write([("file", "start", "end", "label"), *rows]), encoding="utf-8")
        if given.absent:
            others = [path for path in given.absent if not path.absolute().is_relative_to(corpus.root)]
            labels = {example.label for _, example in examples}
            return f"{root.name}, {count} a label: {false_finds(table, others, len(labels))}"
        if given.other:
            cost = python(given.other, table, results, *audio)
        else:
            cost = python(*OURS, "find", table, *audio, "--output", results, "--threshold", 0)
        scores = score(recordings, examples, results)
    figures = ", ".join(f"{name} {scores[name]:.3f}" for name in ("map50", "f1", "precision", "recall"))
    return f"{root.name}, {count} a label: {figures}; {cost.cpu_seconds:.1f} CPU seconds, {cost.gigabytes:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+", help="folders with a recordings.csv that gives the splits")
    parser.add_argument("--examples", type=int, nargs="+", default=[1], help="how many of each label")
    parser.add_argument("--split", default="test", help="the recordings to search; develop on val")
    parser.add_argument("--last", action="store_true", help="take the last occurrences as examples, for development")
    parser.add_argument("--other", type=Path, help="a script to score instead, which takes EXAMPLES OUT AUDIO...")
    parser.add_argument("--absent", type=Path, nargs="+", help="count finds in these files of other corpora instead")
    given = parser.parse_args()
    for root in given.corpora:
        for count in given.examples:
            print(measure(root, count, given), flush=True)


if __name__ == "__main__":
    main()
