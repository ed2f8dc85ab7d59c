"""The blocks' layers under one step's weight mask, for the circuit and its complement at once."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from earwire.model.blocks import Slot
from earwire.model.passes.stack import DenseStack, Layer, SparseStack, Stack, joined
from earwire.model.products import rounds, write_product
from earwire.search.discogp.candidates import Candidates
from earwire.search.discogp.whitening import Whitener
from earwire.search.phase import Tensors, capped
from earwire.search.schedule import Schedule
from earwire.shapes import Float

# How many of a layer's strongest directions are flattened, of its inputs and of its outputs.
_INPUT_DIRECTIONS = 32
_OUTPUT_DIRECTIONS = 16


class _Linear(torch.autograd.Function):
    """A layer whose weights' gradient goes straight into the buffer of its `SampledWeights`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sampled: "SampledWeights", slot: Slot) -> Tensor:
        ctx.sampled = sampled
        ctx.slot = slot
        ctx.save_for_backward(x)
        return sampled.product(slot, x, back=False)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        (x,) = ctx.saved_tensors
        dx = ctx.sampled.product(ctx.slot, dy, back=True)
        ctx.sampled.add_gradient(ctx.slot, x, dy)
        return dx, None, None


class _Projections(torch.autograd.Function):
    """The same for some heads' q, k and v layers, each of which reads a stream of its own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sampled: "SampledWeights", slots: list[Slot]) -> Tensor:
        ctx.sampled = sampled
        ctx.slots = slots
        ctx.stack = joined([sampled.candidates.matrix(slot, sampled.mask) for slot in slots])
        ctx.save_for_backward(x)
        return ctx.stack(x)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        (x,) = ctx.saved_tensors
        for slot, its_x, its_dy in zip(ctx.slots, x, dy, strict=True):
            ctx.sampled.add_gradient(slot, its_x, its_dy)
        return ctx.stack.back(dy), None, None


class SampledWeights:
    """A batch's first frames meet the masked matrices. Those from `complement_start` on meet the
    dense matrices less the masked ones. `gradient` is that of the masked weights."""

    def __init__(self, candidates: Candidates, schedule: Schedule, state: Tensors) -> None:
        self.candidates = candidates
        self.layers = candidates.layers
        self.blocks = candidates.layers.blocks
        self.schedule = schedule
        self.mask = torch.zeros_like(candidates.values, dtype=torch.bool)
        self.gradient = torch.zeros_like(candidates.values)
        self.whitener = Whitener(state)
        # Sparse matrices are small, and are kept from the forward pass for the backward one.
        self.sparse: dict[Slot, SparseStack] = {}
        self.complement_start: int | None = None
        self.step = 0
        # Whether an earlier part of this step has filled `gradient` already.
        self.accumulates = False

    def linear(self, block: int, name: str, x: Tensor) -> Tensor:
        return _Linear.apply(x, self, self.layers.slots[block, name])

    def bias(self, block: int, name: str) -> Tensor:
        return self.candidates.matrix(self.layers.slots[block, name], self.mask).bias[0]

    def by_head(self, block: int, heads: tuple[int, ...]) -> tuple[Layer, Layer]:
        """As `MaskedWeights.by_head`, for trimmed layers, which have no complement."""

        def into(x: Tensor) -> Tensor:
            slots = [self.layers.slots[block, f"{kind}{head}"] for kind in "qkv" for head in heads]
            return _Projections.apply(x, self, slots)

        def out(x: Tensor) -> Tensor:
            return self.linear(block, "out", torch.block_diag(*x)).unflatten(0, x.shape[:2])

        return into, out

    def _masked(self, slot: Slot, is_rounded: bool) -> Stack:
        if slot in self.sparse:
            return self.sparse.pop(slot)
        masked = self.candidates.matrix(slot, self.mask, is_rounded)
        if isinstance(masked, SparseStack):
            self.sparse[slot] = masked
        return masked

    def product(self, slot: Slot, x: Float[Tensor, "frame _"], back: bool) -> Tensor:
        """The layer's output or, going `back`, its input's gradient."""
        outputs = slot.columns if back else slot.rows
        masked = self._masked(slot, rounds(x, outputs))
        split = self.complement_start or len(x)
        dense_bias = slot.bias(self.layers.weights)

        def multiply(y: Tensor, frames: slice, matrix: Tensor, bias: Tensor, adds: bool) -> None:
            write_product(y[frames], x[frames], matrix.T if back else matrix, adds)
            if not back:
                y[frames] += bias

        complement = slice(split, None)
        if not isinstance(masked, DenseStack):
            y = (masked.back if back else masked)(x[None]).squeeze(0)
            if split < len(x):
                y[complement].neg_()
                multiply(y, complement, slot.matrix(self.layers.weights), dense_bias, adds=True)
            return y

        y = x.new_empty(len(x), outputs)
        matrix = masked.matrices[0]
        multiply(y, slice(split), matrix, masked.bias[0], adds=False)
        if split < len(x):
            self.candidates.flip(slot, matrix)
            multiply(y, complement, matrix, dense_bias - masked.bias[0], adds=False)
        return y

    def add_gradient(
        self, slot: Slot, x: Float[Tensor, "frame column"], dy: Float[Tensor, "frame row"]
    ) -> None:
        """One product serves both: the complement's weights fall as the circuit's rise."""
        split = self.complement_start or len(x)
        if split < len(x):
            cap = self.schedule.complement.gradient_cap
            dy = torch.cat([dy[:split], -capped(dy[split:], dy[:split], cap)])
        is_rounded = rounds(x, slot.rows)
        if self.schedule.departures.flattens_gradients:
            flattened = partial(self.whitener, rows=split, step=self.step, may_round=is_rounded)
            x = flattened(f"{slot.block}.{slot.name}.inputs", x, count=_INPUT_DIRECTIONS)
            dy = flattened(f"{slot.block}.{slot.name}.outputs", dy, count=_OUTPUT_DIRECTIONS)
        if is_rounded:
            x = x.bfloat16()
            dy = dy.bfloat16()
        self.candidates.add_gradient(slot, self.gradient, x, dy, self.accumulates)
