"""The review's server: what each decision leaves on disk, and whom it answers. test_review_page.py drives the page."""

import errno
import io
import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import add_recording, noise, ok, refused
from hypothesis import given, settings
from hypothesis import strategies as st

from rhythmseg.annotations import FORMATS, Annotation
from rhythmseg.corpus import drafts, read_labels
from rhythmseg.errors import InputError
from rhythmseg.review import saving
from rhythmseg.review.edits import SectionEditor
from rhythmseg.review.jobs import Jobs
from rhythmseg.review.server import Server
from rhythmseg.review.sheet import Sheet
from rhythmseg.review.workspace import Workspace
from rhythmseg.timeline.segments import Segment

ROOT = Path("corpus")
ORIGINALS = ROOT / ".rhythmseg-review/originals"
HEADER = "start,end,label\n"


class Tab:
    """Speaks to a server as its page does, without a browser."""

    def __init__(self, kind="events", **reading):
        self.server = Server(Workspace(ROOT, kind, **reading), Jobs("engine_stand_in"))
        self.server.listener.close()
        self.client = self.server.app.test_client()

    def get(self, path, **query):
        return self.client.get(f"/{self.server.token}/{path}", query_string=query)

    def post(self, path, body, **query):
        headers = {"Origin": "http://localhost"}
        return self.client.post(f"/{self.server.token}/{path}", json=body, query_string=query, headers=headers)

    def attempt(self, name, action, old=None, new=None, version=None, **more):
        version = version or self.get("sheet", name=name).json["version"]
        rows = {key: dict(zip(("start", "end", "label"), row)) for key, row in (("old", old), ("new", new)) if row}
        return self.post("decide", {"action": action, "version": version, **rows, **more}, name=name)

    def decide(self, *arguments, **options):
        response = self.attempt(*arguments, **options)
        assert response.status_code == 200, response.text
        return response.json

    def queue(self):
        return sorted((row["name"], row["start"], row["end"], row["label"]) for row in self.get("corpus").json["queue"])

    def job_when(self, is_wanted):
        deadline = time.monotonic() + 60
        while not is_wanted(job := self.get("job").json):
            assert time.monotonic() < deadline, job
            time.sleep(0.05)
        return job


def propose(*rows):
    (ROOT / ".rhythmseg-review").mkdir(exist_ok=True)
    (ROOT / ".rhythmseg-review/proposals.csv").write_text("\n".join(["file,start,end,label,confidence", *rows]))


def on_disk(tier=None):
    """As `fit` reads the corpus: each recording's labels, rejections and checked stretches."""
    corpus = read_labels(ROOT, tier)
    assert not [problem for problem in corpus.problems if problem.severity == "error"]

    def plain(rows):
        return rows if rows is None else [(row.start, row.end, row.label) for row in rows]

    people = [each for each in corpus.recordings if not each.is_draft]
    return {each.name: (plain(each.segments), plain(each.rejected), plain(each.checked)) for each in people}


def files():
    return sorted(path.name for path in ROOT.glob("[!.]*") if path.suffix != ".wav")


def test_decisions_reach_the_files_and_nothing_else_becomes_a_label_or_a_negative():
    add_recording(ROOT, "a", None, seconds=9)
    propose(*(f"a.wav,{start},{start + 1},x,0.5" for start in (0, 2, 4, 6, 8)))
    tab = Tab()
    assert files() == []
    tab.decide("a.wav", "reject", (0, 1, "x"))
    tab.decide("a.wav", "accept", (2, 3, "x"), (2.1, 3, "x"))
    tab.decide("a.wav", "accept", (4, 5, "x"), (4, 5, "=y,진양조"))
    labels, rejected = [(2.1, 3, "x"), (4, 5, "=y,진양조")], [(0, 1, "x"), (4, 5, "x")]
    assert on_disk() == {"a.wav": (labels, rejected, [])}
    assert [start for _, start, *_ in tab.queue()] == [6, 8]
    tab.decide("a.wav", "check", new=(5, 7.5, "*"))
    tab.decide("a.wav", "uncheck", new=(5, 5.5, "*"))
    assert on_disk() == {"a.wav": (labels, rejected, [(5.5, 7.5, "*")])}
    assert Tab().queue() == [("a.wav", 8, 9, "x")]


