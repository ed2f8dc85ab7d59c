"""The datasets that earwire keeps: the demo set, uploads and downloads."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from earwire.datasets.archives import inner_path
from earwire.datasets.tables import is_table
from earwire.errors import EarwireError
from earwire.files import is_audio, is_hidden
from earwire.home import app_root, folder, home
from earwire.speech.medium import SPEECH, TEXT, Medium
from earwire.storage import read_json, write_bytes, write_json
from earwire.windows import is_device, is_link, move, name_fault, remove

_SHIPPED = ("demo", "demo-words", "demo-pairs", "ioi", "ioi-abc")
# Lists the files of a dataset that earwire wrote. Removing the dataset deletes no other.
_WRITTEN = ".earwire-files.json"


def shipped_datasets() -> dict[str, Path]:
    """The synthetic sets that come with earwire."""
    return {name: app_root() / "assets" / name for name in _SHIPPED}


def shipped_for(labels: Iterable[str]) -> str:
    """The shipped set that has the most of these labels, which are its folders."""
    wanted = set(labels)
    sets = shipped_datasets()
    return max(sets, key=lambda name: len(wanted & {path.name for path in sets[name].iterdir()}))


def known_datasets() -> dict[str, Path]:
    """The shipped sets, then those under the home, by name."""
    kept = sorted(home().glob("datasets/*/"))
    return shipped_datasets() | {path.name: path for path in kept if not is_hidden(path.name)}


def dataset_path(source: str | Path, named: Mapping[str, Path] | None = None) -> Path:
    """The folder or table at `source` or, if there is none, the dataset of that name.

    The `named` datasets are by default the shipped ones.
    """
    named = named or shipped_datasets()
    path = Path(source).expanduser()
    try:
        if str(source) and path.exists():
            return path.resolve()
    except OSError as error:
        raise EarwireError(f"{source}: {error.strerror}") from error
    if str(source) not in named:
        raise EarwireError(f"There is no folder or table at {str(source)!r}.")
    return named[str(source)]


def medium_in(dataset: Path) -> Medium:
    """Of one of the `known_datasets`."""
    return SPEECH if any(is_audio(file.name) for file in dataset.rglob("*")) else TEXT


class Draft:
    """An upload's files as they came, in a folder that goes with this object unless it is kept."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        with _saving():
            self._scratch = tempfile.TemporaryDirectory(
                prefix=".upload-", dir=folder("datasets"), ignore_cleanup_errors=True
            )
            self.path = Path(self._scratch.name, "upload")
            spellings: dict[str, Path] = {}
            for name, content in files.items():
                _require_distinct(self.path, name, spellings)
                write_inside(self.path, name, content, "The upload")

    def keep(self, name: str) -> Path:
        """As a new dataset. A name in use is numbered."""
        # One visible path component, short enough for any disk.
        safe_name = re.sub(r"[^\w.-]+", "-", name)[-60:].strip(".-")
        if is_device(safe_name):
            safe_name = f"upload-{safe_name}"
        with _saving(), self._scratch:
            note_written(self.path)
            return _publish(self.path, safe_name or "upload")


@contextmanager
def _saving() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EarwireError(f"The clips could not be saved: {error.strerror}.") from error


def _require_distinct(dataset: Path, name: str, spellings: dict[str, Path]) -> None:
    """On most Windows and macOS disks, the labels `S` and `s` would fall into one folder.

    Args:
        dataset: its folder.
        name: of the file that is written next.
        spellings: the files and folders so far, by their paths in lower case. It is added to.
    """
    inner = Path(inner_path(name, "The upload"))
    for path in (*reversed(inner.parents), inner):
        first = spellings.setdefault(str(path).casefold(), path)
        if str(first) != str(path) and _are_one_file(dataset / first, dataset / path):
            both = f"{first.as_posix()} and {path.as_posix()}"
            cause = f"The upload holds {both}, which this disk cannot tell apart."
            raise EarwireError(cause, "Rename one, so that they differ in more than letter case.")


def _are_one_file(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def write_inside(dataset: Path, name: str, content: bytes, origin: str) -> None:
    """A `name` that leads out of the dataset is refused, as a fault of its `origin`."""
    inner = inner_path(name, origin)
    if fault := name_fault(inner):
        raise EarwireError(f"{origin} holds {inner}, and {fault}.", "Rename it.")
    path = dataset / inner
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, content, durable=False)


def save_files(name: str, files: Mapping[str, bytes]) -> Path:
    return Draft(files).keep(name)


def _publish(dataset: Path, name: str) -> Path:
    """Renaming fails on a folder that has files, so of two racing uploads neither is lost."""
    numbers = count(2)
    target = folder("datasets") / name
    while True:
        if not target.exists() and target.name not in shipped_datasets():
            try:
                return move(dataset, target)
            except OSError:
                if not target.exists():
                    raise
        target = target.with_name(f"{name}-{next(numbers)}")


def note_written(dataset: Path) -> None:
    """Call it on a dataset that is complete, and that nobody else has had a hand in."""
    files = (file for file in dataset.rglob("*") if file.is_file())
    write_json(dataset / _WRITTEN, sorted(file.relative_to(dataset).as_posix() for file in files))


def written_files(dataset: Path) -> list[Path]:
    if is_link(dataset):
        return [dataset]
    if (dataset / _WRITTEN).is_file():
        names = {*read_json(dataset / _WRITTEN), _WRITTEN}
        return [
            file for file in dataset.rglob("*") if file.relative_to(dataset).as_posix() in names
        ]
    # A dataset that was kept with no list is taken to be its recordings and their annotations.
    others = (".textgrid", "about.json")
    return [
        file
        for file in _files_under(dataset)
        if is_audio(file.name) or is_table(file) or file.name.lower().endswith(others)
    ]


def remove_written(dataset: Path) -> None:
    """And the folders that this empties."""
    files = written_files(dataset)
    for file in files:
        remove(file)
    for parent in sorted({parent for file in files for parent in file.parents}, reverse=True):
        if parent.is_relative_to(dataset):
            with suppress(OSError):
                parent.rmdir()


def _files_under(root: Path) -> list[Path]:
    """Not behind a link, nor in a run that somebody has put there."""
    if is_link(root) or (root / "run.json").is_file():
        return []
    files = []
    for path in sorted(root.iterdir()):
        files += _files_under(path) if path.is_dir() else [path]
    return files
