"""`start.py`, with the commands that it runs only noted down; and the lock."""

import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

import start

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Linux, with an empty .venv. A command fails if it has a word that is `failing`."""
    machine = SimpleNamespace(programs={"c++"}, failing=set(), commands=[], in_sight=[])

    def run(command, capture_output=False, **options):
        words = [str(word) for word in command]
        machine.commands.append(words)
        if not capture_output:
            machine.in_sight.append(words)
        return SimpleNamespace(returncode=int(bool(machine.failing & set(words))))

    (tmp_path / "python").touch()
    monkeypatch.setattr(start, "VENV", tmp_path)
    monkeypatch.setattr(start, "PYTHON", tmp_path / "python")
    monkeypatch.setattr(start, "hand_over", lambda command: run(command).returncode)
    monkeypatch.setattr(start.shutil, "which", lambda name: name in machine.programs or None)
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setitem(sys.modules, "uv", SimpleNamespace(find_uv_bin=lambda: "uv"))
    for name in ("PIP_INDEX_URL", "PIP_FIND_LINKS", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.setenv(name, "")
    return machine


@pytest.mark.parametrize(
    ("system", "programs", "backend"),
    [
        ("linux", set(), "cpu"),
        ("linux", {"nvidia-smi"}, "auto"),
        ("win32", set(), "cpu"),
        ("win32", {"nvidia-smi"}, "auto"),
        ("darwin", set(), None),
    ],
)
def test_the_app_gets_the_torch_that_suits_and_no_tools(
    machine, monkeypatch, system, programs, backend
):
    monkeypatch.setattr(sys, "platform", system)
    machine.programs = programs
    assert start.main([]) == 0
    install, app = machine.in_sight
    after = dict(pairwise(install))
    assert after.get("--torch-backend") == backend
    assert (after["--editable"], after["--constraints"]) == (".", "constraints.txt")
    assert app[-2:] == ["earwire", "app"]


def test_what_may_fail_does_so_out_of_sight(machine, capsys):
    machine.failing = {"--torch-backend", "pyworld"}
    assert start.main(["install"]) == 0
    assert [machine.failing & set(words) for words in machine.in_sight] == [set()]
    assert {"--dry-run", "--reinstall"} <= set(machine.commands[0])
    said = capsys.readouterr().err
    assert "usual place" in said and "continuum" in said and "error" not in said.lower()


def test_each_part_is_installed_once_and_a_failure_is_tried_again(machine):
    machine.failing = {"--editable"}
    with pytest.raises(SystemExit, match="could not be installed"):
        start.main(["runs"])
    machine.failing = set()
    for words in (["runs"], ["show", "a b"], ["test"], ["quick", "-x"], []):
        assert start.main(words) == 0
    installed = [words[-1] for words in machine.commands if "--editable" in words]
    assert installed == [".", ".", ".[dev]"]
    assert machine.commands[-2][-1] == "-x" and ["show", "a b"] in [
        c[-2:] for c in machine.commands
    ]


def test_a_failing_check_fails_the_command(machine):
    machine.failing = {"format"}
    assert start.main(["lint"]) == 1


def test_pips_mirror_and_wheels_are_used(machine, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://mirror.example/simple")
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    start.main(["install"])
    wanted = "--default-index https://mirror.example/simple --find-links wheels"
    assert wanted in " ".join(machine.in_sight[0])


def requirements_in(name):
    lines = (ROOT / name).read_text("utf-8").splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def test_the_lock_meets_every_requirement_and_suits_any_build_of_torch():
    locked = {one.name: str(one.specifier) for one in requirements_in("constraints.txt")}
    for one in requirements_in("requirements.txt"):
        assert locked[one.name].removeprefix("==") in one.specifier
    assert all(re.fullmatch(r"==[\w.]+", version) for version in locked.values())
    assert not [name for name in locked if name.startswith(("nvidia", "cuda", "triton"))]
