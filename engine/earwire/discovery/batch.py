"""One step's clips, in as many parts as memory needs, and the loss on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earwire.circuit.packed import Packed
from earwire.circuit.task import Head
from earwire.discovery.problem import Problem
from earwire.discovery.recipe import Schedule
from earwire.shapes import Float

# A step of earwire's recipe is small, and goes in one piece up to this many times the usual batch.
_WHOLE_STEP = 4


@dataclass(frozen=True)
class Part:
    """Those of a step's clips that go through the model together, by their places in the step."""

    rows: list[int]
    batch: Packed
    # The same for the complement, which meets only the step's first clips.
    flipped: list[int]
    complement: Packed | None


class Batch:
    """One step's clips and its loss. The gradient is the same however they are split in parts."""

    def __init__(
        self,
        problem: Problem,
        schedule: Schedule,
        step: int,
        rngs: Callable[..., np.random.Generator],
    ) -> None:
        self.problem, self.schedule, self.step = problem, schedule, step
        features, train = problem.features, problem.train
        epoch, offset = divmod(step * schedule.clips, len(train))
        order = np.concatenate([rngs(1, epoch + e).permutation(len(train)) for e in (0, 1)])
        self.clips = [train[place] for place in order[offset : offset + schedule.clips]]
        due = schedule.completeness and step % schedule.complement_every == 0
        rng = rngs(2, step)

        def drawn(index: int) -> Packed:
            if schedule.frames is None:
                return Packed.of([features[index]])
            return features.spread(index, rng.random(schedule.frames))

        self._flipped = [
            drawn(index) for index in self.clips[: schedule.complement_clips * bool(due)]
        ]
        self._own = [drawn(index) for index in self.clips]
        self.point: dict[str, Any] = {"loss": 0.0, "skill": 0.0}
        self._known: Tensor | None = None

    def _parts(self) -> Iterator[Part]:
        features = self.problem.features
        budget = features.budget * (1 if self.schedule.density is None else _WHOLE_STEP)
        for rows in features.room.groups([len(clip.frames) for clip in self._own], budget):
            flipped = [row for row in rows if row < len(self._flipped)]
            batch, complement = (
                Packed.joined([clips[row] for row in which]).to(features.device) if which else None
                for clips, which in ((self._own, rows), (self._flipped, flipped))
            )
            assert batch is not None
            yield Part(rows, batch, flipped, complement)

    def parts(self, pooled: Callable[[Part], Tensor]) -> Iterator[Part]:
        """A steadied loss ties the clips together: if they are split, all are `pooled` first."""
        for part in self._parts():
            whole = len(part.rows) == len(self.clips)
            if self.schedule.density is not None and not whole and self._known is None:
                self._known = part.batch.frames.new_empty(
                    len(self.clips), part.batch.frames.shape[1]
                )
                with torch.no_grad():
                    for each in self._parts():
                        self._known[each.rows] = pooled(each)
            yield part

    def fidelity(
        self, pooled: Float[Tensor, "clip width"], part: Part, head: Head | None = None
    ) -> Tensor:
        """A term whose gradient is the part's share of the fidelity term's."""
        task, schedule = self.problem.task, self.schedule
        clips, share = [self.clips[row] for row in part.rows], len(part.rows) / len(self.clips)
        if self._known is not None:
            rows = torch.tensor(part.rows, device=pooled.device)
            pooled, clips = self._known.index_copy(0, rows, pooled), self.clips
        judged = outputs = (head or self.problem.head)(pooled)
        if schedule.density is not None:
            judged = task.steadied(outputs.detach(), clips, 1.0, schedule.spread)
            outputs = task.steadied(
                outputs, clips, schedule.centring_at(self.step), schedule.spread
            )
        loss = task.fidelity(outputs, clips, schedule.smoothing)
        self.point["loss"] += share * loss.item()
        self.point["skill"] += share * task.skill(judged.detach(), clips)
        return loss * len(clips) / len(self.clips)

    def completeness(self, pooled: Float[Tensor, "clip width"], part: Part) -> Tensor:
        clips = [self.clips[row] for row in part.flipped]
        loss = self.problem.task.completeness(self.problem.head(pooled), clips)
        loss = loss * len(clips) / len(self._flipped)
        self.point["completeness"] = self.point.get("completeness", 0) + loss.item()
        return self.schedule.completeness * loss
