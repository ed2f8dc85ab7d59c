"""What the phases of a discovery share: the problem, its batches and its loss."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earwire.circuit.features import Features
from earwire.circuit.packed import Packed
from earwire.circuit.task import Clips, Head, Outputs, Task
from earwire.discovery.recipe import Schedule

# Validation during a search uses at most about this many frames.
_VALIDATION_FRAMES = 8000


@dataclass(frozen=True)
class Problem:
    """All that a search may see, which excludes the test split."""

    features: Features
    task: Task
    head: Head
    train: list[int]
    validation: list[int]
    seed: int

    @cached_property
    def checked(self) -> list[int]:
        return self.features.sample(self.validation, _VALIDATION_FRAMES)


@dataclass(frozen=True)
class Part:
    """Clips that go through the model together, and their share of the step's loss."""

    clips: list[int]
    batch: Packed
    complement: Packed | None
    share: float


class Phase(ABC):
    """Something learned step by step. All randomness follows from the seed and the step, so
    `state` is all that a checkpoint needs."""

    name: str
    title: str
    # Whether the phase always takes all its steps, and keeps its last result unless that fell back.
    runs_to_the_end = False

    def __init__(self, problem: Problem, schedule: Schedule) -> None:
        self.problem, self.schedule = problem, schedule
        self.state: dict[str, Tensor] = {}

    @abstractmethod
    def step(self, step: int, updates: int, caution: float) -> dict[str, Any]:
        """Take one step and return its point on the curve, with at least `loss` and `skill`.

        `updates` counts the steps since Adam's moments were cleared; `caution` scales the rate.
        """

    @abstractmethod
    def result(self, final: bool) -> dict[str, Tensor]:
        """What has been learned so far. If `final`, within the target density whatever it costs."""

    @abstractmethod
    def outputs(self, result: dict[str, Tensor], clips: Clips) -> Outputs:
        """The head's outputs on whole clips."""

    def may_stop(self, step: int) -> bool:
        """Whether what was learned after this many steps may be kept in place of the last."""
        return False

    def rng(self, *numbers: int) -> np.random.Generator:
        return np.random.default_rng([self.problem.seed, zlib.crc32(self.name.encode()), *numbers])

    def key(self, step: int) -> int:
        return int(self.rng(0, step).integers(2**32))

    def parts(self, step: int) -> Iterator[Part]:
        """The step's clips: one part if they are thinned, else as many as memory needs."""
        schedule, features, train = self.schedule, self.problem.features, self.problem.train
        first = step * schedule.clips
        epoch, offset = divmod(first, len(train))
        order = np.concatenate([self.rng(1, epoch + e).permutation(len(train)) for e in (0, 1)])
        clips = [train[place] for place in order[offset : offset + schedule.clips]]
        groups = [clips]
        if schedule.frames is None:
            groups = [[clips[place] for place in places] for places in features.batches(clips)]
        rng = self.rng(2, step)
        for group in groups:
            complement = None
            if schedule.completeness and step % schedule.complement_every == 0:
                few = group[: schedule.complement_clips]
                complement = features.thinned(few, schedule.frames, rng)
            batch = features.thinned(group, schedule.frames, rng)
            yield Part(group, batch, complement, len(group) / len(clips))

    def fidelity(self, pooled: Tensor, part: Part, step: int, point: dict[str, Any]) -> Tensor:
        """The part's share of the fidelity term, which is also added to the curve's point."""
        task, schedule = self.problem.task, self.schedule
        judged = outputs = self.problem.head(pooled)
        if schedule.density is not None:
            judged = task.steadied(outputs.detach(), part.clips, 1.0, schedule.spread)
            outputs = task.steadied(
                outputs, part.clips, schedule.centring_at(step), schedule.spread
            )
        loss = part.share * task.fidelity(outputs, part.clips, schedule.smoothing)
        point["loss"] = point.get("loss", 0) + loss.item()
        point["skill"] = point.get("skill", 0) + part.share * task.skill(
            judged.detach(), part.clips
        )
        return loss

    def completeness(self, pooled: Tensor, part: Part, point: dict[str, Any]) -> Tensor:
        loss = part.share * self.problem.task.completeness(self.problem.head(pooled))
        point["completeness"] = point.get("completeness", 0) + loss.item()
        return self.schedule.completeness * loss

    def start_moments(self, like: Tensor) -> None:
        self.state["mean"], self.state["square"] = torch.zeros_like(like), torch.zeros_like(like)

    def adam(self, gradient: Tensor, updates: int) -> tuple[Tensor, Tensor]:
        """Update Adam's moments, and return them without their bias."""
        beta1, beta2 = self.schedule.betas
        mean = self.state["mean"].lerp_(gradient, 1 - beta1)
        square = self.state["square"].lerp_(gradient.square(), 1 - beta2)
        return mean / (1 - beta1 ** (updates + 1)), square / (1 - beta2 ** (updates + 1))


def capped(gradient: Tensor, beside: Tensor, cap: float | None) -> Tensor:
    """The complement's gradient, no larger than `cap` times the circuit's.

    The complement is nearly the dense model, whose gradients are far larger than a sparse one's.
    """
    if cap is None:
        return gradient
    return gradient * (cap * beside.norm() / gradient.norm().clamp(min=1e-30)).clamp(max=1)
