"""What the tests of the pages share: a browser, a sound that tells its own time, and ways to hear and to point."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import soundfile
from conftest import COMMAND
from playwright.sync_api import expect, sync_playwright

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SCREEN = {"width": 1280, "height": 800}
LOWEST_HZ, STEP_HZ, STEPS = 500, 25, 100

# Taps whatever the page sends to the speakers. `heard` lists the seconds of `write_clock`'s sound that come.
LISTENER = f"""
const connect = AudioNode.prototype.connect;
let analyser = null;
AudioNode.prototype.connect = function (target) {{
    analyser ??= new AnalyserNode(this.context, {{ fftSize: 4096, smoothingTimeConstant: 0 }});
    connect.call(this, analyser);
    return connect.call(this, target);
}};
window.tapPlayer = () => {{
    const context = new AudioContext();
    context.createMediaElementSource(document.querySelector("audio")).connect(context.destination);
}};
window.heardSecond = () => {{
    if (!analyser) return null;
    const levels = new Float32Array(analyser.frequencyBinCount);
    analyser.getFloatFrequencyData(levels);
    const loudest = Math.max(...levels);
    const hertz = levels.indexOf(loudest) * analyser.context.sampleRate / analyser.fftSize;
    return loudest > -30 ? Math.round((hertz - {LOWEST_HZ}) / {STEP_HZ}) : null;
}};
window.heard = [];
setInterval(() => {{
    const second = heardSecond();
    if (second !== null && second !== heard.at(-1)) heard.push(second);
}}, 10);
"""
POINT = """async ([time, label]) => {
    await new Promise(requestAnimationFrame);
    const canvas = document.getElementById("timeline"), { timeline } = canvas, box = canvas.getBoundingClientRect();
    const y = label ? timeline.lanes.get(label) + timeline.laneHeight / 3 : timeline.spectrumTop + 30;
    return [box.left + timeline.xAt(time), box.top + y];
}"""


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    arguments = [*OFFLINE, "--allow-file-access-from-files"]  # So that a test can listen to a linked file.
    expect.set_options(timeout=30_000)  # Other tests may be keeping every core busy.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=arguments, chromium_sandbox=not is_root)


@contextmanager
def serving(*arguments):
    """The real command. Gives its process, with the page's address as `url`."""
    command = [*COMMAND, "review", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            server.url = server.stdout.readline().strip()
            yield server
        finally:
            server.kill()


def write_clock(path, seconds, rate=8000):
    """A tone whose pitch counts the seconds, modulo STEPS. Noise in the first half makes a variable bit rate vary."""
    time = np.arange(seconds * rate) / rate
    hertz = LOWEST_HZ + STEP_HZ * (np.floor(time) % STEPS)
    hiss = np.random.default_rng(0).normal(0, 0.1, len(time)) * (time % 60 < 23) * (time < seconds / 2)
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, 0.4 * np.sin(2 * np.pi * hertz * time) + hiss, rate)


def heard(page, count=1):
    """The next seconds that really sound."""
    page.wait_for_function("(count) => heard.length >= count", arg=count)
    return page.evaluate("(count) => heard.slice(0, count)", count)


def forget_heard(page):
    page.wait_for_function("() => heardSecond() === null")
    page.evaluate("heard.length = 0")


def point(page, time, label=None):
    """Where a time is on the screen: in a label's lane, or else on the spectrogram."""
    return page.evaluate(POINT, [time, label])


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def seconds_shown(page):
    return page.evaluate("(({ from, to }) => [from, to])(document.getElementById('timeline').timeline)")


def fits_the_screen(page):
    """Nothing scrolls but the lists, and every button is whole."""
    return page.evaluate("""() => document.documentElement.scrollHeight <= innerHeight
        && document.documentElement.scrollWidth <= innerWidth
        && [...document.querySelectorAll("button, canvas")].every((each) => {
            const box = each.getBoundingClientRect();
            return box.right <= innerWidth && box.bottom <= innerHeight;
        })""")


def lanes_shown(page):
    return page.evaluate("""async () => {
        await new Promise(requestAnimationFrame);
        const canvas = document.getElementById("timeline"), { lanes, laneHeight } = canvas.timeline;
        return [...lanes].filter(([, top]) => top + laneHeight <= canvas.clientHeight + 0.01).map(([label]) => label);
    }""")
