"""What the head must predict: the paper's fidelity and completeness terms, and the score."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from earwire.data import Dataset

Outputs = Float[Tensor, "clip output"]
Clips = Sequence[int]


@dataclass(frozen=True)
class Head:
    """The linear map from a clip's mean frame to logits, or to a standardised number."""

    weight: Float[Tensor, "output width"]
    bias: Float[Tensor, " output"]

    def __call__(self, pooled: Float[Tensor, "clip width"]) -> Outputs:
        return F.linear(pooled, self.weight.to(pooled), self.bias.to(pooled))


@dataclass(frozen=True)
class Classification:
    """Each clip has one of `len(weights)` labels; `weights` says how much each label counts."""

    targets: Int[Tensor, " clip"]
    weights: Float[Tensor, " label"]

    metric = "accuracy"

    @property
    def outputs(self) -> int:
        return len(self.weights)

    def fidelity(self, logits: Outputs, clips: Clips, smoothing: float = 0.0) -> Tensor:
        """The paper's L_fidelity: cross-entropy against the true labels."""
        targets = self.targets[list(clips)].to(logits.device)
        losses = F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
        return (losses * self.weights.to(logits)[targets]).mean()

    def completeness(self, logits: Outputs, clips: Clips) -> Tensor:
        """The paper's L_complete: the complement's cross-entropy against a uniform guess."""
        return -logits.log_softmax(1).mean()

    def steadied(self, logits: Outputs, clips: Clips, centring: float, spread: float) -> Outputs:
        """Logits less a share of their batch mean, scaled to a fixed spread between clips.

        A sparse model's outputs are offset by far more than they vary, which saturates the loss.
        """
        logits = logits - logits.mean(1, keepdim=True)
        weights = self.weights.to(logits)[self.targets[list(clips)].to(logits.device), None]
        mean = (weights * logits).sum(0) / weights.sum()
        return (
            (logits - centring * mean) * spread / ((logits - mean).square().mean() + 1e-12).sqrt()
        )

    def margin(self, logits: Outputs, clips: Clips) -> Float[Tensor, " clip"]:
        """The log odds of the true label."""
        true = F.one_hot(self.targets[list(clips)], self.outputs).to(logits.device, torch.bool)
        return logits[true] - logits.masked_fill(true, -torch.inf).logsumexp(1)

    def predictions(self, logits: Outputs) -> Int[Tensor, " clip"]:
        return logits.argmax(1).cpu()

    def score(self, logits: Outputs, clips: Clips) -> float:
        return (self.predictions(logits) == self.targets[list(clips)]).double().mean().item()

    def skill(self, logits: Outputs, clips: Clips) -> float:
        """Balanced accuracy, rescaled so that any constant guess has 0 and no mistake has 1."""
        targets = self.targets[list(clips)]
        right = (self.predictions(logits) == targets).double()
        recalls = torch.stack([right[targets == label].mean() for label in targets.unique()])
        chance = 1 / max(2, len(recalls))
        return (recalls.mean().item() - chance) / (1 - chance)

    def constant(self, train: Clips) -> Float[Tensor, " output"]:
        """The outputs that ignore the clip: the training labels' frequencies."""
        counts = torch.bincount(self.targets[list(train)], minlength=self.outputs)
        return (counts + 1e-6).log()


@dataclass(frozen=True)
class Regression:
    """Each clip has a number, held here in standard deviations from the training mean."""

    targets: Float[Tensor, " clip"]
    mean: float
    deviation: float

    metric = "r2"
    outputs = 1

    def fidelity(self, outputs: Outputs, clips: Clips, smoothing: float = 0.0) -> Tensor:
        """Half the mean squared error: a unit Gaussian's cross-entropy, less a constant."""
        return (outputs[:, 0] - self.targets[list(clips)].to(outputs)).square().mean() / 2

    def completeness(self, outputs: Outputs, clips: Clips) -> Tensor:
        """The same loss against the training mean, which is the guess that knows nothing."""
        return outputs.square().mean() / 2

    def steadied(self, outputs: Outputs, clips: Clips, centring: float, spread: float) -> Outputs:
        """Outputs less a share of their mean error. Their scale is part of the answer."""
        return outputs - centring * (outputs.mean() - self.targets[list(clips)].mean().to(outputs))

    def margin(self, outputs: Outputs, clips: Clips) -> Float[Tensor, " clip"]:
        """The size of the error, negated, so that here too more is better."""
        return -(outputs[:, 0] - self.targets[list(clips)].to(outputs)).abs()

    def predictions(self, outputs: Outputs) -> Float[Tensor, " clip"]:
        return outputs[:, 0].cpu()

    def score(self, outputs: Outputs, clips: Clips) -> float:
        """R squared."""
        targets = self.targets[list(clips)].double()
        error = (self.predictions(outputs) - targets).square().mean()
        return 1 - (error / targets.var(correction=0).clamp(min=1e-12)).item()

    def skill(self, outputs: Outputs, clips: Clips) -> float:
        return max(0.0, self.score(outputs, clips))

    def constant(self, train: Clips) -> Float[Tensor, " output"]:
        return torch.zeros(1)


Task = Classification | Regression


def task_of(dataset: Dataset, weighted: bool = True) -> Task:
    """With `weighted`, every label counts the same in the loss however few clips it has."""
    train = dataset.indices("train")
    if dataset.numeric:
        values = torch.tensor([float(clip.label) for clip in dataset.clips], dtype=torch.float64)
        mean, deviation = values[train].mean().item(), values[train].std().item() or 1.0
        return Regression(((values - mean) / deviation).float(), mean, deviation)
    places = {label: place for place, label in enumerate(dataset.labels)}
    targets = torch.tensor([places[clip.label] for clip in dataset.clips])
    counts = torch.bincount(targets[train], minlength=len(places)).clamp(min=1)
    return Classification(targets, counts.float().mean() / counts if weighted else counts * 0.0 + 1)
