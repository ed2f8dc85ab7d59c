"""What a finished circuit's readers read, from a list of the terms that each one adds up."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from earwire.model import native
from earwire.model.blocks import Blocks
from earwire.shapes import Float

Streams = Float[Tensor, "reader frame width"]
# With more terms than this in each sublayer of a reader, a matrix product adds them faster.
_FEW_TERMS = 4


class Term(NamedTuple):
    """Values that enter a stream in one sublayer. One frame may stand for all."""

    sublayer: int
    # For the C kernel: where the values lie, and how many floats it is to the next frame.
    address: int
    stride: int
    values: Float[Tensor, "#frame width"]

    @classmethod
    def of(cls, sublayer: int, values: Float[Tensor, "#frame width"]) -> Self:
        values = values.contiguous()
        frames, width = values.shape
        return cls(sublayer, values.data_ptr(), width if frames > 1 else 0, values)


def read(blocks: Blocks, stop: int, readers: Sequence[Sequence[Term]], like: Tensor) -> Streams:
    """What some readers read.

    Args:
        blocks: has the LayerNorms.
        stop: the readers' sublayer.
        readers: each one's terms, in order of sublayer.
        like: has the shape, the type and the device of one stream.
    """
    streams = like.new_empty(len(readers), *like.shape)
    if native.serves(like) and not blocks.has_adapters:
        return _by_the_kernel(blocks, stop, readers, streams)
    has_few_terms = sum(map(len, readers)) <= _FEW_TERMS * len(readers) * (stop + 1)
    if like.device.type != "cpu" or not has_few_terms:
        return blocks.before(stop, _all_at_once(blocks, stop, readers, streams.zero_()))
    for terms, stream in zip(readers, streams, strict=True):
        stream.copy_(blocks.before(stop, _term_by_term(blocks, stop, terms, like)))
    return streams


@torch.enable_grad()
def term_gradients(
    blocks: Blocks, stop: int, terms: Sequence[Term], by_read: Float[Tensor, "frame width"]
) -> dict[int, Float[Tensor, "frame width"]]:
    """From a gradient by what a reader reads, that by its terms, which is one for each sublayer."""
    leaves: dict[int, Tensor] = {}
    tracked = []
    for term in terms:
        if term.sublayer not in leaves:
            leaves[term.sublayer] = term.values.detach().expand_as(by_read).requires_grad_()
            term = term._replace(values=leaves[term.sublayer])
        tracked.append(term)
    stream = blocks.before(stop, _term_by_term(blocks, stop, tracked, by_read))
    gradients = torch.autograd.grad(stream, list(leaves.values()), by_read)
    return dict(zip(leaves, gradients, strict=True))


def _by_the_kernel(
    blocks: Blocks, stop: int, readers: Sequence[Sequence[Term]], streams: Streams
) -> Streams:
    table = np.array([term[:3] for terms in readers for term in terms], np.int64)
    bounds = np.array([0, *accumulate(map(len, readers))], np.int64)
    native.call(
        "mix_live",
        terms=torch.from_numpy(table),
        bounds=torch.from_numpy(bounds),
        norms=blocks.norms,
        empty=blocks.empty_streams,
        post_norm=blocks.shape.post_norm,
        centred=not blocks.shape.rms,
        stop=stop,
        readers=len(readers),
        frames=streams.shape[1],
        width=blocks.shape.width,
        eps=float(blocks.shape.eps),
        streams=streams,
    )
    return streams


def _term_by_term(blocks: Blocks, stop: int, terms: Sequence[Term], like: Tensor) -> Tensor:
    """One stream, which stays in the processor's cache. Before its first term it is a constant."""
    if not terms:
        return blocks.empty_streams[stop]
    first, *others = terms
    reached = max(0, first.sublayer)
    x = blocks.empty_streams[reached].expand_as(like) + first.values
    for term in others:
        for sublayer in range(reached, term.sublayer):
            x = blocks.after(sublayer, x)
        reached = max(reached, term.sublayer)
        x += term.values
    for sublayer in range(reached, stop):
        x = blocks.after(sublayer, x)
    return x


def _all_at_once(
    blocks: Blocks, stop: int, readers: Sequence[Sequence[Term]], x: Streams
) -> Streams:
    """A few large operations for each sublayer, as a GPU likes them. `x` holds zeros."""
    distinct = {id(term): term for terms in readers for term in terms}
    columns = {key: column for column, key in enumerate(distinct)}
    open_gates = np.zeros((len(columns), len(readers)), np.float32)
    for reader, terms in enumerate(readers):
        open_gates[[columns[id(term)] for term in terms], reader] = 1
    sublayers = np.array([term.sublayer for term in distinct.values()])
    order = np.argsort(sublayers, kind="stable")
    gates = torch.from_numpy(open_gates[order]).to(x)
    values = [term.values.expand(x.shape[1:]) for term in distinct.values()]
    done = 0
    for sublayer in range(-1, stop):
        count = int((sublayers == sublayer).sum())
        if count:
            added = torch.stack([values[column] for column in order[done : done + count]])
            x = x + torch.tensordot(gates[done : done + count].T, added, 1)
            done += count
        if sublayer >= 0:
            x = blocks.after(sublayer, x)
    return x
