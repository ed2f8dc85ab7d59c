"""DiscoGP's phases in their order, and the baselines that leave some of them out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from earwire.home import folder
from earwire.model.passes.forward import run_blocks
from earwire.progress import waiting_for
from earwire.question.network import Network
from earwire.search.discogp.edges import EdgePhase, HeadPhase, heads_needed
from earwire.search.discogp.weights import RefitPhase, WeightPhase
from earwire.search.discovery import Discovery
from earwire.search.finetune import TuningPhase, first_tuned, with_top
from earwire.search.loop import History
from earwire.search.result import DiscoveryResult, Kept
from earwire.search.schedule import Schedule
from earwire.shapes import Bool
from earwire.storage import pack_bits, read_tensors, spare, unpack_bits, write_tensors

# Whole heads are gated until this many edges are left for each one to keep.
_SPARE_EDGES = 2.5
# How far a circuit's validation score may fall below the full model's, under `auto`.
_SCORE_TOLERANCE = 0.02


class DiscoGP(Discovery):
    def run(self) -> DiscoveryResult:
        found = self._start()
        examples = self.examples
        if examples.fits_a_head:
            found.dense = examples.pooled[len(examples.fitted) + len(examples.validation) :]
        if self.recipe.tuning:
            self._fine_tune(found, self.recipe.tuning)
        if self.recipe.weights:
            self._mask_weights(found, self.recipe.weights)
        return self._with_edges(found, self._mask_edges) if self.recipe.edges else found

    def restored(self, kept: Kept) -> DiscoveryResult:
        found = self._start()
        network = found.circuit.network
        if kept.tuned is not None:
            network = Network.whole(with_top(network.blocks, kept.tuned))
        found.set_network(network.with_weights(kept.weights).with_edges(kept.edges))
        return replace(found, edge_logits=kept.edge_logits, tuned=kept.tuned)

    def _shortfall(self, start: DiscoveryResult) -> Callable[[Network], float]:
        readout = self.question.readout
        clips = self.examples.validation

        def score(network: Network) -> float:
            pooled = self.examples.features.map(readout.over(network), clips)
            return self.examples.task.score(readout(pooled), clips)

        # A random head reads nothing from the full model, so the weight masks take its place.
        full = start.circuit.network
        if self.settings.plan.head != "random":
            full = Network.whole(full.blocks)
        full_score = score(full)
        return lambda network: (full_score - score(network)) / _SCORE_TOLERANCE

    def _fine_tune(self, found: DiscoveryResult, schedule: Schedule) -> None:
        examples = self.examples
        blocks = examples.model.blocks
        weights = found.circuit.network.weights
        lower_blocks = partial(run_blocks, weights, which=range(first_tuned(blocks)))
        features = examples.features.derived(
            examples.cache_key(), examples.dataset.clips, lower_blocks, self.report
        )
        phase = TuningPhase(replace(found.inputs, features=features), schedule, blocks)
        found.tuned, readout = phase.unpack(self._learn(found, phase))
        found.inputs = replace(found.inputs, readout=readout)
        found.circuit = replace(found.circuit, question=replace(self.question, readout=readout))
        found.set_network(Network.whole(with_top(blocks, found.tuned)))
        found.dense = None

    def _mask_weights(self, found: DiscoveryResult, schedule: Schedule) -> None:
        """Setups that have the same weight phase share its result, through the cache."""
        settings = self.settings
        network = found.circuit.network
        key = self.examples.cache_key(
            [(clip.digest, clip.label, clip.split) for clip in found.dataset.clips],
            (found.dataset.numeric, settings.plan.shuffled, settings.weighted, settings.seed),
            (settings.plan.head, found.own_readout),
            schedule,
        )
        path = folder("cache", "weight-masks") / f"{key}.safetensors"
        with waiting_for(path.with_suffix(".lock"), "the same weight phase", self.report):
            has_begun = (self.checkpoints / "weights.safetensors").exists()
            cached = None if has_begun else spare(path, read_tensors)
            if cached:
                arrays, facts = cached
                mask = torch.from_numpy(unpack_bits(arrays["mask"], network.blocks.shape.size))
                found.histories["weights"] = History(**facts)
                found.reused_weights = True
            else:
                phase = WeightPhase(found.inputs, schedule, network.blocks)
                mask = self._learn(found, phase)["mask"]
                history = found.histories["weights"]
                if not history.in_parts:
                    write_tensors(path, {"mask": pack_bits(mask.numpy())}, vars(history))
        found.set_network(network.with_weights(mask))

    def _gate_heads(self, found: DiscoveryResult) -> Bool[Tensor, " source"]:
        """The nodes among which the edge phase chooses."""
        recipe = found.recipe
        network = found.circuit.network
        topology = network.topology
        if recipe.heads:
            keep = heads_needed(topology, _SPARE_EDGES * recipe.edge_density * topology.total)
            if keep < topology.blocks * topology.heads:
                phase = HeadPhase(found.inputs, recipe.heads, network, keep)
                return phase.nodes(self._learn(found, phase)["mask"])
        return torch.ones(len(topology.sources), dtype=torch.bool)

    def _mask_edges(self, found: DiscoveryResult) -> None:
        recipe = found.recipe
        assert recipe.edges
        phase = EdgePhase(
            found.inputs, recipe.edges, found.circuit.network, self._gate_heads(found)
        )
        learned = self._learn(found, phase)
        found.edge_logits = phase.layout.matrix(learned["logits"])
        network = phase.network_under(learned)
        self._announce(network, found.edge_logits)
        if recipe.refit and network.live_nodes[1:].any():
            refit = RefitPhase(found.inputs, recipe.refit, network)
            network = refit.network_under(self._learn(found, refit))
        found.set_network(network)
