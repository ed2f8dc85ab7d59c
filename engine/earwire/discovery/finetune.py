"""The `finetuned` baseline: the top blocks' linear layers and the head are trained, unmasked."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.circuit.forward import readout, run_blocks
from earwire.circuit.packed import Packed
from earwire.circuit.task import Clips, Head, Outputs
from earwire.discovery.batch import Batch
from earwire.discovery.phase import Phase
from earwire.discovery.problem import Problem
from earwire.discovery.recipe import Schedule
from earwire.models.blocks import Blocks
from earwire.shapes import Float

TUNED_BLOCKS = 2
_STEP_FRAMES = 800


def first_tuned(blocks: Blocks) -> int:
    return max(0, blocks.shape.blocks - TUNED_BLOCKS)


def with_top(blocks: Blocks, top: Float[Tensor, " weight"]) -> Blocks:
    """The blocks with their last weights replaced."""
    return replace(blocks, weights=torch.cat([blocks.weights[: -len(top)], top.to(blocks.device)]))


def tuning_schedule(steps: int, train_clips: int, typical_frames: int) -> Schedule:
    clips = min(train_clips, 32, max(4, _STEP_FRAMES // typical_frames))
    return Schedule(steps, clips, None, 0.0, 2e-4, 0.0, 0, warm_up=10, cool_down=0.7)


class _Layers:
    """The tuned layers as views of one vector, which ends with the head."""

    def __init__(self, blocks: Blocks, values: Tensor, outputs: int) -> None:
        self.blocks = blocks
        slots = [s for s in blocks.shape.slots.values() if s.block >= first_tuned(blocks)]
        self._places = {(slot.block, slot.name): 2 * place for place, slot in enumerate(slots)}
        sizes = [(s.rows, s.columns) for s in slots] + [(outputs, blocks.shape.width)]
        parts = values.split([n for rows, columns in sizes for n in (rows * columns, rows)])
        self._parts = [
            part if place % 2 else part.view(sizes[place // 2]) for place, part in enumerate(parts)
        ]
        self.head = Head(*self._parts[-2:])

    def linear(self, block: int, name: str, x: Tensor) -> Tensor:
        return F.linear(x, self._parts[self._places[block, name]], self.bias(block, name))

    def bias(self, block: int, name: str) -> Tensor:
        return self._parts[self._places[block, name] + 1]

    def pooled(self, batch: Packed) -> Float[Tensor, "clip width"]:
        tuned = range(first_tuned(self.blocks), self.blocks.shape.blocks)
        return readout(self.blocks, batch, run_blocks(self, batch, tuned))

    def __call__(self, batch: Packed) -> Outputs:
        return self.head(self.pooled(batch))


class TuningPhase(Phase):
    """The problem's features are the stream that enters the first tuned block."""

    name, title = "tuning", "Fine-tuning the top blocks"

    def __init__(self, problem: Problem, schedule: Schedule, blocks: Blocks) -> None:
        super().__init__(problem, schedule)
        self.blocks = blocks
        top = blocks.weights[blocks.shape.slots[first_tuned(blocks), "qkv"].start :]
        head = torch.cat([problem.head.weight.flatten(), problem.head.bias]).to(top)
        self.state["values"] = torch.cat([top, head])
        self.start_moments(self.state["values"])

    def _layers(self, values: Tensor) -> _Layers:
        return _Layers(self.blocks, values.to(self.blocks.device), self.problem.task.outputs)

    def _gradient(self, batch: Batch) -> Tensor:
        values = self.state["values"].detach().requires_grad_()
        for part in batch.parts(lambda part: self._layers(values).pooled(part.batch)):
            layers = self._layers(values)
            batch.fidelity(layers.pooled(part.batch), part, layers.head).backward()
        assert values.grad is not None
        return values.grad

    def step(self, step: int, updates: int, caution: float) -> dict[str, Any]:
        gradient, point = self.with_batch(step, self._gradient)
        mean, square = self.adam(gradient / gradient.norm().clamp(min=1), updates)
        rate = caution * self.schedule.rate_at(step)
        self.state["values"].addcdiv_(mean, square.sqrt_().add_(1e-8), value=-rate)
        return point

    def may_stop(self, step: int) -> bool:
        return step >= self.schedule.steps / 2

    def result(self, final: bool) -> dict[str, Tensor]:
        return {"values": self.state["values"].clone()}

    def outputs(self, result: dict[str, Tensor], clips: Clips) -> Outputs:
        return self.problem.features.map(self._layers(result["values"]), clips)

    def unpack(self, result: dict[str, Tensor]) -> tuple[Float[Tensor, " weight"], Head]:
        head = self._layers(result["values"]).head
        top = result["values"][: -head.weight.numel() - len(head.bias)]
        return top, Head(head.weight.cpu(), head.bias.cpu())
