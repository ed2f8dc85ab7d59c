"""Forward passes over one utterance, in which the values of neurons and heads can be changed.

Sublayer 2i is block i's attention, and 2i + 1 its MLP. A sublayer's *units* are its heads or its
neurons, and their values are what its output matrix reads: a head's weighted sum of values, or a
neuron's one number after the activation function. The front end is sublayer -1, with one unit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from earwire.model.blocks import Blocks
from earwire.model.packed import Frames, Packed
from earwire.model.passes.attention import Attention, ByHead, Scores
from earwire.model.passes.compact import Activations
from earwire.model.passes.forward import attention, neurons
from earwire.model.passes.gated import gated_forward
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.stack import Layer
from earwire.question.network import Network
from earwire.shapes import Float

FRONT_END = -1
Values = Float[Tensor, "frame unit dim"]
# Is given each sublayer and its values in turn, and gives those that the pass goes on with.
Visit = Callable[[int, Values], Values]
# By sublayer, what each unit carries when it is cut.
Means = Mapping[int, Float[Tensor, "unit dim"]]


def unchanged(sublayer: int, values: Values) -> Values:
    return values


class Passes(ABC):
    blocks: Blocks
    batch: Packed
    # What `logits` reads with nothing changed.
    final: Frames

    @abstractmethod
    def whole(self, visit: Visit, first: int = 0) -> Frames:
        """What `logits` reads. Sublayers before the `first` are unchanged, and may be skipped."""

    @abstractmethod
    def on(self, frames: Frames, visit: Visit) -> Frames:
        """The same, from another output of the front end, of the same length."""

    @abstractmethod
    def within(self, window: slice, visit: Visit) -> Frames:
        """A pass for ranking parts, which visits only a `window` of frames. It may be inexact."""

    @abstractmethod
    def attention(self, block: int, head: int, queries: slice) -> Float[Tensor, "query key"]:
        """Where a head looks from some frames, with nothing changed."""

    def at_means(self, frames: Frames, means: Means) -> Frames:
        """What `logits` reads of this output of the front end, with every neuron and head cut."""

        def visit(sublayer: int, values: Values) -> Values:
            return values if sublayer == FRONT_END else means[sublayer].expand_as(values)

        return self.on(frames, visit)


@dataclass(frozen=True)
class _SomeQueries(Attention):
    queries: slice

    @classmethod
    def of(cls, every: Attention, queries: slice) -> "_SomeQueries":
        given = (every.blocks, every.block, every.heads, every.batch, every.qkv, every.q_streams)
        return cls(*given, queries=queries)

    def _runs(self) -> Iterator[tuple[ByHead, ByHead, ByHead, Scores | None]]:
        for q, k, v, bias in super()._runs():
            yield q[:, :, self.queries], k, v, None if bias is None else bias[:, :, self.queries]


def _spliced(whole: Tensor, window: slice, part: Tensor) -> Tensor:
    return torch.cat([whole[: window.start], part, whole[window.stop :]])


def only_in(window: slice, visit: Visit) -> Visit:
    """A visit that sees and changes no other frames."""
    return lambda sublayer, values: _spliced(values, window, visit(sublayer, values[window]))


class ModelPasses(Passes):
    """Of a whole speech model. A pass starts at its first change, from the stream kept there."""

    @torch.no_grad()
    def __init__(self, weights: MaskedWeights, frames: Frames, visit: Visit = unchanged) -> None:
        """`visit` sees the first pass."""
        self.blocks = weights.blocks
        self.batch = Packed.of([frames])
        self._weights = weights
        self._count = 2 * self.blocks.shape.blocks
        self._streams = [visit(FRONT_END, frames[:, None])[:, 0]]
        self._attentions: list[Attention] = []

        def keeping(block: int, read: Frames) -> Attention:
            self._attentions.append(self._attend(block, read))
            return self._attentions[-1]

        for sublayer in range(self._count):
            self._streams.append(self._sublayer(sublayer, self._streams[-1], visit, keeping))
        self.final = self.blocks.before(self._count, self._streams[-1])

    def _attend(self, block: int, read: Frames) -> Attention:
        return attention(self._weights, block, self.batch, read)

    def _sublayer(
        self,
        sublayer: int,
        stream: Frames,
        visit: Visit,
        attend: Callable[[int, Frames], Attention],
    ) -> Frames:
        block, is_mlp = divmod(sublayer, 2)
        read = self.blocks.before(sublayer, stream)
        if is_mlp:
            values = neurons(self._weights, block, read)[..., None]
        else:
            values = attend(block, read).mixed()
        return self._written(sublayer, stream, visit(sublayer, values))

    def _written(self, sublayer: int, stream: Frames, values: Values) -> Frames:
        block, is_mlp = divmod(sublayer, 2)
        output = self._weights.linear(block, "down" if is_mlp else "out", values.flatten(1))
        return self.blocks.after(sublayer, stream + output)

    def _from(
        self, first: int, stream: Frames, visit: Visit, attend: Callable[[int, Frames], Attention]
    ) -> Frames:
        for sublayer in range(first, self._count):
            stream = self._sublayer(sublayer, stream, visit, attend)
        return self.blocks.before(self._count, stream)

    def whole(self, visit: Visit, first: int = 0) -> Frames:
        return self._from(first, self._streams[first], visit, self._attend)

    def on(self, frames: Frames, visit: Visit) -> Frames:
        return self._from(0, frames, visit, self._attend)

    def within(self, window: slice, visit: Visit) -> Frames:
        """Only the window is computed. It attends to all frames, which stay as they were."""

        def attend(block: int, read: Frames) -> Attention:
            before = self._attentions[block]
            qkv = _spliced(before.qkv, window, self._attend(block, read).qkv)
            return _SomeQueries.of(replace(before, qkv=qkv), window)

        stream = visit(FRONT_END, self._streams[0][window, None])[:, 0]
        return _spliced(self.final, window, self._from(0, stream, visit, attend))

    def attention(self, block: int, head: int, queries: slice) -> Float[Tensor, "query key"]:
        return _SomeQueries.of(self._attentions[block], queries).weights()[head]

    def at_means(self, frames: Frames, means: Means) -> Frames:
        for sublayer in range(self._count):
            frames = self._written(sublayer, frames, means[sublayer][None])
        return self.blocks.before(self._count, frames)


@dataclass
class _VisitedWeights:
    """A circuit's linear layers, with a visit before each output matrix."""

    weights: MaskedWeights
    blocks: Blocks
    visit: Visit

    def bias(self, block: int, name: str) -> Tensor:
        return self.weights.bias(block, name)

    def linear(self, block: int, name: str, x: Tensor) -> Tensor:
        if name == "down":
            x = self.visit(2 * block + 1, x[..., None])[..., 0]
        return self.weights.linear(block, name, x)

    def by_head(self, block: int, heads: tuple[int, ...]) -> tuple[Layer, Layer]:
        project, write = self.weights.by_head(block, heads)

        def visit_and_write(mixed: Float[Tensor, "head frame dim"]) -> Tensor:
            every = mixed.new_zeros(self.blocks.shape.heads, *mixed.shape[1:])
            every[list(heads)] = mixed
            return write(self.visit(2 * block, every.transpose(0, 1)).transpose(0, 1)[list(heads)])

        return project, visit_and_write


