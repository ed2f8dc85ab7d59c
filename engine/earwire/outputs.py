"""Writing where a user points: a file, or a folder of them. Nothing of theirs is ever replaced.

The home keeps a digest of each file that was written so. A file is earwire's to replace only for
as long as it still has that digest.
"""

import hashlib
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from earwire.errors import EarwireError
from earwire.home import folder
from earwire.storage import read_json, spare, write_bytes, write_json
from earwire.windows import is_link, move, name_fault

# By each file's name within its folder. An interrupted write leaves a file with either of two.
Digests = dict[str, list[str]]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _has_digest(path: Path, digests: list[str]) -> bool:
    if not path.is_file() or is_link(path):
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() in digests


def _record_of(target: Path) -> Path:
    return folder("outputs") / f"{_digest(bytes(target))[:32]}.json"


def _recalled(target: Path) -> Digests:
    with suppress(OSError):  # writing an export needs no home
        return spare(_record_of(target), lambda path: dict(read_json(path))) or {}
    return {}


def _record(target: Path, digests: Digests) -> None:
    with suppress(OSError):
        write_json(_record_of(target), digests)


def _replaceable(target: Path, root: Path, files: Mapping[str, bytes]) -> Digests:
    """The files that the last write to `target` left under `root`, and those that are due now.
    It is refused if any of them is there with other contents."""
    digests = _recalled(target)
    for name, content in files.items():
        if fault := name_fault(name):
            raise EarwireError(f"{root / name} cannot be written: {fault}.", "Choose another name.")
        digests[name] = [*digests.get(name, []), _digest(content)]
    for name, known in digests.items():
        path = root / name
        if (path.exists() or is_link(path)) and not _has_digest(path, known):
            raise EarwireError(
                f"{path} is there already. earwire did not write it, or it has been changed since, "
                "so it is not replaced.",
                "Choose another name with {}, or move it away.",
                "out",
            )
    return digests


def require_free_file(path: Path) -> None:
    """Refuse now what `write_file` would, so that no long work is lost."""
    _replaceable(path, path.parent, {path.name: b""})


def write_file(path: Path, content: bytes) -> None:
    """A new file, or one in place of an earlier export that is as it was written."""
    _record(path, _replaceable(path, path.parent, {path.name: content}))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, content)
    _record(path, {path.name: [_digest(content)]})


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """If one fails, those before it are moved back."""
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            move(source, target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            move(target, source)
        raise


def _writer(root: Path, kind: str) -> Path:
    """Each kind of folder has a record of its own, so that results never replace their stimuli."""
    return root if kind == "report" else root / f".{kind}"


def require_free_folder(root: Path, kind: str, files: Mapping[str, bytes] | None = None) -> Digests:
    """Refuse what `write_folder` would. With no `files`, that can be done before any long work."""
    digests = _replaceable(_writer(root, kind), root, files or {})
    has_ours = any((root / name).exists() for name in digests)
    if root.is_file() or (any(root.glob("[!.]*")) and not has_ours):
        hint = f"Name a new folder, or an earlier {kind}'s."
        raise EarwireError(f"{root} holds other files.", hint)
    return digests


def write_folder(root: Path, files: Mapping[str, bytes], kind: str = "report") -> None:
    """All these files or none, in an empty folder or in place of all that were written there last
    for this `kind` of thing. Whatever else a user has put beside those stays."""
    digests = require_free_folder(root, kind, files)
    old = [name for name in digests if (root / name).exists()]
    root.mkdir(parents=True, exist_ok=True)
    drafts = tempfile.TemporaryDirectory(prefix=".earwire-", dir=root, ignore_cleanup_errors=True)
    with drafts as scratch:
        for name, content in files.items():
            draft = Path(scratch, "new", name)
            if draft.exists():
                cause = f"{name} differs from another file of {root} only in letter case."
                raise EarwireError(cause, "This disk cannot hold both, so rename what it is from.")
            draft.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(draft, content)
        _record(_writer(root, kind), digests)
        away = [(root / name, Path(scratch, "old", name)) for name in old]
        _move_all(away + [(Path(scratch, "new", name), root / name) for name in files])
    _record(_writer(root, kind), {name: [_digest(content)] for name, content in files.items()})
