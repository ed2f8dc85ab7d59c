"""What each part of a circuit does for the task, measured once so that viewing needs no model."""

import statistics
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from earwire.circuit.compact import Cut, Pass
from earwire.circuit.network import Network
from earwire.circuit.packed import means_of
from earwire.discovery.problem import Problem
from earwire.evidence.paths import MEASURE_ALL_BELOW, gate_gradients
from earwire.progress import Progress, Report, silent
from earwire.shapes import Float

# Clips that are cut for each node and for each edge, and the frames drawn from each clip.
NODE_CLIPS, EDGE_CLIPS, FRAMES = 64, 16, 10
# Edges are cut, strongest gradient first, until their number times the weights kept is this.
_WORK = 1.5e10


@dataclass(frozen=True)
class Atlas:
    """An effect is the mean fall in the true label's margin on validation clips, which leaves the
    test clips free to judge a cut that was chosen here. Rows follow the circuit's `Wiring`."""

    # Each live node's mean output on training frames, inside the circuit.
    means: Float[np.ndarray, "node part width"]
    edge_effects: Float[np.ndarray, " edge"]
    # Each node's effect, its standard error, and the score without it. A dense circuit has none,
    # and its edges' effects are gradients.
    nodes: Float[np.ndarray, "node 3"] | None
    clips: int
    score: float


def survey(
    problem: Problem, network: Network, temperature: float, report: Report = silent
) -> Atlas:
    task, features, compact = problem.task, problem.features, network.compact
    wiring, rng = compact.wiring, np.random.default_rng(problem.seed)
    measured = len(wiring) < MEASURE_ALL_BELOW

    def thinned(clips: list[int]) -> Pass:
        return compact.run(features.thinned(clips, FRAMES, rng))

    def outputs(pooled: Tensor) -> Tensor:
        return problem.head(pooled) / temperature

    def without(cut: Cut, uncut: Pass, clips: list[int]) -> tuple[Tensor, float]:
        before, after = (
            outputs(p.pooled) for p in (uncut, compact.run(uncut.batch, cut, None, uncut))
        )
        return task.margin(before, clips) - task.margin(after, clips), task.score(after, clips)

    # Prompts are never thinned, so fewer long ones are taken.
    typical = statistics.median(features.lengths) if features.ordered else FRAMES
    counts = (NODE_CLIPS if measured else EDGE_CLIPS, EDGE_CLIPS)
    for_nodes, for_edges = (max(4, min(n, int(n * FRAMES / typical))) for n in counts)
    train = rng.permutation(problem.train)[:for_nodes].tolist()
    seen = thinned(train)
    sums = seen.batch.sums(seen.sources, network.blocks.shape.causal)
    means = means_of(sums, seen.batch.lengths).cpu().numpy()
    del seen
    many = rng.permutation(problem.validation)[:for_nodes].tolist()
    few, uncut = many[:for_edges], thinned(many)
    score = task.score(outputs(uncut.pooled), many)

    def estimates(of: Pass) -> Float[np.ndarray, " edge"]:
        return gate_gradients(network, of.batch, lambda x: task.margin(outputs(x), few))

    if not measured:
        return Atlas(means, estimates(uncut), None, len(many), score)

    kept = int(torch.count_nonzero(network.weight_mask()))
    due = min(len(wiring), int(_WORK / max(1, kept)))
    stage, total = "Measuring nodes and edges", len(wiring.nodes) + due
    nodes = np.zeros((len(wiring.nodes), 3))
    for place, node in enumerate(wiring.nodes):
        falls, left = without(wiring.sources == node, uncut, many)
        error = torch.std(falls, correction=0).item() / max(1, len(many) - 1) ** 0.5
        nodes[place] = falls.mean().item(), error, left
        report(Progress(stage, place + 1, total))
    uncut = thinned(few)
    effects = estimates(uncut) if due < len(wiring) else np.zeros(due)
    for done, edge in enumerate(np.argsort(-np.abs(effects), kind="stable")[:due], 1):
        effects[edge] = without(np.arange(len(wiring)) == edge, uncut, few)[0].mean().item()
        report(Progress(stage, len(wiring.nodes) + done, total))
    return Atlas(means, effects, nodes, len(many), score)
