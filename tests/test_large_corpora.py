"""The short cuts that keep a corpus of many short files quick, against the long way round."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rhythmseg.corpus import Corpus, Recording
from rhythmseg.detector.decoders import ScoredIntervals
from rhythmseg.detector.windows import Windowing
from rhythmseg.evaluation.comparison import compare_evidence
from rhythmseg.evaluation.scorer import Scorer
from rhythmseg.evaluation.trials import Trials
from rhythmseg.timeline.evidence import Candidates, Thresholds
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.timing import Grid

LABELS = ["a", "b", "c"]


def test_trials_score_as_if_each_were_the_only_one():
    rng = np.random.default_rng(0)
    start, confidence = rng.uniform(0, 8, 60), rng.random(60).round(1)  # Many are equally confident.
    end, label = start + rng.uniform(1, 2, 60), rng.integers(3, size=60)
    evidence = Candidates(start, end, label, confidence, LABELS, 10, foreign=rng.random(60))
    recording = Recording("x", None, None, [Segment(at, at + 1.5, LABELS[at % 3]) for at in range(8)])
    decoder = ScoredIntervals(LABELS, Windowing(Grid(8000, 80), 1000, 500), slack=1)
    detector = SimpleNamespace(decoder=decoder, kind="events", regrouping={})

    trials, distinct = Trials(detector, evidence, recording, LABELS), set()
    settings = itertools.product([0, 0.3, 0.31, [0.9, 0.1, 0.5], 1], [0.1, 0.5, [0.7, 0.2, 0.4]], [0.3, 1], [1, 2])
    for values in settings:
        thresholds = Thresholds.shared(3, **dict(zip(["confidence", "nms_iou", "foreign", "slope"], values)))
        alone = Scorer(LABELS)
        alone.add(recording, compare_evidence(detector, evidence, recording, LABELS, thresholds))
        assert Scorer(LABELS, [trials.scored(thresholds)]).scores() == alone.scores()
        distinct.add(alone.scores()["f1"])
    assert len(distinct) > 10


@pytest.mark.parametrize("kind", ["sections", "events"])
@pytest.mark.parametrize("checked_for", [["*"], ["a"], ["a", "b"], LABELS, []])
def test_the_scored_labels_of_a_recording_heed_the_classes_of_the_whole_corpus(kind, checked_for):
    checked = [Segment(0, 3.5, label) for label in checked_for]
    segments = [Segment(0, 2, "b"), Segment(2, 4, "a"), Segment(4, 6, "b")]
    recording = Recording("x", None, None, segments, checked=checked)
    corpus = Corpus(Path(), recordings=[recording, Recording("y", None, None, [Segment(0, 1, "c")])], kind=kind)
    assert corpus.scored(recording) == recording.scored_segments(LABELS, kind)
