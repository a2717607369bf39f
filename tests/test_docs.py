"""Each page's commands and Python run as they are written, in order, with trainings cut to two steps."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import soundfile
from conftest import add_recording, ok
from test_ring import make_ring

from rhythmseg.review.server import Server
from rhythmseg.runs.grid import load_grid

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHORT = ["trainer.max_steps=2", "data.batch_size=2", "trainer.accelerator=cpu"]


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if match := re.search(r"(?:rhythmseg|run\.py) (?!tests)(.*)", line):
            yield shlex.split(match[1], comments=True), line.split()[0] in ("rhythmseg", "python3")


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.name)
def test_the_commands_of_a_page_run(page, pansori, monkeypatch):
    Path("my-corpus").mkdir()
    for number, path in enumerate(sorted(pansori.glob("*.flac")), 1):
        shutil.copy(path, f"my-corpus/take{number}.flac")
        shutil.copy(path.with_suffix(".csv"), f"my-corpus/take{number}.csv")
    soundfile.write("concert.mp3", *soundfile.read(add_recording(Path(), "noise", None, seconds=9)))
    make_ring(lambda code, _: f"P-{code}")
    scripts = []
    for block in blocks(page, "python"):
        if file_name := re.match(r"# (\w+\.py)\n", block):
            Path(file_name[1]).write_text(block)
        else:
            scripts.append(re.sub(r"max_steps=\d+", "max_steps=2", block).replace("max_epochs=5", "max_epochs=1"))
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(
        Server, "run", lambda server, opens_browser: server.listener.close()
    )  # It would serve for ever.
    if "run_dir=my-run" not in page.read_text(encoding="utf-8"):
        ok("fit", "--config", "events", "data.root=my-corpus", "run_dir=my-run", *SHORT)
    for arguments, runs_here in commands(page):
        if arguments[0] == "fit":
            config = load_grid(arguments[2], arguments[3:]).configs[0]
            has_audio = Path(config.data.root or "demo").exists()
            if not runs_here or not has_audio or "devices" in config.trainer:
                continue  # The settings are valid. Launchers and the demo have tests of their own.
        ok(*arguments, *SHORT * (arguments[0] == "fit"))
    exec("".join(scripts), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
