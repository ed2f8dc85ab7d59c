"""Each clip's front-end output: computed once, kept on disk, and served in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earwire.datasets.dataset import Clip
from earwire.model.memory import FrameLimit, free_bytes, must_fit
from earwire.model.model import Model
from earwire.model.packed import Packed
from earwire.model.placing import upload
from earwire.model.products import rounding_allowed
from earwire.model.shards import CachedFrames, is_rounded
from earwire.model.workers import side_by_side
from earwire.progress import Progress, Report, silent
from earwire.shapes import Float, Int

# A forward pass takes clips until it holds this many frames; a longer clip goes alone.
BATCH_FRAMES = {"cpu": 512, "other": 8192}
# The first clips stay on the device, up to this size or this share of a CUDA card's free memory.
HELD_BYTES = 2**28
_HELD_SHARE = 0.3
# A longer clip has the front end, and the memory, to itself.
_SHARED_SECONDS = 10


def front_end_outputs(model: Model, clips: Sequence[Clip], report: Report) -> CachedFrames:
    def frames_of(given: tuple[Clip, Any]) -> Tensor:
        clip, content = given
        with must_fit(f"The clip {clip.name}"), rounding_allowed(model.device, is_rounded(clip)):
            frames = model.front_end(content)
        return frames.half() if is_rounded(clip) else frames

    def is_short_sound(given: tuple[Clip, Any]) -> bool:
        clip, _ = given
        return clip.prompt is None and clip.seconds <= _SHARED_SECONDS

    def compute(indices: Iterable[int]) -> Iterator[Tensor]:
        # They are read in their order, so that each long recording is decoded once.
        given = ((clips[index], model.content_of(clips[index])) for index in indices)
        return side_by_side(frames_of, given, model.device, is_short_sound)

    return CachedFrames(model.front_end_key, clips, compute, report, "Running the front end")


class Features:
    """Clips as frames x width matrices, which may lie in the cache until they are asked for.

    In `ordered` clips, such as prompts or those that are transcribed, no frame may be left out.
    """

    def __init__(
        self, clips: Sequence[Tensor], device: torch.device | str = "cpu", ordered: bool = False
    ) -> None:
        self._clips = clips
        self.device = torch.device(device)
        self.ordered = ordered
        self.lengths = clips.lengths if isinstance(clips, CachedFrames) else list(map(len, clips))
        self.frame_limit = FrameLimit()
        self._held: dict[int, Tensor] = {}
        on_card = self.device.type == "cuda"
        self._spare_bytes = _HELD_SHARE * free_bytes(self.device) if on_card else HELD_BYTES

    @classmethod
    def cached(cls, model: Model, clips: Sequence[Clip], report: Report = silent) -> "Features":
        return cls(front_end_outputs(model, clips, report), model.device, not model.can_thin)

    def derived(
        self, key: str, clips: Sequence[Clip], function: Callable[[Packed], Tensor], report: Report
    ) -> "Features":
        """These clips after more layers, cached in the same way under `key`."""

        def compute(indices: Iterable[int]) -> Iterator[Tensor]:
            return (function(self.batch([index])) for index in indices)

        cached = CachedFrames(key, clips, compute, report, "Running the blocks")
        return Features(cached, self.device, self.ordered)

    def _kept(self, index: int) -> Tensor:
        frames = self._held.get(index)
        if frames is None:
            frames = upload(self._clips[index], self.device)
            if self._spare_bytes > 0:
                self._held[index] = frames
                self._spare_bytes -= frames.numel() * frames.element_size()
        return frames

    def __getitem__(self, index: int) -> Float[Tensor, "frame width"]:
        return self._kept(index).float()

    def whole(self, index: int) -> Packed:
        return Packed.of([self[index]])

    def batch(self, indices: Sequence[int]) -> Packed:
        return Packed.joined([self.whole(index) for index in indices])

    def thinned(
        self, indices: Sequence[int], frames: int | None, rng: np.random.Generator
    ) -> Packed:
        """One random frame from each of `frames` equal stretches of every clip (None: all).

        A frame's position is already in its front-end output, so the blocks accept any subset.
        """
        if frames is None or self.ordered:
            return self.batch(indices)
        return self.drawn(indices, [self.spread(index, rng.random(frames)) for index in indices])

    def spread(self, index: int, offsets: Float[np.ndarray, " frame"]) -> Int[np.ndarray, " frame"]:
        """A clip's frames for another length: the one this far into each equal stretch."""
        count = len(offsets)
        return ((np.arange(count) + offsets) * self.lengths[index] / count).astype(np.int64)

    def drawn(self, indices: Sequence[int], frames: Sequence[Int[np.ndarray, " _"]]) -> Packed:
        """A batch of only these frames of each clip."""
        lengths = tuple(map(len, frames))
        places = upload(torch.from_numpy(np.concatenate(frames)), self.device)
        by_clip = zip(indices, places.split(lengths), strict=True)
        rows = [self._kept(index)[chosen] for index, chosen in by_clip]
        return Packed(torch.cat(rows).float(), lengths, places)

    def sample(self, indices: Sequence[int], frames: int, least: int = 32) -> list[int]:
        """All of these clips or, if they hold more than `frames`, a fixed random share of them."""
        count = len(indices) * frames // sum(self.lengths[index] for index in indices)
        chosen = np.random.default_rng(0).permutation(len(indices))[: max(count, least)]
        return [indices[place] for place in sorted(chosen)]

    @property
    def budget(self) -> int:
        return BATCH_FRAMES.get(self.device.type, BATCH_FRAMES["other"])

    @torch.no_grad()
    def map(
        self,
        function: Callable[[Packed], Float[Tensor, "clip value"]],
        indices: Sequence[int],
        report: Report = silent,
        stage: str = "",
    ) -> Float[Tensor, "clip value"]:
        """One row for each of these whole clips, in their order, on the CPU."""
        rows: dict[int, Tensor] = {}

        def the_rest() -> None:
            due = [place for place in range(len(indices)) if place not in rows]
            clips = [indices[place] for place in due]

            def rows_of(group: list[int]) -> dict[int, Tensor]:
                values = function(self.batch([clips[member] for member in group])).cpu()
                return {due[member]: row for member, row in zip(group, values, strict=True)}

            lengths = [self.lengths[clip] for clip in clips]
            for done in self.frame_limit.each(rows_of, lengths, self.budget, self.device):
                rows.update(done)
                report(Progress(stage, len(rows), len(indices)))

        self.frame_limit.fitting(the_rest)
        return torch.stack([rows[place] for place in range(len(indices))])
