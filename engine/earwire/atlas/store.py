"""An atlas's file, and finding a model's: a user's own, or one that comes with earwire."""

import hashlib
import json
import logging
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from earwire import sharing
from earwire.atlas.atlas import Arrays, Atlas, Facts
from earwire.atlas.labels import Inventory
from earwire.errors import EarwireError
from earwire.home import app_root, folder, home
from earwire.storage import UNREADABLE, read_json, replacing, spare, write_json
from earwire.windows import as_typed

if TYPE_CHECKING:
    from earwire.model.blocks import Shape
    from earwire.model.model import Model

FORMAT_VERSION = 1
SUFFIX = ".atlas"
_FACTS = "facts.json"
_DAMAGED: tuple[type[Exception], ...] = (*UNREADABLE, zipfile.BadZipFile, EOFError)
_CHOICES = "chosen.json"
# Two cores take about this long to align a minute of speech, and to pass it through a base model.
_ALIGNING_SECONDS = 2.5
_LISTENING_SECONDS = 6
_BASE_WEIGHTS = 85_000_000


def save(atlas: Atlas, path: Path) -> None:
    """A zip of one JSON file and NumPy's arrays."""
    stored = {
        "format_version": FORMAT_VERSION,
        "facts": atlas.facts,
        "inventory": asdict(atlas.inventory),
        "example_kinds": atlas.example_kinds,
        "pieces": atlas.pieces,
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_FACTS, json.dumps(stored, ensure_ascii=False))
        for name, array in vars(atlas.arrays).items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array, allow_pickle=False)


def load(path: Path) -> Atlas:
    return _load(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(path: Path, version: int) -> Atlas:
    with _opened(path) as archive:
        stored = _stored(archive, path)
        arrays = {
            field.name: np.load(archive.open(f"{field.name}.npy"), allow_pickle=False)
            for field in fields(Arrays)
        }
        return Atlas(
            Facts.from_json(stored["facts"]),
            Inventory(**stored["inventory"]),
            Arrays(**arrays),
            stored["example_kinds"],
            [(clip, start) for clip, start in stored["pieces"]],
            path,
        )


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except _DAMAGED as error:
        cause = f"{path} is damaged, or is no atlas ({error})."
        raise EarwireError(cause, "Move it away, and build it again.") from error


def _stored(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    stored = json.loads(archive.read(_FACTS))
    if stored["format_version"] > FORMAT_VERSION:
        raise EarwireError(f"{path} was made by a newer earwire.", "Upgrade earwire to open it.")
    return stored


def facts_in(path: Path) -> Facts:
    with _opened(path) as archive:
        return Facts.from_json(_stored(archive, path)["facts"])


def shipped_folder() -> Path:
    return app_root() / "assets" / "atlases"


def file_name(*words: str) -> str:
    return "-".join(re.sub(r"[^\w.]+", "-", word).strip("-.")[-40:] for word in words) + SUFFIX


def _chosen() -> list[str]:
    return spare(home() / "atlases" / _CHOICES, lambda path: list(map(str, read_json(path)))) or []


def choose(path: Path) -> None:
    """From now on it is the one that its model uses."""
    others = [name for name in _chosen() if name != path.name]
    write_json(folder("atlases") / _CHOICES, [path.name, *others])


def listed() -> dict[Path, Facts]:
    """Every atlas that opens: the last to be built or chosen first, and those of earwire last."""
    # A demo shows nothing of its owner's.
    in_home = [] if sharing.mode() == "demo" else sorted(home().glob(f"atlases/*{SUFFIX}"))
    files = in_home + sorted(shipped_folder().glob(f"*{SUFFIX}"))
    chosen = _chosen()
    files.sort(key=lambda file: [*chosen, file.name].index(file.name))
    atlases = {}
    for file in files:
        try:
            atlases[file] = facts_in(file)
        except EarwireError as error:
            logging.getLogger("earwire").warning("%s", error)
    return atlases


def find_atlas(model: str, revision: str | None = None) -> Atlas | None:
    """By a hub id or a folder's full path. Where the model is loaded, `atlas_of` is surer.

    Args:
        revision: if it is given, the atlas must have been made of that version of the model.
    """
    for path, facts in listed().items():
        if facts.revision == revision or (revision is None and facts.model == model):
            return load(path)
    return None


def fingerprints(model: "Model") -> list[str]:
    """For each block. They are the same for a copy in a folder, and for any commit of one model."""
    blocks = model.blocks
    digests = []
    for block in range(blocks.shape.blocks):
        sample = [
            blocks.shape.slots[block, name].of(blocks.weights)[::97] for name in ("qkv", "down")
        ]
        if blocks.has_adapters:
            sample.append(blocks.extras["adapter_out"][block])
        content = b"".join(part.numpy(force=True).tobytes() for part in sample)
        digests.append(hashlib.sha256(content).hexdigest()[:16])
    return digests


def atlas_with(first_blocks: list[str], depth: int | None = None) -> Atlas | None:
    """By the `fingerprints` of a model's first blocks and, if it is known, how many it has."""
    for path, facts in listed().items():
        begins_alike = facts.fingerprints[: len(first_blocks)] == first_blocks
        if begins_alike and depth in (None, len(facts.fingerprints)):
            return load(path)
    return None


def atlas_of(model: "Model") -> Atlas | None:
    """By the model's weights. If only its first blocks are loaded, the atlas has more."""
    return atlas_with(fingerprints(model), model.depth)


def required_atlas(model: "Model") -> Atlas:
    atlas = atlas_of(model)
    if atlas is None:
        raise no_atlas(model.name, model.blocks.shape)
    return atlas


def no_atlas(model: str, shape: "Shape | None" = None) -> EarwireError:
    """The error for a model that has none. With no `shape`, the time is that of a base model."""
    if shape and not shape.medium.is_speech:
        return EarwireError(f"{model} reads text, and an atlas is of a speech model.")
    weights = shape.size if shape else _BASE_WEIGHTS
    minutes = round(_ALIGNING_SECONDS + _LISTENING_SECONDS * max(0.7, weights / _BASE_WEIGHTS))
    return EarwireError(
        f"There is no atlas of {model}.",
        f"Build one with `earwire atlas --build DATA --model {as_typed([model])}`. DATA is your "
        "own recordings with TextGrids, or `librispeech` after `earwire download librispeech`. "
        f"An hour of speech is enough, and takes about {minutes} minutes on two cores.",
    )
