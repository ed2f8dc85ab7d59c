"""Making runs and finding them by name. A run outside the home is listed through a link file."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path

from filelock import FileLock

from earwire.datasets.changes import changes
from earwire.datasets.dataset import Clip, DataOptions, Dataset
from earwire.errors import EarwireError
from earwire.home import app_root, folder
from earwire.runs.folder.files import MANIFEST
from earwire.runs.folder.manifest import EDITION, FORMAT_VERSION, Manifest
from earwire.runs.folder.run import Run
from earwire.search.settings import Settings
from earwire.storage import UNREADABLE, read_json, write_json
from earwire.windows import is_device


def slug(text: str) -> str:
    """A name that a folder can have on every system."""
    name = re.sub(r"[^\w]+", "-", text).strip("-")[:60] or "run"
    return f"{name}-run" if is_device(name) else name


def numbered(stem: str) -> Iterator[str]:
    return (stem if number == 1 else f"{stem}-{number}" for number in count(1))


def _linked(link: Path) -> Run | None:
    try:
        return Run(Path(read_json(link)))
    except UNREADABLE:
        return None


def damaged_links() -> dict[str, Path]:
    return {link.stem: link for link in folder("runs").glob("*.link") if not _linked(link)}


def listed() -> dict[str, Run]:
    """The user's runs, newest first, then the gallery's."""
    runs = {}
    for entry in folder("runs").iterdir():
        if entry.is_file() and entry.suffix == ".link":
            runs[entry.stem] = _linked(entry) or Run(entry)
        else:
            runs[entry.name] = Run(entry)
    names = [name for name, run in runs.items() if run.exists]
    names.sort(key=lambda name: (runs[name].path / MANIFEST).stat().st_mtime, reverse=True)
    users = {name: runs[name] for name in names}
    return users | {name: run for name, run in gallery().items() if name not in users}


def finished(among: dict[str, Run]) -> dict[str, Run]:
    """Those that have a result and can be read."""
    runs = {}
    for name, run in among.items():
        with suppress(EarwireError):
            if run.is_finished and run.result:
                runs[name] = run
    return runs


def gallery() -> dict[str, Run]:
    manifests = sorted((app_root() / "assets" / "gallery").glob(f"*/{MANIFEST}"))
    manifests.sort(key=lambda manifest: manifest.parent.name != "see-sea")  # the one to show first
    return {manifest.parent.name: Run(manifest.parent) for manifest in manifests}


def find(run: str | Path) -> Run:
    """A run by its folder or its listed name."""
    by_path = Run(Path(run).expanduser().resolve())
    found = by_path if by_path.exists else listed().get(str(run))
    if found:
        return found
    link = damaged_links().get(str(run))
    if link:
        raise EarwireError(f"{link} is damaged.", "Give the run's folder in place of its name.")
    raise EarwireError(f"There is no run '{run}'.", "`earwire runs` lists those that there are.")


def name_of(run: Run) -> str:
    """The name under which a run is listed, which it is given now if it has none."""
    runs = listed()
    for name, other in runs.items():
        if other == run:
            return name
    taken = {name.casefold() for name in runs}  # on many disks, `A.link` would replace `a.link`
    name = next(name for name in numbered(run.name) if name.casefold() not in taken)
    write_json(folder("runs") / f"{name}.link", str(run.path))
    return name


def destination(out: str | Path) -> Run:
    """Where `--out` points, refused if a new or resumed run cannot go there."""
    run = Run(Path(out).expanduser().resolve())
    at_home = Run(folder("runs") / str(out))
    if not run.path.exists() and Path(out).name == str(out) and at_home.exists:
        run = at_home
    run.require_resumable()
    if run.path.exists() and not run.exists and not _is_free(run):
        raise EarwireError(f"{run.path} exists and is not a run.", "Choose a new folder.")
    if run.exists:
        _ = run.settings  # another program's run.json is refused before anything is written
    return run


def _is_free(run: Run) -> bool:
    """Whether a folder holds only hidden files, or the list of a run that was killed at birth."""
    lock = run.path / ".lock"
    if not run.path.is_dir() or (lock.exists() and lock.stat().st_size):
        return False
    shown = [path.name for path in run.path.glob("[!.]*")]
    if shown != ["clips.json"]:
        return not shown
    try:
        clips = [Clip.of(row, run.path) for row in read_json(run.path / "clips.json")]
    except UNREADABLE:
        return False
    return bool(clips) and all(clip.digest and clip.split for clip in clips)


def _require_same_search(run: Run, dataset: Dataset, settings: Settings) -> None:
    was = run.settings.choices
    different = [option for option, value in settings.choices.items() if was[option] != value]
    if run.manifest.data.fingerprint != dataset.fingerprint:
        different.append("data")
    if different == ["data"]:
        raise EarwireError(
            f"{run.path} holds an unfinished run on other data, since then: "
            f"{changes(run.clips, dataset.clips)}.",
            "Restore the data to resume it, or choose a new folder.",
        )
    if different:
        raise EarwireError(
            f"{run.path} holds an unfinished run with other choices of: {', '.join(different)}.",
            "Repeat its command to resume it, or choose a new folder.",
        )


def _unnamed(dataset: Dataset, settings: Settings, name: str | None) -> Run:
    """The first free name, or an unfinished run of the same search, which is then resumed."""
    parts = [dataset.name, settings.preset]
    if settings.variant != Settings.setup:
        parts.append(settings.variant)
    if settings.seed:
        parts.append(f"seed{settings.seed}")
    taken = listed()
    for candidate in numbered(slug(name or "-".join(parts))):
        run = Run(folder("runs") / candidate)
        if candidate not in taken and not run.path.exists():
            break
        with suppress(EarwireError):
            run.require_resumable()
            _require_same_search(run, dataset, settings)
            break
    return run


def prepare(
    dataset: Dataset,
    options: DataOptions,
    settings: Settings,
    device: str | None = None,
    out: str | Path | None = None,
    name: str | None = None,
    control: bool = False,
) -> Run:
    """A run that is ready to be executed: a new one, or an unfinished one of the same search.

    Args:
        dataset, options: the clips, and how they were read.
        settings: the search.
        device: by default, the best that there is when it runs.
        out: its folder. By default it is in the home, under `name` or one made from the search.
        control: whether it is part of another run, and so not listed.
    """
    with FileLock(folder("runs") / ".lock"):
        run = _unnamed(dataset, settings, name) if out is None else destination(out)
        if run.exists:
            _require_same_search(run, dataset, settings)
            manifest = run.read(MANIFEST)
        else:
            manifest = Manifest(
                format_version=FORMAT_VERSION,
                created=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
                settings=settings.choices,
                edition=EDITION,
                device=device,
                is_control=control,
                data=dataset.summary(),
                data_options=asdict(options),
            )
        run.path.mkdir(parents=True, exist_ok=True)
        # The data of a run that is resumed may have moved.
        write_json(run.path / "clips.json", [clip.json() for clip in dataset.clips])
        if not run.exists or manifest["data"]["source"] != str(dataset.source):
            manifest["data"]["source"] = str(dataset.source)
            write_json(run.path / MANIFEST, manifest)
        if not control:
            name_of(run)
    return run
