"""A circuit and a few of its clips, on which any part of it can be run alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from earwire.datasets.dataset import Clip
from earwire.graph.graph import Subgraph
from earwire.model.features import Features
from earwire.model.products import rounding_allowed
from earwire.progress import Report, silent
from earwire.question.masked_model import MaskedModel
from earwire.question.readouts import Outputs
from earwire.question.task import Task


@dataclass(frozen=True)
class Sample:
    circuit: MaskedModel
    clips: Sequence[Clip]

    @cached_property
    def features(self) -> Features:
        return self.circuit.question.features(self.circuit.model, self.clips)

    @cached_property
    def task(self) -> Task:
        return self.circuit.question.target.task(self.clips)

    def at(self, places: Iterable[int]) -> "Sample":
        """Only the clips at these places."""
        return replace(self, clips=[self.clips[place] for place in places])

    def outputs(
        self, subgraphs: Sequence[Subgraph], report: Report = silent, stage: str = ""
    ) -> Sequence[Outputs]:
        """The whole circuit's scores, and then each subgraph's."""
        cuts = [~edges for edges in subgraphs]
        with rounding_allowed(self.features.device):
            return self.circuit.scores_without(self.features, cuts, report, stage)

    def kept(
        self, subgraphs: Sequence[Subgraph], report: Report = silent, stage: str = ""
    ) -> list[float | None]:
        """Each one's share of the circuit's merit above the empty graph's. None: there is none."""
        no_edge = np.zeros(len(self.circuit.wiring), bool)
        outputs = self.outputs([no_edge, *subgraphs], report, stage)
        whole, empty, *merits = (self.circuit.question.merit(self.task, each) for each in outputs)
        return [(merit - empty) / (whole - empty) if whole > empty else None for merit in merits]


def in_turns(clips: Sequence[Clip], split: str, seed: int = 0) -> list[int]:
    """The places of a split's clips in a random order, in which labels take turns."""
    places = [place for place, clip in enumerate(clips) if clip.split == split]
    order = np.random.default_rng(seed).permutation(places).tolist()
    seen = Counter[str]()
    turns = {}
    for place in order:
        turns[place] = seen[clips[place].label]
        seen[clips[place].label] += 1
    return sorted(order, key=turns.__getitem__)