class CircuitPasses(Passes):
    """Of a circuit. Only its live nodes are visited, and a head that is not live holds zeros."""

    @torch.no_grad()
    def __init__(self, network: Network, batch: Packed, visit: Visit = unchanged) -> None:
        """`visit` sees the first pass."""
        self.blocks = network.blocks
        self.batch = batch
        self._network = network
        self._fill = network.ablation.fill(batch)
        self.final = self.whole(visit)

    def whole(self, visit: Visit, first: int = 0) -> Frames:
        return self.on(self.batch.frames, visit)

    def on(self, frames: Frames, visit: Visit) -> Frames:
        network = self._network
        return gated_forward(
            _VisitedWeights(network.weights, self.blocks, visit),
            network.topology,
            network.gates.to(frames),
            replace(self.batch, frames=visit(FRONT_END, frames[:, None])[:, 0]),
            network.live_nodes,
            self._fill,
        )

    def within(self, window: slice, visit: Visit) -> Frames:
        return self.whole(only_in(window, visit))

    @cached_property
    def _uncut(self) -> Activations:
        return self._network.activations(self.batch)

    def attention(self, block: int, head: int, queries: slice) -> Float[Tensor, "query key"]:
        node = self._network.topology.head(block, head)
        return self._network.compact.attention(self._uncut, [node])[0, queries]
