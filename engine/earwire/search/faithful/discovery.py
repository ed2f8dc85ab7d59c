"""A faithful discovery: the model's own answers to the pairs, attribution, and then pruning."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from earwire.progress import Progress
from earwire.question.divergence import FullModel
from earwire.question.network import Network
from earwire.question.patched import Remembered
from earwire.search.discovery import Discovery
from earwire.search.faithful.attribution import AttributionPhase, Scores, circuit_of
from earwire.search.faithful.contrast import TRIED_FRAMES, TRIED_PAIRS, refusal, try_the_model
from earwire.search.faithful.examples import PairedExamples
from earwire.search.faithful.pruning import PruningPhase, RankingPhase
from earwire.search.result import DiscoveryResult, Kept
from earwire.shapes import Float

_VALIDATED_FRAMES = 600
_LEAST_VALIDATED_PAIRS = 3
# How far a circuit's f may fall below 1, under `auto`.
_F_TOLERANCE = 0.1


class FaithfulDiscovery(Discovery):
    examples: PairedExamples

    def run(self) -> DiscoveryResult:
        found = self._start_toward_the_model(needs_contrast=True)
        attributions = self._attribute(found, also_by_kl=self.recipe.pruning is not None)
        return self._with_edges(found, partial(self._choose_edges, attributions))

    def restored(self, kept: Kept) -> DiscoveryResult:
        assert kept.scores is not None
        found = self._start_toward_the_model(needs_contrast=False)
        if self.recipe.pruning:  # the card sets the circuit beside attribution's
            self._attribute(found, also_by_kl=False)
        found.scores[self.settings.method or "learned"] = kept.scores
        found.edge_logits = kept.scores
        found.set_network(found.circuit.network.with_edges(kept.edges))
        return found

    def _start_toward_the_model(self, needs_contrast: bool) -> DiscoveryResult:
        """With the full model's output as the goal, and cut edges carrying the counterfactual."""
        found = self._start()
        trial, margin_weight = try_the_model(self.examples, self.question.readout)
        if needs_contrast and not trial.has_contrast:
            raise refusal(self.examples, self.question.readout, trial)
        self.report(Progress(trial.described(), 1, 1, is_remark=True))
        found.findings.contrast = trial
        whole = found.circuit.network
        found.inputs = replace(
            found.inputs,
            objective=FullModel(self.examples.task, whole, margin_weight),
            validation_frames=_VALIDATED_FRAMES,
            least_validated=_LEAST_VALIDATED_PAIRS,
        )
        found.set_network(whole.patched())
        return found

    def _attribute(
        self, found: DiscoveryResult, also_by_kl: bool
    ) -> Float[Tensor, "loss reader source"]:
        assert self.recipe.attribution
        network = found.circuit.network
        phase = AttributionPhase(found.inputs, self.recipe.attribution, network, also_by_kl)
        attributions = self._learn(found, phase)["scores"]
        found.scores["eap-ig"] = attributions[0]
        return attributions

    def _choose_edges(
        self, attributions: Float[Tensor, "loss reader source"], found: DiscoveryResult
    ) -> None:
        recipe = found.recipe
        network = found.circuit.network
        by_margin = attributions[0]
        if recipe.pruning is None or recipe.ranking is None:
            found.edge_logits = by_margin
            edges = circuit_of(network.topology, by_margin, recipe.edge_density)
            self._announce(network.with_edges(edges), by_margin)
        else:
            sizes = attributions.abs()
            prior = (sizes / sizes.sum((-2, -1), keepdim=True).clamp(min=1e-30)).sum(0)
            learner = network.under(Remembered(network.weights))
            pruning = PruningPhase(found.inputs, recipe.pruning, learner, prior)
            kept = self._learn(found, pruning)["scores"]
            edges = network.topology.connected(kept > 0)
            self._announce(network.with_edges(edges), prior)
            ranking = RankingPhase(found.inputs, recipe.ranking, learner, kept)
            lifetimes = self._learn(found, ranking)["scores"]
            left_out = _balanced(by_margin * (kept == 0))
            found.edge_logits = torch.where(kept > 0, 1 + lifetimes, left_out)
            found.scores["learned"] = found.edge_logits
        found.set_network(network.with_edges(edges))

    def _shortfall(self, start: DiscoveryResult) -> Callable[[Network], float]:
        readout = self.question.readout
        features = self.examples.features
        clips = features.sample(self.examples.validation, TRIED_FRAMES, TRIED_PAIRS)

        def margin(network: Network) -> float:
            pooled = features.map(readout.over(network), clips)
            return self.examples.task.margin(readout(pooled), clips).mean().item()

        whole = start.circuit.network
        full = margin(whole)
        empty = margin(whole.with_edges(torch.zeros_like(whole.gates)))
        return lambda network: (full - margin(network)) / max(full - empty, 1e-9) / _F_TOLERANCE


def _balanced(scores: Scores) -> Scores:
    """Below 1, in an order in which the edges that are left out help as much as they hinder."""
    sizes, order = scores.flatten().abs().sort(stable=True)
    helps = scores.flatten()[order] > 0
    below = torch.where(helps, (sizes * helps).cumsum(0), (sizes * ~helps).cumsum(0))
    ranks = torch.empty_like(below).scatter_(0, order, below / (2 * sizes.sum()).clamp(min=1e-30))
    return ranks.view(scores.shape)
