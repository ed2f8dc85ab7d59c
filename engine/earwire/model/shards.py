"""Many clips' frames in a few files of the cache.

A base model's frames take 77 kB for each second of training or validation audio, and twice that for
test clips. An entry is used only with the same code, libraries, model, preprocessing, device,
threads and batch size. A damaged one is named and made again.
"""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earwire.cache import make_room
from earwire.datasets.dataset import Clip
from earwire.home import folder
from earwire.progress import Progress, Report
from earwire.storage import read_facts, spare, write_tensors

SHARD_BYTES = 2**25
# About what a clip takes in a shard's header.
_INDEX_BYTES = 64


class Place(NamedTuple):
    shard: Path
    offset: int
    frames: int
    width: int
    type: str


@lru_cache(maxsize=4096)
def _index(shard: Path, size: int) -> dict[str, Place]:
    """The frames are the last bytes of a shard, whose `size` also tells if it has been cut."""
    facts = read_facts(shard)
    frame_bytes = facts["width"] * np.dtype(facts["type"]).itemsize
    offset = size - frame_bytes * facts["frames"]
    places = {}
    for name, frames in facts["lengths"].items():
        places[name] = Place(shard, offset, frames, facts["width"], facts["type"])
        offset += frame_bytes * frames
    return places


def _places_in(shard: Path) -> dict[str, Place]:
    return spare(shard, lambda path: _index(path, path.stat().st_size)) or {}


def is_rounded(clip: Clip) -> bool:
    """Sound that only the search meets may be rounded. What is tested stays exact."""
    return clip.prompt is None and clip.split in ("train", "validation")


def name_of(clip: Clip) -> str:
    return f"{clip.digest}~" if is_rounded(clip) else clip.digest


def write_shard(key: str, clips: Mapping[str, np.ndarray]) -> dict[str, Place]:
    """`clips` has each one's frames under its `name_of`."""
    shard = folder("cache", "frames", key) / f"{uuid.uuid4().hex}.safetensors"
    frames = np.concatenate(list(clips.values()))
    facts = {
        "frames": len(frames),
        "width": frames.shape[1],
        "type": frames.dtype.name,
        "lengths": {name: len(clip) for name, clip in clips.items()},
    }
    write_tensors(shard, {"frames": frames}, facts)
    return _places_in(shard)


class CachedFrames(Sequence[Tensor]):
    """What `compute` gives for the clips at some places. One that is not in the cache, since that
    is full or was damaged or emptied, is computed again when it is asked for."""

    @torch.no_grad()
    def __init__(
        self,
        key: str,
        clips: Sequence[Clip],
        compute: Callable[[Iterable[int]], Iterator[Tensor]],
        report: Report,
        stage: str,
    ) -> None:
        self._key = key
        self._names = list(map(name_of, clips))
        self._compute = compute
        self._places = self._find()
        lengths = {name: place.frames for name, place in self._places.items()}
        missing = {name: n for n, name in enumerate(self._names) if name not in lengths}
        # In proportion to each missing clip's bytes.
        sizes = [(clips[n].seconds or 1) / (1 + is_rounded(clips[n])) for n in missing.values()]
        unwritten: dict[str, np.ndarray] = {}
        unwritten_bytes = 0
        room = 0.0
        computed = zip(missing, compute(missing.values()), strict=True)
        for done, (name, tensor) in enumerate(computed, 1):
            frames = tensor.cpu().numpy()
            lengths[name] = len(frames)
            if done == 1:
                in_use = {place.shard for place in self._places.values()}
                room = make_room(frames.nbytes * sum(sizes) / sizes[0], in_use)
            room -= frames.nbytes + _INDEX_BYTES
            if room > 0:
                unwritten[name] = frames
                unwritten_bytes += frames.nbytes
            if unwritten_bytes >= SHARD_BYTES or done == len(missing):
                self._write(unwritten)
                unwritten = {}
                unwritten_bytes = 0
            report(Progress(stage, done, len(missing)))
        self.lengths = [lengths[name] for name in self._names]

    def _find(self) -> dict[str, Place]:
        """The clips that the cache holds. Their shards are marked as recently used."""
        wanted = set(self._names)
        places = {}
        for shard in folder("cache", "frames", self._key).glob("[!.]*.safetensors"):
            index = _places_in(shard)
            if held := wanted & index.keys():
                places.update({name: index[name] for name in held})
                with suppress(OSError):
                    os.utime(shard)
        return places

    def _write(self, clips: Mapping[str, np.ndarray]) -> None:
        """A shard holds frames of one precision."""
        for precision in {frames.dtype for frames in clips.values()}:
            alike = {name: frames for name, frames in clips.items() if frames.dtype == precision}
            self._places |= write_shard(self._key, alike)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, number: int) -> Tensor:  # type: ignore[override]
        if place := self._places.get(self._names[number]):
            with suppress(OSError, ValueError):
                size = place.frames * place.width
                values = np.fromfile(place.shard, place.type, size, offset=place.offset)
                return torch.from_numpy(values.reshape(place.frames, place.width))
        with torch.no_grad():
            (frames,) = self._compute([number])
        return frames
