"""A finished circuit on trial: its outputs on test clips, and its rivals'."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from earwire.circuit.features import Features
from earwire.circuit.network import Network
from earwire.circuit.packed import Means, Packed, means_of
from earwire.circuit.probe import fit_head
from earwire.circuit.task import Clips, Head, Outputs, Regression, Task
from earwire.data import Dataset
from earwire.evidence.metrics import Scorer, Values
from earwire.shapes import Float

Pooling = Callable[[Packed], Float[Tensor, "clip width"]]
# The least that a sample of a split holds, however long the clips are.
_LEAST_CLIPS = 16


def scorer_for(dataset: Dataset, task: Task, clips: Clips) -> Scorer:
    own = [dataset.clips[index] for index in clips]
    return Scorer(task.targets[list(clips)].numpy(), own, isinstance(task, Regression))


@dataclass
class Trial:
    """The main figures use every test clip. Costlier rivals meet only a sample of each split,
    of about `sample_frames` frames, and so does the circuit when it is compared with them."""

    dataset: Dataset
    features: Features
    task: Task
    network: Network
    head: Head
    temperature: float
    # On every test clip: full, circuit, front_end, majority and, if there is one, complement.
    outputs: dict[str, Outputs]
    sample_frames: int
    seed: int = 0
    # Pooled features that are known already, by rival's name and clip.
    known: dict[str, dict[int, Tensor]] = field(default_factory=dict)

    @cached_property
    def test(self) -> list[int]:
        return self.dataset.indices("test")

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_for(self.dataset, self.task, self.test)

    def predictions(self, name: str) -> Values:
        return self.task.predictions(self.outputs[name], self.test).numpy()

    def _sample(self, split: str, frames: float) -> list[int]:
        """Labels take turns, so that a small sample still holds all of them."""
        clips = np.random.default_rng(self.seed).permutation(self.dataset.indices(split)).tolist()
        by_label = not (self.dataset.numeric or self.dataset.is_text)
        if by_label:
            seen: dict[str, int] = {}
            turn = {}
            for index in clips:
                label = self.dataset.clips[index].label
                turn[index] = seen[label] = seen.get(label, 0) + 1
            clips.sort(key=turn.__getitem__)
        fitting = np.searchsorted(np.cumsum([self.features.lengths[i] for i in clips]), frames)
        return sorted(clips[: max(fitting, _LEAST_CLIPS, 2 * len(self.dataset.labels) * by_label)])

    @cached_property
    def sample(self) -> list[int]:
        return self._sample("test", self.sample_frames)

    @cached_property
    def train_sample(self) -> list[int]:
        return self._sample("train", self.sample_frames)

    @cached_property
    def validation_sample(self) -> list[int]:
        return self._sample("validation", self.sample_frames / 4)

    @cached_property
    def sample_scorer(self) -> Scorer:
        return scorer_for(self.dataset, self.task, self.sample)

    def pooled(self, rival: Pooling, clips: Clips, name: str | None = None) -> Tensor:
        known = self.known.setdefault(name, {}) if name else {}
        if missing := [index for index in clips if index not in known]:
            known.update(zip(missing, self.features.map(rival, missing), strict=True))
        return torch.stack([known[index] for index in clips])

    def on_sample(self, rival: Pooling, name: str | None = None) -> Values:
        """A rival's predictions with the run's own head."""
        outputs = self.head(self.pooled(rival, self.sample, name))
        return self.task.predictions(outputs, self.sample).numpy()

    @property
    def refits(self) -> bool:
        """A head fitted to a few prompts could not learn a vocabulary."""
        return not self.dataset.is_text

    def refitted(self, rival: Pooling, name: str | None = None) -> Values:
        """A rival's predictions with a head fitted to it, where heads are fitted."""
        if not self.refits:
            return self.on_sample(rival, name)
        train, validation = self.train_sample, self.validation_sample
        seen, held_out = (self.pooled(rival, clips, name) for clips in (train, validation))
        head = fit_head(self.task, train, seen, validation, held_out)
        outputs = head(self.pooled(rival, self.sample, name))
        return self.task.predictions(outputs, self.sample).numpy()

    @cached_property
    def ours(self) -> Values:
        return self.on_sample(self.network, "circuit")

    @cached_property
    def ours_refitted(self) -> Values:
        return self.refitted(self.network, "circuit")

    @cached_property
    def source_means(self) -> Means:
        """Each source's mean over training frames, with the circuit's weights and every edge on."""
        uncut = self.network.with_edges(None)
        clips = self.train_sample[:: max(1, len(self.train_sample) // 24)]
        causal, lengths = self.dataset.is_text, [self.features.lengths[index] for index in clips]
        sums = self.features.map(lambda batch: batch.sums(uncut.sources(batch), causal), clips)
        return means_of(sums, lengths).to(self.features.device)

    def on(self) -> str:
        """Says, in a sentence, when a check saw fewer clips than the test split has."""
        if len(self.sample) == len(self.test):
            return ""
        return f" Measured on {len(self.sample)} of the {len(self.test)} test {self.scorer.noun}s."
