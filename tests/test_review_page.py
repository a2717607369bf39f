"""The review page, served by the real command and driven in headless Chromium."""

import re
from collections import Counter
from contextlib import contextmanager

import pytest
import soundfile
from browsing import (
    LISTENER,
    SCREEN,
    drag,
    fits_the_screen,
    forget_heard,
    heard,
    lanes_shown,
    point,
    serving,
    write_clock,
)
from conftest import add_recording
from playwright.sync_api import expect
from test_report import MARKUP, browser  # noqa: F401
from test_review import HEADER, ROOT, on_disk, propose

from rhythmseg import annotations


@pytest.fixture
def reviewing(browser):  # noqa: F811
    @contextmanager
    def start(*options):
        page, faults = browser.new_page(viewport=SCREEN), []
        page.add_init_script(f"{{ {LISTENER} }}")
        page.on("pageerror", lambda error: faults.append(error))
        with serving(ROOT, *options) as server:
            page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request))
            page.goto(server.url)
            expect(page.locator("#curtain")).to_be_hidden()
            yield page, server
            page.close()
        assert not faults

    return start


def press(page, key, saved):
    page.keyboard.press(key)
    expect(page.locator("#status")).to_contain_text(f"Saved: {saved}")


def label_as(page, label):
    page.keyboard.press("l")
    page.fill("#label-name", label)
    press(page, "Enter", "")
    expect(page.locator("#labels")).to_contain_text(label)


def near(*rows):
    return [(pytest.approx(start, abs=0.05), pytest.approx(end, abs=0.05), label) for start, end, label in rows]


def test_each_item_of_the_queue_sounds_and_one_key_decides_it(reviewing):
    write_clock(ROOT / "a.mp3", 400)
    write_clock(ROOT / "긴 #b.aiff", 20)
    propose("a.mp3,194.3,195.7,x,0.45", "긴 #b.aiff,7.2,7.8,y,0.7", "a.mp3,33.2,33.8,z,0.99")
    with reviewing() as (page, server):
        page.keyboard.press("r")
        assert heard(page, 2) == [94, 95]  # Across the seam between two clips.
        forget_heard(page)
        press(page, "a", "accepted x")
        assert on_disk()["a.mp3"] == ([(194.3, 195.7, "x")], [], [])
        assert heard(page) == [7]
        forget_heard(page)
        press(page, "x", "rejected y")
        assert heard(page) == [33]
        press(page, "z", "undid")
        expect(page.locator("#chosen")).to_contain_text("00:07.20")
        assert list(on_disk()) == ["a.mp3"]
        press(page, "y", "redid")
        press(page, "z", "undid")
        drag(page, point(page, 7.8), point(page, 8))
        press(page, "1", "accepted x")
        assert on_disk()["긴 #b.aiff"] == (near((7.2, 8, "x")), [(7.2, 7.8, "y")], [])

        expect(page.locator("#chosen")).to_contain_text("00:33.20")
        server.kill()
        server.wait()
        page.keyboard.press("a")
        expect(page.locator("#status")).to_have_text("Not saved.")
        expect(page.locator("#chosen")).to_contain_text("proposed")


def test_events_are_marked_moved_split_joined_and_checked_with_the_mouse(reviewing):
    add_recording(ROOT, "a", None, seconds=10)
    with reviewing() as (page, _):
        drag(page, point(page, 1), point(page, 3))
        label_as(page, MARKUP)
        assert (page.title(), page.locator("img").count()) == ("corpus", 0)
        drag(page, point(page, 3, MARKUP), point(page, 4, MARKUP))
        expect(page.locator("#status")).to_contain_text("Saved: moved the end")
        page.mouse.click(*point(page, 2))
        press(page, "s", "split")
        assert on_disk()["a.wav"][0] == near((1, 2, MARKUP), (2, 4, MARKUP))
        press(page, "j", "joined")
        page.keyboard.press("v")
        press(page, "c", "00:00.0 to 00:10.0 is fully checked")
        assert on_disk()["a.wav"] == (near((1, 4, MARKUP)), [], [(0, 10, "*")])

        drag(page, point(page, 6), point(page, 7))
        label_as(page, "later")
        assert on_disk()["a.wav"] == (near((1, 4, MARKUP), (6, 7, "later")), [], [(0, 10, MARKUP)])

        (ROOT / "a.csv").write_text(f"{HEADER}8,9,typed\n")
        page.keyboard.press("x")
        expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#chosen")).to_contain_text("typed")