def test_undoing_everything_leaves_no_file_and_an_undo_never_overrules_a_later_edit():
    add_recording(ROOT, "a", None, seconds=9)
    tab = Tab()

    def undo(done):
        return tab.attempt("a.wav", "swap", remove=done["added"], add=done["removed"]).status_code

    added = tab.decide("a.wav", "add", new=(1, 3, "x"))
    split = tab.decide("a.wav", "split", (1, 3, "x"), time=2)
    assert on_disk()["a.wav"][0] == [(1, 2, "x"), (2, 3, "x")]
    assert undo(added) == 422
    joined = tab.decide("a.wav", "join", (1, 2, "x"))
    assert on_disk()["a.wav"][0] == [(1, 3, "x")]
    assert [undo(done) for done in (joined, split, added)] == [200] * 3
    assert files() == []


def test_a_labelled_recording_stays_fully_checked_but_not_for_a_label_that_comes_later():
    add_recording(ROOT, "a", "Begin;End;Name;Note\n0;1;x;keep me\n", seconds=4)
    original = (ROOT / "a.csv").read_bytes()
    tab = Tab()
    tab.decide("a.wav", "change", (0, 1, "x"), (0, 1.5, "x"))
    tab.decide("a.wav", "add", new=(2, 3, "x"))
    assert on_disk() == {"a.wav": ([(0, 1.5, "x"), (2, 3, "x")], [], None)}
    assert [path.read_bytes() for path in ORIGINALS.iterdir()] == [original]
    assert tab.post("limit_checked_time", {"label": "y"}).status_code == 200
    assert on_disk()["a.wav"][2] == [(0, 4, "x")]


def many_in_one_table():
    for name in "abc":
        add_recording(ROOT, name, None, seconds=4)
    (ROOT / "all.csv").write_text("file,start,end,label\na.wav,0,1,x\nb.wav,1,2,y\nc.wav,,,\n")


def textgrid():
    text = FORMATS["textgrid"].write(Annotation([Segment(0, 1, "x")]))
    add_recording(ROOT, "a", text, seconds=4, suffix=".TextGrid")


def draft(suffix=".csv"):
    add_recording(ROOT, "a", None, seconds=4)
    rows = [Segment(0.1234, 1, "x", 0.9), Segment(2.25, 3.5, "x", 0.6)]
    text = FORMATS["csv" if suffix == ".csv" else "audacity"].write(Annotation(rows))
    drafts.DraftList(ROOT).write(ROOT / f"a{suffix}", text, [rows])


def unlabelled():
    add_recording(ROOT, "a", None, seconds=4)


@pytest.mark.parametrize("make", [many_in_one_table, textgrid, draft, lambda: draft(".txt"), unlabelled])
def test_a_disk_that_fills_at_any_step_loses_nothing_and_leaves_a_corpus_that_reads(make, monkeypatch):
    """The files are then as a killed server would leave them."""
    for failing in itertools.count():
        shutil.rmtree(ROOT, ignore_errors=True)
        make()
        originals = {path.name: path.read_bytes() for path in ROOT.glob("[!.]*") if path.suffix != ".wav"}
        tab, before = Tab(), on_disk()
        proposed, steps = tab.queue(), itertools.count()

        def limited(step, failing=failing, steps=steps):
            def run(*arguments):
                if next(steps) == failing:
                    raise OSError(errno.ENOSPC, "No space left on device", "a.csv")
                return step(*arguments)

            return run

        with monkeypatch.context() as patch:
            patch.setattr(saving, "atomic", limited(saving.atomic))
            patch.setattr(saving.Saver, "_remove", limited(saving.Saver._remove))
            response = tab.attempt("a.wav", "add", new=(3.5, 4, "z"))
        labels, _, checked = before.get("a.wav", ([], [], []))
        if response.status_code != 200:
            assert "No space left" in response.json["error"]
            assert {"a.wav": ([], [], [])} | on_disk() == before | {"a.wav": (labels, [], checked)}
            assert Tab().queue() == proposed
            tab.decide("a.wav", "add", new=(3.5, 4, "z"))
        assert on_disk() == before | {"a.wav": ([*labels, (3.5, 4, "z")], [], checked)}
        assert Tab().queue() == proposed
        assert {name: (ORIGINALS / name).read_bytes() for name in originals} == originals
        if response.status_code == 200:
            break
    assert failing >= 2


