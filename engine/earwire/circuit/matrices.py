"""One masked linear layer, multiplied in whichever form is faster."""

from functools import cached_property
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional as F

from earwire.circuit import native
from earwire.models.blocks import Blocks, Slot

# Above this share of live weights a dense product is faster than the sparse kernel.
SPARSE_BELOW = 0.3


class DenseMatrix:
    def __init__(self, matrix: Float[Tensor, "row column"], bias: Float[Tensor, " row"]) -> None:
        self.matrix, self.bias = matrix, bias

    def __call__(self, x: Float[Tensor, "frame column"]) -> Float[Tensor, "frame row"]:
        return F.linear(x, self.matrix, self.bias)

    def back(self, dy: Float[Tensor, "frame row"]) -> Float[Tensor, "frame column"]:
        """The gradient of the input."""
        return dy @ self.matrix


class SparseMatrix:
    """Compressed rows for the kernels in `native/sparse.c`."""

    def __init__(self, matrix: Tensor, bias: Tensor, mask: Tensor, starts: Tensor) -> None:
        self.bias = bias
        self.rows, self.columns = matrix.shape
        live = int(starts[-1])
        self._compressed = (starts, starts.new_empty(live), matrix.new_empty(live))
        native.call("fill_rows", mask, matrix, self.rows, self.columns, *self._compressed)

    @cached_property
    def _transposed(self) -> tuple[Tensor, ...]:
        starts, index, value = self._compressed
        result = (starts.new_empty(self.columns + 1), *map(torch.empty_like, (index, value)))
        native.call("transpose_rows", self.rows, self.columns, *self._compressed, *result)
        return result

    def __call__(self, x: Float[Tensor, "frame column"]) -> Float[Tensor, "frame row"]:
        return _SparseProduct.apply(x, self)

    def forward(self, x: Float[Tensor, "frame column"]) -> Float[Tensor, "frame row"]:
        y = x.new_empty(len(x), self.rows)
        sizes = (1, len(x), self.rows, self.columns)
        native.call("sparse_product", x.contiguous(), *sizes, *self._compressed, self.bias, y)
        return y

    def back(self, dy: Float[Tensor, "frame row"]) -> Float[Tensor, "frame column"]:
        dx = dy.new_empty(len(dy), self.columns)
        sizes = (1, len(dy), self.columns, self.rows)
        native.call("sparse_product", dy.contiguous(), *sizes, *self._transposed, None, dx)
        return dx


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return matrix.forward(x)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return ctx.matrix.back(dy), None


Matrix = DenseMatrix | SparseMatrix


def masked_matrix(
    slot: Slot, weights: Float[Tensor, " weight"], mask: Bool[Tensor, " weight"] | None
) -> Matrix:
    matrix, bias = slot.matrix(weights), slot.bias(weights)
    if mask is None:
        return DenseMatrix(matrix, bias)
    on, bias = slot.matrix(mask), bias * slot.bias(mask)
    if native.serves(weights):
        starts = torch.empty(slot.rows + 1, dtype=torch.int32)
        native.call("count_rows", on, slot.rows, slot.columns, starts)
        if starts[-1] < SPARSE_BELOW * on.numel():
            return SparseMatrix(matrix, bias, on, starts)
    return DenseMatrix(matrix * on, bias)


class MaskedWeights:
    """The blocks' linear layers under a fixed weight mask, or under none."""

    def __init__(self, blocks: Blocks, mask: Bool[Tensor, " weight"] | None = None) -> None:
        self.blocks = blocks
        self.mask = None if mask is None else mask.to(blocks.device)
        self._layers: dict[tuple[int, str], Matrix] = {}
        self._heads: dict[int, tuple[Tensor, Tensor, Tensor]] = {}

    def layer(self, block: int, name: str) -> Matrix:
        if (block, name) not in self._layers:
            slot = self.blocks.shape.slots[block, name]
            self._layers[block, name] = masked_matrix(slot, self.blocks.weights, self.mask)
        return self._layers[block, name]

    def linear(
        self, block: int, name: str, x: Float[Tensor, "frame column"]
    ) -> Float[Tensor, "frame row"]:
        return self.layer(block, name)(x)

    def bias(self, block: int, name: str) -> Float[Tensor, " row"]:
        slot = self.blocks.shape.slots[block, name]
        bias = slot.bias(self.blocks.weights)
        return bias if self.mask is None else bias * slot.bias(self.mask)

    def by_head(
        self, block: int
    ) -> tuple[
        Float[Tensor, "3 head dim width"],
        Float[Tensor, "3 head dim"],
        Float[Tensor, "head dim width"],
    ]:
        """Each head's own q, k and v matrices, their biases, and its output matrix."""
        if block not in self._heads:
            shape = self.blocks.shape
            qkv, out = (self.dense(block, name) for name in ("qkv", "out"))
            split = (3, shape.heads, shape.head_width)
            self._heads[block] = (
                qkv.unflatten(0, split),
                self.bias(block, "qkv").view(split),
                out.T.unflatten(0, split[1:]).contiguous(),
            )
        return self._heads[block]

    def dense(self, block: int, name: str) -> Float[Tensor, "row column"]:
        slot = self.blocks.shape.slots[block, name]
        matrix = slot.matrix(self.blocks.weights)
        return matrix if self.mask is None else matrix * slot.matrix(self.mask)
