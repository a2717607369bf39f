"""Build the Dockerfile with no Docker engine, and run the demo's fit, predict and threshold sweep in the image.

    .venv/bin/python docker/check.py

It needs Linux, buildah, and root or user namespaces. The base image is a stand-in, which like the real one holds
Python, pip and torch and none of our other dependencies. It borrows them and /usr from this machine, read-only.
"""

import ast
import configparser
import importlib.metadata
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).absolute().parents[1]
sys.path.append(str(ROOT / "tests"))
from wandb_stand_in import StandIn  # noqa: E402

BASE_PACKAGES = "pip", "torch", "torchaudio", "torchvision"
BORROWED = {"/usr": "/usr", sys.base_prefix: "/opt/python", sysconfig.get_path("purelib"): "/opt/borrowed"}
MOUNTS = [f"--volume={here}:{there}:ro" for here, there in BORROWED.items()]
SYSTEM_FILES = "alternatives", "ld.so.cache", "login.defs", "nsswitch.conf", "os-release", "pki", "ssl"
MODEL = "lightning_logs/yolo/version_0/model.ckpt"
TRIALS = [{"thresholds.confidence": confidence, "thresholds.nms_iou": 0.3} for confidence in (0.1, 0.9)]


def buildah(folder: Path, *arguments: object) -> str:
    """What it prints. Its images are kept in `folder`."""
    storage = ["--storage-driver=vfs", f"--root={folder / 'images'}", f"--runroot={folder / 'state'}"]
    command = ["buildah", *storage, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\nbuildah {arguments[0]} failed.")
    return done.stdout.strip()


def installed_with(names: tuple[str, ...]) -> set[str]:
    """The entries of site-packages that these packages and their requirements own."""
    waiting, seen, entries = [Requirement(name) for name in names], set(), set()
    while waiting:
        wanted = waiting.pop()
        if str(wanted) in seen:
            continue
        seen.add(str(wanted))
        package = importlib.metadata.distribution(wanted.name)
        entries |= {file.parts[0] for file in package.files or []}
        for needed in map(Requirement, package.requires or []):
            if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *wanted.extras)):
                waiting.append(needed)
    return entries - {"..", "__pycache__"}


def write_pip_settings(root: Path) -> None:
    """So that pip in the image reaches the same index as pip here, under the same constraints."""
    sections: dict[str, dict[str, str]] = defaultdict(dict)
    for line in subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True).splitlines():
        name, _, quoted = line.partition("=")
        section, _, key = name.replace(":env:", "global").partition(".")
        value = ast.literal_eval(quoted)
        if key in ("cert", "constraint") and Path(value).is_file():
            shutil.copy(value, root / f"etc/pip-{key}")
            value = f"/etc/pip-{key}"
        sections[section][key] = value
    settings = configparser.RawConfigParser()
    settings.read_dict(sections)
    with (root / "etc/pip.conf").open("w") as opened:
        settings.write(opened)


