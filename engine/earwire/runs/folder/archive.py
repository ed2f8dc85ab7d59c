"""A run as a zip that opens on another machine."""

import json
import shutil
import tempfile
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from filelock import FileLock

from earwire.datasets.archives import unzip
from earwire.errors import EarwireError
from earwire.home import folder
from earwire.runs.folder import notes
from earwire.runs.folder.contents import Contents
from earwire.runs.folder.files import MANIFEST, RESCORED, portable_in
from earwire.runs.folder.registry import listed, numbered, slug
from earwire.runs.folder.run import Run
from earwire.storage import write_bytes
from earwire.wording import some


def _parts(run: Run) -> list[Run]:
    controls = (
        Run(path, run.title and f"{path.name}, a control,")
        for path in sorted(run.path.glob("controls/*"))
    )
    return [run, *(control for control in controls if control.is_finished)]


def require_sound(run: Run) -> None:
    """Read all that a zip carries."""
    notes.read_notes(run)
    for part in _parts(run):
        part.require_whole()
        contents = Contents.of(part)
        contents.replay()
        with part.reading("circuit.safetensors"):
            contents.stored.weight_mask()
        with part.reading(part.importance_file):
            if contents.importance is None and not part.manifest.is_control:
                raise FileNotFoundError


def _without_paths(run: Run) -> dict[str, Any]:
    """Its manifest and its list of clips, which then names them within the dataset."""
    manifest = run.read(MANIFEST)
    stored = manifest["data"]["source"]
    # The run's folder may have been copied here from another system.
    kind = PureWindowsPath if PureWindowsPath(stored).drive else PurePosixPath
    source = kind(stored)
    root = source.parent if Path(stored).is_file() else source
    manifest["data"]["source"] = root.name
    # The gallery's controls do without their copy of the run's list.
    clips = run.read("clips.json") if (run.path / "clips.json").exists() else []
    if source.is_absolute():
        counterfactuals = [clip["counterfactual"] for clip in clips if "counterfactual" in clip]
        for clip in (*clips, *counterfactuals):
            path = kind(clip["path"])
            within = path.relative_to(root) if path.is_relative_to(root) else kind(*path.parts[-2:])
            clip["path"] = within.as_posix()
    return {MANIFEST: manifest, "clips.json": clips}


def portable_files(run: Run) -> dict[str, bytes]:
    """The run's files by their names in a zip, with no path of this machine's data."""
    run.require_finished()
    require_sound(run)
    portable = portable_in(run.path)
    files = {}
    for part in _parts(run):
        changed = {name: json.dumps(value).encode() for name, value in _without_paths(part).items()}
        for file in sorted([*part.path.iterdir(), *part.path.glob(f"{RESCORED}/*")]):
            name = file.relative_to(run.path).as_posix()
            if portable.fullmatch(name):
                files[name] = changed.get(file.name) or file.read_bytes()
    return files | {notes.FILE: json.dumps(notes.read_notes(run)).encode()}


def import_run(content: bytes, file_name: str) -> tuple[str, str]:
    """Add an exported run to the home. Returns its name, and the one that it came with, which is
    numbered if it is in use."""
    files = unzip(content, file_name)
    manifests = [name for name in files if name.rpartition("/")[2] == MANIFEST]
    if not manifests:
        hint = "Make one with `earwire export --format zip`."
        raise EarwireError(f"{file_name} holds no run.", hint)
    prefix = min(manifests, key=len).removesuffix(MANIFEST)
    runs = [name for name in manifests if not name.startswith(f"{prefix}controls/")]
    if len(runs) > 1:
        cause = f"{file_name} holds several runs: {some(runs)}."
        raise EarwireError(cause, "Import one zip for each.")
    scratch = Path(tempfile.mkdtemp(prefix="import-", dir=folder("cache")))
    draft = Run(scratch / "run", "in it")
    try:
        draft.path.mkdir()
        write_bytes(draft.path / MANIFEST, files[prefix + MANIFEST])
        portable = portable_in(draft.path)
        for name, data in files.items():
            inner = name.removeprefix(prefix)
            if name.startswith(prefix) and portable.fullmatch(inner):
                (draft.path / inner).parent.mkdir(parents=True, exist_ok=True)
                write_bytes(draft.path / inner, data)
        try:
            require_sound(draft)
            for control in draft.path.glob("controls/*"):
                Run(control, f"{control.name}, a control,").read("result.json")
        except EarwireError as error:
            cause = f"{file_name} cannot be imported. {error.cause}"
            raise EarwireError(cause, error.hint) from error
        stem = slug(Path(prefix).name or Path(file_name).stem)
        with FileLock(folder("runs") / ".lock"):
            taken = listed()
            free = (name for name in numbered(stem) if not (folder("runs") / name).exists())
            name = next(name for name in free if name not in taken)
            shutil.move(draft.path, folder("runs") / name)
        return name, stem
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
