"""Several small matrices of one size, each with its own input, held as their live weights."""

from dataclasses import dataclass, fields
from functools import cached_property

import torch
from jaxtyping import Float, Int
from torch import Tensor

from earwire.circuit import native
from earwire.circuit.matrices import SPARSE_BELOW


@dataclass(frozen=True)
class Stack:
    """Compressed rows: row r has the weights `values[starts[r]:starts[r + 1]]`, in the columns
    `index[starts[r]:starts[r + 1]]`. The rows of all the matrices are numbered in one series."""

    starts: Int[Tensor, " row+1"]
    index: Int[Tensor, " live"]
    values: Float[Tensor, " live"]
    bias: Float[Tensor, "matrix row"]
    columns: int

    @classmethod
    def of(
        cls, matrices: Float[Tensor, "matrix row column"], bias: Float[Tensor, "matrix row"]
    ) -> "Stack":
        rows = matrices.flatten(0, 1)
        row, column = rows.nonzero(as_tuple=True)
        starts = torch.searchsorted(row.contiguous(), torch.arange(len(rows) + 1).to(row))
        return cls(starts.int(), column.int(), rows[row, column], bias.clone(), rows.shape[1])

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "columns"}

    def check(self) -> None:
        """The C kernel trusts these numbers, so those from a file are checked first."""
        starts, index = self.starts, self.index
        if (
            starts.shape != (self.bias.numel() + 1,)
            or not index.shape == self.values.shape == (int(starts[-1]),)
            or starts[0] != 0
            or bool((starts.diff() < 0).any() | ((index < 0) | (index >= self.columns)).any())
        ):
            raise ValueError("a matrix's rows do not fit together")

    @cached_property
    def dense(self) -> Float[Tensor, "matrix row column"]:
        matrices = self.values.new_zeros(self.bias.numel(), self.columns)
        matrices[torch.repeat_interleave(self.starts.diff()), self.index] = self.values
        return matrices.view(*self.bias.shape, -1)

    def __call__(
        self, x: Float[Tensor, "matrix frame column"]
    ) -> Float[Tensor, "matrix frame row"]:
        count, rows = self.bias.shape
        if not native.serves(x) or len(self.values) > SPARSE_BELOW * count * rows * self.columns:
            return torch.baddbmm(self.bias[:, None], x, self.dense.mT)
        y = x.new_empty(count, x.shape[1], rows)
        sizes = (count, x.shape[1], rows, self.columns)
        compressed = (self.starts, self.index, self.values, self.bias)
        native.call("sparse_product", x.contiguous(), *sizes, *compressed, y)
        return y
