"""The datasets that earwire keeps: the demo set, uploads and downloads."""

import csv
import re
import shutil
import tempfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path, PureWindowsPath

from earwire.data.files import is_hidden
from earwire.data.wording import refuse
from earwire.errors import EarwireError
from earwire.home import app_root, folder, home


def demo_folder() -> Path:
    return app_root() / "assets" / "demo"


def known_datasets() -> dict[str, Path]:
    """The demo set, then those under the home, by name."""
    kept = sorted(home().glob("datasets/*/"))
    others = {path.name: path for path in kept if not is_hidden(path.name) and path.name != "demo"}
    return {"demo": demo_folder(), **others}


def save_upload(name: str, clips: Sequence[tuple[str, bytes, str, str | None]]) -> Path:
    """Keep (file name, bytes, label, speaker) rows as a new dataset. A name in use is numbered."""
    if not clips:
        raise EarwireError("There are no clips to save.")
    refuse("These clips have no label:", [file for file, _, label, _ in clips if not label.strip()])
    try:
        draft = Path(tempfile.mkdtemp(prefix=".upload-", dir=folder("datasets")))
        try:
            _write(draft / "dataset", clips)
            return _publish(draft / "dataset", _safe(name) or "upload")
        finally:
            shutil.rmtree(draft)
    except OSError as error:
        raise EarwireError(f"The clips could not be saved: {error.strerror}.") from error


def _write(dataset: Path, clips: Sequence[tuple[str, bytes, str, str | None]]) -> None:
    (dataset / "clips").mkdir(parents=True)
    with (dataset / "clips.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label", "speaker"])
        for number, (file_name, data, label, speaker) in enumerate(clips, 1):
            path = f"clips/{number:04}_{_safe(PureWindowsPath(file_name).name)}"
            (dataset / path).write_bytes(data)
            table.writerow([path, label, speaker or ""])


def _publish(dataset: Path, name: str) -> Path:
    """Renaming fails on a folder that has files, so of two racing uploads neither is lost."""
    numbers = count(2)
    target = folder("datasets") / name
    while True:
        if not target.exists() and target.name != "demo":
            try:
                return dataset.rename(target)
            except OSError:
                if not target.exists():
                    raise
        target = target.with_name(f"{name}-{next(numbers)}")


def _safe(name: str) -> str:
    """One visible path component, short enough for any disk, that keeps its extension."""
    return re.sub(r"[^\w.-]+", "-", name)[-60:].strip(".-")
