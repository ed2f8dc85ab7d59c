"""Renaming and removing runs and uploads. Nothing in use, and nothing shipped, is touched."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from earwire import windows
from earwire.datasets.store import known_datasets, remove_written, shipped_datasets, written_files
from earwire.errors import EarwireError
from earwire.home import folder
from earwire.runs.folder.files import MANIFEST, own_files, remove_own_files
from earwire.runs.folder.registry import listed, name_of, slug
from earwire.runs.folder.run import Run
from earwire.storage import write_json


def disk_use(path: Path) -> int:
    total = 0
    for file in path.rglob("*"):
        with suppress(OSError):  # a running search replaces its files
            if not file.is_dir():
                total += file.lstat().st_size
    return total


def shown_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _checked_name(name: str, taken: Iterable[str]) -> str:
    if windows.is_device(name):
        raise EarwireError(f"{name!r} cannot be a name: Windows keeps it for a device.")
    if slug(name) != name:
        cause = f"{name!r} cannot be a name: it has at most 60 letters, digits and inner hyphens."
        raise EarwireError(cause, f"Try {slug(name)}.")
    if name.casefold() in {other.casefold() for other in taken}:
        raise EarwireError(f"The name {name} is in use.", "Choose another.")
    return name


def require_idle(run: Run) -> None:
    if run.is_shipped:
        raise EarwireError(f"{run.name} belongs to the gallery, which cannot be changed.")
    if run.path.parent.name == "controls" and Run(run.path.parents[1]).exists:
        raise EarwireError(f"{run.name} is a part of the run {run.path.parents[1].name}.")
    if run.is_active:
        cause = f"The run {run.name} is {run.activity.state}."
        raise EarwireError(cause, "Cancel it first, or let it finish.")


@contextmanager
def _holding(run: Run, to_move: bool = False) -> Iterator[Path]:
    """Yields the run's entry in the home: its folder, or the link to it."""
    with FileLock(folder("runs") / ".lock"):
        require_idle(run)
        with ExitStack() as lock:
            lock.enter_context(run.working(wait=0))
            name = name_of(run)
            link = folder("runs") / f"{name}.link"
            if to_move and windows.IS_WINDOWS:
                # The lock is an open file, and a folder with one cannot be moved. For that very
                # reason, no move succeeds once another process has begun to work on the run.
                lock.close()
            yield link if link.exists() else folder("runs") / name


def rename_run(run: Run, name: str) -> Path:
    """A folder that its owner placed stays where it is, and is listed under the new name."""
    _require_ours(run)
    with _holding(run, to_move=True) as entry:
        taken = {*listed(), *(path.stem for path in folder("runs").iterdir())} - {entry.stem}
        _checked_name(name, taken)
        if entry.is_file():
            windows.move(entry, entry.with_name(f"{name}.link"))
            return run.path
        return windows.move(entry, entry.with_name(name))


def _require_ours(run: Run) -> None:
    """Other programs write a `run.json` too. A run that is listed may be damaged, and still go."""
    if run in listed().values():
        return
    with suppress(EarwireError):
        if run.settings:
            return
    raise EarwireError(f"{run.path} is not one of earwire's runs.")


def remove_run(run: Run) -> Path:
    """Only the run's own files go. Its folder stays if it holds anything else."""
    _require_ours(run)
    with _holding(run) as entry:
        files = own_files(run.path)
        windows.remove(run.path / MANIFEST)  # it now vanishes from every list
        if not entry.is_dir():
            windows.remove(entry)
    remove_own_files(run.path, files)
    return run.path


def uploads() -> dict[str, Path]:
    return {n: path for n, path in known_datasets().items() if path != shipped_datasets().get(n)}


def find_upload(name: str) -> Path:
    if name not in uploads():
        raise EarwireError(f"There is no upload '{name}'.", "`earwire uploads` lists them.")
    return uploads()[name]


def runs_using(upload: Path) -> dict[str, Run]:
    using: dict[str, Run] = {}
    for name, run in listed().items():
        with suppress(EarwireError):
            if run.source.is_relative_to(upload.resolve()):
                using[name] = run
    return using


def _require_unused(upload: Path, even_if_stopped: bool) -> dict[str, Run]:
    using = runs_using(upload)
    for name, run in using.items():
        if run.is_active or (even_if_stopped and not run.is_finished):
            cause = f"The run {name} still needs {upload.name}."
            raise EarwireError(cause, "Let it finish, or cancel and remove it.")
    return using


def _moved(value: Any, old: Path, new: Path) -> Any:
    """JSON in which every `path` and `source` under `old` lies under `new`."""
    if isinstance(value, list):
        return [_moved(item, old, new) for item in value]
    if not isinstance(value, dict):
        return value
    moved = {key: _moved(item, old, new) for key, item in value.items()}
    for key in ("path", "source"):
        if isinstance(value.get(key), str) and Path(value[key]).is_relative_to(old):
            moved[key] = str(new / Path(value[key]).relative_to(old))
    return moved


def rename_upload(old: Path, name: str) -> Path:
    """The runs that were made from it follow it."""
    with FileLock(folder("runs") / ".lock"):
        using = _require_unused(old, even_if_stopped=False)
        old = old.resolve()
        new = old.with_name(_checked_name(name, set(known_datasets()) - {old.name}))
        windows.move(old, new)
        for run in using.values():
            for part in (run, *(Run(path) for path in run.path.glob("controls/*"))):
                for file in ("clips.json", MANIFEST):
                    write_json(part.path / file, _moved(part.read(file), old, new))
    return new


def remove_upload(upload: Path) -> Path:
    with FileLock(folder("runs") / ".lock"):
        _require_unused(upload, even_if_stopped=True)
        remove_written(upload)
    return upload


def left_in(path: Path) -> list[str]:
    """What a removal has left in a folder, as it was not earwire's."""
    return sorted(entry.name for entry in path.iterdir()) if path.is_dir() else []


def removal(path: Path, is_upload: bool) -> str:
    """What the user is asked to confirm."""
    files = written_files(path) if is_upload else own_files(path)
    size = shown_size(sum(file.lstat().st_size for file in files))
    question = f"Remove {path.name} and free {size}? It cannot be undone."
    using = ", ".join(runs_using(path)) if is_upload else ""
    if using:
        return f"{question} These runs will still open, but without their clips: {using}."
    return question
