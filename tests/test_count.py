"""`count`, against worked examples."""

import csv
from pathlib import Path

import pytest
from conftest import add_recording, ok, refused
from test_report import MARKUP, browser, rows, visit  # noqa: F401
from test_ring import make_ring

from rhythmseg.detector.outputs import Destination, predict_files
from rhythmseg.timeline.segments import Segment

HEADER = "start,end,label\n"
CORPUS = Path("corpus")


def table(*arguments):
    return list(csv.DictReader(ok("count", *arguments).out.splitlines()))


def counted(*arguments):
    """The first column, label, count and status of each row."""
    return [" ".join([*list(row.values())[:3], row["status"]]) for row in table(*arguments)]


def predict(output, format_name=None):
    """A model that finds two events in x.wav, and none elsewhere."""
    found = [Segment(1.25, 2.5, "a", 0.9), Segment(7, 8, "a", 0.4)]
    destination = Destination(output, format_name, overwrite=False)
    predict_files(lambda sound: found if sound.path.stem == "x" else [], [CORPUS], destination)


@pytest.fixture
def corpus():
    add_recording(CORPUS, "x", HEADER + "0,2,a\n1,4,a\n10,17,a\n5,6,b\n", seconds=36)
    add_recording(CORPUS, "y", HEADER + "0,1,b\n", seconds=18)
    (CORPUS / "recordings.csv").write_text("file,performer,piece\nx.wav,kim,one\ny.wav,kim,two\n")


def test_counts_time_lengths_and_rates_with_zero_rows(corpus):
    assert ok("count", CORPUS).out.splitlines() == [
        "file,label,count,seconds,median_length,mean_length,sd_length,min_length,max_length,"
        "status,recordings,checked_hours,per_checked_hour",
        "x.wav,a,3,11.0,3.0,4.0,2.646,2.0,7.0,checked,1,0.01,300.0",
        "x.wav,b,1,1.0,1.0,1.0,,1.0,1.0,checked,1,0.01,100.0",
        "y.wav,a,0,0.0,,,,,,checked,1,0.005,0.0",
        "y.wav,b,1,1.0,1.0,1.0,,1.0,1.0,checked,1,0.005,200.0",
    ]
    by_performer = table(CORPUS, "--by", "performer")
    assert [(row["count"], row["per_checked_hour"]) for row in by_performer] == [("3", "200.0"), ("2", "133.333")]
    assert counted(CORPUS, "--by", "piece", "--labels", "{a: b}") == ["one b 4 checked", "two b 1 checked"]
    assert counted(CORPUS, "--by", "performer", "--labels", "[b,c]") == ["kim b 2 checked", "kim c 0 checked"]
    assert "no file has c" in ok("count", CORPUS, "--labels", "[b,c]").err


def test_a_performer_is_spelt_as_in_the_index(corpus):
    (CORPUS / "recordings.csv").write_text("file,performer\nx.wav,Kim So-hee\ny.wav,kim so-hee\n")
    assert counted(CORPUS, "--by", "performer", "--labels", "[b]") == ["Kim So-hee b 2 checked"]


def test_what_nobody_checked_is_no_zero_and_adds_no_hours(corpus):
    add_recording(CORPUS, "z", None)
    (CORPUS / "x.checked.csv").write_text(HEADER + "0,9,a\n20,21,!b\n")
    with (CORPUS / "recordings.csv").open("a") as index:
        index.write("z.wav,kim,three\n")
    (CORPUS / ".rhythmseg-review").mkdir()
    (CORPUS / ".rhythmseg-review/proposals.csv").write_text("file,start,end,label,confidence\nz.wav,0,1,a,0.5\n")
    assert counted(CORPUS) == [
        *("x.wav a 2 partly checked", "x.wav a 1 accepted", "x.wav b 1 accepted"),
        *("y.wav a 0 checked", "y.wav b 1 checked", "z.wav a  unknown", "z.wav b  unknown"),
    ]
    first, accepted, *_ = table(CORPUS, "--by", "performer")
    assert (first["status"], first["recordings"]) == ("partly checked", "2")
    assert float(first["per_checked_hour"]) == pytest.approx(2 / (9 + 18) * 3600, abs=0.001)
    assert accepted["per_checked_hour"] == ""
    assert "left out" not in ok("count", CORPUS).err


