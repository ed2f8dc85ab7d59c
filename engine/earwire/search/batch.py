"""One step's clips, in as many parts as memory needs, and the loss on them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from earwire.model.packed import Packed
from earwire.model.placing import indices, picked
from earwire.model.workers import one_at_a_time
from earwire.question.readouts import Pooled, Readout
from earwire.question.task import Regression
from earwire.search.curves import Point
from earwire.search.inputs import SearchInputs
from earwire.search.schedule import Schedule
from earwire.shapes import Float

T = TypeVar("T")
# A standardised step is small, and goes in one piece up to this many times the usual batch.
_WHOLE_STEP = 4


@dataclass(frozen=True)
class Part:
    """Those of a step's clips that go through the model together, by their `rows` in the step."""

    rows: list[int]
    batch: Packed
    # The complement meets only the step's first clips.
    complement_rows: list[int]
    complement: Packed | None


class Batch:
    """One step's clips and its loss. The gradient is the same however they are split in parts.

    `rng_for` gives the same generator for the same numbers.
    """

    def __init__(
        self,
        inputs: SearchInputs,
        schedule: Schedule,
        step: int,
        rng_for: Callable[..., np.random.Generator],
    ) -> None:
        self.inputs = inputs
        self.schedule = schedule
        self.step = step
        # Each part's share of the step's figures, by its first row.
        self._shares: dict[int, dict[str, Tensor]] = defaultdict(dict)
        # Every clip's pooled row, if a standardised step has to be split.
        self._all_pooled: Pooled | None = None

        train = inputs.train
        epoch, first = divmod(step * schedule.clips, len(train))
        order = np.concatenate([rng_for(1, n).permutation(len(train)) for n in (epoch, epoch + 1)])
        self.clips = [train[place] for place in order[first : first + schedule.clips]]
        complement = schedule.complement
        complement_clips = self.clips[: complement.clips] if step % complement.every == 0 else []
        rng = rng_for(2, step)
        self._complement_frames = [self._draw_frames(clip, rng) for clip in complement_clips]
        self._frames = [self._draw_frames(clip, rng) for clip in self.clips]
        self._shifts = self._draw_voice_shifts(rng) if schedule.departures.voice_shift else None

    def _draw_frames(self, clip: int, rng: np.random.Generator) -> np.ndarray:
        if self.schedule.frames is None:
            return np.arange(self.inputs.features.lengths[clip])
        return self.inputs.features.spread(clip, rng.random(self.schedule.frames))

    def _draw_voice_shifts(self, rng: np.random.Generator) -> Float[Tensor, "clip width"] | None:
        """For each clip, the difference between the mean frames of two clips that have one label,
        or neighbouring values. That is mostly a change of voice and room, and never of answer."""
        task = self.inputs.task
        targets = task.targets[self.clips].numpy()
        order = np.argsort(targets, kind="stable")
        pairs = np.stack([order[:-1], order[1:]], 1)
        if not isinstance(task, Regression):
            pairs = pairs[targets[pairs[:, 0]] == targets[pairs[:, 1]]]
        if not len(pairs):
            return None
        chosen = rng.permuted(rng.choice(pairs, len(self.clips)), axis=1)
        means = torch.stack([self.inputs.features[clip].mean(0) for clip in self.clips])
        ends = picked(means, chosen.ravel().tolist())
        return self.schedule.departures.voice_shift * (ends[::2] - ends[1::2])

    @property
    def point(self) -> Point:
        """The step's figures for the curve. They are added up in one order, however they came."""
        point: Point = {"loss": 0.0, "skill": 0.0}
        for row in sorted(self._shares):
            for name, share in self._shares[row].items():
                point[name] = point.get(name, 0.0) + share
        return point

    def clips_in(self, rows: list[int]) -> list[int]:
        return [self.clips[row] for row in rows]

    def _packed(self, rows: list[int], frames: list[np.ndarray]) -> Packed:
        if self.schedule.frames is None:
            return self.inputs.features.batch(self.clips_in(rows))
        return self.inputs.features.drawn(self.clips_in(rows), [frames[row] for row in rows])

    def _part(self, rows: list[int]) -> Part:
        batch = self._packed(rows, self._frames)
        if self._shifts is not None:
            shifts = picked(self._shifts, rows)[batch.owners]
            batch = replace(batch, frames=batch.frames + shifts)
        shared = [row for row in rows if row < len(self._complement_frames)]
        complement = self._packed(shared, self._complement_frames) if shared else None
        return Part(rows, batch, shared, complement)

    def _parts(self) -> Iterator[Part]:
        features = self.inputs.features
        budget = features.budget
        if self.schedule.departures.standardises_scores:
            budget *= _WHOLE_STEP
        return map(self._part, features.frame_limit.groups(list(map(len, self._frames)), budget))

    def each(self, work: Callable[[Part], T]) -> list[T]:
        """What `work` gives for each part. They may go side by side, so no score may be tied."""
        assert not self.schedule.departures.standardises_scores
        features = self.inputs.features
        lengths = list(map(len, self._frames))
        # At the end of an epoch a pair can come twice. Workers would race to remember its
        # counterfactual, whose last digits depend on its batch: a seed would not fix the result.
        has_repeats = len(set(self.clips)) < len(self.clips)
        with one_at_a_time() if has_repeats else nullcontext():
            results = features.frame_limit.each(
                lambda rows: work(self._part(rows)), lengths, features.budget, features.device
            )
            return list(results)

    def parts(self, pool: Callable[[Part], Pooled] | None = None) -> Iterator[Part]:
        """Standardised scores tie the clips together, so if those are split, all are first put
        through `pool` with no gradient."""
        for part in self._parts():
            is_split = len(part.rows) < len(self.clips)
            are_tied = self.schedule.departures.standardises_scores
            if pool and are_tied and is_split and self._all_pooled is None:
                self._all_pooled = self._pool_all(pool)
            yield part

    @torch.no_grad()
    def _pool_all(self, pool: Callable[[Part], Pooled]) -> Pooled:
        by_row: dict[int, Tensor] = {}
        for part in self._parts():
            by_row.update(zip(part.rows, pool(part), strict=True))
        return torch.stack([by_row[row] for row in sorted(by_row)])

    def fidelity(self, pooled: Pooled, part: Part, readout: Readout) -> Tensor:
        """A term whose gradient is the part's share of the fidelity term's."""
        clips = self.clips_in(part.rows)
        if self._all_pooled is not None:
            pooled = self._all_pooled.index_copy(0, indices(part.rows, pooled.device), pooled)
            clips = self.clips
        easing = self.schedule.easing_at(self.step)
        loss, skill = self.inputs.objective.loss(readout, pooled, clips, easing)
        share = len(part.rows) / len(self.clips)
        self._shares[part.rows[0]] |= {"loss": share * loss.detach(), "skill": share * skill}
        return loss * len(clips) / len(self.clips)

    def completeness(self, pooled: Pooled, part: Part) -> Tensor:
        """The part's share of lambda_c times the completeness term."""
        clips = self.clips_in(part.complement_rows)
        loss = self.inputs.objective.complement_loss(self.inputs.readout, pooled, clips)
        loss = loss * len(clips) / len(self._complement_frames)
        self._shares[part.rows[0]]["completeness"] = loss.detach()
        return self.schedule.complement.weight * loss
