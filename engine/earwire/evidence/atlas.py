"""What each part of a circuit does for the task, measured once so that viewing needs no model."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from earwire.circuit.compact import Cut, Pass
from earwire.circuit.network import Network
from earwire.discovery.problem import Problem
from earwire.evidence.paths import MEASURE_ALL_BELOW, gate_gradients
from earwire.progress import Progress, Report, silent

# Clips that are cut for each node and for each edge, and the frames drawn from each clip.
NODE_CLIPS, EDGE_CLIPS, FRAMES = 64, 16, 10


@dataclass(frozen=True)
class Atlas:
    """An effect is the mean fall in the true label's margin on validation clips, which leaves the
    test clips free to judge a cut that was chosen here. Rows follow the circuit's `Wiring`."""

    # Each live node's mean output on training frames, inside the circuit.
    means: Float[np.ndarray, "node 1 width"]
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

    train = rng.permutation(problem.train)[: NODE_CLIPS if measured else EDGE_CLIPS].tolist()
    means = thinned(train).sources.mean(1, keepdim=True).cpu().numpy()
    many = rng.permutation(problem.validation)[: NODE_CLIPS if measured else EDGE_CLIPS].tolist()
    few, uncut = many[:EDGE_CLIPS], thinned(many)
    score = task.score(outputs(uncut.pooled), many)
    if not measured:
        effects = gate_gradients(network, uncut.batch, lambda x: task.margin(outputs(x), few))
        return Atlas(means, effects, None, len(many), score)

    stage, total = "Measuring nodes and edges", len(wiring.nodes) + len(wiring)
    nodes, effects = np.zeros((len(wiring.nodes), 3)), np.zeros(len(wiring))
    for place, node in enumerate(wiring.nodes):
        falls, left = without(wiring.sources == node, uncut, many)
        error = torch.std(falls, correction=0).item() / max(1, len(many) - 1) ** 0.5
        nodes[place] = falls.mean().item(), error, left
        report(Progress(stage, place + 1, total))
    uncut = thinned(few)
    for edge in range(len(wiring)):
        effects[edge] = without(np.arange(len(wiring)) == edge, uncut, few)[0].mean().item()
        report(Progress(stage, len(wiring.nodes) + edge + 1, total))
    return Atlas(means, effects, nodes, len(many), score)
