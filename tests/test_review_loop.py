"""The queue and the jobs behind `rhythmseg review`, on real files."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import add_recording, noise, ok, refused
from hypothesis import given
from hypothesis import strategies as st

import rhythmseg
from rhythmseg import annotations
from rhythmseg.annotations import Annotation
from rhythmseg.corpus import Recording, checked, demo, read_labels
from rhythmseg.corpus.demo import motifs
from rhythmseg.errors import InputError
from rhythmseg.examples.matcher import Matcher
from rhythmseg.model.trained import TrainedModel
from rhythmseg.review import guesses, learning, ordering, proposing, retraining
from rhythmseg.timeline.segments import Segment

ROOT = Path("corpus")
HIDDEN = ROOT / ".rhythmseg-review"
FIRST, SECOND = "performer01-take1.flac", "performer02-take1.flac"


def quiet(share, message):
    assert 0 <= share <= 1


def sheet(name, accepted=(), rejected=(), stretches=(), **more):
    return Recording(name, None, None, list(accepted), checked=list(stretches), rejected=list(rejected), **more)


def decide(sound, accepted, rejected=(), stretches=()):
    checked.file_for(sound).write_text(checked.as_text(stretches, rejected))
    rows = [Segment(row.start, row.end, row.label) for row in accepted]
    sound.with_suffix(".csv").write_text(annotations.FORMATS["csv"].write(Annotation(rows)))


def label_files():
    return {path: path.read_bytes() for path in ROOT.glob("*.csv")}


def overlap(a, b):
    return (min(a.end, b.end) - max(a.start, b.start)) / (max(a.end, b.end) - min(a.start, b.start))


def confidence_at(event, name):
    proposals = proposing.read_table(ROOT)[name]
    alike = [each for each in proposals if each.label == event.label and overlap(each, event) > 0.5]
    return max((each.confidence for each in alike), default=0)


@pytest.fixture(scope="module")
def performances(tmp_path_factory):
    def perform(performer, rng):
        return motifs.perform(performer, rng, seconds=44, last_start=30)

    demo.write_corpus(folder := tmp_path_factory.mktemp("performances"), perform, performers=2, takes=1)
    return folder


@pytest.fixture
def truth(performances):
    """Two recordings, with one example of each motif of the first. Gives their true events."""
    ROOT.mkdir()
    events = {recording.name: recording.segments for recording in read_labels(performances, None).recordings}
    for name in events:
        shutil.copy(performances / name, ROOT)
    decide(ROOT / FIRST, {event.label: event for event in events[FIRST]}.values())
    return events


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(retraining, "FIRST_STEPS", 2)
    monkeypatch.setattr(retraining, "LATER_STEPS", 1)


# The queue


def test_what_a_person_has_settled_leaves_the_queue():
    recording = sheet(
        "a",
        accepted=[Segment(0, 8, "x")],
        rejected=[Segment(10, 14, "x"), Segment(40, 42, "*")],
        stretches=[Segment(20, 30, "x"), Segment(30, 35, "*")],
        end=60,
    )
    settled = [(1, 3, "x"), (10, 13, "x"), (21, 22, "x"), (31, 32, "y"), (40, 42, "y"), (70, 71, "x")]
    left = [(0, 8, "y"), (7, 10, "x"), (10, 11, "x"), (10, 14, "y"), (21, 22, "y"), (34.5, 37, "y")]
    proposals = [Segment(*row, 0.5) for row in settled + left]
    queue = ordering.queue({"a": proposals, "unlabelled": proposals}, [recording])
    assert sorted((row.start, row.end, row.label) for name, row in queue if name == "a") == left
    assert len(queue) == len(left) + len(proposals)
    whole = Recording("a", None, None, [])
    assert ordering.queue({"a": proposals}, [whole]) == []


def test_doubt_comes_first_and_the_labels_take_turns():
    often = [Segment(100 * at, 100 * at + 1, "often", 0.6) for at in range(5)]
    sure, hopeless, rare = Segment(600, 601, "often", 0.99), Segment(700, 701, "often", 0.1), Segment(0, 1, "rare", 0.5)
    order = [row for _, row in ordering.queue({"a": [sure, hopeless, *often, rare]}, [])]
    assert order[1] == rare
    assert set(order[-2:]) == {sure, hopeless}


def test_one_performance_is_asked_about_first_and_a_held_out_one_last():
    proposals = [Segment(100 * at, 100 * at + 1, "x", 0.6) for at in (1, 2)]
    recordings = [sheet("a", [Segment(0, 1, "x")], split="test"), sheet("c", [Segment(0, 1, "x")])]
    queue = ordering.queue(dict.fromkeys("abc", proposals), recordings)
    assert "".join(name for name, _ in queue) == "ccbbaa"


rows = st.builds(
    lambda start, length, label, confidence: Segment(start, start + length, label, confidence),
    st.integers(0, 30),
    st.integers(1, 5),
    st.sampled_from("xy"),
    st.floats(0, 1),
)


@given(st.lists(rows, max_size=12, unique=True), st.data())
def test_each_answer_shortens_the_queue_until_it_is_empty(proposals, data):
    recording = sheet("a")
    while queue := ordering.queue({"a": proposals}, [recording]):
        first = queue[0][1]
        assert first not in recording.segments + recording.rejected
        (recording.segments if data.draw(st.booleans()) else recording.rejected).append(first)
    assert all(any(overlap(row, each) > 0 for each in recording.segments + recording.rejected) for row in proposals)


def test_the_queue_is_quick_with_100_000_proposals():
    rows = [Segment(at, at + 2, f"label{at % 50}", at / 100) for at in range(100)]
    recordings = [sheet(str(number), rows[:3], rows[3:6]) for number in range(300)]
    started = time.process_time()
    queue = ordering.queue({str(number): rows for number in range(1000)}, recordings)
    assert time.process_time() - started < 2
    assert len(queue) == 100_000 - 6 * 300


# Guesses


def test_guesses_yield_to_decisions_and_leave_doubt_unknown():
    recording = sheet("a", [Segment(0, 4, "x")], [Segment(10, 14, "x")], [Segment(50, 60, "x")], end=60)
    confidences = {0: 0.9, 10: 0.9, 20: 0.9, 30: 0.5, 40: 0.2, 50: 0.9}
    proposals = [Segment(start, start + 4, "x", confidence) for start, confidence in confidences.items()]
    filled = guesses.guess_events(recording, proposals, ["x"]).filled
    assert [event.start for event in filled.segments] == [0, 20]
    assert list(filled.known_time("x")) == [(0, 31), (33, 60)]
    assert not filled.known_time("another label")
    assert (len(recording.segments), len(recording.checked)) == (1, 1)


def test_guessed_sections_fill_only_gaps():
    proposals = [Segment(0, 30, "y", 0.9), Segment(30, 40, "x", 0.5)]
    filled = guesses.guess_sections(sheet("a", [Segment(10, 20, "x")]), proposals, ["x", "y"]).filled
    assert [(row.start, row.end, row.label) for row in filled.segments] == [(0, 10, "y"), (10, 20, "x"), (20, 30, "y")]


# The jobs


def test_a_search_finds_more_in_unlabelled_audio_and_passes_over_a_bad_file(truth, caplog):
    (ROOT / "broken.wav").write_bytes(b"not sound")
    before, shares = label_files(), []
    learning.search(ROOT, None, lambda share, message: shares.append(share))
    labels = {event.label for event in truth[FIRST]}
    confidences = [confidence_at(event, SECOND) for event in truth[SECOND] if event.label in labels]
    assert np.mean(np.array(confidences) > 0.5) > 0.7
    assert "broken.wav" in caplog.text
    assert shares == sorted(shares)
    assert label_files() == before
    assert (HIDDEN / "proposals.csv").read_text().startswith("file,start,end,label,confidence\n")

    shutil.copy(HIDDEN / "proposals.csv", "copy.csv")
    assert "model's output" in refused("score", "copy.csv", "copy.csv", "--as", "events")


def test_a_rejection_counts_and_other_labels_keep_their_proposals(truth):
    learning.search(ROOT, None, quiet)
    before = proposing.read_table(ROOT)
    surest = max(before[SECOND], key=lambda row: row.confidence)
    decide(ROOT / SECOND, [], rejected=[surest])
    learning.search(ROOT, [surest.label], quiet)
    assert confidence_at(surest, SECOND) < 0.5 < surest.confidence
    for name, rows in proposing.read_table(ROOT).items():
        others = [row for row in rows if row.label != surest.label]
        assert others
        assert others == [row for row in before[name] if row.label != surest.label]


def test_decisions_alone_grow_a_matcher_that_predict_opens(truth):
    learning.train(ROOT, quiet)
    table = (HIDDEN / "proposals.csv").read_bytes()
    assert isinstance(rhythmseg.load(HIDDEN / "rounds/0001.ckpt"), Matcher)
    ok("predict", HIDDEN / "model.ckpt", ROOT / SECOND, "--output", "found.csv")
    predicted = {(row.start, row.label) for row in annotations.read(Path("found.csv"))[0].segments}
    assert predicted == {(row.start, row.label) for row in proposing.read_table(ROOT)[SECOND] if row.confidence >= 0.5}

    def killed(share, message):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learning.train(ROOT, killed)
    assert (HIDDEN / "proposals.csv").read_bytes() == table
    with pytest.raises(InputError, match="finds events, but"):
        learning.propose(ROOT, HIDDEN / "model.ckpt", quiet, kind="sections")


def test_what_the_user_can_mend_is_named():
    sound = add_recording(ROOT, "a", None)
    with pytest.raises(InputError, match="Mark an example first"):
        learning.search(ROOT, None, quiet)
    decide(sound, [Segment(0, 1, "x"), Segment(1, 1.01, "click")])
    with pytest.raises(InputError, match="no example of y"):
        learning.search(ROOT, ["y"], quiet)
    with pytest.raises(InputError, match="No example of click lasts"):
        learning.search(ROOT, None, quiet)
    decide(sound, [Segment(0, 1, "x")])
    with pytest.raises(InputError, match="second kind"):
        learning.train(ROOT, quiet, kind="sections")
    (ROOT / "recordings.csv").write_text("file,split\na.wav,test\n")
    with pytest.raises(InputError, match="only in recordings of the splits"):
        learning.train(ROOT, quiet)
    assert not (HIDDEN / "proposals.csv").exists()


def test_checked_time_trains_a_network_that_remembers_what_it_heard(few_steps):
    clicks = "".join(f"{at / 10},{at / 10 + 0.06},x\n" for at in range(20))
    add_recording(ROOT, "checked", clicks)
    add_recording(ROOT, "held-out", None)
    decide(add_recording(ROOT, "decided", None), [Segment(1, 1.1, "y")])
    add_recording(ROOT, "guessed", None)
    (ROOT / "broken.wav").write_bytes(b"not sound")
    (ROOT / "recordings.csv").write_text("file,split\nheld-out.wav,test\n")
    before = label_files()
    learning.train(ROOT, quiet)
    model = rhythmseg.load(HIDDEN / "model.ckpt")
    assert isinstance(model, TrainedModel)
    assert (model.config.name, model.labels) == ("short_events", ["x", "y"])
    assert {known.file for known in model.history.recordings} == {"checked.wav", "decided.wav", "guessed.wav"}
    assert set(proposing.read_table(ROOT)) == {"checked.wav", "decided.wav", "guessed.wav", "held-out.wav"}
    assert label_files() == before

    (ROOT / "broken.wav").unlink()
    (ROOT / "guessed.csv").write_text(clicks)
    (ROOT / "recordings.csv").write_text("file,split\nguessed.wav,test\n")
    assert "guessed.wav" in refused("test", HIDDEN / "model.ckpt", f"data.root={ROOT}")


def test_sections_go_on_from_the_given_model_and_then_from_the_last_round(few_steps, monkeypatch):
    sound = add_recording(ROOT, "a", None, seconds=12)
    soundfile.write(ROOT / "b.wav", noise(5), 8000)
    decide(sound, [Segment(0, 5, "x"), Segment(5, 9, "y")])
    learning.search(ROOT, None, quiet, kind="sections")
    proposals = proposing.read_table(ROOT)["b.wav"]
    assert (proposals[0].start, proposals[-1].end) == (0, 5)

    mine = Path(shutil.copy(HIDDEN / "model.ckpt", "mine.ckpt"))
    decide(sound, [Segment(0, 5, "x"), Segment(5, 9, "z")])
    started_from = []
    copy_weights = retraining.start_from.copy_weights

    def spy(earlier, model):
        started_from.append(earlier.config.seed)  # The number of its round.
        copy_weights(earlier, model)

    monkeypatch.setattr(retraining.start_from, "copy_weights", spy)
    for _ in range(2):
        learning.train(ROOT, quiet, mine, kind="sections")
    assert started_from == [1, 2]
    assert rhythmseg.load(HIDDEN / "model.ckpt").labels == ["x", "y", "z"]
