"""Scores on a set of test clips, with their intervals."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from earwire.datasets.dataset import Clip
from earwire.evaluate.card import FEW_CLIPS, FEW_SPEAKERS, Check
from earwire.evaluate.intervals import Estimate, Scores
from earwire.shapes import Bool, Float, Int

# More speakers or clips than this are left out in this many random groups.
_GROUPS = 200
# However little they are seen to differ, one speaker's clips are taken to be correlated by this.
_ALIKE = 0.05
# When one label has this many times the test clips of another, comparisons use balanced accuracy.
IMBALANCE = 2.0

Values = Float[np.ndarray, " clip"]
Counts = Float[np.ndarray, "sample clip"]


def accuracy(counts: Counts, targets: Values, predictions: Values) -> Scores:
    return counts @ (predictions == targets) / counts.sum(1)


def balanced_accuracy(counts: Counts, targets: Values, predictions: Values) -> Scores:
    members = targets[:, None] == np.unique(targets)
    totals = counts @ members
    right = counts @ (members & (predictions == targets)[:, None])
    return (right / np.maximum(totals, 1)).sum(1) / (totals > 0).sum(1)


def r_squared(counts: Counts, targets: Values, predictions: Values) -> Scores:
    weights = counts / counts.sum(1, keepdims=True)
    variance = weights @ targets**2 - (weights @ targets) ** 2
    return 1 - weights @ (predictions - targets) ** 2 / np.maximum(variance, 1e-12)


def equal_error_rate(counts: Counts, positive: Bool[np.ndarray, " clip"], scores: Values) -> Scores:
    """Where the ROC curve, drawn with straight lines, has as many misses as false alarms."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.append(np.diff(scores[order]) != 0, True))  # ties move together
    rates = np.full(len(counts), np.nan)
    for sample, row in enumerate(counts):
        hits = np.cumsum((row * positive)[order])[ends]
        alarms = np.cumsum((row * ~positive)[order])[ends]
        if hits[-1] and alarms[-1]:
            hit_rates = np.append(0, hits / hits[-1])
            alarm_rates = np.append(0, alarms / alarms[-1])
            rates[sample] = np.interp(1, hit_rates + alarm_rates, alarm_rates)
    return rates


def _leaving_each_out(groups: Int[np.ndarray, " clip"]) -> Counts:
    """How often each clip counts: in the whole sample, and then without each group."""
    merged = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _GROUPS
    left_out = np.arange(-1, merged.max() + 1 if len(groups) > 1 else 0)
    return (merged != left_out[:, None]).astype(np.float64)


class Scorer(ABC):
    """Scores predictions for fixed test clips. All figures leave out the same groups, so the
    interval of a difference is a paired one.

    Args:
        targets: each clip's number, or the place of its label.
        clips: the clips, whose speakers are the groups if there are enough.
    """

    # The name of its score, and what a guess gets.
    measure: str
    chance: float

    def __init__(self, targets: Values, clips: Sequence[Clip]) -> None:
        self.targets = targets.astype(np.float64)
        medium = clips[0].medium
        speakers = [clip.speaker for clip in clips]
        self.speakers = 0 if None in speakers else len(set(speakers))
        if self.speakers >= FEW_SPEAKERS:
            self.unit = medium.groups
            groups = np.unique(np.array(speakers), return_inverse=True)[1]
        else:
            self.unit = f"{medium.noun}s"
            groups = np.arange(len(clips))
        self.counts = _leaving_each_out(groups)
        self._independent = len(clips) / (1 + _ALIKE * (np.bincount(groups)[groups].mean() - 1))

    @property
    def basis(self) -> dict[str, Any]:
        return {"clips": len(self.targets), "speakers": self.speakers}

    def check(
        self,
        estimate: Estimate | None,
        warning: str | None = None,
        conclusive: bool = True,
        **details: Any,
    ) -> Check:
        """As `Check.of`, for one that rests on these clips."""
        check = Check.of(estimate, warning, conclusive, **details)
        check = check.replaced(**self.basis, measure=self.measure)
        if estimate and len(self.targets) < FEW_CLIPS:
            return check.replaced(conclusive=False, caveat="few_clips")
        return check

    @abstractmethod
    def _scores(self, predictions: Values) -> Scores: ...

    def scores(self, *predictions: Values) -> Scores:
        """Averaged over several sets of predictions, if given."""
        return np.mean(list(map(self._scores, predictions)), axis=0)

    @abstractmethod
    def score(self, *predictions: Values) -> Estimate:
        """By its `measure`."""

    @abstractmethod
    def plain(self, predictions: Values) -> Estimate:
        """Accuracy, never balanced, or R squared."""

    @abstractmethod
    def gap(self, ours: Values, *theirs: Values) -> Estimate:
        """Our score less theirs."""

    @abstractmethod
    def agreement(self, ours: Values, theirs: Values) -> Estimate:
        """How alike two sets of predictions are: 1 if they are the same."""

    def means(self, values: Values) -> Scores:
        return self.counts @ values.astype(np.float64) / self.counts.sum(1)

    def mean(self, values: Values) -> Estimate:
        return Estimate.of(self.means(values))

    def keeps_half(self, score: float, of: float) -> bool:
        """Whether `score` is at least halfway from chance to `of`."""
        return score - self.chance >= (of - self.chance) / 2


