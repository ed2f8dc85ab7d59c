"""Every edge's effect on one utterance: by real cuts, or by those and estimates of the weak edges.

A cut costs about half a pass of the circuit, and a faithful circuit has hundreds of edges. So where
that would take long, each edge is first estimated (`local_cuts`), and those that may matter most
are then cut.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
import torch

from earwire.errors import EarwireError
from earwire.explain.tracing import MEASURE_ALL_BELOW, MEASURE_OF_DENSE
from earwire.graph.graph import Graph
from earwire.model.passes.local_cuts import local_effects
from earwire.model.products import rounding_allowed
from earwire.progress import Progress, Report, silent
from earwire.question.masked_model import CircuitPass
from earwire.question.readouts import Outputs
from earwire.question.targets import Contrast
from earwire.shapes import Float

ByEdge = Float[np.ndarray, " edge"]

# All edges are cut while their number, times a pass's multiplications, is below this. That is
# about ten seconds on one core.
_MOST_WORK = 1e12
# A weight of a sparse matrix takes as long as so many of a dense one.
_SPARSE_COST = 5
# Past that work so many edges are cut, and then any estimate that is among so many of the largest.
_CUT = 40
_LEADING = 20


def leading_effects(
    uncut: CircuitPass,
    graph: Graph,
    contrast: Contrast,
    top: int | None = None,
    report: Report = silent,
) -> Graph:
    """The `graph` with each edge's effect, and whether that was measured.

    No estimate is left among its 20 largest effects, or its `top` if that is fewer. Nor is one left
    on its strongest path, unless `top` is 0.

    Args:
        uncut: a circuit's pass on one utterance, with what its cut edges carry.
        graph: that circuit's.
        contrast: gives the margin.
        top: how many edges are cut, at least. By default it depends on their cost.
        report: is told of the progress.
    """
    count = len(uncut.circuit.wiring)
    top = _affordable(uncut) if top is None else top
    if top < 0:
        raise EarwireError(f"The number of edges cannot be {top}.")
    margin = contrast(uncut.scores).item()
    effects = np.zeros(count)
    promise = np.zeros(count)
    if top < count:
        effects, promise = estimated_effects(uncut, contrast, report)
    measured = np.zeros(count, bool)
    due = np.argsort(-promise, kind="stable")[:top].tolist()
    traced = graph.with_effects(effects, measured)
    while due:
        total = int(measured.sum()) + len(due)
        for edge in due:
            without = uncut.scores_without(np.arange(count) == edge)
            effects[edge] = margin - contrast(without).item()
            measured[edge] = True
            report(Progress("Cutting edges", int(measured.sum()), total))
        traced = graph.with_effects(effects, measured)
        shown = {*traced.ranking[: min(top, _LEADING)].tolist(), *_on_the_strongest_path(traced)}
        due = sorted(edge for edge in shown if not measured[edge])
    return traced


def _affordable(uncut: CircuitPass) -> int:
    """How many edges to cut. It does not depend on the machine."""
    wiring = uncut.circuit.wiring
    if len(wiring) >= MEASURE_ALL_BELOW:
        return MEASURE_OF_DENSE
    weights = uncut.circuit.network.weights
    shape = weights.blocks.shape
    for_each_frame = 0.0
    for sublayer, nodes in wiring.by_sublayer.items():
        units = 2 * shape.hidden if sublayer % 2 else 4 * shape.head_width
        for_each_frame += len(nodes) * units * shape.width
    if weights.mask is not None:
        for_each_frame *= min(1, _SPARSE_COST * int(torch.count_nonzero(weights.mask)) / shape.size)
    work = len(wiring) * len(uncut.batch.frames) * for_each_frame
    return len(wiring) if work < _MOST_WORK else _CUT


def estimated_effects(
    uncut: CircuitPass, contrast: Callable[[Outputs], torch.Tensor], report: Report
) -> tuple[ByEdge, ByEdge]:
    """Each edge's estimated effect on the clips' mean `contrast`, and how much it promises to be
    among the largest."""
    compact = uncut.circuit.network.compact
    count = len(compact.wiring)
    if count >= MEASURE_ALL_BELOW:
        gradients = uncut.gradients(contrast)
        return gradients, np.abs(gradients)

    def margin(final: torch.Tensor) -> torch.Tensor:
        return contrast(uncut.scores_of(final)).mean()

    effects = np.zeros(count)
    spreads = np.zeros(count)
    with rounding_allowed(uncut.batch.frames.device):
        estimates = local_effects(compact, uncut.activations, uncut.fill, margin)
        for done, estimate in enumerate(estimates, 1):
            effects[estimate.edge] = estimate.effect
            spreads[estimate.edge] = estimate.spread
            report(Progress("Estimating edges", done, count))
    # An edge that changes its node by much may have a large effect, however small its estimate.
    return effects, _against_the_leading(np.abs(effects)) + _against_the_leading(spreads)


def _against_the_leading(sizes: ByEdge) -> ByEdge:
    return sizes / (np.sort(sizes)[-_LEADING:][0] + 1e-30)


def _on_the_strongest_path(graph: Graph) -> Iterable[int]:
    """Of the edges between each two of its parts, the one with the largest effect."""
    for source, target in pairwise(graph.strongest_path()):
        ends = [(edge.source, edge.target) == (source, target) for edge in graph.edges]
        yield int(np.where(ends, graph.effects, -np.inf).argmax())
