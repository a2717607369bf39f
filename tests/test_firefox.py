"""Both pages in a stock Firefox, which Playwright cannot drive. Without it and PulseAudio, these are skipped."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from browsing import LISTENER, POINT, serving, write_clock
from conftest import ok
from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette
from test_report import finds  # noqa: F401
from test_review import ROOT, on_disk, propose

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = pytest.mark.skipif(not PROGRAM or not shutil.which("pulseaudio"), reason="needs Firefox and PulseAudio")
PREFERENCES = {"security.fileuri.strict_origin_policy": False}  # So that a test can listen to a linked file.


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def run(self, script, *arguments):
        return self.driver.execute_script(script, arguments, sandbox=None)

    def wait_for(self, expression):
        return Wait(self.driver, timeout=30).until(lambda _: self.run(f"return {expression}"), message=expression)

    def wait_for_text(self, id_, words):
        self.wait_for(f"document.getElementById('{id_}').textContent.includes('{words}')")

    def press(self, key):
        self.driver.actions.sequence("key", "keyboard").key_down(key).key_up(key).perform()

    def drag(self, *times):
        script = f"({POINT})([arguments[0]]).then(arguments[1])"
        start, end = (map(round, self.driver.execute_async_script(script, [time], sandbox=None)) for time in times)
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*start).pointer_down().pointer_move(*end, duration=50).pointer_up().perform()


@pytest.fixture(scope="module")
def firefox():
    """Firefox decodes nothing without a sound card, so it gets one of its own that leads nowhere."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        socket = f"{home}/sound"
        for name in "HOME", "XDG_RUNTIME_DIR":
            patch.setenv(name, home)
        patch.setenv("PULSE_SERVER", f"unix:{socket}")
        modules = ["-L", "module-null-sink", "-L", f"module-native-protocol-unix socket={socket} auth-anonymous=1"]
        with subprocess.Popen(["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *modules]) as card:
            try:
                driver = Marionette(bin=PROGRAM, headless=True, port=0, prefs=PREFERENCES, gecko_log=f"{home}/log")
                driver.start_session()
                yield Firefox(driver)
                driver.cleanup()
            finally:
                card.terminate()


def test_the_review_sounds_and_saves(firefox):
    write_clock(ROOT / "a.mp3", 400)
    propose("a.mp3,194.3,195.7,x,0.45", "a.mp3,33.2,33.8,y,0.99")
    with serving(ROOT) as server:
        firefox.driver.navigate(server.url)
        firefox.wait_for_text("chosen", "03:14.30")
        firefox.run(LISTENER)
        firefox.press("r")
        assert firefox.wait_for("heard.length >= 2 && heard") == [94, 95]
        firefox.press("a")
        firefox.wait_for_text("chosen", "00:33.20")
        firefox.wait_for("heard.at(-1) === 33")
        firefox.drag(33.8, 34.5)
        firefox.press("a")
        firefox.wait_for_text("status", "accepted y")
    assert on_disk()["a.mp3"][0] == [(33.2, pytest.approx(34.5, abs=0.05), "y"), (194.3, 195.7, "x")]


def test_a_reports_linked_sound_keeps_time(firefox, our_event_run, finds):  # noqa: F811
    finds((350.3, 351.8, "Forge", 0.9))
    write_clock(Path("a.mp3"), 400)
    ok("report", our_event_run, "a.mp3", "--sound", "link")
    firefox.driver.navigate(Path("a.html").absolute().as_uri())
    firefox.driver.find_element(By.ID, "zoom-in").click()
    firefox.run(f"{LISTENER}; tapPlayer()")
    firefox.driver.find_element(By.ID, "next").click()
    assert firefox.wait_for("heard.length >= 2 && heard.slice(0, 2)") == [50, 51]
