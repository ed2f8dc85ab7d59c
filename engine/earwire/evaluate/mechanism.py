"""The card of a faithful run: is this the model's own mechanism, and all of it?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from earwire.evaluate import baselines
from earwire.evaluate.card import Check
from earwire.evaluate.evaluation import Evaluation
from earwire.evaluate.figures import CurvePoint, FaithfulnessBySize
from earwire.evaluate.intervals import Estimate
from earwire.evaluate.metrics import Scorer
from earwire.evaluate.responses import Edges, Responses
from earwire.model.products import rounding_allowed
from earwire.search.faithful.attribution import Scores, circuit_of
from earwire.search.result import DiscoveryResult

# f within this of 1 counts as faithful.
TOLERANCE = 0.1
# The shares of the edges at which MIB (Mueller et al. 2025) takes its curve.
SIZES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def cmd(curve: list[CurvePoint]) -> float | None:
    """The area between f and 1, by trapezoids on a linear axis."""
    if not curve or curve[0].value is None:
        return None
    sizes = np.array([point.edge_density for point in curve])
    gaps = np.abs(1 - np.array([point.value for point in curve], float))
    return float(np.diff(sizes) @ (gaps[1:] + gaps[:-1]) / 2)


def curve_point(responses: Responses, name: Any, size: float, scorer: Scorer) -> CurvePoint:
    """f and the KL, with their intervals, of the circuit of this `name` and share of the edges."""
    kl = Estimate.positive(scorer.means(responses.kls[name]))
    f = Estimate.of(responses.resampled(name, scorer.counts))
    return CurvePoint(
        edge_density=size,
        **responses.faithfulness(name),
        interval=[f.low, f.high] if responses.has_contrast else None,
        kl_interval=[kl.low, kl.high],
    )


def other_circuits(found: DiscoveryResult) -> dict[str, Edges]:
    """Those that meet every test pair beside a faithful circuit and its complement."""
    graph = found.circuit.network.topology
    return {
        "no_heads": graph.among(torch.tensor([node.kind != "head" for node in graph.sources])),
        "eap_ig": circuit_of(graph, found.scores["eap-ig"], found.recipe.edge_density),
    }


@dataclass(frozen=True)
class Mechanism:
    evaluation: Evaluation
    # On every test pair.
    responses: Responses
    # Every edge's score by each method, the run's own last.
    scores: dict[str, Scores]

    def _f(self, name: str) -> Estimate:
        return Estimate.of(self.responses.resampled(name, self.evaluation.scorer.counts))

    def _kl(self, name: str) -> Estimate:
        return Estimate.positive(self.evaluation.scorer.means(self.responses.kls[name]))

    def _check(self, name: str, warning: str | None, **details: Any) -> Check:
        """Whose value is the f of the circuit with this name."""
        scorer = self.evaluation.scorer
        if self.responses.has_contrast:
            return scorer.check(self._f(name), warning, kl=self._kl(name), **details)
        warning = "no_contrast" if name == "circuit" else None
        return scorer.check(None, warning, kl=self._kl(name), **details)

    @cached_property
    def _sampled(self) -> Responses:
        """Circuits of every size by each ranking, and a random one like the run's."""
        evaluation = self.evaluation
        network = evaluation.circuit.network
        random = torch.from_numpy(evaluation.rng().random(network.topology.edges.shape))
        circuits: dict[Any, Edges] = {
            (ranking, size): circuit_of(network.topology, scores, size)
            for ranking, scores in (self.scores | {"random": random}).items()
            for size in SIZES[:-1]
        }
        circuits["circuit"] = network.gates
        circuits["like"] = baselines.random_edges(network.topology, network.gates, evaluation.rng())
        stage = "Testing circuits of other sizes"
        with rounding_allowed(network.blocks.device):
            return evaluation.rivals.responses(circuits, evaluation.sample, stage)

    def _curve(self, ranking: str) -> list[CurvePoint]:
        scorer = self.evaluation.sample_scorer
        return [
            curve_point(self._sampled, (ranking, size) if size < 1 else "full", size, scorer)
            for size in SIZES
        ]

    def faithfulness(self, thorough: bool) -> FaithfulnessBySize:
        curve = self._curve(list(self.scores)[-1]) if thorough else []
        return FaithfulnessBySize(
            **self.responses.faithfulness("circuit"),
            cmd=cmd(curve),
            curve=curve,
            curve_pairs=len(self.evaluation.sample) if thorough else 0,
        )

    def faithful(self) -> Check:
        contrasts = self.responses.by_pair["full"] - self.responses.by_pair["empty"]
        excess = self._f("circuit").value - 1
        warning = None
        if self.evaluation.scorer.mean(contrasts).low <= 0:
            warning = "no_contrast"
        elif abs(excess) > TOLERANCE:
            warning = "overshoots" if excess > 0 else "falls_short"
        margins = self.responses.margins
        return self._check("circuit", warning, margins=margins, empty_kl=self._kl("empty"))

    def needed(self) -> Check:
        suffices = self._f("complement").value >= 0.5
        return self._check("complement", "rest_suffices" if suffices else None)

    def heads(self) -> Check:
        suffices = self._f("no_heads").value >= 1 - TOLERANCE
        return self._check("no_heads", "needs_no_head" if suffices else None)

    def luck(self) -> Check:
        scorer = self.evaluation.sample_scorer
        lead = scorer.mean(self._sampled.kls["like"] - self._sampled.kls["circuit"])
        curves = {ranking: self._curve(ranking) for ranking in (*self.scores, "random")}
        eap_ig = self._f("eap_ig")
        return scorer.check(
            lead,
            warning=None if lead.low > 0 else "random_circuits_suffice",
            random=self._sampled.faithfulness("like"),
            eap_ig=self.responses.faithfulness("eap_ig") | {"interval": [eap_ig.low, eap_ig.high]},
            eap_ig_on=self.evaluation.scorer.basis,
            cmd={ranking: cmd(curve) for ranking, curve in curves.items()},
            sizes=curves,
        )
