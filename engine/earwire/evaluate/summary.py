"""The few parts and arrows that keep the most of a circuit, found by running them.

A part is a node, or a group of heads or of MLPs that lie near each other and have like effects on
the same others. There are twice as many arrows as parts. The candidates are of the strongest 13, 26
and 39 nodes and of all, with arrows that lead only forward; and of 12 down to 8 parts, with arrows
both ways between groups whose blocks overlap.

What a summary has `kept` is its score above that of no edge at all, as a share of the circuit's.
The score is a faithful circuit's mean margin, and any other's accuracy or R squared. It may exceed
1.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
from torch import Tensor

from earwire.evaluate.roles import NodeCuts, Role, cut_nodes, roles
from earwire.evaluate.sample import Sample, in_turns
from earwire.graph.graph import Effects, Subgraph
from earwire.graph.grouping import flow_through, grouped, named
from earwire.model.packed import Frames
from earwire.model.products import rounding_allowed
from earwire.model.wiring import Wiring
from earwire.progress import Progress, Report, silent
from earwire.question.gate_gradients import gate_gradients

PARTS = 15
# The numbers of strongest edges for which the kept share is measured in advance.
LEVELS = (25, 50, 100, 200, 500, 1000)
# Frames to choose on and to test on. Sparse weights are cheap, and so get some times as many.
_FRAMES = 1200
_QUICK_FRAMES = 400
_SPARSE = 4
_LEAST_CLIPS = 6
_NODE_CLIPS = 24
# A summary of fewer nodes is preferred unless it keeps this much less.
_SIMPLER = 0.03
# Coarser summaries have these shares of the parts.
_COARSER = (0.8, 0.73, 0.67, 0.6, 0.53)
# One with no parts at all would have to keep this much more.
_DETAIL = 0.3

# The names of two parts.
Arrow = tuple[str, str]


@dataclass(frozen=True)
class Sketch:
    """Parts, in order of depth, with their nodes; and the arrows between them."""

    parts: dict[str, list[str]]
    arrows: list[Arrow]

    @property
    def part_of(self) -> dict[str, str]:
        return {node: part for part, nodes in self.parts.items() for node in nodes}

    def ends(self, wiring: Wiring) -> list[Arrow]:
        """For each live edge, the parts that it joins. An end outside them all has no name."""
        part_of = self.part_of
        parts = [part_of.get(str(node), "") for node in wiring.topology.nodes]
        return [(parts[a], parts[b]) for a, b in zip(wiring.sources, wiring.targets, strict=True)]

    def edges(self, wiring: Wiring) -> Subgraph:
        """Those along an arrow or within a part."""
        wanted = {*self.arrows, *((part, part) for part in self.parts)}
        return np.array([ends in wanted for ends in self.ends(wiring)], bool)


@dataclass(frozen=True)
class Summary(Sketch):
    # On these test clips, by their places in the run's list: what it keeps, and what `LEVELS` do.
    tested: list[int]
    kept: float | None
    levels: dict[str, float | None]
    # By node.
    roles: dict[str, Role]
    # A summary of run format 5 or earlier has none.
    cuts: NodeCuts | None = None


def strongest(effects: Effects, count: int) -> Subgraph:
    return np.argsort(np.argsort(-np.abs(effects), kind="stable")) < count


def _thinned(sketch: Sketch, wiring: Wiring, effects: Effects, count: int) -> Sketch:
    """Without its weakest arrows, and whatever then lies on no path from `input` to `logits`."""
    net = dict.fromkeys(sketch.arrows, 0.0)
    gross = dict.fromkeys(sketch.arrows, 0.0)
    for ends, effect in zip(sketch.ends(wiring), effects, strict=True):
        if ends in net:
            net[ends] += effect
            gross[ends] += abs(effect)

    def on_paths(arrows: list[Arrow]) -> list[Arrow]:
        graph = nx.DiGraph(arrows)
        graph.add_nodes_from(("input", "logits"))
        fed = {"input", *nx.descendants(graph, "input")}
        live = {"logits", *nx.ancestors(graph, "logits")}
        return [(source, target) for source, target in arrows if source in fed and target in live]

    arrows = on_paths(sketch.arrows)
    for arrow in sorted(arrows, key=lambda arrow: abs(net[arrow]) + gross[arrow] / 4):
        if len(arrows) > count:
            arrows = on_paths([other for other in arrows if other != arrow]) or arrows
    used = {"input", "logits", *(part for arrow in arrows for part in arrow)}
    return Sketch({part: nodes for part, nodes in sketch.parts.items() if part in used}, arrows)


def _whole(wiring: Wiring, effects: Effects, nodes: list[int], count: int) -> Sketch:
    """These nodes in at most `count` parts, with every arrow between them."""
    every = wiring.topology.nodes
    groups = [[0], *(grouped(wiring, effects, nodes, count - 2) if nodes else []), [-1]]
    sketch = Sketch(named([[every[node] for node in group] for group in groups]), [])
    joined = dict.fromkeys(sketch.ends(wiring))
    return replace(sketch, arrows=[(a, b) for a, b in joined if a and b and a != b])


def _forward(sketch: Sketch) -> Sketch:
    places = {part: place for place, part in enumerate(sketch.parts)}
    return replace(sketch, arrows=[(a, b) for a, b in sketch.arrows if places[a] < places[b]])


def _gradients(sample: Sample, edges: Subgraph) -> Effects:
    """Each edge's effect within a subgraph, on the first clips that fit in one batch."""
    wiring = sample.circuit.wiring
    live = wiring.live.clone()
    live[wiring.rows[~edges], wiring.sources[~edges]] = False
    part = replace(sample.circuit, network=sample.circuit.network.with_edges(live))
    fitting = max(2, sample.features.budget // max(sample.features.lengths))
    clips = range(min(fitting, len(sample.clips)))
    batch = sample.features.batch(clips)

    def margins(frames: Frames) -> Tensor:
        return sample.task.margin(part.question.scores(frames, batch), clips)

    is_still_live = part.wiring.live.numpy()[wiring.rows, wiring.sources]
    effects = np.zeros(len(edges))
    with rounding_allowed(sample.features.device):
        effects[is_still_live] = gate_gradients(part.network, batch, margins)
    return effects


def _candidates(sample: Sample, effects: Effects, count: int) -> Iterator[tuple[Sketch, float]]:
    """Of ever more nodes and then of ever fewer parts, each with the price of its lost detail.

    Gradients are honest only under counterfactual cuts.
    """
    wiring = sample.circuit.wiring
    flow = flow_through(wiring, effects)
    inner = sorted(wiring.nodes[1:], key=lambda node: -flow[node])
    for size in sorted({min(len(inner), times * (count - 2)) for times in (1, 2, 3, 10**4)}):
        sketch = _forward(_whole(wiring, effects, sorted(inner[:size]), count))
        yield _thinned(sketch, wiring, effects, 2 * count), 0
        if sample.circuit.question.is_paired and len(sketch.arrows) > 2 * count:
            for most in (3 * count, 2 * count):
                sketch = _thinned(sketch, wiring, _gradients(sample, sketch.edges(wiring)), most)
            yield sketch, 0
    # Where every block adds a little, heads and MLPs of the same blocks must feed each other.
    for share in _COARSER:
        sketch = _whole(wiring, effects, sorted(inner), max(3, round(share * count)))
        yield _thinned(sketch, wiring, effects, 2 * count), _DETAIL * (1 - share)


def _chosen(sample: Sample, effects: Effects, count: int, report: Report) -> Sketch:
    """The simplest candidate of those that keep nearest to all of the circuit."""
    stage = "Choosing a summary"
    sketches: list[Sketch] = []
    prices = []
    for sketch, price in _candidates(sample, effects, count):
        if sketch not in sketches:
            sketches.append(sketch)
            prices.append(price)
        report(Progress(stage, 0, len(sample.clips)))
    subgraphs = [sketch.edges(sample.circuit.wiring) for sketch in sketches]
    shares = sample.kept(subgraphs, report, stage)
    gaps = [abs(1 - (share or 0)) + price for share, price in zip(shares, prices, strict=True)]
    return next(s for s, gap in zip(sketches, gaps, strict=True) if gap <= min(gaps) + _SIMPLER)


def summarise(
    sample: Sample,
    effects: Effects,
    preset: str,
    count: int = PARTS,
    report: Report = silent,
    among: Collection[int] = (),
) -> Summary:
    """Choose on validation clips, and measure on test clips.

    Args:
        sample: the circuit with all the run's clips.
        effects: the importance of its live edges.
        preset: the run's. `quick` takes fewer clips.
        count: the most parts, with `input` and `logits`.
        among: the places of the validation clips to use, if not all.
    """
    circuit = sample.circuit
    validation = in_turns(sample.clips, "validation")
    validation = list(filter(set(among).__contains__, validation)) or validation
    length = sample.at(validation[:1]).features.lengths[0]
    frames = _QUICK_FRAMES if preset == "quick" else _FRAMES
    if circuit.network.weights.mask is not None:
        frames *= _SPARSE
    one_of_each = len(circuit.question.labels) if circuit.model.medium.is_speech else 0
    size = max(_LEAST_CLIPS, frames // length, one_of_each)
    best = _chosen(sample.at(validation[:size]), effects, count, report)

    tested = in_turns(sample.clips, "test")[:size]
    levels = [level for level in LEVELS if level < len(circuit.wiring)]
    subgraphs = [best.edges(circuit.wiring), *(strongest(effects, level) for level in levels)]
    kept, *kept_by_levels = sample.at(tested).kept(subgraphs, report, "Testing the summary")

    # Nodes get as many clips under every preset, so that their intervals can say something.
    ample = min(max(size, _FRAMES // length), _NODE_CLIPS)
    places = validation[: max(_LEAST_CLIPS, ample, one_of_each)]
    probing = sample.at(places)
    cuts = cut_nodes(probing, places, report)
    return Summary(
        parts=best.parts,
        arrows=best.arrows,
        tested=tested,
        kept=kept,
        levels=dict(zip(map(str, levels), kept_by_levels, strict=True)),
        roles=roles(probing, cuts, report),
        cuts=cuts,
    )
