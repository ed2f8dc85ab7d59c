"""Estimates of what cutting each edge does, for a small share of the cost of cutting it.

An edge's own gradient is a poor guide, and is often of the wrong sign, since a cut changes its
reader's LayerNorms, neurons and attention by much. Here the edge is really cut as far as the node
that it enters. Only the way on from that node is taken from a gradient.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from earwire.model.packed import Fill, Frames
from earwire.model.passes.compact import Activations, Compact, NodeOutputs
from earwire.model.passes.live_streams import Streams, term_gradients
from earwire.shapes import Float

Scalar = Float[Tensor, ""]
# From a reader's place in its sublayer and what it now reads, to the fall in the score that is
# foreseen for the change in each of its node's units, in each frame.
_Fall = Callable[[int, Streams], Tensor]


class Estimate(NamedTuple):
    edge: int
    # The sum of the falls that are foreseen for each unit and frame.
    effect: float
    # The root of the sum of their squares. The sum is least sure where large falls cancel.
    spread: float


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
    by_output = uncut.final.new_zeros(len(compact.sublayers), *uncut.final.shape)
    for sublayer in reversed(compact.readers):
        streams = table.streams(sublayer)
        if sublayer == compact.last:
            by_streams, fall = _of_logits(streams, score)
        else:
            places = compact.places[sublayer]
            through = _of_mlp if sublayer % 2 else _of_heads
            by_outputs = by_output[places[0] : places[-1] + 1]
            by_streams, fall = through(compact, uncut, sublayer, streams, by_outputs)
        for reader, edges in enumerate(compact.readers[sublayer]):
            if not edges:
                continue
            terms = table.with_sums(table.terms(edges), -1, sublayer)
            by_sublayer = term_gradients(compact.blocks, sublayer, terms, by_streams[reader])
            for edge in edges:
                source = compact.members[edge]
                by_output[source] += by_sublayer[compact.sublayers[source]]
                falls = fall(reader, compact.read_without(uncut, edge, fill)).flatten()
                yield Estimate(edge, falls.sum().item(), falls.dot(falls).item() ** 0.5)


@torch.enable_grad()
def _of_logits(streams: Streams, score: Callable[[Frames], Scalar]) -> tuple[Streams, _Fall]:
    """The score's gradient by these `streams`, and its fall if one of them is another."""
    tracked = streams.detach().requires_grad_()
    whole = score(tracked[0])
    (by_streams,) = torch.autograd.grad(whole, tracked)
    return by_streams, lambda _, read: whole.detach() - score(read[0])


@torch.enable_grad()
def _of_mlp(
    compact: Compact, uncut: Activations, sublayer: int, streams: Streams, by_outputs: NodeOutputs
) -> tuple[Streams, _Fall]:
    up, down = compact.matrices[sublayer]
    activation = compact.blocks.activation
    inner = up(streams).requires_grad_()
    neurons = activation(inner)
    by_neurons = down.stack.back(by_outputs)
    (by_inner,) = torch.autograd.grad(neurons, inner, by_neurons)
    against = -by_neurons[0]

    @torch.no_grad()
    def fall(_: int, read: Streams) -> Tensor:
        if up.rounds(read):
            changed = up.of_change(read[0] - streams[0]).float().add_(inner[0])
        else:
            changed = up(read)[0]
        return activation(changed).sub_(neurons[0]).mul_(against)

    return up.stack.back(by_inner), fall


@torch.enable_grad()
def _of_heads(
    compact: Compact, uncut: Activations, sublayer: int, streams: Streams, by_outputs: NodeOutputs
) -> tuple[Streams, _Fall]:
    reading, writing = compact.matrices[sublayer]
    count = len(by_outputs)
    projections = uncut.projections[sublayer].detach().requires_grad_()
    tracked = streams.detach().requires_grad_()
    mixed = compact.heads(sublayer, uncut.batch, projections, tracked).mixed()
    by_mixed = writing.stack.back(by_outputs).transpose(0, 1)
    # Only WavLM's attention reads the streams themselves.
    by_projections, by_streams = torch.autograd.grad(
        mixed, (projections, tracked), by_mixed, materialize_grads=True
    )

    @torch.no_grad()
    def fall(reader: int, read: Streams) -> Tensor:
        kind, head = divmod(reader, count)
        qkv = projections[head::count].clone()
        qkv[kind] = reading(read, [reader])[0]
        query_stream = read if kind == 0 else streams[head : head + 1]
        changed = compact.heads(sublayer, uncut.batch, qkv, query_stream, [head]).mixed()
        return (mixed[:, head] - changed[:, 0]) * by_mixed[:, head]

    return by_streams + reading.stack.back(by_projections), fall
