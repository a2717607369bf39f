"""`agree`, against scikit-learn, mir_eval and worked examples."""

import csv
import subprocess
import sys
from pathlib import Path

import mir_eval
import numpy as np
import pympi
import pytest
from conftest import add_recording, ok, refused
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from rhythmseg.corpus import Recording, drafts
from rhythmseg.evaluation.agreement import agree_on_events, agree_on_sections
from rhythmseg.timeline.segments import Segment

LABELS = ["a", "b", "c"]
HEADER = "start,end,label\n"
beats = st.lists(st.sampled_from([*LABELS, None]), min_size=12, max_size=12)
tenths = st.tuples(st.integers(0, 60), st.integers(1, 12), st.sampled_from(LABELS))
events = st.lists(tenths.map(lambda row: Segment(row[0] / 10, (row[0] + row[1]) / 10, row[2])), max_size=15)


def recording(segments, checked=None):
    return Recording("x", None, None, segments, checked=checked)


def on_beats(labels):
    return recording([Segment(beat / 2, beat / 2 + 0.5, label) for beat, label in enumerate(labels) if label])


def write(name, rows):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(HEADER + rows.replace(" ", "\n"), encoding="utf-8")


def write_tiers(name, **tiers):
    document = pympi.Eaf()
    document.remove_tier("default")
    for tier, rows in tiers.items():
        document.add_tier(tier)
        for start, end, label in rows:
            document.add_annotation(tier, 1000 * start, 1000 * end, label)
    Path(name).parent.mkdir(exist_ok=True)
    document.to_file(name)


@given(st.lists(st.tuples(beats, beats), min_size=1, max_size=3))
def test_kappa_is_scikit_learns_over_the_time_that_both_labelled(recordings):
    found = agree_on_sections([(on_beats(one), on_beats(other)) for one, other in recordings], LABELS)
    shared = [pair for one, other in recordings for pair in zip(one, other) if all(pair)]
    assert found.compared_seconds == len(shared) / 2
    if len({label for pair in shared for label in pair}) < 2:
        assert found.scores["kappa"] is None
        return
    first, second = np.array(shared).T
    assert found.scores["kappa"] == pytest.approx(cohen_kappa_score(first, second))
    if found.scores["kappa/a"] is not None:
        assert found.scores["kappa/a"] == pytest.approx(cohen_kappa_score(first == "a", second == "a"))
    assert sum(each.end - each.start for each in found.disagreements) == (first != second).sum() / 2


@pytest.mark.parametrize("compare", [agree_on_sections, agree_on_events])
@given(events, events, st.none() | events, st.none() | events)
def test_swapping_the_annotators_changes_nothing(compare, one, other, one_checked, other_checked):
    first, second = recording(one, one_checked), recording(other, other_checked)
    forth, back = compare([(first, second)], LABELS), compare([(second, first)], LABELS)
    assert forth.scores == pytest.approx(back.scores)
    assert forth.compared_seconds == pytest.approx(back.compared_seconds)
    assert forth.unshared == pytest.approx(back.unshared[::-1])
    assert forth.confusions == {labels[::-1]: amount for labels, amount in back.confusions.items()}
    mirrored = {(each.start, each.end, each.labels[::-1]) for each in back.disagreements}
    assert {(each.start, each.end, each.labels) for each in forth.disagreements} == mirrored


def test_event_f1_is_mir_evals_for_notes():
    """Events of 1 s overlap by half if their starts are within 1/3 s. Each label is a pitch."""
    rng = np.random.default_rng(0)
    sides, notes = [], []
    for _ in range(2):
        starts = (3 * np.arange(300) + rng.uniform(0, 0.6, 300))[rng.random(300) < 0.8]
        labels = rng.choice(3, len(starts), p=[0.8, 0.1, 0.1])
        sides.append(recording([Segment(start, start + 1, LABELS[label]) for start, label in zip(starts, labels)]))
        notes += [np.column_stack([starts, starts + 1]), 220.0 * 2**labels]
    expected = mir_eval.transcription.precision_recall_f1_overlap(*notes, onset_tolerance=1 / 3, offset_ratio=None)
    assert 0.3 < expected[2] < 0.7
    assert agree_on_events([tuple(sides)], LABELS).scores["pooled_f1"] == pytest.approx(expected[2])


def test_one_who_labelled_half_is_compared_on_that_half():
    write("kim.csv", "0,10,a 10,20,b 20,30,a 30,60,b")
    write("lee.csv", "0,6,a 6,11,a 11,12,a 12,20.4,b 20.4,30,a")
    forth, back = (
        ok("agree", *names, "--as", "sections") for names in (["kim.csv", "lee.csv"], ["lee.csv", "kim.csv"])
    )
    assert forth.out == back.out
    assert "the 30.0 s that both labelled" in forth.out
    assert "30.0 seconds of kim.csv outside" in forth.out
    found = ok("agree", "lee.csv", "kim.csv", "--as", "sections", "--json").json
    by_chance = (20 * 21.6 + 10 * 8.4) / 900
    assert found["kappa"] == pytest.approx((27.6 / 30 - by_chance) / (1 - by_chance))
    assert (found["annotators"], found["left_out_seconds"]) == (["kim.csv", "lee.csv"], [30, 0])
    assert (found["boundary_f1_0.5s"], found["boundary_f1_3s"], found["boundary_deviation_median"]) == (0.5, 1, 1.2)
    listed = [(each["start"], each["end"], each["labels"]) for each in found["disagreements"]]
    assert listed == [(10, 12, ["b", "a"]), (20, 20.4, ["a", "b"])]


