"""What must be done otherwise on Windows. Each function also serves the other systems."""

import locale
import re
import shlex
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

T = TypeVar("T")
IS_WINDOWS = sys.platform == "win32"
# Long enough for another process's read, or a virus scanner's look at a new file.
PATIENCE_SECONDS = 3.0

_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]|[. ]$')
# The standard library has these only on Windows.
_JUNCTION = 0xA0000003
NEW_PROCESS_GROUP = 0x200
BELOW_NORMAL_PRIORITY = 0x4000
BREAKAWAY_FROM_JOB = 0x1000000
NO_WINDOW = 0x8000000


def patiently(action: Callable[[], T], seconds: float | None = None) -> T:
    """Windows refuses to replace, move or delete a file that is open, and to open one that is being
    replaced. That is usually over in a moment.

    Args:
        action: what is tried until it is allowed.
        seconds: for how long. After that, its `PermissionError` is raised.
    """
    deadline = time.monotonic() + (PATIENCE_SECONDS if seconds is None else seconds)
    while True:
        try:
            return action()
        except PermissionError as error:
            if not IS_WINDOWS:
                raise
            if time.monotonic() >= deadline:
                error.strerror = "it is read-only, or open in another program (if so, close it)"
                raise
        time.sleep(0.01)


def move(source: Path, target: Path) -> Path:
    """Rename a file or a folder to a name that is free."""
    return patiently(lambda: source.rename(target))


def remove(file: Path) -> None:
    """Delete a file, if it is there."""
    patiently(lambda: file.unlink(missing_ok=True))


def is_link(path: Path) -> bool:
    """A symbolic link or a junction. Windows users link folders by junctions, which need no
    administrator, and which `Path.is_symlink` takes for ordinary folders."""
    try:
        status = path.lstat()
    except OSError:
        return False
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def is_device(name: str) -> bool:
    """Whether Windows keeps this file name for a device, as it does `con` and `aux.wav`."""
    return bool(_DEVICE.fullmatch(name))


def name_fault(path: str) -> str | None:
    """Why this system cannot store a file under a relative path with forward slashes. Left to
    itself, Windows would drop a last dot, and hide what follows a colon."""
    for name in path.split("/") if IS_WINDOWS else ():
        if is_device(name):
            return f"Windows keeps the name {name!r} for a device"
        if found := _FORBIDDEN.search(name):
            return f"Windows does not allow the {found[0]!r} in {name!r}"
    return None


def as_typed(words: Iterable[str]) -> str:
    """A command for this system's shell. Only double quotes serve both of those on Windows."""
    if not IS_WINDOWS:
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w+=:./\\-]+", word) else f'"{word}"' for word in words)


def start_apart(command: list[str], log: BinaryIO) -> None:
    """Start a process that neither Ctrl-C nor closing this terminal will end.

    Args:
        command: the program and its arguments.
        log: takes all that it prints.
    """

    def start(flags: int) -> None:
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=not IS_WINDOWS,
            creationflags=flags,
        )

    if not IS_WINDOWS:
        return start(0)
    # A hidden console of its own, which its children share. With none, each would open a window.
    flags = NEW_PROCESS_GROUP | NO_WINDOW | BELOW_NORMAL_PRIORITY
    try:
        start(flags | BREAKAWAY_FROM_JOB)  # launchers end every process of their job as they exit
    except PermissionError:  # a job that may not be left
        start(flags)


@contextmanager
def paths_in_utf8() -> Iterator[None]:
    """For a C library that is given paths as UTF-8, which Windows would read in its code page."""
    if not IS_WINDOWS:
        yield
        return
    before = locale.setlocale(locale.LC_CTYPE)
    with suppress(locale.Error):
        locale.setlocale(locale.LC_CTYPE, ".UTF8")
    try:
        yield
    finally:
        locale.setlocale(locale.LC_CTYPE, before)
