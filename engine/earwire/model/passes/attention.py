"""Self-attention within each clip of a batch, with the ways in which families mark position."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.model.blocks import Blocks, affine
from earwire.model.packed import Packed
from earwire.model.passes.stack import Layer
from earwire.model.placing import indices, picked
from earwire.shapes import Float, Int

# Up to this length plain products are faster on a CPU than the fused kernel, whose backward pass
# on a GPU adds in no fixed order.
_SHORT = 64
# In bfloat16 they are faster on long clips too, but keep all their scores: at most so many.
_LONG = 256
_MOST_SCORES = 2**26

ByHead = Float[Tensor, "clip head length dim"]
Scores = Float[Tensor, "clip head query key"]


@dataclass(frozen=True)
class Attention:
    """Some heads of one block, on one batch."""

    blocks: Blocks
    block: int
    heads: Sequence[int]
    batch: Packed
    qkv: Float[Tensor, "frame 3 head dim"]
    # What the heads' q readers read. One stream stands for all.
    q_streams: Float[Tensor, "#head frame width"]

    @classmethod
    def of_readers(
        cls,
        blocks: Blocks,
        block: int,
        heads: Sequence[int],
        batch: Packed,
        project: Layer,
        streams: Float[Tensor, "3*head frame width"],
    ) -> Self:
        """Where each head's q, k and v have a stream and a matrix of their own."""
        qkv = project(streams).unflatten(0, (3, -1)).permute(2, 0, 1, 3)
        return cls(blocks, block, heads, batch, qkv, streams[: len(heads)])

    def mixed(self) -> Float[Tensor, "frame head dim"]:
        """Each head's weighted sum of values."""
        runs = []
        for q, k, v, bias in self._runs():
            if self._stays_rounded(q):
                mixed = self._softmax(q.bfloat16(), k.bfloat16(), None) @ v.bfloat16()
            elif q.shape[2] <= _SHORT:
                mixed = self._softmax(q, k, bias) @ v
            else:
                causal = self.blocks.shape.causal
                mixed = F.scaled_dot_product_attention(q, k, v, bias, is_causal=causal)
            runs.append(mixed.transpose(1, 2).flatten(0, 1).to(self.qkv.dtype))
        return runs[0] if len(runs) == 1 else torch.cat(runs)

    def _stays_rounded(self, q: ByHead) -> bool:
        clips, _, length, _ = q.shape
        shape = self.blocks.shape
        if self.qkv.dtype != torch.bfloat16 or "distances" in self.blocks.extras:
            return False
        return length >= _LONG and shape.blocks * shape.heads * clips * length**2 <= _MOST_SCORES

    def weights(self) -> Float[Tensor, "head query key"]:
        """In a batch of one clip."""
        ((q, k, _, bias),) = self._runs()
        return self._softmax(q, k, bias)[0]

    def weights_from(self, queries: Int[Tensor, " query"]) -> Float[Tensor, "head query key"]:
        """Those rows of `weights`, at their own cost alone. It is for speech models."""
        ((q, k, _, bias),) = self._runs()
        return self._softmax(q[:, :, queries], k, None if bias is None else bias[:, :, queries])[0]

    def _softmax(self, q: ByHead, k: ByHead, bias: Scores | None) -> Scores:
        scores = (q * q.shape[-1] ** -0.5) @ k.mT
        if self.blocks.shape.causal:
            scores = scores + q.new_full(scores.shape[-2:], -torch.inf).triu(1)
        return (scores if bias is None else scores + bias).softmax(-1)

    def _runs(self) -> Iterator[tuple[ByHead, ByHead, ByHead, Scores | None]]:
        """q, k, v and the bias of the scores, for each run of clips of one length."""
        extras = self.blocks.extras
        if "rotary" in extras or "distances" in extras:
            places = self.batch.runs(self.batch.places)
        if "distances" in extras:
            gates = self.batch.runs(self._distance_gates())
        for run in self.batch.runs(self.qkv.to(self.batch.frames.dtype)):
            q, k, v = run.permute(2, 0, 3, 1, 4)
            bias = None
            if "rotary" in extras:
                angles = next(places)[:, None, :, None] * extras["rotary"]
                q = _rotated(q, angles)
                k = _rotated(k, angles)
            if "distances" in extras:
                bias = _distance_bias(picked(extras["distances"], self.heads), next(places))
                bias = bias * next(gates).mT[..., None]
            yield q, k, v, bias

    def _distance_gates(self) -> Float[Tensor, "frame head"]:
        """WavLM scales each head's bias by a function of that head's own slice of the stream."""
        extras = self.blocks.extras
        slices = self.q_streams.unflatten(2, (self.blocks.shape.heads, -1))
        streams = range(len(self.heads)) if len(slices) > 1 else [0] * len(self.heads)
        heads = indices(self.heads, slices.device)
        by_head = slices[indices(streams, slices.device), :, heads]
        by_head = by_head.to(self.batch.frames.dtype)
        a, b = affine(extras["distance_gates"][self.block], by_head).sigmoid().unbind(2)
        return (a * (b * extras["distance_gains"][self.block][heads, None] - 1) + 2).T


def _rotated(x: ByHead, angles: Float[Tensor, "clip 1 length half"]) -> ByHead:
    a, b = x.chunk(2, -1)
    cos = angles.cos()
    sin = angles.sin()
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def _distance_bias(
    table: Float[Tensor, "head distance"], places: Int[Tensor, "clip length"]
) -> Scores:
    reach = table.shape[1] // 2
    distances = (places[:, None] - places[:, :, None]).clamp(-reach, reach)
    return table[:, distances + reach].transpose(0, 1)
