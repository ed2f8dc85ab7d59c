"""A sparse circuit's whole forward pass as one call of the kernel in `native/sideways.c`."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earwire.model import native
from earwire.model.blocks import Blocks
from earwire.model.packed import Frames, Packed
from earwire.model.passes.stack import SparseStack, Stack
from earwire.shapes import Float, Int

# As in the kernel: the neurons of an MLP that go together, the rows and the columns of a group of
# weights, the most frames in a vector, the most vectors that share a weight, and the most columns
# that its 16-bit codes can name.
_UNITS = 256
_ROWS = 4
_PANEL = 256
_LANES = 16
_SLICES = 4
_MOST_COLUMNS = 8192
# So much memory is kept from pass to pass, since the system is slow to hand out new pages.
_KEPT_FLOATS = 2**22

_threads = threading.local()


def _memory(floats: int) -> Tensor:
    if floats > _KEPT_FLOATS:
        return torch.empty(floats)
    if not hasattr(_threads, "memory"):
        _threads.memory = torch.empty(_KEPT_FLOATS)
    return _threads.memory


class _Matrix(NamedTuple):
    """The kernel's `Matrix`. With no bias, its product is added to what is there."""

    codes: Int[Tensor, " code"]
    values: Float[Tensor, " value"]
    bias: Float[Tensor, " row"] | None
    groups: int

    @property
    def addresses(self) -> list[int]:
        bias = 0 if self.bias is None else self.bias.data_ptr()
        return [self.codes.data_ptr(), self.values.data_ptr(), bias, self.groups]


def _matrix(stack: SparseStack, rows: range, columns: range) -> _Matrix:
    """Those of a stack's rows and columns. The bias goes with the first columns."""
    starts = stack.starts[rows.start : rows.stop + 1]
    panels = len(columns) // _PANEL + 1
    room = _ROWS * int(starts[-1] - starts[0])
    codes = torch.empty(room + panels * (len(rows) + _ROWS) * 2, dtype=torch.int16)
    values = torch.empty(room)
    sizes = torch.zeros(3, dtype=torch.int64)
    given = (starts, stack.index, stack.values, len(rows), columns.start, len(columns))
    native.call("group_weights", *given, codes, values, sizes)
    groups, coded, valued = sizes.tolist()
    bias = None if columns.start else stack.bias.flatten()[rows.start : rows.stop].clone()
    return _Matrix(codes[:coded].clone(), values[:valued].clone(), bias, groups)


def _of_an_mlp(up: SparseStack, down: SparseStack) -> Iterator[_Matrix]:
    stream = range(up.columns)
    for first in range(0, down.columns, _UNITS):
        neurons = range(down.columns)[first : first + _UNITS]
        yield _matrix(up, neurons, stream)
        yield _matrix(down, stream, neurons)


def _of_a_head(reading: SparseStack, writing: SparseStack, head: int) -> Iterator[_Matrix]:
    count, width = writing.bias.shape
    dim = writing.columns
    for kind in range(3):
        first = (kind * count + head) * dim
        yield _matrix(reading, range(first, first + dim), range(width))
    yield _matrix(writing, range(head * width, (head + 1) * width), range(dim))


def suits_the_kernel(blocks: Blocks, layers: Mapping[int, tuple[Stack, Stack]]) -> bool:
    """Whether all its matrices are sparse, and its blocks are of the plain kind."""
    shape = blocks.shape
    is_plain = shape.activation == "gelu" and not shape.gated and not blocks.extras
    if not (is_plain and native.serves(blocks.norms) and shape.width <= _MOST_COLUMNS):
        return False
    # A damaged module may name one column many times.
    return all(
        isinstance(stack, SparseStack) and int(stack.starts.diff().max()) <= _MOST_COLUMNS
        for both in layers.values()
        for stack in both
    )


class SidewaysPass:
    """For a circuit that `suits_the_kernel`.

    Args:
        blocks, layers: as in `Compact`.
        sources: by sublayer, for each live reader, its sources' places among the live nodes.
    """

    def __init__(
        self,
        blocks: Blocks,
        layers: Mapping[int, tuple[Stack, Stack]],
        sources: Mapping[int, Sequence[Sequence[int]]],
    ) -> None:
        self._blocks = blocks
        self._matrices: list[_Matrix] = []
        readers: list[Sequence[int]] = []
        nodes = [(-1, 0, 0)]
        for sublayer, stacks in layers.items():
            reading, writing = (stack.compressed() for stack in stacks)
            count = len(writing.bias)
            for node in range(count):
                nodes.append((sublayer, len(readers), len(self._matrices)))
                readers += sources[sublayer][node::count]
                if sublayer % 2:
                    self._matrices += _of_an_mlp(reading, writing)
                else:
                    self._matrices += _of_a_head(reading, writing, node)
        last = 2 * blocks.shape.blocks
        self._nodes = torch.tensor([*nodes, (last, len(readers), 0)])
        readers += sources[last]
        self._bounds = torch.tensor([0, *map(len, readers)]).cumsum(0)
        self._members = torch.tensor([one for reader in readers for one in reader]).long()
        self._addresses = torch.tensor([matrix.addresses for matrix in self._matrices]).long()

    def __call__(self, batch: Packed) -> Frames:
        """What `logits` reads."""
        blocks = self._blocks
        shape = blocks.shape
        frames = batch.frames.detach().contiguous()
        ends = np.cumsum(batch.lengths)
        seen = np.stack([ends - batch.lengths, ends], 1).repeat(batch.lengths, 0)
        if shape.causal:
            seen[:, 1] = np.arange(len(frames)) + 1
        count = len(self._nodes) - 1
        padded = len(frames) + _LANES - 1
        threads = torch.get_num_threads()
        own = _LANES * (_SLICES * (shape.width + _UNITS) + padded)
        final = torch.empty_like(frames)
        native.call(
            "run_sideways",
            input=frames,
            frames=len(frames),
            seen=torch.from_numpy(seen.astype(np.int32)),
            nodes=self._nodes,
            count=count,
            bounds=self._bounds,
            members=self._members,
            matrices=self._addresses,
            norms=blocks.norms,
            empty=blocks.empty_streams,
            post_norm=shape.post_norm,
            centred=not shape.rms,
            n=shape.width,
            dim=shape.head_width,
            hidden=shape.hidden,
            eps=float(shape.eps),
            threads=threads,
            own=own,
            memory=_memory(threads * own + (count + 3) * padded * shape.width),
            final=final,
        )
        return final
