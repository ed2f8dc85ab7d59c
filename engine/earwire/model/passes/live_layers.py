"""A finished circuit's matrices, each in the form that this machine multiplies fastest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.model.blocks import Blocks
from earwire.model.passes.stack import DenseStack, Inputs, Outputs, SparseStack, Stack, through
from earwire.model.placing import picked
from earwire.model.products import onednn_linear, suits_onednn
from earwire.shapes import Float

# With no C kernel, a dense product is faster above this share of live weights.
_SPARSE_BELOW = 0.15

# Frames turned sideways, so that each weight meets a whole row of them.
_Sideways = Float[Tensor, "column frame"]


@dataclass(frozen=True)
class LiveMatrices:
    """A stack of matrices, any few of which can be multiplied alone. It gives no gradients."""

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
        if len(every) > 1 and suits_onednn(x[0], stack.matrices):
            pairs = zip(which, x, strict=True)
            return torch.stack(
                [onednn_linear(one, self._each[n], stack.bias[n]) for n, one in pairs]
            )
        if len(which) < len(every):
            stack = DenseStack(picked(stack.matrices, which), picked(stack.bias, which))
        return stack(x)

    @cached_property
    def _each(self) -> Float[Tensor, "matrix row column"]:
        assert isinstance(self.stack, DenseStack)
        return self.stack.matrices.contiguous()

    @cached_property
    def _apart(self) -> list[SparseStack]:
        """Each matrix as a stack of one. All share the same weights."""
        stack = self.stack.compressed()
        rows = stack.bias.shape[1]
        return [
            replace(stack, starts=stack.starts[n * rows :][: rows + 1], bias=bias[None])
            for n, bias in enumerate(stack.bias)
        ]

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


class _Bag:
    """One sparse matrix, multiplied by PyTorch's weighted sums of a table's rows. On x86 it has
    vector code for those, which its own sparse products lack."""

    def __init__(self, matrix: SparseStack) -> None:
        live = slice(int(matrix.starts[0]), int(matrix.starts[-1]))
        self._starts = matrix.starts - live.start
        self._index = matrix.index[live]
        self._values = matrix.values[live]
        self._bias = matrix.bias.T

    def __call__(self, x: _Sideways) -> _Sideways:
        sums = F.embedding_bag(
            self._index,
            x.contiguous(),
            self._starts,
            mode="sum",
            per_sample_weights=self._values,
            include_last_offset=True,
        )
        return sums.add_(self._bias)


def mlp(up: LiveMatrices, down: LiveMatrices, blocks: Blocks, x: Inputs) -> Outputs:
    if up.bags is None or down.bags is None or blocks.shape.gated:
        return through(up.stack, down.stack, blocks, x)
    hidden = blocks.activation(up.bags[0](x[0].T))
    return down.bags[0](hidden).T.contiguous()[None]
