"""How quick the review page is with 1,000 recordings, two of them three hours long, and 50 labels.

    python benchmarks/review_page.py CORPUS FOLDER

CORPUS has FLAC files, which give the sound. The large corpus is made in FOLDER, once. Needs FFmpeg and Chromium.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from measure import OURS, RATE, make_audio
from playwright.sync_api import CDPSession, Page, sync_playwright

FILES, LABELS, MINUTES = 1000, 50, 180
LABELS_A_MINUTE, PROPOSALS_A_MINUTE = 15, 30
DECISIONS, JUMPS = 40, 10
LISTENING_SECONDS = 0.4, 1.6  # Before each decision.
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Notes the milliseconds from each key or click to the moment at which its sound is due at the sound card.
STOPWATCH = """
window.waits = [];
let pressed = null;
for (const type of ["keydown", "pointerdown"]) addEventListener(type, (event) => (pressed = event.timeStamp), true);
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, ...rest) {
    if (pressed !== null) waits.push(performance.now() - pressed + 1000 * (when - this.context.currentTime));
    pressed = null;
    return start.call(this, when, ...rest);
};
"""
IS_DRAWN = """(name) => {
    const { timeline } = document.getElementById("timeline");
    if (!timeline?.recording || (name && timeline.recording.name !== name)) return false;
    return timeline.tilesFor(timeline).every((tile) => timeline.painter.picture(timeline.recording, tile));
}"""


def make_sounds(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    minute, _ = soundfile.read(make_audio(folder / "minute.wav", source, 60), dtype="int16")
    soundfile.write(folder / "minute.flac", minute, RATE)
    with soundfile.SoundFile(folder / "long.flac", "w", RATE, 2, compression_level=0) as file:
        for _ in range(MINUTES):
            file.write(minute)
    soundfile.write(folder / "minute.mp3", minute, RATE)
    repeat = ["ffmpeg", "-v", "error", "-stream_loop", str(MINUTES - 1), "-i", "minute.mp3", "-c", "copy", "long.mp3"]
    subprocess.run(repeat, cwd=folder, check=True)


def make_corpus(sounds: Path, root: Path) -> None:
    """Each recording has labels and proposals at random, and the first tenth of it is checked."""
    rng = np.random.default_rng(0)

    def rows(count: int, seconds: float) -> list[str]:
        starts = np.sort(rng.uniform(0, seconds - 3, count)).round(3)
        return [f"{start},{start + 2:.3f},motif {rng.integers(LABELS)}" for start in starts]

    recordings = [("act.flac", "long.flac", MINUTES), ("broadcast.mp3", "long.mp3", MINUTES)]
    recordings += [(f"take{number:04}.flac", "minute.flac", 1) for number in range(FILES - 2)]
    (root / ".rhythmseg-review").mkdir(parents=True)
    proposals = ["file,start,end,label,confidence"]
    for name, sound, minutes in recordings:
        os.link(sounds / sound, root / name)
        labels = rows(LABELS_A_MINUTE * minutes, 60 * minutes)
        (root / name).with_suffix(".csv").write_text("\n".join(["start,end,label", *labels]))
        (root / name).with_suffix(".checked.csv").write_text(f"start,end,label\n0,{6 * minutes},*\n")
        if sound != "long.mp3":  # So that it stays unopened until that is timed.
            found = rows(PROPOSALS_A_MINUTE * minutes, 60 * minutes)
            proposals += [f"{name},{row},{rng.uniform():.3f}" for row in found]
    (root / ".rhythmseg-review/proposals.csv").write_text("\n".join(proposals))


def seconds_until_drawn(page: Page, name: str | None, began: float) -> str:
    page.wait_for_function(IS_DRAWN, arg=name, polling=20, timeout=600_000)
    return f"{time.perf_counter() - began:.2f} s"


def open_recording(page: Page, name: str) -> str:
    page.click("#recordings-tab")
    began = time.perf_counter()
    page.locator("#recordings").get_by_text(name).click()
    return seconds_until_drawn(page, name, began)


def waits(page: Page, times: int, act) -> str:
    page.evaluate("waits.length = 0")
    for number, seconds in enumerate(np.random.default_rng(0).uniform(*LISTENING_SECONDS, times)):
        page.wait_for_timeout(1000 * seconds)
        act(number)
        page.wait_for_function("(count) => waits.length > count", arg=number, polling=20)
    found = page.evaluate("waits")
    return f"median {np.median(found):.0f} ms, 90% under {np.quantile(found, 0.9):.0f} ms, worst {max(found):.0f} ms"


def cpu_seconds(session: CDPSession, server: subprocess.Popen) -> np.ndarray:
    """Of the server and of the page's own thread, so far. Unlike waits, these hold on a busy machine. Linux only."""
    user, system = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
    return np.array([(int(user) + int(system)) / os.sysconf("SC_CLK_TCK"), metrics["ThreadTime"]])


def measure(page: Page, root: Path) -> None:
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    began = time.perf_counter()
    command = [sys.executable, *OURS, "review", str(root), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip())
            print("From the command to the first proposal on screen:", seconds_until_drawn(page, None, began))
            opening = cpu_seconds(session, server)
            print("  CPU seconds of the server and the page:", opening.round(2))
            print("Open proposals:", page.inner_text("#queue-length"))
            page.keyboard.press("r")
            deciding = waits(page, DECISIONS, lambda number: page.keyboard.press("ax"[number % 2]))
            print("From a decision's key to the next sound:", deciding)
            each = (cpu_seconds(session, server) - opening) / DECISIONS
            print("  CPU seconds for each, with playing, fetching ahead and ordering the queue:", each.round(3))
            jumping = waits(page, JUMPS, lambda number: page.locator("#queue tr").nth(-1 - 3 * number).click())
            print("From a click far down the queue to its sound:", jumping)
            print("Opening three hours of MP3, the first time:", open_recording(page, "broadcast.mp3"))
            print("Opening three hours of FLAC:", open_recording(page, "act.flac"))
            zoomed = time.perf_counter()
            page.keyboard.press("0")
            print("Showing all three hours:", seconds_until_drawn(page, None, zoomed))
            page.screenshot(path=root.parent.parent / "three-hours.png")
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    if not (args.folder / "sounds").exists():
        make_sounds(args.corpus, args.folder / "sounds")
    with tempfile.TemporaryDirectory(dir=args.folder) as scratch, sync_playwright() as playwright:
        os.environ["RHYTHMSEG_CACHE"] = f"{scratch}/cache"
        make_corpus(args.folder / "sounds", Path(scratch, "corpus"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.add_init_script(STOPWATCH)
        measure(page, Path(scratch, "corpus"))
    print(f"The machine's load was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
