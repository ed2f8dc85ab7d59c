"""The forward pass with every edge on, in which any site can be recorded or replaced.

| site | its values |
|---|---|
| `input`, `a3.h7`, `m3` | frame x width: what the node adds to the stream |
| `m0->a3.h7<k>` | frame x width: what that one reader gets of the source |
| `m9.n2784` | frame |
| `m9.n*`, `a3.h*` | frame x neuron, and frame x head x width |
| `stream3`, `logits` | frame x width: the stream that enters block 3, and what the head reads |

A `Replacement(site, value, where)` broadcasts its value to the site's shape, so that may be a
number, a mean, or another pass's recording. `where` is a slice of frames or a mask. For example:

    model = load_model("facebook/wav2vec2-base-960h", with_head=True)
    clip = model.utterance("yes.wav")
    run = model.run(clip, record=["m9.n*"], differentiable=True)
    score = model.head(run.final).log_softmax(1).amax(1).sum()
    (gradient,) = run.gradients(score).values()
    silenced = Replacement("m9.n2784", 0, where=clip.frames_in((0.2, 0.4)))
    _, transcript = model.head.lens(model.run(clip, replace=[silenced]).final)
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from earwire.errors import EarwireError
from earwire.model.packed import Frames, Packed
from earwire.model.parts import Edge, Heads, Neuron, Neurons, Node, Site, Stream, site_of
from earwire.model.passes.attention import Attention
from earwire.model.passes.forward import attention, neurons
from earwire.model.passes.matrices import MaskedWeights
from earwire.shapes import Float


@dataclass(frozen=True)
class Replacement:
    site: Site | str
    # It is broadcast to the site's values in all frames, so it may be a mean or another recording.
    value: Tensor | float
    # A stretch of frames, or a mask such as one of frame x neuron. None is all frames.
    where: slice | Tensor | None = None

    def write_into(self, values: Tensor) -> None:
        value = torch.as_tensor(self.value, dtype=values.dtype, device=values.device)
        where = slice(None) if self.where is None else self.where
        values[where] = value.expand_as(values)[where]


@dataclass(frozen=True, eq=False)
class ModelPass:
    """`model_pass["m9.n*"]` is a recorded site's values, after any replacement."""

    # What `logits` reads.
    final: Frames
    recorded: dict[Site, Tensor]
    # Zeros that were added to the recorded values, and that stand for them in gradients.
    probes: dict[Site, Tensor]

    def __getitem__(self, site: Site | str) -> Tensor:
        return self.recorded[site_of(site)]

    def gradients(self, score: Float[Tensor, ""]) -> dict[Site, Tensor]:
        """Those of a `score` that was computed from this pass, by each recorded site's values."""
        if not self.probes:
            raise ValueError("Gradients need a differentiable pass that records a site.")
        probes = list(self.probes.values())
        gradients = torch.autograd.grad(score, probes, retain_graph=True, materialize_grads=True)
        by_group = dict(zip(self.probes, gradients, strict=True))
        return {site: _share(site, by_group[_group(site)]) for site in self.recorded}


def intervened(
    weights: MaskedWeights,
    batch: Packed,
    record: Iterable[Site | str] = (),
    replacements: Iterable[Replacement] = (),
    start: int = 0,
    differentiable: bool = False,
) -> ModelPass:
    """See `Model.run`."""
    recorded: dict[Site, Tensor] = {}

    def keep(site: Site, values: Tensor) -> None:
        # A view of one neuron would keep all its block's in memory.
        recorded[site] = values if _group(site) == site else values.clone()

    one_pass = _Pass(weights, batch, record, keep, replacements, start, differentiable)
    return ModelPass(one_pass.run(), recorded, one_pass.probes)


@torch.no_grad()
def _group(site: Site) -> Site:
    """A block's neurons are computed together, and so are its heads."""
    match site:
        case Neuron(block):
            return Neurons(block)
        case Node("head", int(block)):
            return Heads(block)
    return site


def _share(site: Site, of_group: Tensor) -> Tensor:
    """A view of a site's values among its group's."""
    match site:
        case Neuron(_, int(place)) | Node("head", _, int(place)):
            return of_group[:, place]
    return of_group


