"""The weights that a search may keep: all of them, or only the largest of each row.

Logits, masks and gradients are flat vectors over the candidates, laid out like the weights but
with narrower matrices. With few candidates, a step never touches the other weights.
"""

import math
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from earwire.model import native
from earwire.model.blocks import Slot
from earwire.model.passes.matrices import masked_matrix
from earwire.model.passes.stack import SPARSE_BELOW, Stack
from earwire.model.products import product, write_product
from earwire.search.discogp.trimmed import Trimmed
from earwire.shapes import Bool, Float, Int


class Candidates:
    """`share` of each row's weights, and every bias. A `slot` here is one of `layers`."""

    def __init__(self, layers: Trimmed, share: float) -> None:
        self.layers = layers
        # Each layer's place among the candidates and, if it is narrowed, their columns in it.
        self._slots: dict[Slot, Slot] = {}
        self._places: dict[Slot, Int[Tensor, "row kept"]] = {}
        start = 0
        for slot in layers.slots.values():
            kept = min(slot.columns, math.ceil(share * slot.columns))
            self._slots[slot] = replace(slot, columns=kept, start=start)
            start = self._slots[slot].stop
            if kept < slot.columns:
                largest = slot.matrix(layers.weights).abs().topk(kept, sorted=False).indices
                self._places[slot] = largest.int().sort().values
        self.values = self.chosen_of(layers.weights)

    @property
    def share(self) -> float:
        """Of all the model's weights."""
        return len(self.values) / self.layers.blocks.shape.size

    def chosen_of(self, flat: Tensor) -> Tensor:
        """The candidates' part of a vector that is laid out like the layers."""
        if not self._places:
            return flat
        parts = []
        for slot in self._slots:
            parts += [self._chosen(slot, slot.matrix(flat)).flatten(), slot.bias(flat)]
        return torch.cat(parts)

    def of(self, slot: Slot, flat: Tensor) -> Tensor:
        """A layer's part of a vector over the candidates."""
        return self._slots[slot].of(flat)

    def _chosen(self, slot: Slot, matrix: Tensor) -> Tensor:
        return matrix.gather(1, self._places[slot]) if slot in self._places else matrix

    def matrix(
        self, slot: Slot, mask: Bool[Tensor, " candidate"], is_rounded: bool = False
    ) -> Stack:
        places = self._places.get(slot)
        rounded = self._rounded if is_rounded else None
        return masked_matrix(self._slots[slot], self.values, mask, places, slot.columns, rounded)

    @cached_property
    def _rounded(self) -> Float[Tensor, " candidate"]:
        return self.values.bfloat16()

    def flip(self, slot: Slot, masked: Float[Tensor, "row column"]) -> None:
        """Turn a layer's masked matrix into its complement's."""
        is_at_hand = masked.dtype == torch.bfloat16 and not self._places
        dense = slot.matrix(self._rounded if is_at_hand else self.layers.weights)
        torch.sub(dense.to(masked.dtype), masked, out=masked)

    def add_gradient(
        self,
        slot: Slot,
        gradient: Float[Tensor, " candidate"],
        x: Float[Tensor, "frame column"],
        dy: Float[Tensor, "frame row"],
        accumulates: bool,
    ) -> None:
        """Write, or add to, a layer's part of the gradient of the masked weights.

        If `x` and `dy` come rounded, the whole product is faster than its candidates alone.
        """
        narrow = self._slots[slot]
        matrix = narrow.matrix(gradient)
        if not accumulates:
            narrow.bias(gradient).zero_()
        narrow.bias(gradient).add_(dy.sum(0))
        is_rounded = x.dtype == torch.bfloat16
        if slot not in self._places:
            write_product(matrix, dy.T, x.T, accumulates)
            return
        if not accumulates:
            matrix.zero_()
        if native.serves(x) and narrow.columns < SPARSE_BELOW * slot.columns:
            factors = (dy.contiguous(), x.contiguous(), len(x), slot.rows, slot.columns)
            native.call("sampled_product", *factors, self._places[slot], narrow.columns, matrix)
        else:
            matrix += self._chosen(slot, dy.T @ x if is_rounded else product(dy.T, x.T))

    def among_all(self, mask: Bool[Tensor, " candidate"]) -> Bool[Tensor, " weight"]:
        if not self._places:
            return self.layers.among_all(mask)
        whole = torch.zeros_like(self.layers.weights, dtype=torch.bool)
        for slot, narrow in self._slots.items():
            slot.bias(whole).copy_(narrow.bias(mask))
            if slot in self._places:
                slot.matrix(whole).scatter_(1, self._places[slot].long(), narrow.matrix(mask))
            else:
                slot.matrix(whole).copy_(narrow.matrix(mask))
        return self.layers.among_all(whole)
