"""The blocks under hard masks: a circuit, its complement, or the whole model."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from earwire.model.blocks import Blocks
from earwire.model.packed import Frames, Packed
from earwire.model.passes.compact import Activations, Compact, Pruned
from earwire.model.passes.forward import forward
from earwire.model.passes.gated import gated_forward, patched_forward
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.recording import Recording
from earwire.model.passes.stack import SPARSE_BELOW
from earwire.model.topology import Topology
from earwire.model.wiring import Wiring
from earwire.question.ablations import Ablation
from earwire.question.ablations.zero import Zero
from earwire.question.patched import Patched
from earwire.shapes import Bool, Float


@dataclass(frozen=True)
class Network:
    """`edges` of None means that no edge mask was learned: all are on, and stay on when flipped."""

    weights: MaskedWeights
    topology: Topology
    edges: Bool[Tensor, "reader source"] | None = None
    # What the edges that are off carry.
    ablation: Ablation = field(default_factory=Zero)

    @classmethod
    def whole(cls, blocks: Blocks, topology: Topology | None = None) -> "Network":
        """With no mask. Its `topology` has no window, unless one is given."""
        topology = topology or Topology(blocks.shape.blocks, blocks.shape.heads)
        return cls(MaskedWeights(blocks), topology)

    @property
    def blocks(self) -> Blocks:
        return self.weights.blocks

    @property
    def is_masked(self) -> bool:
        return self.edges is not None or self.weights.mask is not None

    @property
    def gates(self) -> Bool[Tensor, "reader source"]:
        return self.topology.edges if self.edges is None else self.edges

    @cached_property
    def live_nodes(self) -> Bool[Tensor, " source"]:
        return self.topology.live_nodes(self.gates)

    @cached_property
    def compact(self) -> Compact:
        return Compact.of(self.weights, Wiring(self.topology, self.gates))

    @cached_property
    def _compact_is_faster(self) -> bool:
        few = int(torch.count_nonzero(self.gates)) < SPARSE_BELOW * self.topology.total
        return few and self.blocks.weights.is_cpu

    def __call__(self, batch: Packed) -> Frames:
        """What `logits` reads. Nodes with no path to it are not computed."""
        if self.edges is None:
            return forward(self.weights, batch)
        if isinstance(self.ablation, Zero) and self._compact_is_faster:
            return self.compact(batch)
        return self.gated(self.gates.to(batch.frames), batch, self.live_nodes)

    def _recording(self, batch: Packed) -> Recording | None:
        """If that is what its cut edges carry."""
        if isinstance(self.ablation, Patched) and self.ablation.weights is self.weights:
            return self.ablation.recording(batch)
        return None

    def pruned(self, batch: Packed) -> Pruned | None:
        """What the edges that are off carry, for the `compact` form."""
        recording = self._recording(batch)
        if recording is None:
            return self.compact.carrying(self.ablation.fill(batch))
        live = recording.outputs(self.weights, self.compact.wiring.nodes)
        return Pruned(live.to(batch.frames), recording.added.to(batch.frames))

    def activations(self, batch: Packed) -> Activations:
        """Of its live nodes, from which a cut can go on."""
        return self.compact.run(batch, pruned=self.pruned(batch))

    def gated(
        self, gates: Tensor, batch: Packed, nodes: Tensor | None = None, lazy: bool = False
    ) -> Frames:
        """The same weights and kind of cut, under gates that may be learning."""
        if recording := self._recording(batch):
            return patched_forward(
                self.weights, self.topology, gates, batch, recording, nodes, lazy
            )
        fill = self.ablation.fill(batch)
        return gated_forward(self.weights, self.topology, gates, batch, nodes, fill, lazy=lazy)

    def patched(self) -> "Network":
        """With its cut edges carrying the counterfactual."""
        return self.under(Patched(self.weights))

    def under(self, ablation: Ablation) -> "Network":
        return replace(self, ablation=ablation)

    def sources(self, batch: Packed) -> Float[Tensor, "source frame width"]:
        """Every node's output, live or not."""
        outputs: dict[int, Tensor] = {}
        gated_forward(
            self.weights, self.topology, self.gates.to(batch.frames), batch, outputs=outputs
        )
        return torch.stack(list(outputs.values()))

    def with_edges(self, edges: Bool[Tensor, "reader source"] | None) -> "Network":
        return replace(self, edges=edges)

    def with_weights(self, mask: Bool[Tensor, " weight"] | None) -> "Network":
        return replace(self, weights=MaskedWeights(self.blocks, mask))

    def flip_weights(self) -> "Network":
        return self if self.weights.mask is None else self.with_weights(~self.weights.mask)

    def flip_edges(self) -> "Network":
        return self if self.edges is None else self.with_edges(self.topology.edges & ~self.edges)

    def complement(self) -> "Network":
        return self.flip_weights().flip_edges()

    def weight_mask(self) -> Bool[Tensor, " weight"]:
        if self.weights.mask is None:
            return torch.ones(self.blocks.shape.size, dtype=torch.bool)
        return self.weights.mask.cpu()
