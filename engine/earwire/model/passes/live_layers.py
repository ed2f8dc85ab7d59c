"""A finished circuit's matrices, each in the form that this machine multiplies fastest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.model.blocks import Blocks
from earwire.model.passes.stack import DenseStack, Inputs, Outputs, SparseStack, Stack, through
from earwire.model.placing import picked
from earwire.model.products import RoundedMatrix, onednn_product, rounds, suits_onednn
from earwire.shapes import Float

# With no C kernel, a dense product is faster above this share of live weights.
_SPARSE_BELOW = 0.15
# Cuts repeat the same shapes, so oneDNN pays for products that are so many times smaller.
_REPEATED = 8

# Frames turned sideways, so that each weight meets a whole row of them.
_Sideways = Float[Tensor, "column frame"]


@dataclass(frozen=True)
class LiveMatrices:
    """A stack of matrices, any few of which can be multiplied alone. It gives no gradients,
    and never rounds unasked.
    """

    stack: Stack

    def __call__(self, x: Inputs, which: Sequence[int] | None = None) -> Outputs:
        """`x` has an input for each matrix, or for each of `which`."""
        stack = self.stack
        every = range(len(stack.bias))
        which = every if which is None else which
        if self.bags is not None:
            return torch.stack([self.bags[n](one.T).T for n, one in zip(which, x, strict=True)])
        if isinstance(stack, SparseStack):
            if len(which) == len(every):
                return stack(x)
            return torch.cat([self._apart[n](one[None]) for n, one in zip(which, x, strict=True)])
        if self._go_singly(x):
            parts = list(self.each(x, which))
            return parts[0][None] if len(parts) == 1 else torch.stack(parts)
        if len(which) < len(every):
            stack = DenseStack(picked(stack.matrices, which), picked(stack.bias, which))
        return stack(x)

    def each(self, x: Inputs, which: Sequence[int]) -> Iterator[Float[Tensor, "frame row"]]:
        """The same outputs in turn, so that each can be used while it is in the cache."""
        if not self._go_singly(x):
            yield from self(x, which)
            return
        for number, one in zip(which, x, strict=True):
            yield onednn_product(one, *self._each[number])

    def _go_singly(self, x: Inputs) -> bool:
        return self._is_dense and suits_onednn(x, _REPEATED * self.stack.bias.shape[1])

    @property
    def _is_dense(self) -> bool:
        return isinstance(self.stack, DenseStack) and self.bags is None

    def back(self, dy: Float[Tensor, "frame row"], which: int) -> Float[Tensor, "frame column"]:
        """The gradient of one matrix's input."""
        if isinstance(self.stack, SparseStack):
            return self._apart[which].back(dy[None])[0]
        matrix, _ = self._each[which]
        if suits_onednn(dy, _REPEATED * matrix.shape[1]):
            return onednn_product(dy, matrix.T)
        return dy @ matrix

    def rounds(self, x: Inputs) -> bool:
        """Whether `of_change` is allowed just now, and is faster."""
        return self._is_dense and rounds(x, self.stack.bias.shape[1])

    def of_change(self, change: Float[Tensor, "frame column"]) -> Float[Tensor, "frame row"]:
        """How a single matrix's output changes with its input, in bfloat16."""
        return self._rounded(change)

    @cached_property
    def _rounded(self) -> RoundedMatrix:
        ((matrix, _),) = self._each
        return RoundedMatrix(matrix)

    @cached_property
    def _each(self) -> list[tuple[Tensor, Tensor]]:
        assert isinstance(self.stack, DenseStack)
        return list(
            zip(self.stack.matrices.contiguous(), self.stack.bias.contiguous(), strict=True)
        )

    @cached_property
    def _apart(self) -> list[SparseStack]:
        """Each matrix as a stack of one. All share the same weights."""
        stack = self.stack.compressed()
        rows = stack.bias.shape[1]
        apart = []
        for number, bias in enumerate(stack.bias):
            starts = stack.starts[number * rows :][: rows + 1]
            live = slice(int(starts[0]), int(starts[-1]))
            weights = (starts - live.start, stack.index[live], stack.values[live])
            apart.append(SparseStack(*weights, bias[None], stack.columns))
        return apart

    @cached_property
    def bags(self) -> "list[_Bag] | None":
        """For sparse matrices that were left dense, on a CPU, for want of the C kernels."""
        stack = self.stack
        if isinstance(stack, SparseStack) or stack.bias.device.type != "cpu":
            return None
        some_rows = stack.matrices[:, ::16]
        if int(torch.count_nonzero(some_rows)) >= _SPARSE_BELOW * some_rows.numel():
            return None
        return list(map(_Bag, self._apart))


@dataclass(frozen=True)
class _Bag:
    """One sparse matrix, multiplied by PyTorch's weighted sums of a table's rows. On x86 it has
    vector code for those, which its own sparse products lack."""

    matrix: SparseStack

    def __call__(self, x: _Sideways) -> _Sideways:
        sums = F.embedding_bag(
            self.matrix.index,
            x.contiguous(),
            self.matrix.starts,
            mode="sum",
            per_sample_weights=self.matrix.values,
            include_last_offset=True,
        )
        return sums.add_(self.matrix.bias.T)


def mlp(up: LiveMatrices, down: LiveMatrices, blocks: Blocks, x: Inputs) -> Outputs:
    if isinstance(up.stack, SparseStack) and isinstance(down.stack, SparseStack):
        return through(up.stack, down.stack, blocks, x)
    if up.bags is None or down.bags is None or blocks.shape.gated:
        return down(blocks.activation(up(x)))
    hidden = blocks.activation(up.bags[0](x[0].T))
    return down.bags[0](hidden).T.contiguous()[None]


class MlpChange:
    """How an MLP's output changes when it reads something other than `x`.

    Only changes are rounded to bfloat16, so that the error is a small share of the change itself.
    """

    def __init__(self, up: LiveMatrices, down: LiveMatrices, blocks: Blocks, x: Inputs) -> None:
        self._up = up
        self._down = down
        self._activation = blocks.activation
        self._read = x[0]
        self._inner = up(x)[0]
        self._neurons = blocks.activation(self._inner)

    def __call__(self, x: Inputs) -> Outputs:
        inner = self._up.of_change(x[0] - self._read).float().add_(self._inner)
        return self._down.of_change(self._activation(inner).sub_(self._neurons))[None]
