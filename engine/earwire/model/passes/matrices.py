"""The blocks' masked linear layers, each held in whichever form multiplies faster."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from earwire.model import native
from earwire.model.blocks import Blocks, Slot
from earwire.model.passes.stack import SPARSE_BELOW, DenseStack, SparseStack, Stack
from earwire.model.workers import worker_number
from earwire.shapes import Bool, Float, Int

HeadStacks = tuple[Stack, Stack]


def masked_matrix(
    slot: Slot,
    weights: Float[Tensor, " weight"],
    mask: Bool[Tensor, " weight"] | None,
    places: Int[Tensor, "row kept"] | None = None,
    columns: int | None = None,
    rounded: Float[Tensor, " weight"] | None = None,
) -> Stack:
    """A stack of one. With `places`, the slot holds only those of the matrix's `columns`.

    If the weights are also given `rounded`, a dense matrix is made of those.
    """
    matrix = slot.matrix(weights)
    bias = slot.bias(weights)[None]
    if mask is None:
        return DenseStack(matrix[None], bias)
    columns = columns or slot.columns
    on = slot.matrix(mask)
    bias = bias * slot.bias(mask)
    if native.serves(weights):
        starts = torch.empty(slot.rows + 1, dtype=torch.int32)
        native.call("count_rows", on, slot.rows, slot.columns, starts)
        live = int(starts[-1])
        if live < SPARSE_BELOW * slot.rows * columns:
            index = starts.new_empty(live)
            values = matrix.new_empty(live)
            native.call("fill_rows", on, matrix, places, *matrix.shape, starts, index, values)
            return SparseStack(starts, index, values, bias, columns)
    matrix = slot.matrix(weights if rounded is None else rounded) * on
    if places is not None:
        matrix = matrix.new_zeros(slot.rows, columns).scatter_(1, places.long(), matrix)
    return DenseStack(matrix[None], bias)


class MaskedWeights:
    """The blocks' linear layers under a fixed weight mask, or under none."""

    def __init__(self, blocks: Blocks, mask: Bool[Tensor, " weight"] | None = None) -> None:
        self.blocks = blocks
        self.mask = None if mask is None else mask.to(blocks.device)
        self._layers: dict[tuple[int, str], Stack] = {}
        # By block: all its heads, and each worker's last choice of them. More would fill memory.
        self._all_heads: dict[int, HeadStacks] = {}
        self._chosen: dict[int, dict[int | None, tuple[tuple[int, ...], HeadStacks]]] = {}

    @cached_property
    def is_mostly_kept(self) -> bool:
        """As in the whole model or a complement."""
        return self.mask is None or 2 * int(torch.count_nonzero(self.mask)) > len(self.mask)

    def layer(self, block: int, name: str) -> Stack:
        if (block, name) not in self._layers:
            slot = self.blocks.shape.slots[block, name]
            self._layers[block, name] = masked_matrix(slot, self.blocks.weights, self.mask)
        return self._layers[block, name]

    def linear(
        self, block: int, name: str, x: Float[Tensor, "frame column"]
    ) -> Float[Tensor, "frame row"]:
        return self.layer(block, name)(x[None]).squeeze(0)

    def bias(self, block: int, name: str) -> Float[Tensor, " row"]:
        slot = self.blocks.shape.slots[block, name]
        bias = slot.bias(self.blocks.weights)
        return bias if self.mask is None else bias * slot.bias(self.mask)

    def by_head(self, block: int, heads: tuple[int, ...]) -> HeadStacks:
        """These heads' q matrices, then their k and their v; and their output matrices."""
        if len(heads) == self.blocks.shape.heads:
            if block not in self._all_heads:
                self._all_heads[block] = self._head_stacks(block, heads)
            return self._all_heads[block]
        choices = self._chosen.setdefault(block, {})
        stacks = dict(list(choices.values())).get(heads) or self._head_stacks(block, heads)
        choices[worker_number()] = heads, stacks
        return stacks

    def _head_stacks(self, block: int, heads: tuple[int, ...]) -> HeadStacks:
        shape = self.blocks.shape
        by_head = (shape.heads, shape.head_width)
        chosen = slice(None) if len(heads) == shape.heads else list(heads)

        def rows(x: Tensor) -> Tensor:
            return x.unflatten(0, (3, *by_head))[:, chosen].flatten(0, 1)

        def columns(x: Tensor) -> Tensor:
            return x.unflatten(1, by_head)[:, chosen]

        project = DenseStack(self._part(block, "qkv", rows), rows(self.bias(block, "qkv")))
        shared_bias = (self.bias(block, "out") / shape.heads).expand(len(heads), -1)
        write = DenseStack(self._part(block, "out", columns).transpose(0, 1), shared_bias)
        return (project, write) if self.mask is None else (project.fastest(), write.fastest())

    def _part(self, block: int, name: str, choose: Callable[[Tensor], Tensor]) -> Tensor:
        slot = self.blocks.shape.slots[block, name]
        part = choose(slot.matrix(self.blocks.weights))
        return part if self.mask is None else part * choose(slot.matrix(self.mask))
