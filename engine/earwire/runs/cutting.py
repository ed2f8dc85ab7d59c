"""A user's own cuts, tried on clips a few at a time so that a first figure comes at once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from earwire.datasets.checks import require_unchanged
from earwire.datasets.dataset import Clip
from earwire.datasets.prompts import answers_of
from earwire.errors import EarwireError
from earwire.model.packed import Frames, Packed
from earwire.progress import Gradual
from earwire.question import ablations
from earwire.question.masked_model import CircuitPass, MaskedModel
from earwire.question.readouts import Outputs
from earwire.question.task import Classification
from earwire.records import Record
from earwire.runs.loading import LoadedRun
from earwire.shapes import Float, Int


class CutAnswer(Record):
    clip: str
    label: str
    before: str | float
    after: str | float
    flipped: bool


class Cutting(Gradual):
    """Clips go in a fixed random order, so those done so far are a fair sample."""

    def __init__(
        self,
        circuit: LoadedRun,
        clips: Sequence[Clip],
        parts: Sequence[str],
        kind: str,
        restored: Sequence[str] = (),
    ) -> None:
        """
        Args:
            circuit: the run whose parts are cut.
            clips: those to try it on.
            parts: the names of the edges, nodes and blocks to cut.
            kind: the name of what a cut edge carries.
            restored: the names of pruned edges to open again.
        """
        with suppress(EarwireError):  # then only changed answers are counted
            circuit = circuit.with_answers(answers_of(clips))
        self._circuit = circuit
        self._kind = kind
        self._needs_others = ablations.named(kind).needs_others
        self._grown: MaskedModel | None = None
        if restored:
            gates = circuit.view.with_restored(restored)
            self._grown = replace(circuit, network=circuit.network.with_edges(gates))
        self.labels = circuit.question.labels
        self.cut = circuit.view.wiring.edges_of(parts)
        self.clips = [clips[place] for place in np.random.default_rng(0).permutation(len(clips))]
        self.total = len(clips)
        target = circuit.question.target
        knows_labels = target.can_judge(clips, circuit.view.clips)
        self.task = target.task(self.clips) if knows_labels else None
        self._scores: dict[int, Float[torch.Tensor, "before_and_after output"]] = {}

    def _batch(self, place: int) -> Packed:
        clip = self.clips[place]
        question = self._circuit.question
        for side in question.sides_of(clip):
            require_unchanged(side)
        return question.features(self._circuit.model, [clip]).batch([0])

    def _other_frames(self, place: int) -> Frames | None:
        """Those of the nearest earlier clip that is no copy of this one."""
        for other in range(place - 1, place - self.total, -1):
            if self.clips[other].digest != self.clips[place].digest:
                return self._batch(other).frames
        return None

    def _scores_after(self, place: int, uncut: CircuitPass) -> Outputs:
        if self.cut.any():
            other = self._other_frames(place) if self._needs_others else None
            uncut = uncut.carrying(self._kind, other)
        if self._grown is None:
            return uncut.scores_without(self.cut) if self.cut.any() else uncut.scores
        ours, grown = self._circuit.wiring, self._grown.wiring
        fill = uncut.fill
        if fill is not None:
            places = torch.tensor(np.searchsorted(grown.nodes, ours.nodes), device=fill.device)
            fill = fill.new_zeros(len(grown.nodes), *fill.shape[1:]).index_copy(0, places, fill)
        cut = np.isin(grown.names, np.array(ours.names)[self.cut])
        return replace(self._grown.run(uncut.batch), fill=fill).scores_without(cut)

    def step(self, number: int) -> None:
        uncut = self._circuit.run(self._batch(number))
        scores = torch.cat([uncut.scores, self._scores_after(number, uncut)]).cpu()
        self._scores[number] = self.task.narrowed(scores, [number] * 2) if self.task else scores

    def _before_and_after(self) -> Sequence[Outputs]:
        return torch.stack([self._scores[place] for place in range(self.done)]).unbind(1)

    def scores(self) -> tuple[float, float] | None:
        """Before and after the cut; None if the clips' labels are not the circuit's."""
        if self.task is None:
            return None
        before, after = self._before_and_after()
        done = range(len(before))
        return self.task.score(before, done), self.task.score(after, done)

    def answers(self) -> list[CutAnswer]:
        target = self._circuit.question.target
        befores, afters = map(target.said, self._before_and_after())
        return [
            CutAnswer(
                clip=clip.name,
                label=clip.label,
                before=before,
                after=after,
                flipped=target.differ(before, after),
            )
            for clip, before, after in zip(self.clips, befores, afters, strict=False)
        ]

    def confusion(self) -> Int[np.ndarray, "row answer"]:
        """Clips by their true label or, where that is unknown, by the answer before the cut; and
        by the answer after it."""
        before, after = (scores.argmax(1).numpy() for scores in self._before_and_after())
        if isinstance(self.task, Classification):
            before = self.task.targets[: len(after)].numpy()
        counts = np.zeros((len(self.labels), len(self.labels)), int)
        np.add.at(counts, (before, after), 1)
        return counts
