"""Estimates of what cutting each edge does, for a small share of the cost of cutting it.

An edge's own gradient is a poor guide, and is often of the wrong sign, since a cut changes its
reader's LayerNorms, neurons and attention by much. Here the edge is really cut as far as the node
that it enters. Only the way on from that node is taken from a gradient.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from earwire.model.packed import Fill, Frames
from earwire.model.passes.compact import Activations, Compact
from earwire.model.passes.live_streams import Streams, term_gradients
from earwire.shapes import Float

Scalar = Float[Tensor, ""]


class Estimate(NamedTuple):
    edge: int
    # The sum of the falls that are foreseen for each unit and frame.
    effect: float
    # The root of the sum of their squares. The sum is least sure where large falls cancel.
    spread: float


class _Nodes(Protocol):
    """Those of one sublayer, with the score's gradient by their outputs."""

    def gradient(self, reader: int) -> Frames:
        """The score's, by what one of their readers reads."""

    def falls(self, reader: int, read: Streams) -> Tensor:
        """In the score, if it reads something else: one for each unit of its node, and frame."""


def local_effects(
    compact: Compact, uncut: Activations, fill: Fill | None, score: Callable[[Frames], Scalar]
) -> Iterator[Estimate]:
    """For each live edge, the fall in a score that is foreseen for cutting it.

    Args:
        compact: the circuit.
        uncut: its pass with no cut.
        fill: what each live node's cut edges carry. None is zero.
        score: of what `logits` reads. It has gradients.
    """
    table = compact.table_of(uncut)
    # The score's gradient by each live node's output. It is whole once all later readers are done.
    by_output: dict[int, Frames] = {}
    for sublayer in reversed(compact.readers):
        nodes: _Nodes
        if sublayer == compact.last:
            nodes = _Logits(uncut.final, score)
        else:
            by_outputs = [by_output.pop(place) for place in compact.places[sublayer]]
            nodes = (_Mlp if sublayer % 2 else _Heads)(compact, uncut, sublayer, by_outputs)
        for reader, edges in enumerate(compact.readers[sublayer]):
            if not edges:
                continue
            terms = table.with_sums(table.terms(edges), -1, sublayer)
            by_sublayer = term_gradients(compact.blocks, sublayer, terms, nodes.gradient(reader))
            for edge, read in zip(edges, table.streams_without(sublayer, edges, fill), strict=True):
                source = compact.members[edge]
                gradient = by_sublayer[compact.sublayers[source]]
                if source in by_output:
                    by_output[source] += gradient
                else:
                    by_output[source] = gradient.clone()
                with torch.no_grad():
                    falls = nodes.falls(reader, read).flatten()
                yield Estimate(edge, falls.sum().item(), falls.dot(falls).item() ** 0.5)


class _Logits:
    """Nothing follows them, so an edge into them is cut for real."""

    @torch.enable_grad()
    def __init__(self, final: Frames, score: Callable[[Frames], Scalar]) -> None:
        tracked = final.detach().requires_grad_()
        self._score = score
        self._uncut = score(tracked)
        (self._gradient,) = torch.autograd.grad(self._uncut, tracked)

    def gradient(self, reader: int) -> Frames:
        return self._gradient

    def falls(self, reader: int, read: Streams) -> Tensor:
        return self._uncut - self._score(read[0])


class _Mlp:
    @torch.enable_grad()
    def __init__(
        self, compact: Compact, uncut: Activations, sublayer: int, by_outputs: list[Frames]
    ) -> None:
        self._up, down = compact.matrices[sublayer]
        self._activation = compact.blocks.activation
        self._read = compact.table_of(uncut).streams(sublayer)
        self._inner = self._up(self._read)[0].requires_grad_()
        self._neurons = self._activation(self._inner)
        by_neurons = down.back(by_outputs[0], 0)
        (self._by_inner,) = torch.autograd.grad(self._neurons, self._inner, by_neurons)
        self._against = by_neurons.neg_()

    def gradient(self, reader: int) -> Frames:
        return self._up.back(self._by_inner, 0)

    def falls(self, reader: int, read: Streams) -> Tensor:
        if self._up.rounds(read):
            inner = self._up.of_change((read - self._read)[0]).float().add_(self._inner)
        else:
            inner = self._up(read)[0]
        return self._activation(inner).sub_(self._neurons).mul_(self._against)


class _Heads:
    @torch.enable_grad()
    def __init__(
        self, compact: Compact, uncut: Activations, sublayer: int, by_outputs: list[Frames]
    ) -> None:
        self._reading, writing = compact.matrices[sublayer]
        self._heads = partial(compact.heads, sublayer, uncut.batch)
        self._count = len(by_outputs)
        self._projections = uncut.projections[sublayer].detach().requires_grad_()
        # Only WavLM's attention reads the queries' streams themselves.
        self._streams = uncut.final.expand(self._count, -1, -1)
        if "distances" in compact.blocks.extras:
            queries = compact.readers[sublayer][: self._count]
            self._streams = compact.table_of(uncut).streams(sublayer, queries)
        self._streams = self._streams.detach().requires_grad_()
        self._mixed = self._heads(self._projections, self._streams).mixed()
        self._by_mixed = torch.stack(list(map(writing.back, by_outputs, range(self._count))), 1)
        self._by_projections, self._by_streams = torch.autograd.grad(
            self._mixed, (self._projections, self._streams), self._by_mixed, allow_unused=True
        )

    def gradient(self, reader: int) -> Frames:
        gradient = self._reading.back(self._by_projections[reader], reader)
        if self._by_streams is not None and reader < self._count:
            gradient += self._by_streams[reader]
        return gradient

    def falls(self, reader: int, read: Streams) -> Tensor:
        kind, head = divmod(reader, self._count)
        qkv = self._projections[head :: self._count].clone()
        qkv[kind] = self._reading(read, [reader])[0]
        query_stream = read if kind == 0 else self._streams[head : head + 1]
        mixed = self._heads(qkv, query_stream, [head]).mixed()
        return (self._mixed[:, head] - mixed[:, 0]) * self._by_mixed[:, head]