def test_checking_alone_leaves_label_files_alone_and_never_makes_more_time_checked():
    many_in_one_table()
    tab = Tab()
    tab.decide("a.wav", "uncheck", new=(2, 4, "*"))
    assert files() == ["a.checked.csv", "all.csv"]
    tab.decide("c.wav", "uncheck", new=(0, 4, "*"))
    assert on_disk() == {"a.wav": ([(0, 1, "x")], [], [(0, 2, "*")]), "b.wav": ([(1, 2, "y")], [], None)}


def test_rejections_in_a_label_file_are_kept_once():
    add_recording(ROOT, "a", f"{HEADER}0,1,x\n1,2,!x\n", seconds=4)
    Tab().decide("a.wav", "uncheck", new=(2, 4, "*"))
    assert on_disk() == {"a.wav": ([(0, 1, "x")], [(1, 2, "x")], [(0, 2, "*")])}


def test_a_draft_is_only_proposed_and_is_a_persons_labels_once_each_row_is_accepted():
    draft(".txt")
    tab = Tab()
    assert tab.get("sheet", name="a.wav").json["segments"] == []
    for _, *row in tab.queue():
        tab.decide("a.wav", "accept", row, row)
    assert on_disk() == {"a.wav": ([(0.1234, 1, "x"), (2.25, 3.5, "x")], [], [])}
    assert Tab().queue() == []


def test_accepted_proposals_stay_labels_if_a_model_later_gives_just_those():
    unlabelled()
    Tab().decide("a.wav", "accept", (0.123456, 1, "x"), (0.123456, 1, "x"))
    drafts.remember([[Segment(0.123456, 1, "x", 0.9)]])
    assert on_disk() == {"a.wav": ([(0.123456, 1, "x")], [], [])}


def test_other_tiers_are_kept_and_never_given_in_place_of_each_other():
    add_recording(ROOT, "a", None, seconds=4)
    (ROOT / "a.tsv").write_text("annotator\tstart\tend\tlabel\nkim\t0\t1\tx\nlee\t1\t2\ty\n")
    assert "--tier" in refused("review", ROOT)
    tab = Tab(tier="kim")
    for start in 2, 3:
        tab.decide("a.wav", "add", new=(start, start + 1, "x"))
    assert on_disk("kim")["a.wav"][0] == [(0, 1, "x"), (2, 3, "x"), (3, 4, "x")]
    assert on_disk("lee")["a.wav"][0] == [(1, 2, "y")]


@pytest.mark.parametrize("tier_of_b", ["kim", "lee"])
def test_a_table_is_not_split_if_another_annotator_would_lose_by_it(tier_of_b):
    for name in "ab":
        add_recording(ROOT, name, None, seconds=4)
    rows = f"a.wav,kim,0,1,x\na.wav,lee,1,2,x\nb.wav,{tier_of_b},2,3,x\n"
    (ROOT / "all.csv").write_text(f"file,tier,start,end,label\n{rows}")
    lees_labels = on_disk("lee")
    assert "every tier" in Tab(tier="kim").attempt("a.wav", "add", new=(3, 4, "x")).text
    assert on_disk("lee") == lees_labels


