"""A finished circuit as only its live nodes, edges and weights: small, fast, and easy to cut."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from earwire.model import native
from earwire.model.blocks import Blocks
from earwire.model.packed import Fill, Frames, Packed
from earwire.model.passes.attention import Attention
from earwire.model.passes.live_layers import LiveMatrices, MlpChange, mlp
from earwire.model.passes.live_streams import Streams, Term, read
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.sideways import SidewaysPass, suits_the_kernel
from earwire.model.passes.stack import Stack
from earwire.model.wiring import Wiring
from earwire.model.workers import worker_number
from earwire.shapes import Bool, Float

# One flag for each live edge, in the order of `Wiring.names`.
Cut = Bool[np.ndarray, " edge"]
Projections = Float[Tensor, "3*head frame dim"]
NodeOutputs = Float[Tensor, "node frame width"]

# For cuts to start from, each reader's stream is kept every so many sublayers, in so much memory.
_KEPT_EVERY = 4
_KEPT_BYTES = 2**28
# So many of one reader's streams are added up together, while their terms are in the cache.
_AT_ONCE = 8


@dataclass(frozen=True)
class Pruned:
    """What the pruned edges carry, in the two forms that a pass needs."""

    # For each live node.
    live: Fill
    # Over all the nodes of each sublayer, live or not.
    sums: Fill


@dataclass(frozen=True, eq=False)
class Activations:
    """All that one forward pass computed, by sublayer (-1: the input)."""

    batch: Packed
    outputs: dict[int, Float[Tensor, "node frame width"]]
    # What `logits` reads.
    final: Frames
    # None: pruned edges carried zero.
    pruned: Pruned | None = None
    # The live heads' queries, then their keys and their values.
    projections: dict[int, Projections] = field(default_factory=dict)

    @property
    def sources(self) -> Float[Tensor, "node frame width"]:
        return torch.cat(list(self.outputs.values()))

    @property
    def as_pruned(self) -> Fill | None:
        """The fill under which a cut edge is like one that the search pruned."""
        return None if self.pruned is None else self.pruned.live


class Compact:
    """`blocks` holds the LayerNorms and no weights. `layers` has, for each sublayer with a live
    node, the matrices that read and those that write."""

    def __init__(
        self, blocks: Blocks, wiring: Wiring, layers: dict[int, tuple[Stack, Stack]]
    ) -> None:
        self.blocks = blocks
        self.wiring = wiring
        self.layers = layers
        self.matrices = {
            sublayer: (LiveMatrices(reading), LiveMatrices(writing))
            for sublayer, (reading, writing) in layers.items()
        }
        topology = wiring.topology
        self.last = 2 * topology.blocks
        # The sublayer of each live node, and the live nodes' places by sublayer.
        self.sublayers = [topology.sublayer(node) for node in wiring.nodes]
        self.places: dict[int, list[int]] = {}
        for place, sublayer in enumerate(self.sublayers):
            self.places.setdefault(sublayer, []).append(place)
        # By sublayer, each live reader's edges. Queries come first, then keys, then values.
        self.readers: dict[int, list[range]] = {}
        bounds = np.searchsorted(wiring.rows, range(len(topology.readers) + 1)).tolist()
        for row, reader in enumerate(topology.readers):
            if reader.node in wiring.nodes or reader.kind == "logits":
                edges = range(bounds[row], bounds[row + 1])
                self.readers.setdefault(topology.sublayer(reader.node), []).append(edges)
        # Each edge's source, as a place among the live nodes.
        self.members: list[int] = wiring.members.tolist()
        # It is large, so it is kept only for the pass that each worker last cut.
        self._tables: dict[int | None, WeakKeyDictionary[Activations, TermTable]] = {}

    @classmethod
    def of(cls, weights: MaskedWeights, wiring: Wiring) -> "Compact":
        layers = {}
        for sublayer, places in wiring.by_sublayer.items():
            block = sublayer // 2
            if sublayer % 2:
                layers[sublayer] = weights.layer(block, "up"), weights.layer(block, "down")
            else:
                layers[sublayer] = weights.by_head(block, places)
        blocks = replace(weights.blocks, weights=weights.blocks.weights.new_empty(0))
        return cls(blocks, wiring, layers)

    def __call__(self, batch: Packed) -> Frames:
        """What `logits` reads."""
        if self._sideways is not None and native.serves(batch.frames):
            return self._sideways(batch)
        return self.run(batch).final

    @cached_property
    def _sideways(self) -> SidewaysPass | None:
        if not suits_the_kernel(self.blocks, self.layers):
            return None
        sources = {
            sublayer: [self.members[edges.start : edges.stop] for edges in readers]
            for sublayer, readers in self.readers.items()
        }
        return SidewaysPass(self.blocks, self.layers, sources)

    def carrying(self, fill: Fill | None) -> Pruned | None:
        """All that is needed of a fill for every node, which is several times as large."""
        if fill is None:
            return None
        sums = [fill[nodes.start : nodes.stop].sum(0) for nodes in self.wiring.topology.sublayers]
        return Pruned(fill[self.wiring.nodes], torch.stack(sums))

    @torch.no_grad()
    def run(
        self,
        batch: Packed,
        cut: Cut | None = None,
        fill: Fill | None = None,
        uncut: Activations | None = None,
        pruned: Pruned | None = None,
    ) -> Activations:
        """One forward pass. Where rounding is allowed, only a cut's changes are rounded.

        Args:
            cut: the live edges that carry the `fill`, which is for the live nodes.
            uncut: the same batch's pass with no cut. Only what a cut edge leads to is computed
                again. Of a pass with a cut, only `final` is of use: nodes' outputs are not kept.
            pruned: what pruned edges carry, if not zero. With `uncut`, it is what they did there.
        """
        if cut is None:
            return uncut or self._uncut(batch, pruned)
        uncut = uncut or self._uncut(batch, pruned)
        final = _CutPass(self, uncut, self.table_of(uncut), cut, fill).run()
        return Activations(batch, {}, final, uncut.pruned)

    def _uncut(self, batch: Packed, pruned: Pruned | None) -> Activations:
        table = TermTable(self, batch.frames, pruned)
        outputs = {-1: batch.frames.contiguous()[None]}
        projections = {}
        table.add(-1, outputs[-1])
        for sublayer, (reading, writing) in self.matrices.items():
            streams = table.streams(sublayer)
            if sublayer % 2:
                outputs[sublayer] = mlp(reading, writing, self.blocks, streams)
            else:
                projections[sublayer] = reading(streams)
                attention = self.heads(sublayer, batch, projections[sublayer], streams)
                outputs[sublayer] = writing(attention.mixed().transpose(0, 1))
            table.add(sublayer, outputs[sublayer])
        return Activations(batch, outputs, table.streams(self.last)[0], pruned, projections)

    def heads(
        self,
        sublayer: int,
        batch: Packed,
        projections: Projections,
        streams: Streams,
        which: Sequence[int] | None = None,
    ) -> Attention:
        """A sublayer's live heads, or `which` of them. `streams` begin with their queries'."""
        heads: Sequence[int] = self.wiring.by_sublayer[sublayer]
        if which is not None:
            heads = [heads[place] for place in which]
        qkv = projections.unflatten(0, (3, -1)).permute(2, 0, 1, 3)
        return Attention(self.blocks, sublayer // 2, heads, batch, qkv, streams[: len(heads)])

    def table_of(self, uncut: Activations) -> "TermTable":
        """What the readers add up in that pass."""
        tables = self._tables.setdefault(worker_number(), WeakKeyDictionary())
        table = tables.get(uncut)
        if table is None:
            tables.clear()
            table = TermTable(self, uncut.batch.frames, uncut.pruned)
            for sublayer, values in uncut.outputs.items():
                table.add(sublayer, values)
            tables[uncut] = table
        return table

    @torch.no_grad()
    def attention(self, uncut: Activations, nodes: list[int]) -> Float[Tensor, "head query key"]:
        """Where these heads look, in the pass of one clip."""
        topology = self.wiring.topology
        table = self.table_of(uncut)
        weights = []
        for sublayer, wanted in groupby(nodes, topology.sublayer):
            queries = self.readers[sublayer][: len(self.places[sublayer])]
            streams = table.streams(sublayer, queries)
            attention = self.heads(sublayer, uncut.batch, uncut.projections[sublayer], streams)
            by_head = attention.weights()
            weights += [by_head[attention.heads.index(topology.nodes[n].head)] for n in wanted]
        return torch.stack(weights)

    @torch.no_grad()
    def neurons(self, uncut: Activations) -> dict[int, Float[Tensor, "frame neuron"]]:
        """Those of each live MLP in that pass, by its block."""
        table = self.table_of(uncut)
        return {
            sublayer // 2: self.blocks.activation(reading(table.streams(sublayer)))[0]
            for sublayer, (reading, _) in self.matrices.items()
            if sublayer % 2
        }


class TermTable:
    """What the readers of an uncut pass add up. Where pruned edges carry something, every reader
    adds each sublayer's sum of that, and a live edge carries only its difference from it."""

    def __init__(self, compact: Compact, frames: Frames, pruned: Pruned | None) -> None:
        self._blocks = compact.blocks
        self._readers = compact.readers
        self._members = compact.members
        self._frames = frames
        self._pruned = pruned
        # For each live node so far.
        self.carried: list[Term] = []
        self._sums = []
        if pruned is not None:
            self._sums = [Term.of(number - 1, total) for number, total in enumerate(pruned.sums)]
        self._kept: dict[tuple[int, range, int], Term] = {}
        self.mlp_changes: dict[int, MlpChange] = {}

    def term(self, sublayer: int, place: int, output: Tensor) -> Term:
        """What the edges of a live node carry, if this is its `output`."""
        if self._pruned is not None:
            output = output - self._pruned.live[place]
        return Term.of(sublayer, output)

    def add(self, sublayer: int, outputs: NodeOutputs) -> None:
        """Those of the next sublayer that has live nodes."""
        for output in outputs.unbind():
            self.carried.append(self.term(sublayer, len(self.carried), output))

    def when_cut(self, place: int, fill: Fill | None) -> Term | None:
        """What a live node's cut edges carry. None: they add nothing, as pruned ones do."""
        if fill is (None if self._pruned is None else self._pruned.live):
            return None
        output = torch.zeros_like(self._frames[:1]) if fill is None else fill[place]
        return self.term(self.carried[place].sublayer, place, output.to(self._frames))

    def terms(self, edges: range) -> list[Term]:
        return [self.carried[member] for member in self._members[edges.start : edges.stop]]

    def with_sums(self, terms: list[Term], start: int, stop: int) -> list[Term]:
        """And the pruned edges' sums of the sublayers from `start` up to `stop`."""
        if not self._sums:
            return terms
        return sorted(terms + self._sums[start + 1 : stop + 1], key=attrgetter("sublayer"))

    def streams(self, sublayer: int, readers: Iterable[range] | None = None) -> Streams:
        """What a sublayer's live readers read, or those of them that have these edges."""
        readers = self._readers[sublayer] if readers is None else readers
        terms = [self.with_sums(self.terms(edges), -1, sublayer) for edges in readers]
        return read(self._blocks, sublayer, terms, self._frames)

    def streams_without(self, sublayer: int, edges: range, fill: Fill | None) -> Iterator[Streams]:
        """What the reader of these edges reads, as each in turn carries the `fill`."""
        for first in range(0, len(edges), _AT_ONCE):
            variants = []
            for number in range(first, min(first + _AT_ONCE, len(edges))):
                terms = self.terms(edges)
                instead = self.when_cut(self._members[edges[number]], fill)
                terms[number : number + 1] = [] if instead is None else [instead]
                variants.append(self.with_sums(terms, -1, sublayer))
            yield from read(self._blocks, sublayer, variants, self._frames).split(1)

    def kept_before(self, stop: int, edges: range, latest: int) -> Term | None:
        """One term that stands for a reader's stream up to some sublayer, no later than `latest`.

        Without it every LayerNorm before a cut would be applied again, in a post-LN model. The C
        kernel does that about as fast as it would read such a term.
        """
        sublayer = latest - latest % _KEPT_EVERY
        if sublayer <= 0 or not self._blocks.shape.post_norm or native.serves(self._frames):
            return None
        key = (stop, edges, sublayer)
        if key not in self._kept and len(self._kept) * self._frames.nbytes < _KEPT_BYTES:
            earlier = [term for term in self.terms(edges) if term.sublayer < sublayer]
            terms = self.with_sums(earlier, -1, sublayer)
            (stream,) = read(self._blocks, sublayer, [terms], self._frames)
            self._kept[key] = Term.of(sublayer, stream.sub_(self._blocks.empty_streams[sublayer]))
        return self._kept.get(key)


