"""What a circuit makes of one utterance: its answer beside the full model's, and its paths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np
import torch

from earwire.datasets.checks import require_unchanged
from earwire.datasets.dataset import Clip
from earwire.errors import EarwireError
from earwire.explain.leading import leading_effects
from earwire.explain.patching import PatchMap
from earwire.explain.tracing import Tracer
from earwire.graph.graph import Graph
from earwire.model.memory import must_fit
from earwire.model.packed import Frames, Packed
from earwire.model.parts import Node
from earwire.model.passes.compact import Cut
from earwire.progress import Report
from earwire.question.masked_model import CircuitPass, MaskedModel
from earwire.question.targets import Answer, Contrast
from earwire.shapes import Float
from earwire.speech.utterance import Prompt, Stretch, Utterance

C = TypeVar("C", bound=MaskedModel, covariant=True)


class Prediction(Answer):
    clip: str
    # The name of what a faithful circuit's pruned edges carried.
    counterfactual: str | None = None
    warning: str | None = None
    tokens: list[str] | None = None

    @classmethod
    def of(cls, utterance: Utterance, answer: Answer) -> "Prediction":
        other = utterance.counterfactual
        return Prediction(
            **answer,
            clip=utterance.name,
            counterfactual=other.name if other else None,
            warning=utterance.warning,
            tokens=utterance.tokens if isinstance(utterance, Prompt) else None,
        )


class NeedsCounterfactual(EarwireError):
    """A faithful circuit's pruned edges carry another clip, so alone a clip has no answer."""

    def __init__(self, noun: str) -> None:
        super().__init__(
            "A faithful circuit's pruned edges carry a counterfactual, and this run has none here "
            f"that suits this {noun}.",
            f"Give a {noun} with another answer as {{}}.",
            "counterfactual",
        )


@dataclass(frozen=True, eq=False)
class Response(Generic[C]):
    """Each part of it is worked out when it is first asked for, and then kept."""

    circuit: C
    utterance: Utterance

    @cached_property
    def batch(self) -> Packed:
        return self.circuit.question.batch(self.circuit.model, self.utterance)

    @cached_property
    def uncut(self) -> CircuitPass:
        noun = self.utterance.medium.noun
        if self.circuit.question.lacks_counterfactual(self.utterance):
            raise NeedsCounterfactual(noun)
        with must_fit(f"The {noun} {self.utterance.name}"):
            return self.circuit.run(self.batch)

    @cached_property
    @torch.no_grad()
    def _full_frames(self) -> Frames:
        return self.circuit.model.run(self.batch).final

    @cached_property
    def answer(self) -> Answer:
        final = self.uncut.activations.final
        return self.circuit.question.answer(final, self.batch, self.utterance)

    @cached_property
    def full_answer(self) -> Answer:
        question = self.circuit.question.of_the_full_model
        return question.answer(self._full_frames, self.batch, self.utterance)

    def margin(self, contrast: Contrast) -> float:
        return contrast(self.uncut.scores).item()

    def full_margin(self, contrast: Contrast) -> float:
        question = self.circuit.question.of_the_full_model
        return contrast(question.scores(self._full_frames, self.batch)).item()

    def without(self, edges: Cut, cut: str | None = None, other: Utterance | None = None) -> Answer:
        """The answer with some edges cut.

        Args:
            edges: one flag for each live edge.
            cut: the name of what they carry. None is what pruned edges do.
            other: the utterance that a `resample` cut carries.
        """
        uncut = self._carrying(cut, other.frames if other else None)
        return self.circuit.question.answer(uncut.frames_without(edges), self.batch, self.utterance)

    def tracer(self, contrast: Contrast, cut: str | None = None) -> Tracer:
        """To measure each edge's effect on a `contrast`, under the kind of `cut` with this name."""
        with must_fit(f"Tracing {self.utterance.name}"):
            return Tracer(self._carrying(cut), contrast)

    def traced(
        self, graph: Graph, contrast: Contrast, cut: str | None, top: int | None, report: Report
    ) -> Graph:
        """The circuit's `graph` under this utterance's effects. See `leading_effects`."""
        with must_fit(f"Tracing {self.utterance.name}"):
            return leading_effects(self._carrying(cut), graph, contrast, top, report)

    def _carrying(self, cut: str | None, other: Frames | None = None) -> CircuitPass:
        uncut = self.uncut
        if cut == "counterfactual" and self.utterance.counterfactual is None:
            raise EarwireError("There is no counterfactual for a cut edge to carry.", "Give one.")
        return uncut.carrying(cut, other)

    def patch_map(self, other: Utterance, contrast: Contrast) -> PatchMap:
        """Of the full model, with stretches of its stream taken from the `other` utterance."""
        pair = replace(self.utterance, counterfactual=other)
        question = self.circuit.question.of_the_full_model
        return PatchMap(self.circuit.model, question, contrast, pair)

    def attention(self, head: Node) -> Float[np.ndarray, "query key"]:
        """Where a live head looks."""
        network = self.circuit.network
        place = network.topology.nodes.index(head)
        return network.compact.attention(self.uncut.activations, [place])[0].cpu().numpy()

    def within(self, scored: Stretch) -> Self:
        """To the same utterance with another stretch scored."""
        return replace(self, utterance=self.utterance.within(scored))

    def against(self, other: Utterance | Clip) -> Self:
        """To the same utterance with another counterfactual, which may be a dataset's clip."""
        if isinstance(other, Clip):
            require_unchanged(other)
            other = self.circuit.model.utterance_of(replace(other, counterfactual=None))
        return replace(self, utterance=self.utterance.against(other))

    def best_counterfactual(self, clips: Sequence[Clip]) -> Clip:
        """The clip that suits best: its label is the full model's runner-up, and it is nearest in
        length. A prompt's must have as many tokens."""
        utterance = self.utterance
        answer = self.full_answer
        others = [clip for clip in clips if clip.label != answer.label]
        if utterance.scored is not None:  # one with no stretch of its own must hold this one
            last = max(time or 0 for time in utterance.scored)
            others = [clip for clip in others if clip.scored or clip.seconds > last]
        if isinstance(utterance, Prompt):
            as_utterance = self.circuit.model.utterance
            others = [clip for clip in others if utterance.can_carry(as_utterance(clip.prompt))]
        if not others:
            raise NeedsCounterfactual(utterance.medium.noun)

        def unsuitability(clip: Clip) -> tuple[float, float, str]:
            probability = answer.probabilities.get(clip.label, 0)
            return -probability, abs(clip.seconds - utterance.length), clip.digest

        return min(others, key=unsuitability)
