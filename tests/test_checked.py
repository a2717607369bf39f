"""What nobody checked is never a negative."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from rhythmseg.config import DataConfig
from rhythmseg.corpus import checked, load_corpus
from rhythmseg.timeline.segments import Segment
from rhythmseg.timeline.stretches import Stretches

pairs = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=6)


def write(folder, name, labels=None, checked_rows=None, seconds=60):
    folder.mkdir(exist_ok=True)
    noise = np.random.default_rng(list(name.encode())).normal(0, 0.1, seconds * 8000)
    soundfile.write(folder / f"{name}.wav", noise, 8000)
    if labels is not None:
        (folder / f"{name}.csv").write_text(f"start,end,label\n{labels}")
    if checked_rows is not None:
        (folder / f"{name}.checked.csv").write_text(f"start,end,label\n{checked_rows}")


def load(folder, **settings):
    return load_corpus(DataConfig(root=str(folder), **settings), "events", None)


@given(pairs, pairs)
def test_stretches_are_sets_of_time(ours, theirs):
    def whole_seconds(stretches):
        return {second for start, end in stretches for second in range(int(start), int(end))}

    a, b = Stretches.of(ours), Stretches.of(theirs)
    assert whole_seconds(a | b) == whole_seconds(ours) | whole_seconds(theirs)
    assert whole_seconds(a & b) == whole_seconds(ours) & whole_seconds(theirs)
    assert whole_seconds(a - b) == whole_seconds(ours) - whole_seconds(theirs)
    assert set(np.flatnonzero(a.hold(np.arange(31)))) == whole_seconds(ours)
    assert a.seconds == len(whole_seconds(ours))


def test_a_checked_file_is_read(tmp_path):
    write(tmp_path, "a", "1,2,A\n25,26,B\n50,51,A\n52,53,!B\n", "0,10,*\n8,12,\n20,30,B\n40,41,!A\n")
    write(tmp_path, "b", "1,2,A\n")
    write(tmp_path, "c", None, "3,4,!A\n")
    write(tmp_path, "d", "1,2,A\n", "")
    corpus = load(tmp_path)
    a, b, c, d = corpus.recordings
    assert not corpus.problems
    assert corpus.labels == ["A", "B"]
    assert [a.checked_seconds(), a.checked_seconds("A"), a.checked_seconds("B")] == [12, 12, 22]
    assert [a.is_checked(event) for event in a.segments] == [True, True, False]
    assert a.rejected == [Segment(40, 41, "A"), Segment(52, 53, "B")]
    assert [each.checked_seconds("A") for each in (b, c, d)] == [60, 0, 0]
    assert c.rejected == [Segment(3, 4, "A")]


@pytest.mark.parametrize("text", ["start,end,label\n0,10,\n20,30,\n", "0;10;*\n20;30;*\n"])
def test_a_stretch_needs_no_label(tmp_path, text):
    write(tmp_path, "a", "1,2,A\n")
    (tmp_path / "A.wav.Checked.csv").write_text(text)
    assert list(load(tmp_path).recordings[0].checked_time()) == [(0, 10), (20, 30)]


def test_the_text_of_a_checked_file_reads_back(tmp_path):
    write(tmp_path, "a", "1,2,=A\n")
    stretches, rejected = [Segment(0, 5, "*"), Segment(5, 9, "*"), Segment(20, 30, "=A")], [Segment(40, 41.5, "=A")]
    checked.file_for(tmp_path / "a.wav").write_text(checked.as_text(stretches, rejected))
    (recording,) = load(tmp_path).recordings
    assert (recording.checked, recording.rejected) == ([Segment(0, 9, "*"), Segment(20, 30, "=A")], rejected)


def test_a_class_of_two_labels_is_checked_where_both_are(tmp_path):
    write(tmp_path, "a", "1,2,A\n25,26,B\n", "0,20,A\n10,30,B\n40,41,!A\n")
    (recording,) = load(tmp_path, labels={"A": "X", "B": "X"}).recordings
    assert list(recording.checked_time("X")) == [(10, 20)]
    assert not recording.rejected  # It may still be a B.


@pytest.mark.parametrize(("name", "rows", "cause"), [("b", "0,9,*", "no recording"), ("a", "0,9000,*", "in seconds")])
def test_a_checked_file_that_does_not_fit_is_an_error(tmp_path, name, rows, cause):
    write(tmp_path, "a", "1,2,A\n")
    (tmp_path / f"{name}.checked.csv").write_text(f"start,end,label\n{rows}\n")
    assert any(cause in problem.message for problem in load(tmp_path).problems if problem.severity == "error")
