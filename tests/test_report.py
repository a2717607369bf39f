"""The report of a recording, in headless Chromium."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from browsing import LISTENER, SCREEN, chromium, fits_the_screen, heard, lanes_shown, point, seconds_shown, write_clock
from conftest import add_recording, ok, refused
from playwright.sync_api import expect

import rhythmseg
from rhythmseg.report.findings import disagreements
from rhythmseg.timeline.intervals import Intervals
from rhythmseg.timeline.segments import Segment

MARKUP = "</script><img src=x onerror=document.title='run'> 진양조"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    page, faults = browser.new_page(viewport=SCREEN, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))

    def open_(path):
        page.goto(Path(path).absolute().as_uri())
        return page

    yield open_
    page.close()
    assert not faults


@pytest.fixture
def finds(monkeypatch):
    """A model that finds what a test tells it to."""

    def tell(*rows):
        monkeypatch.setattr(rhythmseg.Detector, "predict", lambda *_, **__: [Segment(*row) for row in rows])

    return tell


def rows(page, table):
    return [text.split("\t") for text in page.locator(f"{table} tr").all_inner_texts()]


def wait_until_played(page):
    expect(page.locator("#play")).to_have_text("Pause")
    expect(page.locator("#play")).to_have_text("Play")
    return page.evaluate("[player.played.start(0), player.currentTime]")


def test_a_click_plays_just_that_event_and_keys_step_on(our_event_run, finds, visit):
    finds((1, 2, "Forge", 0.9), (4, 5, "Forge", 0.3), (4.5, 6, "Forge", 0.6), (7, 8, "River", 0.5))
    add_recording(Path(), "act <1>", f'1,2,Forge\n4,5,Forge\n8,9,"{MARKUP}"\n', seconds=10)
    ok("report", our_event_run, "act <1>.wav")
    page = visit("act <1>.html")
    assert (page.title(), page.locator("img").count()) == ("act <1>.wav", 0)
    assert [row[3] for row in rows(page, "#items")] == ["0.30", "0.50", "0.60", "0.90"]
    totals = {row[0]: row[1:4] for row in rows(page, "#totals")}
    assert (totals["Forge"], totals[MARKUP]) == (["3", "00:03.0", "2"], ["0", "00:00.0", "1"])

    page.mouse.click(*point(page, 7.5, "River"))
    assert wait_until_played(page) == pytest.approx([7, 8], abs=0.3)
    expect(page.locator("#chosen")).to_contain_text("River")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#chosen")).to_contain_text("00:04.50 to 00:06.00")

    page.select_option("#list", "falseAlarms")
    assert [row[1] for row in rows(page, "#items")] == ["00:04.50", "00:07.00"]
    page.select_option("#list", "misses")
    assert [row[0] for row in rows(page, "#items")] == [MARKUP]
    page.fill("#confidence", "0.4")
    assert [row[0] for row in rows(page, "#items")] == ["Forge", MARKUP]
    page.select_option("#label", label="Forge")
    assert [row[:2] for row in rows(page, "#totals")] == [["Forge", "2"]]


def test_the_embedded_sound_and_the_picture_keep_time(our_event_run, finds, visit):
    finds()
    time = np.arange(400 * 16_000) / 16_000
    soundfile.write("beep.wav", np.sin(2000 * time) * (np.abs(time - 300.5) < 0.5) / 2, 16_000)
    ok("report", our_event_run, "beep.wav")
    page = visit("beep.html")
    onset = """async () => {
        const bytes = Uint8Array.from(atob(sound.textContent), (letter) => letter.charCodeAt(0));
        const decoded = await new OfflineAudioContext(1, 1, 8000).decodeAudioData(bytes.buffer);
        return decoded.getChannelData(0).findIndex((sample) => sample > 0.2) / 8000 }"""
    assert page.evaluate(onset) == pytest.approx(300, abs=0.02)
    page.mouse.move(*point(page, 300.5))
    page.mouse.wheel(0, -1200)
    page.wait_for_timeout(500)
    start, end = seconds_shown(page)
    bright = """() => {
        const canvas = document.getElementById("timeline"), { timeline } = canvas;
        const y = timeline.spectrumTop + 0.59 * (timeline.lanesTop - timeline.spectrumTop);
        const pixels = canvas.getContext("2d").getImageData(0, y, canvas.width, 1).data;
        const columns = [...Array(canvas.width).keys()].filter((x) => timeline.timeAt(x) > timeline.from);
        return columns.filter((x) => pixels[4 * x] > 170).map((x) => timeline.timeAt(x)) }"""
    times = np.array(page.evaluate(bright))
    assert end - start < 10
    assert (times.min(), times.max()) == pytest.approx((300, 301), abs=0.1)


def test_a_long_act_is_linked_and_zooms_down_to_one_of_3000_events(our_event_run, finds, visit):
    finds(*((3 * number, 3 * number + 1, "Forge", 1 - number / 4000) for number in range(3000)))
    soundfile.write("긴 #act.wav", np.zeros(9000 * 3000, np.int16), 3000)
    assert "send that along" in ok("report", our_event_run, "긴 #act.wav", "--output", "out/act.html").err
    page = visit("out/act.html")
    assert seconds_shown(page) == [0, 9000]
    page.locator("#items tr").first.click()
    assert wait_until_played(page) == pytest.approx([8997, 8998], abs=0.3)
    assert np.diff(seconds_shown(page)) < 15
    for _ in range(4):
        page.keyboard.press("+")
    assert np.mean(seconds_shown(page)) == pytest.approx(8997.5, abs=0.1)
    page.keyboard.press("0")
    assert seconds_shown(page) == [0, 9000]

    page = visit(shutil.copy("out/act.html", "sent alone.html"))
    expect(page.locator("#silent")).to_be_visible()
    soundfile.write("as long.wav", np.ones(9000 * 3000, np.int16), 3000)
    page.set_input_files("#sound-file", "as long.wav")
    expect(page.locator("#silent")).to_contain_text("as long.wav is another file")
    page.set_input_files("#sound-file", "긴 #act.wav")
    expect(page.locator("#silent")).to_be_hidden()
    page.click("#next")
    assert wait_until_played(page)[0] == pytest.approx(8997, abs=0.1)


def test_sections_list_where_they_disagree_within_the_annotated_stretch(our_section_run, finds, visit):
    finds((0, 6, "Aniri", 0.9), (6, 10, "Jungmori", 0.8))
    add_recording(Path(), "sub/a", None, seconds=10)
    Path("mine.txt").write_text("0\t4\t아니리\n4\t8\t중모리\n8\t10\t아니리\n", encoding="utf-8")
    Path("recordings.csv").write_text("file,end\nsub/a.wav,8\nother.wav,\n")
    ok("report", our_section_run, "sub/a.wav", "--reference", "mine.txt")
    page = visit("a.html")
    page.select_option("#list", "disagreements")
    assert rows(page, "#items") == [["Jungmori", "00:04.00", "2.00", "0.90", "found: Aniri"]]
    marks = page.evaluate("document.getElementById('timeline').timeline.items.filter((item) => item.mark)")
    assert [(mark["start"], mark["end"]) for mark in marks] == [(4, 6)]


@pytest.mark.parametrize("row_seconds", [10, 2, 0.25])
def test_a_disagreement_is_one_however_the_reference_is_cut_into_rows(row_seconds):
    found = [Segment(0, 12, "a"), Segment(12, 20, "b"), Segment(20, 26, "a"), Segment(30, 39.75, "b")]
    starts = np.arange(0, 40, row_seconds)
    reference = [Segment(start, start + row_seconds, "ab"[int(start // 10 % 2)]) for start in starts]
    listed = disagreements(Intervals.of(found, "ab"), Intervals.of(reference, "ab"), ["a", "b"])
    assert [(row["start"], row["end"], row["label"]) for row in listed] == [(10, 12, "a"), (26, 30, None)]


@pytest.mark.parametrize(
    ("suffix", "linked"), [(".mp3", "a.sound.webm"), (".aiff", "a.sound.webm"), (".flac", "a.flac")]
)
def test_a_linked_recording_sounds_at_the_time_that_is_clicked(suffix, linked, our_event_run, finds, visit):
    seconds, start = (400, 350) if suffix == ".mp3" else (20, 10)  # Given this MP3 itself, Chromium plays second 349.
    finds((start + 0.3, start + 1.8, "Forge", 0.9))
    write_clock(Path(f"a{suffix}"), seconds)
    assert linked in ok("report", our_event_run, f"a{suffix}", "--sound", "link").err
    page = visit("a.html")
    page.click("#zoom-in")
    page.evaluate(f"() => {{ {LISTENER}; tapPlayer() }}")
    page.click("#next")
    assert heard(page, 2) == [start % 100, start % 100 + 1]


def test_a_linked_file_that_was_replaced_is_not_played_and_a_users_file_is_never_replaced(our_event_run, finds, visit):
    finds()
    add_recording(Path(), "a", None, seconds=3)
    ok("report", our_event_run, "a.wav", "--sound", "link")
    add_recording(Path(), "a", None, seconds=5)
    expect(visit("a.html").locator("#silent")).to_contain_text("another recording")
    write_clock(Path("b.aiff"), 2)
    for options in [], ["--overwrite"]:
        ok("report", our_event_run, "b.aiff", "--sound", "link", *options)
    Path("b.sound.webm").write_text("mine")
    assert "never replaced" in refused("report", our_event_run, "b.aiff", "--sound", "link", "--overwrite")


def test_fifty_lanes_fit_the_screen_and_counts_and_filters_say_what_they_mean(our_event_run, finds, visit):
    finds((1, 2, "Forge", 0.986), (3, 4, "Forge", 0.984), (8, 9, "Forge", 0.999))
    labels = "".join(f"{number / 10},{number / 10 + 1},motif {number}\n" for number in range(49))
    add_recording(Path(), "a", f"1,2,Forge\n{labels}", seconds=10)
    Path("a.checked.csv").write_text("start,end,label\n0,6,*\n")
    ok("report", our_event_run, "a.wav")
    page = visit("a.html")
    assert len(lanes_shown(page)) == 50
    assert fits_the_screen(page)
    expect(page.locator("#unchecked-legend")).to_be_visible()
    assert ["Forge", "3", "00:03.0", "2", "1"] in rows(page, "#totals")
    page.fill("#confidence", "0.99")
    assert [row[3:] for row in rows(page, "#items")] == [["0.99", ""], ["1.00", "not checked"]]

    page.select_option("#list", "misses")
    page.goto("about:blank")
    page.go_back()
    expected = {"misses": 49, "doubtful": 3}[page.input_value("#list")]
    expect(page.locator("#items tr")).to_have_count(expected)


def test_a_real_report_counts_as_the_scorer_does_and_owns_up_to_training_audio(our_event_run, motifs, visit):
    with (our_event_run / "splits.csv").open() as file:
        files = {row["split"]: motifs / row["file"] for row in csv.DictReader(file)}
    ok("report", our_event_run, files["train"], "--output", "a.html", "--threshold", 0)
    Path("found.csv").write_text(ok("predict", our_event_run, files["train"], "--threshold", 0).out)
    scores = ok("score", files["train"].with_suffix(".csv"), "found.csv", "--as", "events", "--json").json
    page = visit("a.html")
    expect(page.locator(".notice").first).to_contain_text("train split")
    page.select_option("#list", "falseAlarms")
    hits = sum(scores[f"recall/{each}"] * scores[f"true_count/{each}"] for each in rhythmseg.load(our_event_run).labels)
    expect(page.locator("#rows")).to_contain_text(f"of {scores['found_count'] - round(hits)}")


def test_only_an_earlier_report_is_replaced_and_only_on_request(our_event_run):
    audio = add_recording(Path(), "a")
    ok("report", our_event_run, audio)
    assert "--overwrite" in refused("report", our_event_run, audio)
    ok("report", our_event_run, audio, "--overwrite")
    assert "ends in .html" in refused("report", our_event_run, audio, "--output", "a.csv", "--overwrite")
    for kept in shutil.copy("a.csv", "notes.html"), our_event_run / "report.html":
        assert "never replaced" in refused("report", our_event_run, audio, "--output", kept, "--overwrite")
    Path("a.csv").write_text("0,90,Forge\n")
    assert "lasts 2 s" in refused("report", our_event_run, audio, "--output", "b.html")


def test_a_models_own_result_is_no_reference(our_section_run):
    audio = add_recording(Path("corpus"), "a", None)
    ok("predict", our_section_run, audio, "--output", "corpus", "--format", "audacity")
    assert "no reference" in ok("report", our_section_run, audio).err
    assert "beside the reference" not in Path("a.html").read_text(encoding="utf-8")
    Path("corpus/a.txt").write_text("0\t99\tAniri\n")
    ok("report", our_section_run, audio, "--reference", "none", "--overwrite")
