"""The right answers to some clips, with the paper's fidelity and completeness terms and the score.

A `Target` says what scores stand for, and makes the task for any clips.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.model.placing import picked, resident
from earwire.question.readouts import RULED_OUT, Outputs
from earwire.shapes import Bool, Float, Int

# Places among a task's clips, one for each row of the scores.
Clips = Sequence[int]


@dataclass(frozen=True)
class _Targets:
    targets: Tensor

    def of(self, clips: Clips, like: Tensor) -> Tensor:
        """These clips' targets, on that tensor's device."""
        return picked(resident(self.targets, like.device), clips)

    def narrowed(self, logits: Outputs, clips: Clips) -> Outputs:
        """The logits with those that are no answer to a clip ruled out."""
        return logits

    def shuffled(self, clips: Clips, rng: np.random.Generator) -> Self:
        """With the labels of these clips dealt out again."""
        targets = self.targets.clone()
        targets[list(clips)] = self.targets[rng.permutation(clips)]
        return replace(self, targets=targets)


@dataclass(frozen=True)
class Classification(_Targets):
    """Each clip has one of `len(weights)` labels; `weights` says how much each label counts."""

    targets: Int[Tensor, " clip"]
    weights: Float[Tensor, " label"]

    @property
    def outputs(self) -> int:
        return len(self.weights)

    @property
    def chance_agreement(self) -> float:
        """Of a guess with any other answers."""
        return 1 / self.outputs

    def divergences(self, full: Outputs, ours: Outputs) -> Float[Tensor, " clip"]:
        """KL(full || ours)."""
        theirs = full.log_softmax(1)
        return (theirs.exp() * (theirs - ours.log_softmax(1))).sum(1)

    def fidelity(self, logits: Outputs, clips: Clips, smoothing: float = 0.0) -> Tensor:
        """The paper's L_fidelity: cross-entropy against the true labels."""
        targets = self.of(clips, logits)
        losses = F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
        return (losses * resident(self.weights, logits.device)[targets]).mean()

    def completeness(self, logits: Outputs, clips: Clips) -> Tensor:
        """The paper's L_complete: the complement's cross-entropy against a uniform guess."""
        return -logits.log_softmax(1).mean()

    def standardised(
        self, logits: Outputs, clips: Clips, centring: float, spread: float
    ) -> Outputs:
        """Logits less the share `centring` of their batch mean, scaled to a `spread` between clips.

        A sparse model's outputs are offset by far more than they vary, which saturates the loss.
        """
        logits = logits - logits.mean(1, keepdim=True)
        weights = resident(self.weights, logits.device)[self.of(clips, logits), None]
        mean = (weights * logits).sum(0) / weights.sum()
        size = ((logits - mean).square().mean() + 1e-12).sqrt()
        return (logits - centring * mean) * spread / size

    def margin(self, logits: Outputs, clips: Clips) -> Float[Tensor, " clip"]:
        """The log odds of the true label."""
        true = self.of(clips, logits)[:, None]
        logits = self.narrowed(logits, clips)
        return logits.gather(1, true)[:, 0] - logits.scatter(1, true, -torch.inf).logsumexp(1)

    def predictions(self, logits: Outputs, clips: Clips) -> Int[Tensor, " clip"]:
        return self.narrowed(logits, clips).argmax(1).cpu()

    def score(self, logits: Outputs, clips: Clips) -> float:
        return (self.predictions(logits, clips) == self.targets[list(clips)]).double().mean().item()

    def _right(self, logits: Outputs, clips: Clips) -> Bool[Tensor, " clip"]:
        return self.narrowed(logits, clips).argmax(1) == self.of(clips, logits)

    def skill(self, logits: Outputs, clips: Clips) -> Float[Tensor, ""]:
        """Balanced accuracy, rescaled so that any constant guess has 0 and no mistake has 1."""
        members = torch.zeros_like(logits).scatter_(1, self.of(clips, logits)[:, None], 1)
        sizes = members.sum(0)
        recalls = (members * self._right(logits, clips)[:, None]).sum(0) / sizes.clamp(min=1)
        present = (sizes > 0).sum()
        chance = 1 / present.clamp(min=2)
        return (recalls.sum() / present - chance) / (1 - chance)

    def constant(self, train: Clips) -> Float[Tensor, " output"]:
        """The outputs that ignore the clip: the training labels' frequencies."""
        counts = torch.bincount(self.targets[list(train)], minlength=self.outputs)
        return (counts + 1e-6).log()


