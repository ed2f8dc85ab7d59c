"""The forward pass under edge gates, in which each reader has its own stream."""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from earwire.model.packed import Fill, Frames, Packed
from earwire.model.passes.attention import Attention
from earwire.model.passes.forward import Weights, mlp, precision_for
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.mixing import Streams
from earwire.model.passes.recording import Recording
from earwire.model.passes.stack import Layer
from earwire.model.placing import picked, resident
from earwire.model.topology import Topology
from earwire.shapes import Bool, Float

Gates = Float[Tensor, "*clip reader source"]
Nodes = Bool[Tensor, " source"]
NodeOutputs = Float[Tensor, "node frame width"]
Mixed = Float[Tensor, "head frame dim"]


class HeadWeights(Weights, Protocol):
    def by_head(self, block: int, heads: tuple[int, ...]) -> tuple[Layer, Layer]: ...


class OtherFill(NamedTuple):
    """Edges that carry something of their own when they are cut. None is zero."""

    edges: Bool[Tensor, "reader source"]
    fill: Fill | None


class _GatedPass:
    """Its gates have a column for each source. Columns for other terms may be added after them."""

    def __init__(
        self,
        weights: HeadWeights,
        topology: Topology,
        gates: Gates,
        batch: Packed,
        lazy: bool = False,
    ) -> None:
        self.weights = weights
        self.topology = topology
        self.batch = batch
        if gates.ndim == 2:
            sets = torch.zeros_like(batch.owners)
        elif len(gates) > len(batch.lengths):
            sets = torch.arange(len(gates), device=gates.device)
        else:
            sets = batch.owners
        self.possible = resident(topology.edges, gates.device).to(gates)
        self.gates = gates.view(-1, *topology.edges.shape) * self.possible
        self.streams = Streams(weights.blocks, sets, lazy, precision_for(weights, batch.frames))

    def add_columns(self, more: Float[Tensor, "#set reader column"]) -> None:
        self.gates = torch.cat([self.gates, more.expand(len(self.gates), -1, -1)], 2)

    def add_sum_columns(self) -> None:
        """One for each sublayer, open to all readers that can see it."""
        starts = [nodes.start for nodes in self.topology.sublayers]
        self.add_columns(picked(self.possible, starts, 1))

    def write(self, nodes: list[int], values: NodeOutputs, first_column: int = 0) -> None:
        columns = [first_column + node for node in nodes]
        self.streams.write(self.topology.sublayer(nodes[0]), columns, values)

    def write_sum(self, node: int, values: NodeOutputs) -> None:
        """As the sum of that node's sublayer."""
        sublayer = self.topology.sublayer(node)
        column = len(self.topology.sources) + sublayer + 1
        total = values if len(values) == 1 else values.sum(0, keepdim=True)
        self.streams.write(sublayer, [column], total, is_shared=True)

    def run(self, nodes: Nodes | None, write: Callable[[list[int], NodeOutputs], None]) -> Frames:
        """What `logits` reads. `write` is given the outputs of each sublayer's `nodes`."""
        topology = self.topology
        wanted = [True] * len(topology.sources) if nodes is None else nodes.tolist()
        write([0], self.batch.frames[None])
        for block in range(topology.blocks):
            heads = [head for head in range(topology.heads) if wanted[topology.head(block, head)]]
            if heads:
                write([topology.head(block, head) for head in heads], self._heads(block, heads))
            if wanted[topology.mlp(block)]:
                read = self._read([topology.mlp_row(block)], 2 * block + 1).squeeze(0)
                write([topology.mlp(block)], mlp(self.weights, block, read)[None])
        final = self._read([len(topology.readers) - 1], 2 * topology.blocks)
        return final.squeeze(0).to(self.batch.frames.dtype)

    def _heads(self, block: int, heads: list[int]) -> NodeOutputs:
        every_row = self.topology.head_rows(block)
        rows = [every_row[kind * self.topology.heads + head] for kind in range(3) for head in heads]
        streams = self._read(rows, 2 * block)
        project, _ = self.weights.by_head(block, tuple(heads))
        blocks = self.weights.blocks
        attention = Attention.of_readers(blocks, block, heads, self.batch, project, streams)
        return self._head_outputs(block, heads, attention.mixed().transpose(0, 1))

    def _head_outputs(self, block: int, heads: list[int], mixed: Mixed) -> NodeOutputs:
        _, write = self.weights.by_head(block, tuple(heads))
        return write(mixed)

    def _read(self, rows: list[int], sublayer: int) -> Float[Tensor, "reader frame width"]:
        def first_sublayer(row: int) -> int:
            """Under a window the q and k readers start later than the v readers."""
            return self.topology.sublayer(self.topology.visible(self.topology.readers[row]).start)

        parts = [
            self.streams.read(picked(self.gates, alike, 1), first, sublayer)
            for first, alike in groupby(rows, first_sublayer)
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts)