class LabelScorer(Scorer):
    def __init__(self, targets: Values, clips: Sequence[Clip]) -> None:
        super().__init__(targets, clips)
        self._sizes = sizes = np.unique(targets, return_counts=True)[1]
        is_uneven = clips[0].medium.is_speech and sizes.max() > IMBALANCE * sizes.min()
        has_two_answers = clips[0].wrong is not None
        self._is_balanced = is_uneven and not has_two_answers
        self.measure = "balanced accuracy" if self._is_balanced else "accuracy"
        if has_two_answers:
            self.chance = 0.5
        elif self._is_balanced:
            self.chance = 1 / len(sizes)
        else:
            self.chance = float(sizes.max() / sizes.sum())

    def _scores(self, predictions: Values) -> Scores:
        measure = balanced_accuracy if self._is_balanced else accuracy
        return measure(self.counts, self.targets, predictions)

    def _effective_clips(self, balanced: bool) -> float:
        """How many independent clips these are worth. A balanced score leans on its rarest."""
        imbalance = self._sizes.mean() * (1 / self._sizes).mean() if balanced else 1
        return float(self._independent / imbalance)

    def share(self, scores: Scores, balanced: bool = False) -> Estimate:
        """Of a share of the clips."""
        return Estimate.share(scores, self._effective_clips(balanced))

    def score(self, *predictions: Values) -> Estimate:
        return self.share(self.scores(*predictions), self._is_balanced)

    def plain(self, predictions: Values) -> Estimate:
        return self.share(accuracy(self.counts, self.targets, predictions))

    def gap(self, ours: Values, *theirs: Values) -> Estimate:
        differences = self.scores(ours) - self.scores(*theirs)
        # Two sets of answers that agree on every clip here may still differ on others.
        gap = Estimate.of(differences, 2 / self._effective_clips(self._is_balanced) ** 2)
        return Estimate(gap.value, max(-1, gap.low), min(1, gap.high))

    def agreement(self, ours: Values, theirs: Values) -> Estimate:
        """The share of the clips that get one label from both."""
        return self.share(self.means(ours == theirs))


def _explained(scores: Scores) -> Estimate:
    """Of a share of the variance, which cannot pass 1."""
    unexplained = Estimate.positive(1 - scores)
    return Estimate(float(scores[0]), 1 - unexplained.high, 1 - unexplained.low)


class NumberScorer(Scorer):
    measure = "R²"
    chance = 0.0

    def _scores(self, predictions: Values) -> Scores:
        return r_squared(self.counts, self.targets, predictions)

    def score(self, *predictions: Values) -> Estimate:
        return _explained(self.scores(*predictions))

    def plain(self, predictions: Values) -> Estimate:
        return self.score(predictions)

    def gap(self, ours: Values, *theirs: Values) -> Estimate:
        return Estimate.of(self.scores(ours) - self.scores(*theirs))

    def agreement(self, ours: Values, theirs: Values) -> Estimate:
        """As R² does for labels: the share of the labels' variance on which the two agree."""
        variance = max(self.targets.var(), 1e-12)
        return _explained(self.means(1 - (ours - theirs) ** 2 / variance))


# By a target's `metric`.
SCORERS: dict[str, type[Scorer]] = {"accuracy": LabelScorer, "r2": NumberScorer}