def test_broken_audio_stops_the_table_only_if_it_has_labels(corpus):
    (CORPUS / "z.wav").write_bytes(b"RIFF, and then no audio")
    assert "is not audio" in ok("count", CORPUS).err
    (CORPUS / "z.csv").write_text(HEADER + "0,1,a\n")
    assert "is not audio" in refused("count", CORPUS)


def test_a_section_that_was_accepted_alone_gives_no_rate(corpus):
    (CORPUS / "x.checked.csv").write_text(HEADER + "5,6,b\n")
    assert counted(CORPUS, "--labels", "[b]")[0] == "x.wav b 1 accepted"


def test_a_stretch_in_the_index_is_the_checked_time(corpus):
    (CORPUS / "recordings.csv").write_text("file,end\nx.wav,9\n")
    first, second, *_ = table(CORPUS)
    assert (first["count"], first["status"], first["per_checked_hour"]) == ("2", "partly checked", "800.0")
    assert (second["count"], second["status"]) == ("1", "accepted")


@pytest.mark.parametrize(
    ("output", "format_name"), [("out", "csv"), ("out", "audacity"), ("out", "label-studio"), ("all.csv", None)]
)
def test_predictions_are_unchecked_and_take_their_performers_from_the_audio(corpus, output, format_name):
    predict(output, format_name)
    assert [row.split(" ", 1)[1] for row in counted(output)] == ["a 2 unchecked", "a 0 unchecked"]
    assert "a model's output (2 in all)" in ok("count", output).err
    assert "--audio" in refused("count", output, "--by", "performer")
    [row] = table(output, "--by", "performer", "--audio", CORPUS)
    assert (row["performer"], row["count"], row["status"], row["per_checked_hour"]) == ("kim", "2", "unchecked", "")


def test_a_checked_file_vouches_for_its_own_draft_only(corpus):
    predict("corpus/all.csv")
    (CORPUS / "x.checked.csv").write_text(HEADER + "0,5,*\n")
    assert counted("corpus/all.csv", "--by", "performer") == ["kim a 2 unchecked"]
    predict("out")
    Path("out/x.checked.csv").write_text(HEADER + "0,5,*\n")
    assert counted("out") == ["x a 1 partly checked", "x a 1 unchecked", "y a 0 unchecked"]


def test_rows_with_confidences_are_never_added_to_a_persons(corpus):
    (CORPUS / "y.csv").write_text("start,end,label,confidence\n0,1,a,0.7\n2,3,a,1\n4,5,a,\n6,7,b,0.5\n")
    expected = ["kim a 3 partly checked", "kim a 1 accepted", "kim a 2 unchecked"]
    assert counted(CORPUS, "--by", "performer", "--labels", "[a]") == expected


def test_one_table_takes_lengths_and_performers_from_the_index_beside_it():
    Path("all.csv").write_text("file,start,end,label\nx.wav,0,1,=진양\ny.wav,,,\n", encoding="utf-8")
    assert "have no rates" in ok("count", "all.csv").err
    Path("recordings.csv").write_text("file,performer,end\nx.wav,kim,30:00\ny.wav,,60\n")
    found = [(row["performer"], row["label"], row["per_checked_hour"]) for row in table("all.csv", "--by", "performer")]
    assert found == [("(not given)", "'=진양", "0.0"), ("kim", "'=진양", "2.0")]


def test_the_ring_is_counted_by_version():
    make_ring(lambda code, _: f"P-{code}")
    for where in ["ring"], ["ring/Leitmotifs", "--audio", "ring/WRD"]:
        found = table(*where, "--by", "performer")
        assert [(row["performer"], row["label"], row["count"], row["per_checked_hour"]) for row in found[:2]] == [
            ("Fu", "Mime", "3", "400.0"),
            ("Fu", "Ring", "6", "800.0"),
        ]
    predict_files(lambda _: [Segment(1, 2, "Ring", 0.5)], [Path("ring")], Destination("out", None, overwrite=False))
    assert counted("out", "--by", "piece") == [f"{act} Ring 3 unchecked" for act in ("A", "B-2", "D-1")]


