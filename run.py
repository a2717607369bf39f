"""Run rhythmseg, or its tests, from this checkout. The first use installs what they need into .venv.

python3 run.py fit --config conf/sections.yaml
python3 run.py tests [PYTEST OPTIONS]
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).absolute().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def install(extras: str) -> None:
    """Again whenever pyproject.toml has changed, or an install was broken off."""
    stamp, wanted = VENV / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {VENV}. The first time, this takes a few minutes.", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}{extras}"], stdout=sys.stderr):
        sys.exit("The install failed; pip's message above says why.")
    stamp.write_bytes(wanted)


def install_browser() -> None:
    """The tests of the reports click through them in Chromium."""
    if any(map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])):
        return
    if Path("/etc/debian_version").exists() and os.geteuid() == 0:
        subprocess.call(["apt-get", "update", "-qq"], stdout=sys.stderr)
        command = ["apt-get", "install", "-qq", "--no-install-recommends", "chromium"]
    else:
        command = [PYTHON, "-m", "playwright", "install", "chromium"]
    if subprocess.call(command, stdout=sys.stderr):
        print("Chromium could not be installed, so the tests of the reports will fail.", file=sys.stderr)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("rhythmseg needs Python 3.11 or later.")
    if sys.argv[1:2] == ["tests"]:
        install("[dev]")
        install_browser()
        os.chdir(ROOT)
        command = [PYTHON, "-m", "pytest", "--numprocesses=2", "--dist=loadfile", *sys.argv[2:]]
    else:
        install("")
        command = [PYTHON, "-m", "rhythmseg", *sys.argv[1:]]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)  # So that signals reach the run itself.
