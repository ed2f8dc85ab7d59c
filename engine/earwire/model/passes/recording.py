"""What every node put out in one plain pass, in a sixth of the memory that their outputs take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import torch
from torch import Tensor

from earwire.model.packed import Fill, Packed
from earwire.model.passes.forward import attention, mlp, precision_for
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.placing import picked
from earwire.model.topology import Topology
from earwire.shapes import Float


@dataclass(frozen=True)
class Recording:
    # The input, and then all that each sublayer added to the stream.
    added: Float[Tensor, "sublayer+1 frame width"]
    # Each head's weighted sum of values. Its output matrix makes its output of that.
    mixed: Float[Tensor, "block head frame dim"]

    @classmethod
    @torch.no_grad()
    def of(cls, weights: MaskedWeights, batch: Packed) -> Self:
        blocks = weights.blocks
        shape = blocks.shape
        x = batch.frames
        precision = precision_for(weights, x)
        added = x.new_empty(2 * shape.blocks + 1, *x.shape, dtype=precision)
        mixed = added.new_empty(shape.blocks, shape.heads, len(x), shape.head_width)
        added[0] = x
        for sublayer in range(2 * shape.blocks):
            block, is_mlp = divmod(sublayer, 2)
            read = blocks.before(sublayer, x).to(precision)
            if is_mlp:
                added[sublayer + 1] = mlp(weights, block, read)
            else:
                by_head = attention(weights, block, batch, read).mixed()
                mixed[block] = by_head.transpose(0, 1)
                added[sublayer + 1] = weights.linear(block, "out", by_head.flatten(1))
            x = blocks.after(sublayer, x + added[sublayer + 1])
        return cls(added, mixed)

    @classmethod
    def joined(cls, clips: Sequence[Self]) -> Self:
        added = torch.cat([clip.added for clip in clips], 1)
        return cls(added, torch.cat([clip.mixed for clip in clips], 2))

    def split(self, lengths: Sequence[int]) -> list["Recording"]:
        """Into its clips."""
        return list(map(Recording, self.added.split(lengths, 1), self.mixed.split(lengths, 2)))

    def to(self, precision: torch.dtype) -> "Recording":
        return Recording(self.added.to(precision), self.mixed.to(precision))

    @property
    def size(self) -> int:
        """In bytes."""
        return self.added.nbytes + self.mixed.nbytes

    def outputs(self, weights: MaskedWeights, nodes: Iterable[int]) -> Fill:
        """Of these nodes, which are in order."""
        topology = Topology(*self.mixed.shape[:2])
        nodes = list(nodes)
        outputs = self.added.new_empty(len(nodes), *self.added.shape[1:])
        done = 0
        for sublayer, alike in groupby(nodes, topology.sublayer):
            block, is_single = divmod(sublayer, 2)
            if is_single:  # an MLP, or the input
                values = self.added[sublayer + 1][None]
            else:
                heads = tuple(node - topology.head(block) for node in alike)
                _, write = weights.by_head(block, heads)
                values = write(picked(self.mixed[block], heads))
            outputs[done : done + len(values)] = values
            done += len(values)
        return outputs