def test_a_folder_in_which_nothing_is_marked_has_no_rows():
    add_recording(CORPUS, "x", None)
    assert "holds no labels" in refused("count", CORPUS)
    (CORPUS / "x.csv").write_text(HEADER)
    assert (counted(CORPUS), counted(CORPUS, "--labels", "[a]")) == ([], ["x.wav a 0 checked"])
    ok("count", CORPUS, "--output", "counts.html")
    assert "Nothing is marked" in Path("counts.html").read_text(encoding="utf-8")


def test_clips_count_with_the_length_of_their_audio():
    add_recording(CORPUS, "waltz/x", None, seconds=3)
    add_recording(CORPUS, "polka/y", None, seconds=2)
    assert [row["seconds"] for row in table(CORPUS)] == ["2.0", "0.0", "0.0", "3.0"]


def test_labels_that_do_not_fit_their_audio_are_refused(corpus):
    (CORPUS / "y.csv").write_text(HEADER + "0,17000,a\n")
    assert "milliseconds" in refused("count", CORPUS)


@pytest.mark.parametrize("name", ["counts.csv", "counts.html"])
def test_only_earlier_counts_are_replaced_and_they_are_never_read_as_labels(corpus, name):
    before = ok("count", CORPUS)
    ok("count", CORPUS, "--output", CORPUS / name)
    assert ok("count", CORPUS) == before
    assert "--overwrite" in refused("count", CORPUS, "--output", CORPUS / name)
    ok("count", CORPUS, "--output", CORPUS / name, "--overwrite")
    Path(name).write_text("mine")
    assert "never replaced" in refused("count", CORPUS, "--output", name, "--overwrite")


def test_the_plots_draw_counts_lengths_and_places_to_scale(corpus, visit):  # noqa: F811
    text = f'start,end,label,confidence\n9,18,a,0.5\n0,1,"{MARKUP}",0.5\n'
    (CORPUS / "y.csv").write_text(text, encoding="utf-8")
    ok("count", CORPUS, "--output", "counts.html")
    page = visit("counts.html")
    assert (page.title(), page.locator("img").count()) == ("Counts in corpus", 0)
    assert "unchecked" in page.inner_text("#cautions")
    assert [row[:2] + row[4:5] for row in rows(page, "#totals")[1:3]] == [[MARKUP, "0", "1"], ["a", "3", "1"]]

    def read_off(shape, axis):
        """The values on the axis at the shape's left and right."""
        ticks = page.locator(f"#label-2 {axis} text")
        line = page.locator(f"#label-2 {axis} svg").bounding_box()
        left, right = page.locator(f"#label-2 {shape}").evaluate(
            "shape => [shape.getBoundingClientRect().left, shape.getBoundingClientRect().right]"
        )
        last = float(ticks.last.text_content())
        return pytest.approx([(x - line["x"]) / line["width"] * last for x in (left, right)], abs=0.1)

    assert read_off("tr.partly .bar", "th.counts") == [0, 3]
    assert read_off("tr.unchecked .bar", "th.counts") == [0, 1]
    assert read_off("tr.partly .box", ".groups th:last-child") == [2.5, 5]
    assert read_off("path.unchecked", ".lanes th:last-child") == [9, 18]


def test_many_groups_with_nothing_are_named_in_a_sentence(corpus, visit):  # noqa: F811
    for number in range(6):
        add_recording(CORPUS, f"z{number}", None)
    ok("count", CORPUS, "--output", "counts.html")
    page = visit("counts.html")
    assert [row[:2] for row in rows(page, "#label-1 .groups tbody")] == [["x.wav", "3"]]
    checked, unknown = page.locator("#label-1 .empty").all_inner_texts()
    assert checked == "Checked, with none: y.wav."
    assert unknown.startswith("Nobody has looked: z0.wav, z1.wav")