def test_a_boundary_between_sections_moves_as_one_and_fifty_labels_fit(reviewing):
    add_recording(ROOT, "a", f"{HEADER}0,4,slow\n4,8,fast\n", seconds=10)
    add_recording(ROOT, "b", "".join(f"{at / 5},{(at + 1) / 5},section {at}\n" for at in range(50)), seconds=10)
    with reviewing() as (page, _):
        drag(page, point(page, 4.02, "fast"), point(page, 5, "fast"))
        expect(page.locator("#status")).to_contain_text("Saved: moved the start")
        (_, slow_end, _), (fast_start, *_) = on_disk()["a.wav"][0]
        assert slow_end == fast_start == pytest.approx(5, abs=0.03)
        page.get_by_text("b.wav").click()
        expect(page.locator("#name")).to_have_text("b.wav")
        page.keyboard.press("ArrowRight")
        page.keyboard.press("0")
        assert len(lanes_shown(page)) == 50
        assert fits_the_screen(page)


def test_one_example_finds_more_and_training_can_be_cancelled(reviewing, motifs):
    ROOT.mkdir()
    source = sorted(motifs.glob("*.flac"))[0]
    samples, rate = soundfile.read(source)
    soundfile.write(ROOT / "a.wav", samples[: 30 * rate], rate)
    truth = [each for each in annotations.read(source.with_suffix(".csv"))[0].segments if each.end < 30]
    label = Counter(each.label for each in truth).most_common(1)[0][0]
    example, *others = (each for each in truth if each.label == label)
    with reviewing() as (page, _):
        drag(page, point(page, example.start), point(page, example.end))
        label_as(page, label)
        page.keyboard.press("f")
        expect(page.locator("#status")).to_contain_text("The queue has", timeout=120_000)
        items = page.evaluate("document.getElementById('timeline').timeline.items")
        surest = max((item["row"] for item in items if item["role"] == "proposal"), key=lambda row: row["confidence"])
        assert min(abs(surest["start"] - each.start) for each in others) < 0.3
        waiting = page.inner_text("#queue-length")
        page.click("#train")
        page.click("#cancel")
        expect(page.locator("#status")).to_contain_text("Training was cancelled")
        assert page.inner_text("#queue-length") == waiting
        assert on_disk() == {"a.wav": (near((example.start, example.end, label)), [], [])}


def test_a_double_click_or_a_hasty_key_never_decides_the_next_proposal(reviewing):
    add_recording(ROOT, "a", None, seconds=10)
    propose(*(f"a.wav,{start},{start + 1},x,0.5" for start in (0, 2, 4, 6)))
    with reviewing() as (page, _):
        page.click("#accept")
        expect(page.locator("#status")).to_contain_text("Saved: accepted")
        expect(page.locator("#chosen")).to_contain_text("proposed")
        heard_last = int(re.search(r"00:(\d\d)", page.inner_text("#chosen"))[1])
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        assert page.inner_text("#status") != "Saving…"

        held_back = []  # A large corpus answers slowly.
        page.route("**/corpus?*", lambda route: held_back.append(route))
        page.keyboard.press("l")
        page.fill("#label-name", "typed")
        page.keyboard.press("Enter")
        page.wait_for_timeout(200)
        page.keyboard.press("ArrowDown")
        assert held_back
        page.unroute("**/corpus?*")
        expect(page.locator("#status")).to_contain_text("Saved: accepted typed")
        labels = on_disk()["a.wav"][0]
        assert len(labels) == 2
        assert (heard_last, heard_last + 1, "typed") in labels
