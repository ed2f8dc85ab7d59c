"""What a model's scores stand for: one of some labels, or a number."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from earwire.datasets.dataset import Clip, Dataset
from earwire.datasets.prompts import answers_of
from earwire.errors import EarwireError
from earwire.question.readouts import Outputs
from earwire.question.task import Classification, Pairs, Regression, Task
from earwire.records import Record
from earwire.shapes import Float

# A number counts as changed when it moves by this many training standard deviations.
_CHANGED = 0.5


class Answer(Record):
    label: str
    # Empty for a number.
    probabilities: dict[str, float]
    value: float | None = None


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of scores, such as logit(A) - logit(B). Its value is called the margin."""

    name: str
    weights: Float[Tensor, " output"]
    offset: float = 0.0

    def __call__(self, scores: Outputs) -> Float[Tensor, " row"]:
        return scores @ self.weights.to(scores) + self.offset


@dataclass(frozen=True)
class Target(ABC):
    # The name of its score.
    metric: ClassVar[str]
    is_numeric: ClassVar[bool]

    # For a number, only the name of its column.
    labels: list[str]

    @property
    def scale(self) -> tuple[float, float] | None:
        """A number's training mean and standard deviation, as files keep them."""
        return None

    @abstractmethod
    def task(self, clips: Sequence[Clip]) -> Task:
        """The right answers to these clips."""

    @abstractmethod
    def said(self, scores: Outputs) -> list[Any]:
        """Each row's label or number."""

    @abstractmethod
    def answer(self, scores: Float[Tensor, " output"], content: Any) -> Answer:
        """For one utterance, whose `content` may name the labels that it offers."""

    @abstractmethod
    def contrast(self, a: str, b: str) -> Contrast:
        """The log odds of label `a` against `b`, or the number itself."""

    @abstractmethod
    def differ(self, before: Any, after: Any) -> bool:
        """Whether two things that were `said` count as different answers."""

    @abstractmethod
    def labels_of(self, clips: Sequence[Clip]) -> Sequence[str]:
        """The labels that it must have, to score these clips."""

    @abstractmethod
    def can_judge(self, clips: Sequence[Clip], own: Sequence[Clip]) -> bool:
        """Whether the clips' labels are of the kind that it learned from its `own` clips."""


@dataclass(frozen=True)
class Labels(Target):
    metric = "accuracy"
    is_numeric = False

    # Whether the task is to choose between answers that the prompt itself names, as in IOI.
    are_in_the_prompt: bool = False

    def task(self, clips: Sequence[Clip]) -> Classification:
        places = {label: place for place, label in enumerate(self.labels)}
        right = torch.tensor([places[clip.label] for clip in clips])
        weights = torch.ones(len(self.labels))
        if clips[0].wrong is None:
            return Classification(right, weights)
        return Pairs(right, weights, torch.tensor([places[clip.wrong or ""] for clip in clips]))

    def said(self, scores: Outputs) -> list[Any]:
        return [self.labels[place] for place in scores.argmax(1).tolist()]

    def answer(self, scores: Float[Tensor, " output"], content: Any) -> Answer:
        named = named_in(content, self.labels) if self.are_in_the_prompt else []
        offered = named if len(named) > 1 else self.labels
        places = [self.labels.index(label) for label in offered]
        probabilities = scores[places].double().softmax(0)
        return Answer(
            label=offered[int(probabilities.argmax())],
            probabilities=dict(zip(offered, probabilities.tolist(), strict=True)),
        )

    def contrast(self, a: str, b: str) -> Contrast:
        if a == b or not {a, b} <= set(self.labels):
            raise EarwireError(f"Contrast two different labels of: {', '.join(self.labels)}.")
        signs = [float(label == a) - float(label == b) for label in self.labels]
        return Contrast(f"{a} against {b}", torch.tensor(signs))

    def differ(self, before: Any, after: Any) -> bool:
        return bool(before != after)

    def labels_of(self, clips: Sequence[Clip]) -> Sequence[str]:
        return answers_of(clips)

    def can_judge(self, clips: Sequence[Clip], own: Sequence[Clip]) -> bool:
        return set(answers_of(clips)) <= set(self.labels)


@dataclass(frozen=True)
class Number(Target):
    """Its score is in standard deviations from the training mean."""

    metric = "r2"
    is_numeric = True

    mean: float
    deviation: float

    @property
    def scale(self) -> tuple[float, float]:
        return self.mean, self.deviation

    def task(self, clips: Sequence[Clip]) -> Task:
        values = [(float(clip.label) - self.mean) / self.deviation for clip in clips]
        return Regression(torch.tensor(values))

    def said(self, scores: Outputs) -> list[Any]:
        return [self.mean + self.deviation * score for score in scores[:, 0].tolist()]

    def answer(self, scores: Float[Tensor, " output"], content: Any) -> Answer:
        (value,) = self.said(scores[None])
        return Answer(label=f"{value:.6g}", probabilities={}, value=value)

    def contrast(self, a: str, b: str) -> Contrast:
        return Contrast(self.labels[0], torch.tensor([self.deviation]), self.mean)

    def differ(self, before: Any, after: Any) -> bool:
        return bool(abs(after - before) > _CHANGED * self.deviation)

    def labels_of(self, clips: Sequence[Clip]) -> Sequence[str]:
        return self.labels

    def can_judge(self, clips: Sequence[Clip], own: Sequence[Clip]) -> bool:
        """Another clip's number may be of anything."""
        known = {(clip.digest, clip.label) for clip in own}
        return all((clip.digest, clip.label) in known for clip in clips)


def target_of(dataset: Dataset) -> Target:
    """A number is scaled by the training clips."""
    if not dataset.numeric:
        return Labels(list(dataset.labels))
    values = [float(dataset.clips[place].label) for place in dataset.indices("train")]
    train = torch.tensor(values, dtype=torch.float64)
    return Number(list(dataset.labels), train.mean().item(), train.std().item() or 1.0)


def task_of(dataset: Dataset, weighted: bool = True) -> Task:
    """The right answers to all its clips. With `weighted`, every label counts the same in the loss
    however few clips it has. Prompts and pairs all count the same."""
    task = target_of(dataset).task(dataset.clips)
    if not weighted or not dataset.has_classes or dataset.paired:
        return task
    train = task.targets[dataset.indices("train")]
    counts = torch.bincount(train, minlength=task.outputs).clamp(min=1)
    return Classification(task.targets, weights=counts.float().mean() / counts)


def stored_target(
    labels: Sequence[str], scale: Sequence[float] | None, are_in_the_prompt: bool = False
) -> Target:
    """From what a run or a module keeps of one."""
    return (
        Labels(list(labels), are_in_the_prompt) if scale is None else Number(list(labels), *scale)
    )


def named_in(prompt: str, labels: Sequence[str]) -> list[str]:
    """The labels that are among a prompt's words."""
    words = set(re.findall(r"\w+", prompt))
    return [label for label in labels if label in words]


def rivals_in(first: Answer, last: Answer) -> tuple[str, str]:
    """The labels to contrast: the first answer's against the last's, or else its runner-up."""
    ranked = sorted(first.probabilities, key=first.probabilities.__getitem__, reverse=True)
    others = (label for label in (last.label, *ranked) if label != first.label)
    return first.label, next(others, "")


def two_labels(contrast: Any) -> list[str]:
    """A user's `contrast`, checked. `None` gives no labels."""
    labels = [] if contrast is None else list(map(str, contrast))
    if len(labels) not in (0, 2) or len(set(labels)) == 1 or isinstance(contrast, str):
        raise EarwireError("A contrast is two labels.")
    return labels
