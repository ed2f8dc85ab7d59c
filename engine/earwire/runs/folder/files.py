"""The files that earwire writes in a run's folder. It deletes no other: a user may keep anything
beside them, and the folder may have been theirs before it held a run."""

import re
from contextlib import suppress
from pathlib import Path

from earwire.home import home
from earwire.runs.folder.manifest import FORMAT_VERSION
from earwire.runs.folder.migrations import importance_file
from earwire.storage import UNREADABLE, final_name, read_json
from earwire.windows import is_link, remove

MANIFEST = "run.json"
RESCORED = "rescored"

_RESULTS = (
    r"(run|clips|model|curves|result|checks|notes|examples|summary)\.json"
    r"|circuit\.safetensors"
)
_PHASES = "tuning|weights|heads|edges|refit|attribution|pruning|ranking"
# The second is the draft that safetensors makes of a file.
_CHECKPOINTS = rf"checkpoints/(edges-[\d.]+/)?(({_PHASES})\.safetensors|\.tmp\w{{6}})"
_CONTROLS = "random-head|random-baseline|random-blocks|shuffled-labels|seed-[12]|faithful-twin"
_PARTS = rf"(controls/({_CONTROLS})/)?({RESCORED}/)?"
_WORKING = rf"{_CHECKPOINTS}|activity\.json|no-contrast\.csv|cancel|\.lock"
_FOLDERS = re.compile(rf"controls/|{_PARTS}(checkpoints/(edges-[\d.]+/)?)?")


def _results_in(run: Path) -> str:
    """A pattern for the files that make up this run once it is finished. One has its name from the
    run's format, and a file of its other name is the user's."""
    try:
        names = [importance_file(read_json(run / MANIFEST)["format_version"])]
    except UNREADABLE:
        names = [importance_file(1), importance_file(FORMAT_VERSION)]
    return "|".join([_RESULTS, *map(re.escape, names)])


def portable_in(run: Path) -> re.Pattern[str]:
    """Matches the files that go into the run's zip, by their paths within it."""
    return re.compile(rf"{_PARTS}({_results_in(run)})")


def _own_in(run: Path) -> re.Pattern[str]:
    return re.compile(rf"{_PARTS}({_results_in(run)}|{_WORKING})")


def _own_folders(run: Path, inner: str = "") -> list[Path]:
    """The innermost first. A link leads to somebody's own folder, and is not followed."""
    found = []
    for path in (run / inner).iterdir():
        name = f"{inner}{path.name}/"
        if _FOLDERS.fullmatch(name) and path.is_dir() and not is_link(path):
            found += _own_folders(run, name)
    return [*found, run / inner]


def own_files(run: Path) -> list[Path]:
    """With the drafts of them that a killed process has left."""
    found = []
    own = _own_in(run)
    for folder in _own_folders(run):
        for path in folder.iterdir():
            name = path.with_name(final_name(path.name)).relative_to(run).as_posix()
            if own.fullmatch(name) and not path.is_dir():
                found.append(path)
    # The queue writes this. Outside the home it is as likely to be the user's.
    if run.parent == home() / "runs" and (run / "log.txt").is_file():
        found.append(run / "log.txt")
    return found


def is_in_a_run(path: Path) -> bool:
    """Whether a run has a file of this name there, or may come to have one."""
    return (path.parent / MANIFEST).exists() and bool(_own_in(path.parent).fullmatch(path.name))


def _remove(files: list[Path], folders: list[Path]) -> None:
    for file in files:
        remove(file)
    for folder in folders:
        with suppress(OSError):  # it holds something of the user's
            folder.rmdir()


def remove_drafts(run: Path) -> None:
    _remove([file for file in own_files(run) if final_name(file.name) != file.name], [])


def remove_checkpoints(run: Path) -> None:
    root = run / "checkpoints"
    files = [file for file in own_files(run) if file.is_relative_to(root)]
    _remove(files, [folder for folder in _own_folders(run) if folder.is_relative_to(root)])


def remove_own_files(run: Path, files: list[Path] | None = None) -> None:
    """And the folder, if that empties it and nobody is standing in it.

    Args:
        run: its folder.
        files: its `own_files`, if they were listed while it still had its manifest.
    """
    if run.is_dir():
        folders = [folder for folder in _own_folders(run) if folder != Path.cwd()]
        _remove(own_files(run) if files is None else files, folders)
