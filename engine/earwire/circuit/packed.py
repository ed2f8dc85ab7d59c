"""A batch of clips as one matrix of frames, with no padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class Packed:
    """Clips laid end to end. Neighbours of equal length share one attention call."""

    frames: Float[Tensor, "frame width"]
    lengths: tuple[int, ...]

    @classmethod
    def of(cls, clips: Sequence[Float[Tensor, "_ width"]]) -> "Packed":
        return cls(torch.cat(list(clips)), tuple(len(clip) for clip in clips))

    def to(self, device: torch.device) -> "Packed":
        return Packed(self.frames.to(device), self.lengths)

    def __add__(self, other: "Packed") -> "Packed":
        return Packed(torch.cat([self.frames, other.frames]), self.lengths + other.lengths)

    def owners(self) -> Int[Tensor, " frame"]:
        """The clip that each frame belongs to."""
        return torch.repeat_interleave(torch.tensor(self.lengths)).to(self.frames.device)

    def _runs(self, x: Float[Tensor, "frame ..."]) -> Iterator[Float[Tensor, "clip length ..."]]:
        runs = [(len(list(clips)), length) for length, clips in groupby(self.lengths)]
        if len(runs) == 1:
            yield x.unflatten(0, runs[0])
            return
        for run, part in zip(runs, x.split([n * length for n, length in runs]), strict=True):
            yield part.unflatten(0, run)

    def attend(self, qkv: Float[Tensor, "frame 3 head dim"]) -> Float[Tensor, "frame head dim"]:
        """Self-attention within each clip."""
        parts = []
        for run in self._runs(qkv):
            q, k, v = (part.transpose(1, 2) for part in run.unbind(2))
            parts.append(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(0, 1))
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def pool(self, x: Float[Tensor, "frame width"]) -> Float[Tensor, "clip width"]:
        """Each clip's mean frame."""
        return torch.cat([run.mean(1) for run in self._runs(x)])

    def sum(self, x: Float[Tensor, "frame ..."]) -> Float[Tensor, "clip ..."]:
        return torch.cat([run.sum(1) for run in self._runs(x)])
