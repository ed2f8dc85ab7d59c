"""What each node of a circuit does: whom it helps, when, and for a head, where it looks.

Each node is cut on 6 to 24 validation clips, or on one of each label. It is said to help or hinder
only if the 95% interval excludes zero, which about one idle node's in 20 will. A label is singled
out only if Welch's interval, widened for the number of labels, puts it above the rest.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from earwire.datasets.dataset import Clip
from earwire.evaluate.attention import Attention, AttentionTally, Timeline, middle_half
from earwire.evaluate.sample import Sample
from earwire.model.model import Model
from earwire.model.products import rounding_allowed
from earwire.progress import Progress, Report
from earwire.shapes import Float

_HIGHLIGHTS = 3


class Highlight(NamedTuple):
    """A clip on which a node matters much."""

    # Its place in the run's list.
    clip: int
    # When the node acts in it.
    time: float
    # Of its margin, when the node is cut.
    fall: float


@dataclass(frozen=True)
class Role:
    """Times are seconds, or places of tokens."""

    clips: list[Highlight]
    # The times between which it acts in the middle half of the clips.
    when: list[float]
    # Only a head has it.
    attention: Attention | None


@dataclass(frozen=True)
class NodeCuts:
    """Each live node cut in turn, on the same validation clips. Every figure that is shown for a
    node's effect comes from here."""

    # The clips' places in the run's list.
    clips: list[int]
    # By node: the fall in each clip's margin, and the score without the node.
    falls: dict[str, list[float]]
    scores: dict[str, float]
    # With nothing cut.
    score: float

    def table(self) -> Float[np.ndarray, "node 3"]:
        """Each node's mean fall, its standard error, and the score without it."""
        falls = np.array(list(self.falls.values()))
        errors = falls.std(1) / max(1, len(self.clips) - 1) ** 0.5
        return np.stack([falls.mean(1), errors, list(self.scores.values())], 1)


def cut_nodes(sample: Sample, places: list[int], report: Report) -> NodeCuts:
    """`places` are those of the sample's clips in the run."""
    wiring = sample.circuit.wiring
    every = range(len(sample.clips))
    subgraphs = [wiring.sources != node for node in wiring.nodes]
    whole, *without = sample.outputs(subgraphs, report, "Cutting each node")
    falls = {}
    scores = {}
    for node, outputs in zip(wiring.nodes, without, strict=True):
        name = str(wiring.topology.nodes[node])
        fall = sample.task.margin(whole, every) - sample.task.margin(outputs, every)
        falls[name] = fall.double().numpy().round(4).tolist()
        scores[name] = sample.task.score(outputs, every)
    return NodeCuts(places, falls, scores, sample.task.score(whole, every))


def _timeline(model: Model, clip: Clip, frames: int) -> Timeline:
    if not model.medium.is_speech:
        places = np.arange(frames, dtype=float)
        return Timeline(places, is_quiet=places == 0, length=frames)
    times = (np.arange(frames) + 0.5) * (model.hop / model.rate)
    is_quiet = (times < clip.leading_silence) | (times > clip.seconds - clip.trailing_silence)
    return Timeline(times, is_quiet, length=max(1, int((times < clip.seconds).sum())))


def roles(sample: Sample, cuts: NodeCuts, report: Report) -> dict[str, Role]:
    """When each node acts, and where each head looks, on the clips on which the nodes were cut.

    A node's share at each frame is a gradient's, and a head's queries count by that share.
    """
    model = sample.circuit.model
    compact = sample.circuit.network.compact
    wiring = compact.wiring
    nodes = wiring.nodes[1:]
    heads = [node for node in nodes if wiring.topology.nodes[node].kind == "head"]
    tallies = {head: AttentionTally(len(sample.clips), model.medium) for head in heads}
    peaks: dict[int, list[float]] = {node: [] for node in nodes}
    for number, clip in enumerate(sample.clips):
        batch = sample.features.batch([number])
        timeline = _timeline(model, clip, len(batch.frames))
        uncut = sample.circuit.run(batch)
        with rounding_allowed(sample.features.device):
            by_edge = uncut.gradients(partial(sample.task.margin, clips=[number]), by_frame=True)
        by_frame = {}
        for node in nodes:
            by_frame[node] = np.abs(by_edge[:, wiring.sources == node].sum(1)) + 1e-30
            peaks[node].append(timeline.times[by_frame[node].argmax()])
        if heads:
            attention = compact.attention(uncut.activations, heads).cpu()
            for head, weights in zip(heads, attention, strict=True):
                tallies[head].add(weights, by_frame[head] / by_frame[head].sum(), timeline)
        report(Progress("Seeing what each node does", number + 1, len(sample.clips)))

    def role(node: int) -> Role:
        falls = np.array(cuts.falls[str(wiring.topology.nodes[node])])
        highlights = [
            Highlight(cuts.clips[number], round(peaks[node][number], 2), round(falls[number], 3))
            for number in np.argsort(-falls, kind="stable")[:_HIGHLIGHTS].tolist()
        ]
        when = middle_half([(time, 1) for time in peaks[node]])
        return Role(highlights, when, tallies[node].verdict() if node in tallies else None)

    return {str(wiring.topology.nodes[node]): role(node) for node in nodes}
