"""What each part of a circuit does for the task, measured once so that viewing needs no model.

Each live edge is cut as the search cut it, on up to 16 validation clips of 10 frames each, or on
fewer whole pairs or prompts, so small effects are noisy. For a number, the effect is the rise in
absolute error, in standard deviations. A circuit with 2,500 live edges or more gets gradient
estimates. Past `_WORK`, the weaker edges are cut only as far as the node that they enter.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from earwire.explain.leading import estimated_effects
from earwire.explain.tracing import MEASURE_ALL_BELOW
from earwire.model.packed import means_of
from earwire.model.products import rounding_allowed
from earwire.progress import Progress, Report, silent
from earwire.question.masked_model import MaskedModel
from earwire.question.readouts import Outputs
from earwire.search.inputs import SearchInputs
from earwire.shapes import Bool, Float

# Clips for the nodes' means and for cutting each edge, and the frames drawn from each clip.
_MEAN_CLIPS = 64
_EDGE_CLIPS = 16
_FRAMES = 10
# Edges are cut, the most promising first, until their number times the weights kept is this.
_WORK = 0.8e10


@dataclass(frozen=True)
class Importance:
    """An effect is the mean fall in the true label's margin on validation clips, which leaves the
    test clips free to judge a cut that was chosen here. Rows follow the circuit's `Wiring`."""

    # Each live node's mean output on training frames, inside the circuit.
    means: Float[np.ndarray, "node part width"]
    edge_effects: Float[np.ndarray, " edge"]
    # Whether each edge was cut. The effects of the others are a gradient's estimates.
    measured: Bool[np.ndarray, " edge"]
    # Only runs up to format 5 have these, in place of a summary's `NodeCuts`: each node's effect,
    # its standard error and the score without it; the number of clips, and the score on them.
    nodes: Float[np.ndarray, "node 3"] | None = None
    clips: int | None = None
    score: float | None = None


def survey(circuit: MaskedModel, inputs: SearchInputs, report: Report = silent) -> Importance:
    """Measure a `circuit` on the training and validation clips of the search that found it."""
    task = inputs.task
    features = inputs.features
    network = circuit.network
    wiring = circuit.wiring
    rng = np.random.default_rng(inputs.seed)
    is_sparse = len(wiring) < MEASURE_ALL_BELOW

    # Prompts are never thinned, so fewer long ones are taken.
    typical = statistics.median(features.lengths) if features.ordered else _FRAMES
    ample = 2 * _FRAMES if network.ablation.needs_pairs else _FRAMES

    def some(clips: Sequence[int], most: int) -> list[int]:
        return rng.permutation(clips)[: max(4, min(most, int(most * ample / typical)))].tolist()

    train = some(inputs.train, _MEAN_CLIPS if is_sparse else _EDGE_CLIPS)
    seen = network.activations(features.thinned(train, _FRAMES, rng))
    sums = seen.batch.sums(seen.sources, network.blocks.shape.causal)
    means = means_of(sums, seen.batch.lengths).cpu().numpy()
    del seen
    few = some(inputs.validation, _EDGE_CLIPS)
    uncut = circuit.run(features.thinned(few, _FRAMES, rng))

    def margins(scores: Outputs) -> Float[Tensor, " clip"]:
        return task.margin(scores, few)

    measured = np.zeros(len(wiring), bool)
    if not is_sparse:
        return Importance(means, uncut.gradients(margins), measured)

    cost = int(torch.count_nonzero(network.weight_mask()))
    if network.ablation.needs_pairs:
        cost = int(cost * max(1, typical * len(few) / (_EDGE_CLIPS * ample)))
    due = min(len(wiring), int(_WORK / max(1, cost)))
    effects = np.zeros(len(wiring))
    promise = np.zeros(len(wiring))
    if due < len(wiring):
        effects, promise = estimated_effects(uncut, margins, report)
    before = margins(uncut.scores)
    for done, edge in enumerate(np.argsort(-promise, kind="stable")[:due], 1):
        with rounding_allowed(features.device):
            without = uncut.scores_without(np.arange(len(wiring)) == edge)
        effects[edge] = (before - margins(without)).mean().item()
        measured[edge] = True
        report(Progress("Measuring edges", done, due))
    return Importance(means, effects, measured)
