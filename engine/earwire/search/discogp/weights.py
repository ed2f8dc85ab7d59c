"""The weight phase: one mask bit for each linear weight and bias, with every edge on."""

import math

import torch
from torch import Tensor

from earwire.model.blocks import Blocks
from earwire.model.packed import Frames, Packed
from earwire.model.passes.forward import forward
from earwire.model.passes.gated import gated_forward
from earwire.question.network import Network
from earwire.question.readouts import Pooled
from earwire.search import gates
from earwire.search.batch import Batch, Part
from earwire.search.curves import Point
from earwire.search.discogp.candidates import Candidates
from earwire.search.discogp.pruned_start import pruned_logits
from earwire.search.discogp.sampled import SampledWeights
from earwire.search.discogp.trimmed import Trimmed
from earwire.search.inputs import SearchInputs
from earwire.search.phase import Phase, Tensors
from earwire.search.schedule import Schedule
from earwire.shapes import Bool, Float, Int

# A standard normal variable's mean size.
_MEAN_SIZE = 0.8
# In a refit, the weights that were kept before have this added to their first logits.
_HEAD_START = 3.0
# A pruned start weighs each layer's inputs on about so many frames.
_WEIGHED_FRAMES = 1500


class WeightPhase(Phase):
    name = "weights"
    title = "Learning weight masks"

    def __init__(
        self,
        inputs: SearchInputs,
        schedule: Schedule,
        blocks: Blocks,
        nodes: Bool[Tensor, " source"] | None = None,
    ) -> None:
        super().__init__(inputs, schedule)
        self.blocks = blocks
        self.layers = Trimmed(blocks, nodes)
        self.candidates = Candidates(self.layers, schedule.departures.candidate_share)
        self.sampled = SampledWeights(self.candidates, schedule, self.state)
        # Of the candidates.
        self.target_share = min(1, schedule.density / self.candidates.share)
        self.state["logits"] = self._first_logits()
        self.start_moments(self.state["logits"])
        # The curve's densities are counted on every so many logits.
        self._stride = gates.odd_stride(len(self.candidates.values), 500_000)
        self._counted_blocks = self._blocks_of_counted_logits()

    def _first_logits(self) -> Float[Tensor, " candidate"]:
        candidates = self.candidates
        if self.schedule.departures.starts_pruned:
            features = self.inputs.features
            clips = features.sample(self.inputs.train, _WEIGHED_FRAMES, least=1)
            of_all = pruned_logits(self.blocks, features.batch(clips))
            return candidates.chosen_of(self.layers.of(of_all))
        logits = torch.full_like(candidates.values, self.schedule.sampling.first_logit)
        if self.schedule.departures.favours_large_weights:
            for slot in self.layers.slots.values():
                typical = slot.of(self.layers.weights).square().mean().sqrt().clamp(min=1e-12)
                size = (candidates.of(slot, candidates.values).abs() / typical).clamp_(max=3)
                candidates.of(slot, logits).add_(size - _MEAN_SIZE)
        return logits

    def _blocks_of_counted_logits(self) -> Int[Tensor, " counted"]:
        values = self.candidates.values
        slots = list(self.layers.slots.values())
        ends = torch.tensor([len(self.candidates.of(slot, values)) for slot in slots]).cumsum(0)
        in_slot = torch.bucketize(torch.arange(0, len(values), self._stride), ends, right=True)
        return torch.tensor([slot.block for slot in slots])[in_slot].to(values.device)

    def _density_by_block(self) -> Float[Tensor, " block"]:
        shape = self.blocks.shape
        is_on = (self.state["logits"][:: self._stride] > 0).float()
        counts = is_on.new_zeros(shape.blocks).index_add_(0, self._counted_blocks, is_on)
        return counts * (self._stride * shape.blocks / shape.size)

    def sample(self, step: int) -> float | Tensor:
        """Draw the step's mask, and return the sparsity step that went before."""
        logits = self.state["logits"]
        shrink = gates.sparsity_step(logits, self.target_share) if self.schedule.has_target else 0.0
        draw = gates.Draw(noise=self.schedule.noise_at(step), shrink=shrink)
        gates.fused(
            gates.shrink_and_sample, [logits, self.sampled.mask], self.noise_key(step), draw
        )
        self.sampled.sparse.clear()
        return shrink

    def frames(self, batch: Packed) -> Frames:
        return forward(self.sampled, batch)

    def _pooled(self, part: Part, complement: Packed | None = None) -> Pooled:
        """The circuit's rows, and then the complement's."""
        self.sampled.complement_start = None if complement is None else len(part.batch.frames)
        batch = part.batch if complement is None else Packed.joined([part.batch, complement])
        batch.frames.requires_grad_()  # or autograd would never call the layers
        return self.pool(self.frames, batch)

    def backpropagate(self, batch: Batch) -> None:
        """Fill `sampled.gradient` from the fidelity and completeness terms."""
        self.sampled.step = batch.step
        for number, part in enumerate(batch.parts(self._pooled)):
            self.sampled.accumulates = number > 0
            pooled = self._pooled(part, part.complement)
            loss = batch.fidelity(pooled[: len(part.rows)], part, self.inputs.readout)
            if part.complement is not None:
                loss = loss + batch.completeness(pooled[len(part.rows) :], part)
            loss.backward()

    def _update_logits(self, step: int, updates: int, rate: float) -> None:
        schedule = self.schedule
        gradient = self.sampled.gradient
        scale: float | Tensor = 1.0
        eps = 1e-8
        if schedule.departures.evens_gradients:
            # Every step gets the same say, however large its loss.
            scale = 0.1 / gates.sample_of(gradient).square().mean().sqrt().clamp(min=1e-30)
            eps = 1e-12
        beta1, beta2 = schedule.adam.betas
        unbias = math.sqrt(1 - beta2 ** (updates + 1))
        update = gates.Update(
            noise=schedule.noise_at(step),
            temperature=schedule.sampling.temperature,
            scale=scale,
            penalty=schedule.penalty_at(step) / len(gradient),
            decay=1 - rate * schedule.adam.weight_decay,
            rate=rate * unbias / (1 - beta1 ** (updates + 1)),
            beta1=beta1,
            beta2=beta2,
            eps=eps * unbias,
        )
        state = self.state
        tensors = [
            state["logits"],
            state["mean"],
            state["square"],
            gradient,
            self.candidates.values,
        ]
        gates.fused(gates.adam_update, tensors, self.noise_key(step), update)

    def step(self, step: int, updates: int, rate_scale: float) -> Point:
        schedule = self.schedule
        shrink = self.sample(step)
        _, point = self.with_batch(step, self.backpropagate)
        self._update_logits(step, updates, rate_scale * schedule.rate_at(step))
        layers = self._density_by_block()
        sparsity = shrink if schedule.has_target else schedule.penalty_at(step)
        return point | {"density": layers.mean(), "sparsity": sparsity, "layers": layers}

    def may_stop(self, step: int) -> bool:
        return self.schedule.has_target

    def result(self, final: bool) -> Tensors:
        mask = gates.harden(self.state["logits"], self.target_share if final else 1.0)
        return {"mask": self.candidates.among_all(mask)}

    def network_under(self, result: Tensors) -> Network:
        return Network.whole(self.blocks).with_weights(result["mask"])


class RefitPhase(WeightPhase):
    """The weight masks again, under the final edges, so that all of them lie in live nodes."""

    name = "refit"
    title = "Refitting the weight masks"

    def __init__(self, inputs: SearchInputs, schedule: Schedule, network: Network) -> None:
        super().__init__(inputs, schedule, network.blocks, network.live_nodes)
        self.network = network
        self._gates = network.gates.to(network.blocks.weights)
        assert network.weights.mask is not None
        if not schedule.departures.starts_pruned:
            was_kept = self.candidates.chosen_of(self.layers.of(network.weights.mask))
            self.state["logits"] += _HEAD_START * was_kept

    def frames(self, batch: Packed) -> Frames:
        nodes = self.network.live_nodes
        return gated_forward(
            self.sampled, self.network.topology, self._gates, batch, nodes, lazy=True
        )

    def network_under(self, result: Tensors) -> Network:
        return self.network.with_weights(result["mask"])
