# /// script
# requires-python = "==3.11.*"
# dependencies = ["uv>=0.13"]
# ///
"""Installs earwire into .venv, if that has not been done, and runs it.

    uv run start.py                   the app
    uv run start.py explain CLIP ...  any other command of earwire's
    uv run start.py test              the tests; `quick` leaves out the slow ones
    uv run start.py lint              ruff and mypy
    uv run start.py install           only install; `install-tools` adds what the tests need

uv fetches Python 3.11 if need be: every library comes ready-made for it, on every system.
Without uv, `python start.py` does the same with that Python. So this file uses only its library.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

IS_WINDOWS = sys.platform == "win32"
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if IS_WINDOWS else "bin/python")
LOCK = "constraints.txt"

# tests/conftest.py gives the groups their order.
PYTEST = ["pytest", "--numprocesses", "2", "--dist", "loadgroup", "--no-loadscope-reorder"]
# What each word runs, with the development tools installed.
CHECKS = {
    "install-tools": [],
    "test": [PYTEST],
    "quick": [[*PYTEST, "-m", "not slow", "--ignore", "tests/app"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]],
}

Command = Sequence["str | Path"]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def must(command: Command) -> None:
    """Run a step of the installation, in sight."""
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit("earwire could not be installed: the cause is above. The same command goes on.")


def succeeds(command: Command) -> bool:
    """Run a step that is allowed to fail, out of sight."""
    return subprocess.run(command, cwd=ROOT, capture_output=True).returncode == 0


def make_environment() -> Command:
    """Make .venv if there is none. Returns the command that installs into it."""
    try:
        uv: Command = [import_module("uv").find_uv_bin()]
    except ImportError:  # not started by uv, so pip fetches it
        if not (PYTHON.exists() and succeeds([PYTHON, "-m", "pip", "--version"])):
            must([sys.executable, "-m", "venv", VENV])
        must([PYTHON, "-m", "pip", "-qq", "--disable-pip-version-check", "install", "uv>=0.13"])
        uv = [PYTHON, "-m", "uv"]
    if not PYTHON.exists():
        # With pip, which the manual's optional libraries are installed by.
        must([*uv, "venv", "-q", "--seed", "--allow-existing", "--python", sys.executable, VENV])
    return [*uv, "pip", "install", "--python", PYTHON, "--constraints", LOCK]


def pip_sources() -> list[str]:
    """A mirror or a folder of wheels that the environment names to pip. uv does not read those."""
    options = []
    if mirror := os.environ.get("PIP_INDEX_URL"):
        options += ["--default-index", mirror]
    for place in os.environ.get("PIP_FIND_LINKS", "").split():
        options += ["--find-links", place]
    return options


def torch_source(install: Command) -> list[str]:
    """The options for the PyTorch that suits this machine. PyPI has one build for each system:
    on Linux it brings 5 GB of CUDA libraries, and on Windows it cannot use a GPU."""
    if sys.platform == "darwin":
        return []
    # `auto` chooses by the driver. Without NVIDIA's, it might take AMD's or Intel's large builds.
    options = ["--torch-backend", "auto" if shutil.which("nvidia-smi") else "cpu"]
    # A torch that is already installed would pass this trial without the site being asked.
    if succeeds([*install, *options, "--dry-run", "--reinstall", "--no-deps", "torch"]):
        return options
    say("PyTorch's own site has no answer for this machine, so PyTorch comes from the usual place.")
    return []


def can_have_pyworld() -> bool:
    """`continuum` needs it. It comes ready-made for Windows, and is compiled elsewhere."""
    if sys.platform == "darwin":  # where `c++` may be only an offer to install a compiler
        return succeeds(["xcode-select", "--print-path"])
    return IS_WINDOWS or shutil.which("c++") is not None


def install(with_tools: bool) -> None:
    """Nothing is done, and no network is needed, if these requirements were installed before."""
    files = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.txt", LOCK)]
    wanted = hashlib.sha256(repr([ROOT, files]).encode()).hexdigest().encode()
    stamps = [VENV / ".runs", VENV / ".tools"] if with_tools else [VENV / ".runs"]
    if PYTHON.exists() and stamps[-1].exists() and stamps[-1].read_bytes() == wanted:
        return
    say(f"Installing earwire into {VENV}. This is done once, and takes a few minutes.")
    command = [*make_environment(), *pip_sources()]
    must([*command, *torch_source(command), "--editable", ".[dev]" if with_tools else "."])
    if not (can_have_pyworld() and succeeds([*command, "pyworld"])):
        say("All is ready but `earwire continuum`, which needs a C++ compiler.")
    for stamp in stamps:
        stamp.write_bytes(wanted)


def hand_over(command: Command) -> int:
    """Run the command in this process's place. Returns its exit code."""
    if not IS_WINDOWS:
        os.execv(command[0], tuple(command))
    # Windows has no exec. Ctrl-C reaches the command too, which is given time to end.
    process = subprocess.Popen(command)
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:
            continue


def main(words: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (any Python may be asked to run this file)
        sys.exit("This needs Python 3.11 or later. `uv run start.py` fetches one by itself.")
    word, *rest = words or ["app"]
    install(with_tools=word in CHECKS)
    if word == "install":
        return 0
    # Under `uv run`, Ray would copy this folder and build its workers another environment.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    if word not in CHECKS:
        # -P: a file in the user's folder must not be taken for a library.
        return hand_over([PYTHON, "-P", "-m", "earwire", word, *rest])
    # The tests start many processes, and without bytecode each would compile PyTorch's source anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for tool in CHECKS[word]:
        if code := subprocess.run([PYTHON, "-m", *tool, *rest], cwd=ROOT).returncode:
            return code
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