def test_the_rings_file_is_changed_in_its_place():
    add_recording(ROOT, "Wagner_WWV086B-1_Krauss1953", None, seconds=4)
    published = ROOT / "Instances/P-Kr/B-1.csv"
    published.parent.mkdir(parents=True)
    published.write_text("start;end;leitmotif\n0;1;Ring\n")
    name, tab = "Wagner_WWV086B-1_Krauss1953.wav", Tab()
    tab.decide(name, "add", new=(2, 3, "Horn"))
    tab.decide(name, "uncheck", new=(3, 4, "*"))
    assert on_disk() == {name: ([(0, 1, "Ring"), (2, 3, "Horn")], [], [(0, 3, "*")])}
    assert (ORIGINALS / "Instances/P-Kr/B-1.csv").read_text() == "start;end;leitmotif\n0;1;Ring\n"


def test_another_tab_server_or_editor_is_never_overwritten():
    add_recording(ROOT, "a", None, seconds=9)
    first, second = Tab(), Tab()
    seen = second.get("sheet", name="a.wav").json["version"]
    seen_later = first.decide("a.wav", "add", new=(0, 1, "x"))["sheet"]["version"]
    for tab in first, second:
        assert tab.attempt("a.wav", "add", new=(2, 3, "y"), version=seen).status_code == 409
    (ROOT / "a.csv").write_text(f"{HEADER}0,1,x\n4,5,typed\n")
    assert first.attempt("a.wav", "add", new=(2, 3, "y"), version=seen_later).status_code == 409
    seen = first.decide("a.wav", "add", new=(2, 3, "y"))["sheet"]["version"]
    assert [label for *_, label in on_disk()["a.wav"][0]] == ["x", "y", "typed"]
    (ROOT / "a.csv").write_text(f"{HEADER}0,1,x\n5,4,half typed\n")
    assert "line 3" in first.attempt("a.wav", "add", new=(6, 7, "y"), version=seen).json["error"]
    assert "half typed" in (ROOT / "a.csv").read_text()


def test_sections_fill_only_gaps_and_share_their_boundaries():
    add_recording(ROOT, "a", f"{HEADER}0,2,slow\n2,4,fast\n", seconds=9)
    add_recording(ROOT, "b", None, seconds=9)
    propose("a.wav,0,3,fast,0.9", "a.wav,3,9,slow,0.8", "b.wav,0,9,slow,0.8")
    tab = Tab(kind=None)
    assert tab.queue() == [("a.wav", 4, 9, "slow"), ("b.wav", 0, 9, "slow")]
    tab.decide("a.wav", "accept", (4, 9, "slow"), (3, 9, "slow"))
    tab.decide("a.wav", "change", (2, 4, "fast"), (2.5, 5, "fast"))
    assert "swallow" in tab.attempt("a.wav", "change", (2.5, 5, "fast"), (0, 5, "fast")).json["error"]
    tab.decide("b.wav", "accept", (0, 9, "slow"), (0, 6, "slow"))
    assert on_disk() == {
        "a.wav": ([(0, 2.5, "slow"), (2.5, 5, "fast"), (5, 9, "slow")], [], None),
        "b.wav": ([(0, 6, "slow")], [], [(0, 6, "*")]),
    }
    assert Tab(kind=None).queue() == [("b.wav", 6, 9, "slow")]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("aacsjd"), st.integers(0, 19), st.integers(1, 9), st.integers(0, 9))))
def test_no_edits_make_sections_overlap_and_each_can_be_undone(steps):
    sheet = Sheet([], [], [])
    for action, start, length, pick in steps:
        editor, new = SectionEditor(sheet), Segment(start, start + length, "xy"[pick % 2])
        old = sheet.segments[pick % len(sheet.segments)] if sheet.segments else new
        edits = {"a": (editor.add, new), "c": (editor.change, old, new), "s": (editor.split, old, start)}
        edit, *arguments = (edits | {"j": (editor.join, old), "d": (editor.delete, old)})[action]
        try:
            after = edit(*arguments)
        except InputError:
            continue
        assert all(a.end <= b.start for a, b in itertools.pairwise(after.segments))
        assert sum(row.duration for row in after.checked) == sum(row.duration for row in after.segments)
        assert SectionEditor(after).swap(after.rows_not_in(sheet), sheet.rows_not_in(after)) == sheet
        sheet = after