def test_events_count_in_the_time_that_both_checked_for_their_label():
    add_recording(Path("kim"), "x", HEADER + "1,2,a\n3,4,a\n5,6,b\n12,13,a\n14,15,b\n", seconds=20)
    write("lee/x.csv", "1.2,2,a 3,4,=b 5,6,b 8,9,a 18,19,a")
    write("lee/x.checked.csv", "0,10,* 10,16,b")
    write("lee/y.csv", "0,1,a")
    result = ok("agree", "kim", "lee", "--as", "events", "--json", "--output", "kim/list.csv")
    found = result.json
    assert [found[f"f1/{label}"] for label in ("a", "b", "=b")] == pytest.approx([2 / 4, 2 / 3, 0])
    assert (found["f1"], found["pooled_f1"]) == pytest.approx(((2 / 4 + 2 / 3) / 3, 4 / 8))
    assert (found["compared_seconds"], found["left_out_events"], found["left_out_recordings"]) == (16, [1, 1], 1)
    assert (found["start_deviation_median"], found["end_deviation_median"]) == (0.1, 0)
    assert {"labels": ["a", "=b"], "events": 1} in found["confusions"]
    assert list(csv.reader(Path("kim/list.csv").read_text().splitlines()))[1:] == [
        ["x.wav", "3.0", "4.0", "a", "'=b"],
        ["x.wav", "8.0", "9.0", "", "a"],
        ["x.wav", "14.0", "15.0", "b", ""],
    ]
    assert ok("agree", "lee", "kim", "--as", "events", "--json").out == result.out
    assert "never replaced" in refused("agree", "kim", "lee", "--as", "events", "--output", "lee/y.csv", "--overwrite")


def test_two_tiers_of_a_file_or_of_each_file_in_a_folder():
    write_tiers("both/x.eaf", kim=[(0, 4, "아니리"), (4, 8, "중모리")], lee=[(0, 6, "Aniri"), (6, 8, "Jungmori")])
    write_tiers("both/y.eaf", kim=[(0, 4, "아니리")])
    for where in ["both/x.eaf"], ["both/x.eaf", "both/x.eaf"], ["both"]:
        found = ok("agree", *where, "--tiers", "lee", "kim", "--as", "sections", "--json").json
        assert (found["annotators"], found["kappa"]) == (["kim", "lee"], 0.5)
    assert found["left_out_recordings"] == 1
    assert "Choose one of 'kim', 'lee'" in refused("agree", "both", "--tiers", "kim", "li", "--as", "sections")


def test_nothing_is_compared_with_itself():
    write_tiers("both/x.eaf", kim=[(0, 4, "a")], lee=[(0, 4, "a")])
    assert ok("agree", "both", "--tiers", "kim", "lee", "--as", "events", "--json").json["f1"] == 1
    for options in [], ["--tier", "kim"], ["--tiers", "kim", "KIM"], ["--tiers", "kim", "all"]:
        assert "with itself" in refused("agree", "both", "./both/../both", *options, "--as", "events")
    write("both/y.csv", "0,1,a")
    assert "y.csv: has one tier only" in refused("agree", "both", "--tiers", "kim", "lee", "--as", "events")


def test_a_draft_is_no_annotator():
    write("kim.csv", "1,2,a 3,4,a")
    drafts.DraftList(Path()).write(Path("lee.csv"), HEADER + "1,2,a\n", [[Segment(1, 2, "a")]])
    assert "--allow-drafts" in refused("agree", "kim.csv", "lee.csv", "--as", "events")
    assert ok("agree", "kim.csv", "lee.csv", "--as", "events", "--allow-drafts", "--json").json["f1"] == 2 / 3


def test_it_says_when_a_number_would_mean_nothing():
    write("kim.csv", " ".join(f"{start},{start + 1},a" for start in range(12)))
    write("lee.csv", "0,1,a 1,2,a")
    write("late.csv", "20,30,a")
    assert "lee.csv marks nothing in lee after 2 s" in ok("agree", "kim.csv", "lee.csv", "--as", "events").err
    assert "There is no kappa" in ok("agree", "kim.csv", "lee.csv", "--as", "sections").out
    assert "no labels in time that both" in refused("agree", "kim.csv", "late.csv", "--as", "sections")


def test_neither_agree_nor_count_imports_torch():
    write("kim/x.csv", "0,1,a")
    write("lee/x.csv", "0,1,a")
    program = """
import sys
from rhythmseg.cli import main
main(["agree", "kim", "lee", "--as", "events"])
main(["count", "kim", "--output", "counts.html"])
assert not {"torch", "matplotlib", "scipy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    assert Path("counts.html").exists()
