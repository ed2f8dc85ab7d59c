"""A model under masks, with the question that it answers. Its edges are cut and scored here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earwire.model.features import Features
from earwire.model.model import Model
from earwire.model.packed import Fill, Frames, Means, Packed
from earwire.model.passes.compact import Activations, Cut
from earwire.model.products import rounding_allowed
from earwire.model.wiring import Wiring
from earwire.model.workers import while_wanted
from earwire.progress import Report, silent
from earwire.question import ablations
from earwire.question.divergence import kl_divergence
from earwire.question.gate_gradients import gate_gradients, gate_gradients_toward
from earwire.question.network import Network
from earwire.question.question import Question
from earwire.question.readouts import Outputs
from earwire.question.task import Clips
from earwire.shapes import Bool, Float


class Compared(NamedTuple):
    """What one set of edges gives for each clip: its scores, and its KL from the full model."""

    scores: Outputs
    kls: Float[Tensor, " clip"]


@dataclass(frozen=True, eq=False, repr=False)
class MaskedModel:
    model: Model
    network: Network
    question: Question
    # Each live node's mean output on training clips, if that is known.
    means: Means | None = field(default=None, kw_only=True)

    @property
    def wiring(self) -> Wiring:
        """Its live edges. A `Cut` has one flag for each."""
        return self.network.compact.wiring

    def run(self, batch: Packed) -> "CircuitPass":
        """One forward pass, from which any cut can go on."""
        uncut = self.network.activations(batch)
        return CircuitPass(self, uncut, uncut.as_pruned)

    def scores_without(
        self, features: Features, cuts: Sequence[Cut], report: Report = silent, stage: str = ""
    ) -> Sequence[Outputs]:
        """Every clip's scores with nothing cut, and then under each of the `cuts`.

        A cut edge carries what a pruned one does.
        """

        def rows(batch: Packed) -> Iterator[Outputs]:
            uncut = self.run(batch)
            yield uncut.scores
            yield from map(uncut.scores_without, cuts)

        return _in_turn(rows, features, range(len(features.lengths)), report, stage)

    def scores_with(
        self,
        features: Features,
        clips: Clips,
        edge_sets: Sequence[Bool[Tensor, "reader source"]],
        report: Report = silent,
        stage: str = "",
        rounded: Collection[int] = (),
    ) -> list[Compared]:
        """Of the full model on these `clips`, and then of each of the `edge_sets` alone.

        Unlike a cut, a set may hold any of the model's edges, so each takes a whole pass. Those
        at the places `rounded` may be run in a lower precision.
        """
        networks = [Network.whole(self.network.blocks), *map(self.network.with_edges, edge_sets)]

        def rows(batch: Packed) -> Iterator[Float[Tensor, "clip kl_and_output"]]:
            full_logits = None
            for place, network in enumerate(networks, -1):
                with rounding_allowed(features.device, place in rounded):
                    frames = network(batch)
                scores, logits = self.question.readout.read(frames, batch)
                full_logits = full_logits or logits
                kls = torch.stack(list(map(kl_divergence, full_logits, logits))).clamp(min=0)
                yield torch.cat([kls[:, None], scores], 1)

        by_network = _in_turn(rows, features, clips, report, stage)
        return [Compared(scores=each[:, 1:], kls=each[:, 0]) for each in by_network]


def _in_turn(
    rows: Callable[[Packed], Iterator[Float[Tensor, "clip value"]]],
    features: Features,
    clips: Clips,
    report: Report,
    stage: str,
) -> Sequence[Float[Tensor, "clip value"]]:
    """For each set of edges that `rows` goes through, a row for every clip.

    All sets meet a batch before the next batch is made, so that what they share is run once: the
    uncut pass, or the counterfactual.
    """

    def stacked(batch: Packed) -> Tensor:
        return torch.stack(list(while_wanted(rows(batch))), 1)

    return features.map(stacked, clips, report, stage).unbind(1)


@dataclass(frozen=True, eq=False)
class CircuitPass:
    """A circuit's forward pass on one batch. A cut reuses all that lies before its first edge."""

    circuit: MaskedModel
    activations: Activations
    # What each live node's cut edges carry. None is zero.
    fill: Fill | None

    @property
    def batch(self) -> Packed:
        return self.activations.batch

    @property
    def scores(self) -> Outputs:
        return self.scores_of(self.activations.final)

    def scores_of(self, frames: Frames) -> Outputs:
        """From `frames` that `logits` reads in this batch."""
        return self.circuit.question.scores(frames, self.batch)

    def frames_without(self, cut: Cut) -> Frames:
        """What `logits` reads when these edges are cut."""
        return self.circuit.network.compact.run(self.batch, cut, self.fill, self.activations).final

    def scores_without(self, cut: Cut) -> Outputs:
        return self.scores_of(self.frames_without(cut))

    def carrying(self, kind: str | None, other: Frames | None = None) -> "CircuitPass":
        """With another kind of cut.

        Args:
            kind: one of the question's `cuts`. None is the usual one.
            other: the frames of the clip that a `resample` cut carries.
        """
        if kind in (None, self.circuit.question.cuts[0]):
            return self
        ablation = ablations.named(str(kind))(_LiveSubstitutes(self.circuit, other))
        return replace(self, fill=ablation.fill(self.batch))

    @torch.enable_grad()
    def gradients(
        self, margin: Callable[[Outputs], Tensor], by_frame: bool = False
    ) -> Float[np.ndarray, "*frame edge"]:
        """A first guess at each live edge's effect on a `margin` of the scores.

        Under LayerNorm it can be far off.
        """
        network = self.circuit.network

        def score(frames: Frames) -> Tensor:
            return margin(self.scores_of(frames))

        if self.fill is self.activations.as_pruned:
            return gate_gradients(network, self.batch, score, by_frame)
        return gate_gradients_toward(self.fill, network, self.batch, score, by_frame)


@dataclass(frozen=True)
class _LiveSubstitutes(ablations.Substitutes):
    """For a circuit's live nodes, and for one clip at a time."""

    circuit: MaskedModel
    other: Frames | None

    def means(self) -> Means:
        return super().means() if self.circuit.means is None else self.circuit.means

    def others(self, batch: Packed) -> Packed:
        if self.other is None:
            return super().others(batch)
        length = len(batch.frames)
        places = (torch.arange(length) + 0.5) * len(self.other) / length
        return Packed.of([self.other[places.long()]])

    def outputs(self, batch: Packed) -> Fill:
        return self.circuit.question.uncut_outputs(self.circuit.network, batch)