@dataclass(frozen=True)
class Pairs(Classification):
    """Each prompt's right answer has only to beat its own wrong one."""

    wrong: Int[Tensor, " clip"]

    chance_agreement = 0.5

    def _places(self, logits: Outputs, clips: Clips) -> Int[Tensor, "clip 2"]:
        """Of each clip's right answer, and of its wrong one."""
        wrong = picked(resident(self.wrong, logits.device), clips)
        return torch.stack([self.of(clips, logits), wrong], 1)

    def narrowed(self, logits: Outputs, clips: Clips) -> Outputs:
        is_other = torch.ones_like(logits, dtype=torch.bool)
        return logits.masked_fill(
            is_other.scatter_(1, self._places(logits, clips), False), RULED_OUT
        )

    def shuffled(self, clips: Clips, rng: np.random.Generator) -> Self:
        swapped = torch.zeros(len(self.targets), dtype=torch.bool)
        swapped[list(clips)] = torch.from_numpy(rng.random(len(clips)) < 0.5)
        right = self.wrong.where(swapped, self.targets)
        return replace(self, targets=right, wrong=self.targets.where(swapped, self.wrong))

    def fidelity(self, logits: Outputs, clips: Clips, smoothing: float = 0.0) -> Tensor:
        places = self._places(logits, clips)
        first = torch.zeros_like(places[:, 0])
        return F.cross_entropy(logits.gather(1, places), first, label_smoothing=smoothing)

    def completeness(self, logits: Outputs, clips: Clips) -> Tensor:
        return -logits.gather(1, self._places(logits, clips)).log_softmax(1).mean()

    def standardised(
        self, logits: Outputs, clips: Clips, centring: float, spread: float
    ) -> Outputs:
        mean = logits.mean(0)
        pairs = (logits - mean).gather(1, self._places(logits, clips))
        size = (pairs.var(1, correction=0).mean() + 1e-12).sqrt()
        return (logits - centring * mean) * spread / size

    def skill(self, logits: Outputs, clips: Clips) -> Float[Tensor, ""]:
        return 2 * self._right(logits, clips).float().mean() - 1


@dataclass(frozen=True)
class Regression(_Targets):
    """Each clip has a number, held here in standard deviations from the training mean."""

    targets: Float[Tensor, " clip"]

    outputs = 1
    chance_agreement = 0.0

    def divergences(self, full: Outputs, ours: Outputs) -> Float[Tensor, " clip"]:
        """The KL between two unit Gaussians."""
        return (full - ours)[:, 0].square() / 2

    def fidelity(self, outputs: Outputs, clips: Clips, smoothing: float = 0.0) -> Tensor:
        """Half the mean squared error: a unit Gaussian's cross-entropy, less a constant."""
        return (outputs[:, 0] - self.of(clips, outputs)).square().mean() / 2

    def completeness(self, outputs: Outputs, clips: Clips) -> Tensor:
        """The same loss against the training mean, which is the guess that knows nothing."""
        return outputs.square().mean() / 2

    def standardised(
        self, outputs: Outputs, clips: Clips, centring: float, spread: float
    ) -> Outputs:
        """Outputs less a share of their mean error. Their scale is part of the answer."""
        return outputs - centring * (outputs.mean() - self.of(clips, outputs).mean())

    def margin(self, outputs: Outputs, clips: Clips) -> Float[Tensor, " clip"]:
        """The size of the error, negated, so that here too more is better."""
        return -(outputs[:, 0] - self.of(clips, outputs)).abs()

    def predictions(self, outputs: Outputs, clips: Clips) -> Float[Tensor, " clip"]:
        return outputs[:, 0].cpu()

    def score(self, outputs: Outputs, clips: Clips) -> float:
        """R squared."""
        targets = self.targets[list(clips)].double()
        error = (self.predictions(outputs, clips) - targets).square().mean()
        return 1 - (error / targets.var(correction=0).clamp(min=1e-12)).item()

    def skill(self, outputs: Outputs, clips: Clips) -> Float[Tensor, ""]:
        variance = self.of(clips, outputs).var(correction=0).clamp(min=1e-12)
        return (1 - 2 * self.fidelity(outputs, clips) / variance).clamp(min=0)

    def constant(self, train: Clips) -> Float[Tensor, " output"]:
        return torch.zeros(1)


Task = Classification | Regression