def write_base_files(root: Path) -> None:
    for name in "etc", "tmp", "opt/packages":
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for name in "bin", "sbin", "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    for source in (Path("/etc", name) for name in SYSTEM_FILES):
        if source.is_dir():
            shutil.copytree(source, root / "etc" / source.name, symlinks=True, ignore=shutil.ignore_patterns("private"))
        elif source.exists():
            shutil.copy(source, root / "etc")
    (root / "etc/passwd").write_text("root:x:0:0::/tmp:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    write_pip_settings(root)
    (root / "opt/bin").mkdir()
    (root / "opt/bin/python").symlink_to(f"/opt/python/bin/python{sysconfig.get_python_version()}")  # If it has none.
    for entry in installed_with(BASE_PACKAGES):
        (root / "opt/packages" / entry).symlink_to(f"/opt/borrowed/{entry}")


def build(folder: Path) -> str:
    """A container of the image. The stand-in takes the base image's name, so the Dockerfile is used as it is."""
    dockerfile = ROOT / "docker/Dockerfile"
    [base_name] = re.findall(r"^FROM (\S+)", dockerfile.read_text(), re.MULTILINE)
    write_base_files(folder / "base")
    base = buildah(folder, "from", "scratch")
    buildah(folder, "add", base, folder / "base", "/")
    variables = (
        "PATH=/opt/python/bin:/opt/bin:/usr/sbin:/usr/bin",
        "PYTHONPATH=/opt/packages",
        "LD_LIBRARY_PATH=/opt/python/lib",
    )
    buildah(folder, "config", *(f"--env={each}" for each in variables), base)
    buildah(folder, "commit", base, base_name)
    options = "--isolation=chroot", "--pull-never", f"--file={dockerfile}", f"--ignorefile={dockerfile}.dockerignore"
    buildah(folder, "build", *options, *MOUNTS, "--tag=rhythmseg", ROOT)
    return buildah(folder, "from", "--pull-never", "rhythmseg")


def expect(holds: object, what: str, printed: str) -> None:
    if not holds:
        sys.exit(f"{printed}\nfailed: {what}")
    print(f"ok: {what}", flush=True)


def try_out(folder: Path, container: str) -> None:
    conf, logs = shutil.copytree(ROOT / "conf", folder / "conf"), folder / "lightning_logs"
    with (conf / "yolo.yaml").open("a") as file:
        file.write("seed: 77\n")
    logs.mkdir()
    logs.chmod(0o777)
    as_in_compose = [f"--volume={conf}:/conf:ro", f"--volume={logs}:/work/lightning_logs"]

    def run(command: str, *options: str) -> str:
        words = "/usr/bin/env", *command.split()  # buildah itself would not search the image's PATH.
        return buildah(folder, "run", "--isolation=chroot", *MOUNTS, *as_in_compose, *options, container, *words)

    user = run("id -u")
    expect(user != "0", f"the image's user is {user}, not root", user)

    printed = run("rhythmseg fit --config conf/yolo.yaml trainer.max_steps=4 data.batch_size=2")
    expect(f"Model: {MODEL}" in printed, "fit trains on the demo audio", printed)
    expect("seed: 77" in (folder / MODEL).with_name("config.yaml").read_text(), "fit reads the edited conf/", printed)
    printed = run("python -c print(__import__('rhythmseg.config').config.load_config('yolo').seed)")
    expect(printed == "77", "a config's bare name leads there too", printed)

    audio = run("find /cache -name performer01-take1.flac")
    printed = run(f"rhythmseg predict {MODEL} {audio} --output lightning_logs/found")
    expect((logs / "found/performer01-take1.csv").exists(), "predict writes its result", printed)
    printed = run(f"rhythmseg predict {MODEL} {audio}", "--user=1000:1000")
    expect("start,end,label" in printed, "predict runs as a user that the image does not know, as in compose", printed)

    with StandIn(TRIALS) as server:
        variables = f"WANDB_BASE_URL={server.url}", f"WANDB_API_KEY={'0' * 40}", "WANDB_ERROR_REPORTING=false"
        options = [f"--env={each}" for each in (*variables, f"RHYTHMSEG_MODEL={MODEL}")]
        run("wandb sweep --entity lab conf/sweep_thresholds.yaml", *options)
        printed = run(f"wandb agent --count {len(TRIALS)} lab/rhythmseg/sweep1", *options)
        server.shutdown()
    scored = [summary for summary in server.summaries.values() if "val/recall" in summary]
    expect(len(scored) == len(TRIALS), "each trial of the threshold sweep reports its scores", printed)


if __name__ == "__main__":
    if not shutil.which("buildah"):
        sys.exit("This needs buildah. On Debian or Ubuntu: apt-get install buildah")
    with tempfile.TemporaryDirectory() as temporary:
        Path(temporary).chmod(0o755)
        try_out(Path(temporary), build(Path(temporary)))
