"""Several small matrices of one size, each with its own input: dense, or as their live weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.model import native
from earwire.model.blocks import Blocks
from earwire.model.products import RoundedMatrix, product, rounds, suits_onednn
from earwire.shapes import Float, Int

# Above this share of live weights a dense product is faster than the sparse kernel.
SPARSE_BELOW = 0.3

Inputs = Float[Tensor, "matrix frame column"]
Outputs = Float[Tensor, "matrix frame row"]
Layer = Callable[[Inputs], Outputs]


@dataclass(frozen=True)
class DenseStack:
    matrices: Float[Tensor, "matrix row column"]
    bias: Float[Tensor, "matrix row"]

    def __call__(self, x: Inputs) -> Outputs:
        """An input in bfloat16 gives an output in bfloat16."""
        learns = self.matrices.requires_grad or self.bias.requires_grad
        is_rounded = x.dtype == torch.bfloat16
        if learns or not (is_rounded or suits_onednn(x, self.matrices.shape[1])):
            matrices = self._rounded if is_rounded else self.matrices
            return torch.baddbmm(self.bias[:, None].to(x.dtype), x, matrices.mT)
        if x.requires_grad and torch.is_grad_enabled():
            return _FixedProduct.apply(x, self)
        if is_rounded:
            return self._rounded_product(x, self.bias if self._has_bias else None)
        if rounds(x, self.matrices.shape[1]):
            return self._rounded_product(x, None).float().add_(self.bias[:, None])
        return product(x, self.matrices, self.bias)

    def back(self, dy: Outputs) -> Inputs:
        """The gradient of the input."""
        if dy.dtype != torch.bfloat16 and not rounds(dy, self.matrices.shape[2]):
            return product(dy, self.matrices.mT)
        if len(self.matrices) == 1:
            return self._rounded_backward(dy[0])[None].to(dy.dtype)
        return (dy.bfloat16() @ self._rounded).to(dy.dtype)

    def _rounded_product(self, x: Inputs, bias: Float[Tensor, "matrix row"] | None) -> Outputs:
        if len(self.matrices) == 1:
            return self._rounded_forward(x[0], None if bias is None else bias[0])[None]
        y = x.bfloat16() @ self._rounded.mT
        return y if bias is None else y.add_(bias[:, None].bfloat16())

    @cached_property
    def unbiased(self) -> "DenseStack":
        return replace(self, bias=torch.zeros_like(self.bias))

    @cached_property
    def _has_bias(self) -> bool:
        return bool(self.bias.any())

    @cached_property
    def _rounded(self) -> Float[Tensor, "matrix row column"]:
        return self.matrices.to(torch.bfloat16, memory_format=torch.contiguous_format)

    @cached_property
    def _rounded_forward(self) -> RoundedMatrix:
        """Of a stack of one."""
        return RoundedMatrix(self.matrices[0])

    @cached_property
    def _rounded_backward(self) -> RoundedMatrix:
        return RoundedMatrix(self.matrices[0].T)

    def compressed(self) -> "SparseStack":
        rows = self.matrices.flatten(0, 1)
        row, column = rows.nonzero(as_tuple=True)
        starts = torch.searchsorted(row.contiguous(), torch.arange(len(rows) + 1).to(row))
        bias = self.bias.clone(memory_format=torch.contiguous_format)
        return SparseStack(starts.int(), column.int(), rows[row, column], bias, rows.shape[1])

    def fastest(self) -> "Stack":
        if not native.serves(self.bias):
            return self
        live = int(torch.count_nonzero(self.matrices))
        return self.compressed() if live < SPARSE_BELOW * self.matrices.numel() else self


@dataclass(frozen=True)
class SparseStack:
    """Compressed rows: row r has the weights `values[starts[r]:starts[r + 1]]`, in the columns
    `index[starts[r]:starts[r + 1]]`. The rows of all the matrices are numbered in one series.
    Only the C kernels multiply with it."""

    starts: Int[Tensor, " row+1"]
    index: Int[Tensor, " live"]
    values: Float[Tensor, " live"]
    bias: Float[Tensor, "matrix row"]
    columns: int

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "columns"}

    @cached_property
    def unbiased(self) -> "SparseStack":
        return replace(self, bias=torch.zeros_like(self.bias))

    def check(self) -> None:
        """The C kernel trusts these numbers, so those from a file are checked first."""
        starts = self.starts
        index = self.index
        if (
            starts.shape != (self.bias.numel() + 1,)
            or not index.shape == self.values.shape == (int(starts[-1]),)
            or starts[0] != 0
            or bool((starts.diff() < 0).any() | ((index < 0) | (index >= self.columns)).any())
        ):
            raise ValueError("a matrix's rows do not fit together")

    def compressed(self) -> "SparseStack":
        return self

    def fastest(self) -> "Stack":
        size = self.bias.numel() * self.columns
        if native.serves(self.values) and len(self.values) < SPARSE_BELOW * size:
            return self
        matrices = self.values.new_zeros(self.bias.numel(), self.columns)
        matrices[torch.repeat_interleave(self.starts.diff()), self.index] = self.values
        return DenseStack(matrices.view(*self.bias.shape, -1), self.bias)

    @cached_property
    def _transposed(self) -> "SparseStack":
        """With no bias."""
        count, rows = self.bias.shape
        starts = self.starts.new_empty(count * self.columns + 1)
        index = torch.empty_like(self.index)
        values = torch.empty_like(self.values)
        given = (self.starts, self.index, self.values)
        native.call("transpose_rows", count, rows, self.columns, *given, starts, index, values)
        return SparseStack(starts, index, values, self.bias.new_zeros(count, self.columns), rows)

    def __call__(self, x: Inputs) -> Outputs:
        if x.requires_grad and torch.is_grad_enabled():
            return _FixedProduct.apply(x, self)
        if x.dtype == torch.bfloat16:
            return self(x.float()).bfloat16()
        count, rows = self.bias.shape
        y = x.new_empty(count, x.shape[1], rows)
        native.call("sparse_product", x.contiguous(), *y.shape, self.columns, **self.tensors, y=y)
        return y

    def back(self, dy: Outputs) -> Inputs:
        return self._transposed(dy)


class _FixedProduct(torch.autograd.Function):
    """Gradients reach the input alone."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, stack: "Stack") -> Tensor:
        ctx.stack = stack
        return stack(x)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return ctx.stack.back(dy), None


