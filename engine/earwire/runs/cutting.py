"""A user's own cuts, tried on clips a few at a time so that a first figure comes at once."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from earwire.circuit.compact import LiveFill
from earwire.circuit.features import Features
from earwire.circuit.packed import Packed
from earwire.circuit.task import Classification
from earwire.data import Clip, require_unchanged
from earwire.data.prompts import answers_of
from earwire.errors import EarwireError
from earwire.runs.loaded import Loaded

KINDS = ("zero", "mean", "resample")
# A numeric answer counts as flipped when it moves by this many training standard deviations.
FLIP = 0.5


class Ablation:
    """Clips go in a fixed random order, so those done so far are a fair sample."""

    def __init__(
        self, loaded: Loaded, clips: Sequence[Clip], parts: Sequence[str], kind: str
    ) -> None:
        if loaded.encoder.reads_text:
            with suppress(EarwireError):  # then only changed answers are counted
                loaded = loaded.with_answers(answers_of(clips))
        self._loaded, self._kind, self.labels = loaded, kind, loaded.labels
        self.cut = loaded.view.wiring.edges_of(parts)
        self.clips = [clips[place] for place in np.random.default_rng(0).permutation(len(clips))]
        self.task = loaded.task(self.clips) if loaded.knows(self.clips) else None
        # For each clip done: the outputs before and after the cut.
        self._outputs: list[torch.Tensor] = []

    @property
    def done(self) -> int:
        return len(self._outputs)

    @property
    def total(self) -> int:
        return len(self.clips)

    def _frames(self, place: int) -> torch.Tensor:
        clip = self.clips[place]
        require_unchanged(clip)
        return Features.cached(self._loaded.encoder, [clip]).batch([0]).frames

    def _fill(self, place: int, batch: Packed) -> LiveFill | None:
        if self._kind != "resample":
            return batch.filled(self._loaded.means) if self._kind == "mean" else None
        other, length = self._frames(place - 1), len(batch.frames)
        stretched = other[((torch.arange(length) + 0.5) * len(other) / length).long()]
        return self._loaded.network.compact.run(Packed.of([stretched])).sources

    def advance(self, seconds: float = math.inf) -> None:
        """Do clips for about this long, and at least one."""
        stop, compact = time.monotonic() + seconds, self._loaded.network.compact
        for place in range(self.done, self.total):
            batch = Packed.of([self._frames(place)])
            after = before = compact.run(batch)
            if self.cut.any():
                after = compact.run(batch, self.cut, self._fill(place, batch), before)
            pooled = torch.cat([before.pooled, after.pooled])
            outputs = self._loaded.head(pooled).cpu()
            self._outputs.append(self.task.narrowed(outputs, [place] * 2) if self.task else outputs)
            if time.monotonic() >= stop:
                break

    def scores(self) -> tuple[float, float] | None:
        """Before and after the cut; None if the clips' labels are not the circuit's."""
        if self.task is None:
            return None
        before, after = torch.stack(self._outputs, 1)
        return self.task.score(before, range(self.done)), self.task.score(after, range(self.done))

    def answers(self) -> list[dict[str, Any]]:
        scale, rows = self._loaded.stored.scale, []
        for clip, outputs in zip(self.clips, self._outputs, strict=False):
            if scale is None:
                before, after = (self.labels[n] for n in outputs.argmax(1).tolist())
                row: dict[str, Any] = {"before": before, "after": after, "flipped": before != after}
            else:
                old, new = (scale[0] + scale[1] * n for n in outputs[:, 0].tolist())
                row = {"before": old, "after": new, "flipped": abs(new - old) > FLIP * scale[1]}
            rows.append({"clip": clip.name, "label": clip.label} | row)
        return rows

    def confusion(self) -> np.ndarray:
        """Clips by true label or, where that is unknown, by the answer before the cut; and by the
        answer after it."""
        before, after = torch.stack(self._outputs, 1).argmax(2).numpy()
        rows = self.task.targets[: self.done] if isinstance(self.task, Classification) else before
        counts = np.zeros((len(self.labels),) * 2, int)
        np.add.at(counts, (np.asarray(rows), after), 1)
        return counts
