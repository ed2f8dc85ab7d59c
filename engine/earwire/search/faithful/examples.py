"""Pairs as one model reads them. A head is fitted to both sides of each, since a table may list
a pair one way round only."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from earwire.datasets.dataset import Clip
from earwire.model.features import Features
from earwire.model.packed import Packed
from earwire.model.pairs import PairedFeatures
from earwire.question.question import PairedQuestion
from earwire.question.readouts import Pooled
from earwire.question.readouts.linear import LinearReadout
from earwire.question.targets import Labels
from earwire.search.examples import Examples
from earwire.shapes import Bool, Float, Int

_FOLDS = 5


def folds_of(pairs: Sequence[Clip]) -> Int[np.ndarray, "pair side"]:
    """Folds that share no recording and, if there are enough speakers, no voice."""
    speakers = {clip.digest: clip.speaker for clip in pairs}
    by_speaker = len(set(speakers.values()) - {None}) >= _FOLDS

    def unit(side: Clip, clip: Clip) -> str:
        speaker = speakers.get(side.digest) or side.speaker or clip.speaker
        return speaker if by_speaker and speaker else side.digest

    units = [[unit(clip, clip), unit(clip.counterfactual or clip, clip)] for clip in pairs]
    _, numbers = np.unique(units, return_inverse=True)
    return numbers.reshape(-1, 2) % _FOLDS


class PairedExamples(Examples):
    asks = PairedQuestion

    def _features(self) -> Features:
        return PairedFeatures(self.model, self.dataset.clips, self.dataset.labels, self.report)

    @cached_property
    def pooled(self) -> Float[Tensor, "pair side value"]:
        return self._pool_the_full_model()

    def _rows(self, pool: Callable[[Packed], Pooled], stage: str = "") -> Pooled:
        def both_sides(batch: Packed) -> Pooled:
            return torch.stack([pool(batch), pool(batch.swapped())], 1)

        return super()._rows(both_sides, stage)

    def _fit(self, rows: Pooled) -> LinearReadout:
        return self._fit_sides(rows, np.ones((len(self.fitted), 2), bool))

    def _fit_sides(
        self, rows: Float[Tensor, "pair side value"], seen: Bool[np.ndarray, "pair side"]
    ) -> LinearReadout:
        """To the sides of the `fitted` pairs that are `seen`."""
        used = np.concatenate([seen, np.ones((len(self.validation), 2), bool)])
        places = self.fitted + self.validation
        sides = []
        for pair, is_counterfactual in np.argwhere(used):
            clip = self.dataset.clips[places[pair]]
            label = clip.wrong if is_counterfactual else clip.label
            sides.append(replace(clip, label=str(label), wrong=None))
        task = Labels(list(self.dataset.labels)).task(sides)
        train = range(seen.sum())
        validation = range(len(train), len(sides))
        return self._linear_head(task, rows[: len(used)][torch.from_numpy(used)], train, validation)

    def held_out_scores(self) -> Float[Tensor, "pair side label"]:
        """For both sides of each `fitted` pair, from a head that never saw that recording."""
        folds = folds_of([self.dataset.clips[place] for place in self.fitted])
        scores = torch.zeros(len(folds), 2, len(self.dataset.labels))
        for fold in np.unique(folds):
            seen = folds != fold
            if seen.any():
                head = self._fit_sides(self.pooled, seen)
                held_out = torch.from_numpy(~seen)
                scores[held_out] = head(self.pooled[: len(folds)][held_out])
        return scores
