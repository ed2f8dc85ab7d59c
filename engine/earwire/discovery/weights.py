"""The weight phase: one mask bit for each linear weight and bias, with every edge on."""

import math
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from earwire.circuit.forward import forward
from earwire.circuit.matrices import MaskedWeights, masked_matrix
from earwire.circuit.network import Network
from earwire.circuit.task import Clips, Outputs
from earwire.discovery import gates
from earwire.discovery.phase import Phase, Problem, capped
from earwire.discovery.recipe import Schedule
from earwire.discovery.whitening import Whitener
from earwire.models.blocks import Blocks, Slot


class _Linear(torch.autograd.Function):
    """One layer for circuit and complement at once: the first `split` frames meet the masked
    matrix, and the rest the dense matrix less the masked one. One product then gives the gradient
    of both, which goes straight into the phase's buffer."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sampled: "SampledWeights", slot: Slot) -> Tensor:
        weights, split = sampled.blocks.weights, sampled.split
        ctx.matrix = masked_matrix(slot, weights, sampled.mask)
        ctx.sampled, ctx.slot = sampled, slot
        ctx.save_for_backward(x)
        y = ctx.matrix(x)
        if split < len(x):
            y[split:].neg_().addmm_(x[split:], slot.matrix(weights).T).add_(slot.bias(weights))
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        sampled, slot, (x,) = ctx.sampled, ctx.slot, ctx.saved_tensors
        split, dx = sampled.split, ctx.matrix.back(dy)
        if split < len(x):
            dx[split:].neg_().addmm_(dy[split:], slot.matrix(sampled.blocks.weights))
            cap = sampled.schedule.complement_cap
            dy = torch.cat([dy[:split], -capped(dy[split:], dy[:split], cap)])
        sampled.add_gradient(slot, x, dy)
        return dx, None, None


class SampledWeights:
    """The blocks' layers under one step's mask. `gradient` is that of the masked weights."""

    def __init__(self, blocks: Blocks, schedule: Schedule, state: dict[str, Tensor]) -> None:
        self.blocks, self.schedule = blocks, schedule
        self.mask = torch.zeros_like(blocks.weights, dtype=torch.bool)
        self.gradient = torch.zeros_like(blocks.weights)
        self.whiten = Whitener(state)
        self.split = self.step = 0
        self.adding = False

    def linear(self, block: int, name: str, x: Tensor) -> Tensor:
        return _Linear.apply(x, self, self.blocks.shape.slots[block, name])

    def bias(self, block: int, name: str) -> Tensor:
        return MaskedWeights(self.blocks, self.mask).bias(block, name)

    def add_gradient(
        self, slot: Slot, x: Float[Tensor, "frame column"], dy: Float[Tensor, "frame row"]
    ) -> None:
        name, (inputs, outputs) = f"{slot.block}.{slot.name}", self.schedule.whiten
        x = self.whiten(f"{name}.inputs", x, self.split, inputs, self.step)
        dy = self.whiten(f"{name}.outputs", dy, self.split, outputs, self.step)
        slot.matrix(self.gradient).addmm_(dy.T, x, beta=int(self.adding))
        slot.bias(self.gradient).addmv_(dy.T, dy.new_ones(len(dy)), beta=int(self.adding))


class WeightPhase(Phase):
    name, title = "weights", "Learning weight masks"
    runs_to_the_end = True

    def __init__(self, problem: Problem, schedule: Schedule, blocks: Blocks) -> None:
        super().__init__(problem, schedule)
        self.blocks = blocks
        self.state["logits"] = logits = torch.full_like(blocks.weights, schedule.start)
        for slot in blocks.shape.slots.values() if schedule.magnitude else []:
            # Large weights start nearer to being on. 0.8 is a normal variable's mean size.
            size = slot.of(blocks.weights).abs()
            size = (size / size.square().mean().sqrt().clamp(min=1e-12)).clamp_(max=3)
            slot.of(logits).add_(size - 0.8, alpha=schedule.magnitude)
        self.start_moments(logits)
        self.sampled = SampledWeights(blocks, schedule, self.state)

    def sample(self, step: int) -> float:
        """Draw the step's mask, and return the sparsity step that went before."""
        logits, schedule = self.state["logits"], self.schedule
        shrink = 0.0 if schedule.density is None else gates.sparsity_step(logits, schedule.density)
        tensors = [logits, self.sampled.mask]
        gates.fused(
            gates.shrink_and_sample, tensors, self.key(step), schedule.noise_at(step), shrink
        )
        return shrink

    def backpropagate(self, step: int) -> dict[str, Any]:
        """Fill `sampled.gradient` from the fidelity and completeness terms."""
        point: dict[str, Any] = {}
        for number, part in enumerate(self.parts(step)):
            sampled, count = self.sampled, len(part.clips)
            sampled.step, sampled.split, sampled.adding = step, len(part.batch.frames), number > 0
            batch = part.batch if part.complement is None else part.batch + part.complement
            batch.frames.requires_grad_()  # or autograd would never call the layers
            pooled = forward(sampled, batch)
            loss = self.fidelity(pooled[:count], part, step, point)
            if part.complement is not None:
                loss = loss + self.completeness(pooled[count:], part, point)
            loss.backward()
        return point

    def step(self, step: int, updates: int, caution: float) -> dict[str, Any]:
        schedule, state, gradient = self.schedule, self.state, self.sampled.gradient
        shrink = self.sample(step)
        point = self.backpropagate(step)
        scale, eps = 1.0, 1e-8
        if schedule.density is not None:
            # Every step gets the same say, however large its loss.
            sample = gradient[:: 1 + 2 * (len(gradient) // 1_000_000)]
            scale, eps = 0.1 / max(sample.square().mean().sqrt().item(), 1e-30), 1e-12
        rate, (beta1, beta2) = caution * schedule.rate_at(step), schedule.betas
        unbias = math.sqrt(1 - beta2 ** (updates + 1))
        gates.fused(
            gates.adam_update,
            [state["logits"], state["mean"], state["square"], gradient, self.blocks.weights],
            self.key(step),
            schedule.noise_at(step),
            schedule.temperature,
            scale,
            schedule.sparsity_at(step) / len(gradient),
            1 - rate * schedule.decay,
            rate * unbias / (1 - beta1 ** (updates + 1)),
            beta1,
            beta2,
            eps * unbias,
        )
        by_block = state["logits"].view(self.blocks.shape.blocks, -1)
        layers = (by_block[:, :: 1 + 2 * (by_block.shape[1] // 40_000)] > 0).float().mean(1)
        sparsity = shrink or schedule.sparsity_at(step)
        rounded = [round(share, 4) for share in layers.tolist()]
        return point | {"density": layers.mean().item(), "sparsity": sparsity, "layers": rounded}

    def may_stop(self, step: int) -> bool:
        return self.schedule.density is not None

    def result(self, final: bool) -> dict[str, Tensor]:
        return {
            "mask": gates.harden(self.state["logits"], self.schedule.density if final else None)
        }

    def outputs(self, result: dict[str, Tensor], clips: Clips) -> Outputs:
        network = Network.whole(self.blocks).with_weights(result["mask"])
        return self.problem.head(self.problem.features.map(network, clips))