class _Pass:
    """All readers share one stream, but for those that a recorded or replaced edge enters."""

    def __init__(
        self,
        weights: MaskedWeights,
        batch: Packed,
        record: Iterable[Site | str],
        keep: Callable[[Site, Tensor], object],
        replacements: Iterable[Replacement] = (),
        start: int = 0,
        differentiable: bool = False,
    ) -> None:
        self._weights = weights
        self._blocks = weights.blocks
        self._batch = batch
        self._keep = keep
        self._which = range(start, weights.blocks.shape.blocks)
        self._differentiable = differentiable
        self.probes: dict[Site, Tensor] = {}
        if not 0 <= start <= self._which.stop:
            raise EarwireError(f"This model has no block {start} to start from.")

        # Both by group.
        self._recorded: dict[Site, list[Site]] = defaultdict(list)
        self._replacements: dict[Site, list[tuple[Site, Replacement]]] = defaultdict(list)
        for site in map(self._checked, record):
            self._recorded[_group(site)].append(site)
        for replacement in replacements:
            site = self._checked(replacement.site)
            self._replacements[_group(site)].append((site, replacement))

        groups = dict.fromkeys([*self._recorded, *self._replacements])
        self._edges = [site for site in groups if isinstance(site, Edge)]
        self._source_groups = {_group(edge.source) for edge in self._edges}
        self._visited = self._source_groups.union(groups)
        # Only edges need these: their sources' outputs, and what each sublayer added.
        self._sources: dict[Site, Tensor] = {}
        self._added: dict[int, Frames] = {}

    def _checked(self, name: Site | str) -> Site:
        site = site_of(name)
        if not self._has(site):
            later = f" from block {self._which.start} on" if self._which.start else ""
            raise EarwireError(f"This model has no {site}{later}.")
        return site

    def _has(self, site: Site) -> bool:
        shape = self._blocks.shape
        match site:
            case Edge(source, target):
                is_forward = self._sublayer(source) < self._sublayer(target)
                return is_forward and self._has(source) and self._has(target)
            case Node("input"):
                return self._which.start == 0
            case Node("logits") | Stream(self._which.stop):
                return True
            case Node("head", block, head):
                return block in self._which and head in range(shape.heads)
            case Neuron(block, unit):
                return block in self._which and unit in range(shape.hidden)
            case _:
                return site.block in self._which

    def _sublayer(self, node: Node) -> int:
        if node.block is None:
            return -1 if node.kind == "input" else 2 * self._which.stop
        return 2 * node.block + (node.kind == "mlp")

    def run(self) -> Frames:
        """What `logits` reads."""
        stream = self._visit(Node("input"), self._batch.frames)
        if self._edges:
            self._added[-1] = stream
        for block in self._which:
            stream = self._visit(Stream(block), stream)
            stream = self._add(2 * block, stream, self._attention(block, stream))
            stream = self._add(2 * block + 1, stream, self._mlp(block, stream))
        stream = self._visit(Stream(self._which.stop), stream)
        return self._visit(Node("logits"), self._read(Node("logits"), "logits", stream))

    def _add(self, sublayer: int, stream: Frames, output: Frames) -> Frames:
        if self._edges:
            self._added[sublayer] = output
        return self._blocks.after(sublayer, stream + output)

    def _attention(self, block: int, stream: Frames) -> Frames:
        heads = tuple(range(self._blocks.shape.heads))
        if any(_group(edge.target) == Heads(block) for edge in self._edges):
            nodes = [Node("head", block, head) for head in heads]
            reads = torch.stack(
                [self._read(node, kind, stream) for kind in "qkv" for node in nodes]
            )
            project, _ = self._weights.by_head(block, heads)
            attending = Attention.of_readers(
                self._blocks, block, heads, self._batch, project, reads
            )
        else:
            read = self._blocks.before(2 * block, stream)
            attending = attention(self._weights, block, self._batch, read)
        mixed = attending.mixed()
        if Heads(block) not in self._visited:
            return self._weights.linear(block, "out", mixed.flatten(1))
        _, write = self._weights.by_head(block, heads)
        outputs = write(mixed.transpose(0, 1))
        return self._visit(Heads(block), outputs.transpose(0, 1)).sum(1)

    def _mlp(self, block: int, stream: Frames) -> Frames:
        node = Node("mlp", block)
        hidden = neurons(self._weights, block, self._read(node, "mlp", stream))
        hidden = self._visit(Neurons(block), hidden)
        return self._visit(node, self._weights.linear(block, "down", hidden))

    def _read(self, node: Node, kind: str, shared: Frames) -> Frames:
        """What one input of a node reads, of the `shared` stream or of its own."""
        sublayer = self._sublayer(node)
        edges = [edge for edge in self._edges if edge.target == node and edge.kind == kind]
        return self._blocks.before(sublayer, self._own_stream(edges, sublayer) if edges else shared)

    def _own_stream(self, edges: list[Edge], stop: int) -> Frames:
        """That of the reader of these edges. It is built again from the start, since in a post-LN
        model what an edge carries passes through all later LayerNorms."""
        added = dict(self._added)
        for edge in edges:
            output = _share(edge.source, self._sources[_group(edge.source)])
            sublayer = self._sublayer(edge.source)
            added[sublayer] = added[sublayer] + (self._visit(edge, output) - output)
        stream = self._changed(Stream(self._which.start), added[-1])
        for sublayer in range(2 * self._which.start, stop):
            stream = self._blocks.after(sublayer, stream + added[sublayer])
            if sublayer % 2:
                stream = self._changed(Stream(sublayer // 2 + 1), stream)
        return stream

    def _visit(self, group: Site, values: Tensor) -> Tensor:
        """Replace and then record. Gives the values that the pass goes on with."""
        values = self._changed(group, values)
        for site in self._recorded.get(group, ()):
            self._keep(site, _share(site, values))
        if group in self._source_groups:
            self._sources[group] = values
        return values

    def _changed(self, group: Site, values: Tensor) -> Tensor:
        if group in self._replacements:
            values = values.clone()
            for site, replacement in self._replacements[group]:
                replacement.write_into(_share(site, values))
        if self._differentiable and group in self._recorded:
            zeros = values.new_zeros(()).expand_as(values).requires_grad_()
            values = values + self.probes.setdefault(group, zeros)
        return values