Stack = DenseStack | SparseStack


def joined(stacks: Sequence[Stack]) -> Stack:
    """All their matrices, which are of one size, as one stack."""
    bias = torch.cat([stack.bias for stack in stacks])
    dense = [stack.matrices for stack in stacks if isinstance(stack, DenseStack)]
    if len(dense) == len(stacks):
        return DenseStack(torch.cat(dense), bias)
    parts = [stack.compressed() for stack in stacks]
    counts = torch.cat([part.starts.diff() for part in parts])
    return SparseStack(
        starts=F.pad(counts.cumsum(0, dtype=torch.int32), (1, 0)),
        index=torch.cat([part.index for part in parts]),
        values=torch.cat([part.values for part in parts]),
        bias=bias,
        columns=parts[0].columns,
    )


def through(up: Stack, down: Stack, blocks: Blocks, x: Inputs) -> Outputs:
    """An MLP, with no gradient."""
    is_plain = blocks.shape.activation == "gelu" and not blocks.shape.gated
    if not (is_plain and isinstance(up, SparseStack) and isinstance(down, SparseStack)):
        return down(blocks.activation(up(x)))
    y = x.new_empty(x.shape)
    sizes = (x.shape[1], up.columns, down.columns)
    native.call("sparse_mlp", x, *sizes, *up.tensors.values(), *down.tensors.values(), y)
    return y