@pytest.mark.parametrize("new", [(1, 1, "x"), (-1, 1, "x"), (5, 6, "x"), (0, 1, " "), (0, 1, "!x"), (0, 1, "*")])
def test_a_label_that_could_not_be_read_back_is_refused(new):
    add_recording(ROOT, "a", None)
    assert Tab().attempt("a.wav", "add", new=new).status_code == 422
    assert files() == []


def test_a_recording_whose_labels_would_replace_the_index_is_refused():
    add_recording(ROOT, "recordings", None)
    assert "Rename it" in Tab().attempt("recordings.wav", "add", new=(0, 1, "x")).json["error"]
    assert "no audio" in refused("review", ROOT / ".rhythmseg-review")


def test_only_its_own_page_is_answered_and_only_about_the_corpus():
    add_recording(ROOT, "a", None)
    outside = add_recording(Path(), "outside")
    tab = Tab()
    address = f"/{tab.server.token}/"
    assert tab.server.listener.effective_host == "127.0.0.1"
    assert tab.client.get(address).status_code == 200
    assert [tab.client.get(path).status_code for path in ("/", "/corpus", "/wrong/corpus")] == [403] * 3
    assert tab.client.get(address, headers={"Host": "example.test"}).status_code == 400
    for headers in {"Origin": "http://example.test"}, {"Origin": "http://localhost:1"}, {"Origin": "null"}, {}:
        assert tab.client.post(f"{address}cancel", json={}, headers=headers).status_code == 403
    for name in "../outside.wav", str(outside.absolute()):
        assert [tab.get(path, name=name).status_code for path in ("sheet", "clip/0", "tile/0/0")] == [422] * 3


@pytest.mark.parametrize(
    ("suffix", "rate"),
    [(".wav", 8000), (".aiff", 8000), (".flac", 8000), (".mp3", 16_000), (".mp3", 44_100), (".ogg", 8000)],
)
def test_a_clip_holds_the_sound_of_exactly_its_time(suffix, rate):
    ROOT.mkdir()
    samples = np.concatenate([noise(20, rate) / 2, np.zeros(10 * rate)])
    samples[27 * rate :] = 0.5 * np.cos(np.arange(3 * rate) / 2)
    soundfile.write(ROOT / f"a{suffix}", np.stack([samples, samples], 1), rate)
    clip, rate = soundfile.read(io.BytesIO(Tab().get("clip/5", name=f"a{suffix}").data))
    assert 24.95 + np.argmax(np.abs(clip) > 0.25) / rate == pytest.approx(27, abs=0.001)


def test_a_job_reports_its_progress_can_be_cancelled_and_brings_proposals():
    add_recording(ROOT, "a", None)
    tab = Tab()
    tab.post("train", {})
    assert tab.job_when(lambda job: job["share"] > 0)["message"] == "Step 1"
    assert tab.post("search", {"label": "x"}).status_code == 422
    tab.decide("a.wav", "add", new=(0, 1, "x"))
    assert tab.post("cancel", {}).json["state"] == "cancelled"
    assert not tab.server.jobs.process.is_alive()
    tab.post("search", {"label": ""})
    assert tab.job_when(lambda job: job["state"] == "failed")["message"] == "there is no example."
    tab.post("search", {"label": "x"})
    tab.job_when(lambda job: job["state"] == "done")
    assert tab.queue() == [("a.wav", 1.5, 2, "x")]


def test_the_server_imports_no_torch():
    script = "import sys, rhythmseg.cli, rhythmseg.review.server; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_count_reads_what_was_decided():
    add_recording(ROOT, "a", None, seconds=9)
    propose("a.wav,0,1,x,0.5", "a.wav,2,3,x,0.5", "a.wav,6,7,x,0.9")
    tab = Tab()
    tab.decide("a.wav", "accept", (0, 1, "x"), (0, 1, "x"))
    tab.decide("a.wav", "reject", (2, 3, "x"))
    tab.decide("a.wav", "check", new=(0, 4, "*"))
    header, *rows = (line.split(",") for line in ok("count", ROOT, "--output", "-").out.splitlines())
    assert [(row[header.index("label")], row[header.index("count")]) for row in rows] == [("x", "1")]
