"""The pages, in headless Chromium."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import add_recording, ok, refused
from playwright.sync_api import expect, sync_playwright

import rhythmseg
from rhythmseg.timeline.segments import Segment

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "</script><img src=x onerror=document.title='run'> 진양조"
GUTTER, LANE = 150, 26


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE, chromium_sandbox=not is_root)


@pytest.fixture
def visit(browser):
    page, faults = browser.new_page(viewport={"width": 1300, "height": 900}, offline=True), []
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


def seconds_shown(page):
    return page.evaluate(
        "new Promise(requestAnimationFrame).then(() => viewer.dataset).then(({from, to}) => [+from, +to])"
    )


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

    width = page.locator("#lanes").bounding_box()["width"] - GUTTER
    page.click("#lanes", position={"x": GUTTER + 0.75 * width, "y": LANE + 6})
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
    width = page.locator("#spectrum").bounding_box()["width"] - GUTTER
    page.hover("#spectrum", position={"x": GUTTER + width * 300.5 / 400, "y": 100})
    page.mouse.wheel(0, -1200)
    page.wait_for_timeout(500)
    start, end = seconds_shown(page)
    bright = f"""() => [...spectrum.getContext("2d").getImageData({GUTTER}, 126, {width}, 1).data]
        .filter((_, at) => at % 4 == 0).map((red, at) => red > 170 ? at : null).filter(Boolean)"""
    times = start + np.array(page.evaluate(bright)) / width * (end - start)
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
    page.keyboard.press("0")
    assert seconds_shown(page) == [0, 9000]

    page = visit(shutil.copy("out/act.html", "sent alone.html"))
    expect(page.locator("#silent")).to_be_visible()
    page.set_input_files("#sound-file", "긴 #act.wav")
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
    assert rows(page, "#items") == [["Aniri", "00:04.00", "2.00", "0.90", "reference: Jungmori"]]


def test_a_real_report_counts_as_the_scorer_does_and_owns_up_to_training_audio(our_event_run, motifs, visit):
    with (our_event_run / "splits.csv").open() as file:
        files = {row["split"]: motifs / row["file"] for row in csv.DictReader(file)}
    ok("report", our_event_run, files["train"], "--output", "a.html", "--threshold", 0.05)
    Path("found.csv").write_text(ok("predict", our_event_run, files["train"], "--threshold", 0.05).out)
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
