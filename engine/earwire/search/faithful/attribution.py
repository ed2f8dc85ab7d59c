"""EAP-IG (Hanna et al. 2024): a score for every edge, from a few passes and no learning."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from earwire.model.packed import Packed
from earwire.model.passes.gated import probed_forward
from earwire.model.passes.recording import Recording
from earwire.model.topology import Topology
from earwire.question.divergence import Margin
from earwire.question.network import Network
from earwire.question.objective import Easing, Objective
from earwire.question.readouts import Readout
from earwire.question.task import Clips
from earwire.search.batch import Batch, Part
from earwire.search.curves import Point
from earwire.search.gates import count_within
from earwire.search.inputs import SearchInputs
from earwire.search.phase import Phase, Tensors
from earwire.search.schedule import Schedule
from earwire.shapes import Bool, Float

# Inputs between the two sides: for the margin, as published, and for the KL.
POINTS = 5
_KL_POINTS = 2
Scores = Float[Tensor, "reader source"]


def eap_ig(
    network: Network,
    readout: Readout,
    batch: Packed,
    clips: Clips,
    losses: Sequence[tuple[Objective, int]],
) -> Float[Tensor, "loss reader source"]:
    """How much each loss would rise if an edge carried the counterfactual, as a mean over clips.

    It is the source's change times the reader's gradient, which is averaged over inputs from the
    counterfactual toward the clip. `losses` has each objective, and its number of such inputs.
    """
    weights = network.weights
    topology = network.topology
    other = batch.swapped()
    every_node = range(len(topology.sources))
    changes = Recording.of(weights, other).outputs(weights, every_node)
    changes -= Recording.of(weights, batch).outputs(weights, every_node)
    scores = batch.frames.new_zeros(len(losses), *topology.edges.shape)
    for total, (objective, points) in zip(scores, losses, strict=True):
        for point in range(points):
            between = replace(batch, frames=other.frames.lerp(batch.frames, point / points))
            gates = batch.frames.new_zeros(topology.edges.shape, requires_grad=True)
            frames = probed_forward(weights, topology, gates, between, changes)
            pooled = objective.pool(readout, frames, batch)
            loss, _ = objective.loss(readout, pooled, clips, Easing())
            total += torch.autograd.grad(loss, gates)[0] / points
    return scores


def best_edges(topology: Topology, scores: Scores, count: int) -> Bool[Tensor, "reader source"]:
    """The edges with the largest absolute scores, whether or not they join up."""
    sizes = scores.abs().masked_fill(~topology.edges, -1).flatten()
    edges = torch.zeros(len(sizes), dtype=torch.bool)
    edges[sizes.argsort(descending=True, stable=True)[:count]] = True
    return edges.view(topology.edges.shape) & topology.edges


def circuit_of(topology: Topology, scores: Scores, density: float) -> Bool[Tensor, "reader source"]:
    """A circuit of at most this share of the edges."""
    return topology.connected(best_edges(topology, scores, count_within(density, topology.total)))


class AttributionPhase(Phase):
    """Scores edges by the margin and, for pruning to choose among, `also_by_kl`."""

    name = "attribution"
    title = "Scoring edges by EAP-IG"

    def __init__(
        self, inputs: SearchInputs, schedule: Schedule, network: Network, also_by_kl: bool
    ) -> None:
        super().__init__(inputs, schedule)
        self.network = network
        self.losses: list[tuple[Objective, int]] = [(Margin(inputs.task), POINTS)]
        if also_by_kl:
            self.losses.append((inputs.objective, _KL_POINTS))
        size = (len(self.losses), *network.topology.edges.shape)
        self.state["scores"] = network.blocks.norms.new_zeros(size)

    def _scores(self, batch: Batch) -> Float[Tensor, "loss reader source"]:
        def share_of(part: Part) -> Tensor:
            clips = batch.clips_in(part.rows)
            scores = eap_ig(self.network, self.inputs.readout, part.batch, clips, self.losses)
            return scores * len(clips) / len(batch.clips)

        return sum(batch.each(share_of), torch.zeros_like(self.state["scores"]))

    def step(self, step: int, updates: int, rate_scale: float) -> Point:
        scores, _ = self.with_batch(step, self._scores)
        self.state["scores"] = self.state["scores"] + scores / self.schedule.steps
        return {"skill": 0.0, "total": scores.sum()}

    def result(self, final: bool) -> Tensors:
        return {"scores": self.state["scores"].cpu().clone()}