class _PatchedPass(_GatedPass):
    """Every stream holds all that `other` added, and an open edge its source's change from that."""

    weights: MaskedWeights

    def patched(self, other: Recording, nodes: Nodes | None) -> Frames:
        self._other = other
        self.add_sum_columns()
        for group, added in zip(self.topology.sublayers, other.added, strict=True):
            self.write_sum(group.start, added[None])
        return self.run(nodes, self._write_change)

    def _head_outputs(self, block: int, heads: list[int], mixed: Mixed) -> NodeOutputs:
        """Their changes, which are taken while they are narrow."""
        _, write = self.weights.by_head(block, tuple(heads))
        return write.unbiased(mixed - _rows(self._other.mixed[block], heads))

    def _write_change(self, nodes: list[int], values: NodeOutputs) -> None:
        if self.topology.nodes[nodes[0]].kind != "head":
            values = values - self._other.added[self.topology.sublayer(nodes[0]) + 1]
        self.write(nodes, values)


class _ProbedPass(_GatedPass):
    def _head_outputs(self, block: int, heads: list[int], mixed: Mixed) -> NodeOutputs:
        """Only their sum is read."""
        return self.weights.linear(block, "out", mixed.transpose(0, 1).flatten(1))[None]


def _rows(values: Tensor, nodes: list[int]) -> Tensor:
    is_run = nodes[-1] - nodes[0] + 1 == len(nodes)
    return values[nodes[0] : nodes[-1] + 1] if is_run else picked(values, nodes)


def gated_forward(
    weights: HeadWeights,
    topology: Topology,
    gates: Gates,
    batch: Packed,
    nodes: Nodes | None = None,
    fill: Fill | None = None,
    outputs: dict[int, Tensor] | None = None,
    instead: OtherFill | None = None,
    lazy: bool = False,
) -> Frames:
    """What `logits` reads.

    Args:
        gates: one set for all, or one for each clip, or one for each frame.
        nodes: those to compute, by default all. The edges of the others count as cut.
        fill: what cut edges carry, but for those in `instead`. None is zero.
        outputs: is given each computed node's output.
        lazy: whether a gate that is 0 may go without its gradient.
    """
    gated = _GatedPass(weights, topology, gates, batch, lazy)
    if fill is not None:
        # Every stream holds all the fills, and an open edge adds its source's difference from one.
        gated.add_sum_columns()
        for group in topology.sublayers:
            gated.write_sum(group.start, fill[group.start : group.stop])
    if instead is not None:
        # The other fill is one more source in the same sublayer, whose gate is the opposite one.
        other = instead.fill
        if fill is not None:
            other = -fill if other is None else other - fill
        if other is not None:
            first_column = gated.gates.shape[2]
            closed = 1 - gated.gates[:, :, : len(topology.sources)]
            gated.add_columns(instead.edges.to(gates) * closed)
            for group in topology.sublayers:
                gated.write(list(group), other[group.start : group.stop], first_column)

    def write(computed: list[int], values: NodeOutputs) -> None:
        gated.write(computed, values if fill is None else values - _rows(fill, computed))
        if outputs is not None:
            outputs.update(zip(computed, values, strict=True))

    return gated.run(nodes, write)


def patched_forward(
    weights: MaskedWeights,
    topology: Topology,
    gates: Gates,
    batch: Packed,
    other: Recording,
    nodes: Nodes | None = None,
    lazy: bool = False,
) -> Frames:
    """As `gated_forward`, with the outputs of an `other` pass of these weights as its fill."""
    return _PatchedPass(weights, topology, gates, batch, lazy).patched(other, nodes)


def probed_forward(
    weights: HeadWeights, topology: Topology, gates: Gates, batch: Packed, probes: Fill
) -> Frames:
    """The whole model, in which each gate adds its source's probe to its reader's stream.

    At zero, a gate's gradient is therefore the reader's gradient times that probe.
    """
    gated = _ProbedPass(weights, topology, gates, batch)
    gated.add_sum_columns()

    def write(computed: list[int], values: NodeOutputs) -> None:
        gated.write(computed, _rows(probes, computed))
        gated.write_sum(computed[0], values)

    return gated.run(None, write)
