"""A finished circuit under test: the clips that the card's checks use, and what cuts carry."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from earwire.datasets.dataset import Dataset
from earwire.evaluate.intervals import Estimate
from earwire.evaluate.metrics import SCORERS, Scorer, Values
from earwire.evaluate.rivals import Rivals, Tested
from earwire.evaluate.sample import in_turns
from earwire.evaluate.sizes import SampleSizes
from earwire.model.features import Features
from earwire.model.packed import Fill, Means, Packed, Pass, means_of
from earwire.question.ablations import Substitutes
from earwire.question.masked_model import MaskedModel
from earwire.question.network import Network
from earwire.question.probe import fit_readout
from earwire.question.task import Clips
from earwire.search.inputs import SearchInputs


@dataclass
class Evaluation:
    """The main figures use every test clip. Costlier rivals meet only a sample of each split,
    and so does the circuit when it is compared with them."""

    circuit: MaskedModel
    dataset: Dataset
    inputs: SearchInputs
    rivals: Rivals
    # On every test clip.
    tested: Tested
    sizes: SampleSizes

    def __post_init__(self) -> None:
        self.test = self.dataset.indices("test")
        self.sample = self._sample("test", self.sizes.card_frames)
        self.train_sample = self._sample("train", self.sizes.card_frames)
        self.validation_sample = self._sample("validation", self.sizes.card_frames / 4)
        self.scorer = self._scorer(self.test)
        self.sample_scorer = self._scorer(self.sample)
        self.substitutes = _TrainingSubstitutes(
            self.circuit.network, self.inputs.features, self.train_sample, self.rng()
        )

    def rng(self) -> np.random.Generator:
        """A new one each time, so that no check's draws depend on another's."""
        return np.random.default_rng(self.inputs.seed)

    def _scorer(self, places: Clips) -> Scorer:
        targets = self.inputs.task.targets[list(places)].numpy()
        clips = [self.dataset.clips[place] for place in places]
        return SCORERS[self.circuit.question.target.metric](targets, clips)

    def _sample(self, split: str, frames: float) -> list[int]:
        """Labels take turns, so that a small sample still holds all of them."""
        least = self.sizes.card_clips
        if self.dataset.has_classes:
            places = in_turns(self.dataset.clips, split, self.inputs.seed)
            least = max(least, 2 * len(self.circuit.question.labels))
        else:
            places = self.rng().permutation(self.dataset.indices(split)).tolist()
        lengths = np.take(self.inputs.features.lengths, places)
        return sorted(places[: max(int(np.searchsorted(lengths.cumsum(), frames)), least)])

    def predictions(self, name: str) -> Values:
        """Of one of the main rivals, on every test clip."""
        return self.inputs.task.predictions(self.tested.outputs[name], self.test).numpy()

    def on_sample(self, rival: Pass, name: str | None = None, refit: bool = False) -> Values:
        """A rival's predictions with the run's readout or, if one can be, with one fitted anew."""
        task = self.inputs.task
        readout = self.circuit.question.readout
        if refit and readout.can_refit:
            seen = self.rivals.pooled(rival, self.train_sample, name)
            held_out = self.rivals.pooled(rival, self.validation_sample, name)
            readout = fit_readout(task, self.train_sample, seen, self.validation_sample, held_out)
        outputs = readout(self.rivals.pooled(rival, self.sample, name))
        return task.predictions(outputs, self.sample).numpy()

    def score(self, rival: Pass, name: str | None = None) -> Estimate:
        return self.sample_scorer.score(self.on_sample(rival, name))

    @cached_property
    def ours_refitted(self) -> Values:
        return self.on_sample(self.circuit.network, "circuit", refit=True)


@dataclass
class _TrainingSubstitutes(Substitutes):
    """Every node's outputs on training clips, with the circuit's weights and every edge on."""

    network: Network
    features: Features
    clips: list[int]
    rng: np.random.Generator
    _means: Means | None = field(default=None, init=False)

    def outputs(self, batch: Packed) -> Fill:
        return self.network.with_edges(None).sources(batch)

    def means(self) -> Means:
        if self._means is None:
            causal = self.network.blocks.shape.causal
            few = self.clips[:: max(1, len(self.clips) // 24)]
            sums = self.features.map(lambda batch: batch.sums(self.outputs(batch), causal), few)
            lengths = [self.features.lengths[place] for place in few]
            self._means = means_of(sums, lengths).to(self.features.device)
        return self._means

    def others(self, batch: Packed) -> Packed:
        return Packed.of([self._other(length).frames for length in batch.lengths])

    def _other(self, length: int) -> Packed:
        features = self.features
        if not features.ordered:
            return features.thinned([self.rng.choice(self.clips)], length, self.rng)
        # Tokens line up only between prompts of one length.
        gaps = np.abs(np.take(features.lengths, self.clips) - length)
        place = self.rng.choice(np.compress(gaps == gaps.min(), self.clips))
        return features.drawn([place], [features.spread(place, np.zeros(length))])