class _CutPass:
    """Computes again only the readers and the nodes that a cut edge leads to, and that lead on."""

    def __init__(
        self, compact: Compact, uncut: Activations, table: TermTable, cut: Cut, fill: Fill | None
    ) -> None:
        self._compact = compact
        self._uncut = uncut
        self._table = table
        self._cut = set(np.flatnonzero(cut).tolist())
        # By a live node's place: what its edges carry now, if it has changed; and its cut edges.
        self._changed: dict[int, Term] = {}
        self._leading = self._still_leading()
        sources = {compact.members[edge] for edge in self._cut}
        self._filled = {place: table.when_cut(place, fill) for place in sources}

    def _still_leading(self) -> dict[int, list[int]]:
        """By sublayer, the readers whose nodes still have a path of uncut edges to `logits`."""
        compact = self._compact
        needed: set[int] = set()
        leading = {}
        for sublayer, readers in reversed(compact.readers.items()):
            places = compact.places.get(sublayer)
            leading[sublayer] = [
                reader
                for reader in range(len(readers))
                if places is None or places[reader % len(places)] in needed
            ]
            for reader in leading[sublayer]:
                uncut = (edge for edge in readers[reader] if edge not in self._cut)
                needed.update(compact.members[edge] for edge in uncut)
        return leading

    def run(self) -> Frames:
        """What `logits` reads."""
        compact = self._compact
        for sublayer, (_, writing) in compact.matrices.items():
            reached = self._reached(sublayer)
            if not reached:
                continue
            if sublayer % 2:
                which = [0]
                outputs: Iterable[Frames] = self._mlp(sublayer, self._streams(sublayer, reached))
            else:
                which, attention = self._heads(sublayer, reached)
                outputs = writing.each(attention.mixed().transpose(0, 1), which)
            for number, output in zip(which, outputs, strict=True):
                place = compact.places[sublayer][number]
                self._changed[place] = self._table.term(sublayer, place, output)
        reached = self._reached(compact.last)
        return self._streams(compact.last, reached)[0] if reached else self._uncut.final

    def _reached(self, sublayer: int) -> dict[int, int]:
        """For each of its readers that reads something new: the first sublayer that is from."""
        compact = self._compact
        reached = {}
        for reader in self._leading[sublayer]:
            for edge in compact.readers[sublayer][reader]:
                if edge in self._cut or compact.members[edge] in self._changed:
                    reached[reader] = compact.sublayers[compact.members[edge]]
                    break
        return reached

    def _streams(self, sublayer: int, reached: dict[int, int]) -> Streams:
        readers = self._compact.readers[sublayer]
        terms = [self._terms(sublayer, readers[reader], first) for reader, first in reached.items()]
        return read(self._compact.blocks, sublayer, terms, self._uncut.batch.frames)

    def _terms(self, stop: int, edges: range, first_new: int) -> list[Term]:
        kept = self._table.kept_before(stop, edges, first_new)
        start = -1 if kept is None else kept.sublayer
        terms = [] if kept is None else [kept]
        for edge in edges:
            place = self._compact.members[edge]
            if edge in self._cut:
                term = self._filled[place]
            else:
                term = self._changed.get(place, self._table.carried[place])
            if term is not None and term.sublayer >= start:
                terms.append(term)
        return self._table.with_sums(terms, start, stop)

    def _mlp(self, sublayer: int, stream: Streams) -> NodeOutputs:
        blocks = self._compact.blocks
        up, down = self._compact.matrices[sublayer]
        # What the changes of all MLPs are measured from is about nine streams for each.
        fits = 9 * blocks.shape.blocks * stream.nbytes < 2 * _KEPT_BYTES
        if not (fits and up.rounds(stream) and down.rounds(stream)):
            return mlp(up, down, blocks, stream)
        changes = self._table.mlp_changes
        if sublayer not in changes:
            changes[sublayer] = MlpChange(up, down, blocks, self._table.streams(sublayer))
        return self._uncut.outputs[sublayer] + changes[sublayer](stream)

    def _heads(self, sublayer: int, reached: dict[int, int]) -> tuple[list[int], Attention]:
        """Those heads that have a reader among the `reached`: their places, and their attention."""
        compact = self._compact
        count = len(compact.places[sublayer])
        which = sorted({reader % count for reader in reached})
        if "distances" in compact.blocks.extras:  # WavLM's bias needs each head's query stream
            reached = dict(sorted((dict.fromkeys(which, -1) | reached).items()))
        reading, _ = compact.matrices[sublayer]
        streams = self._streams(sublayer, reached)
        projections = list(self._uncut.projections[sublayer].unbind())
        for reader, projection in zip(reached, reading.each(streams, list(reached)), strict=True):
            projections[reader] = projection
        chosen = torch.stack([projections[kind * count + n] for kind in range(3) for n in which])
        return which, compact.heads(sublayer, self._uncut.batch, chosen, streams, which)
