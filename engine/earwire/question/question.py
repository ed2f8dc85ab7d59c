"""What is asked of a model's output, how that is scored, and what a cut edge carries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch

from earwire.datasets.dataset import Clip
from earwire.errors import EarwireError
from earwire.model.features import Features
from earwire.model.model import Model
from earwire.model.packed import Fill, Frames, Packed
from earwire.model.pairs import PairedFeatures, paired_batch
from earwire.model.passes.recording import Recording
from earwire.progress import Report, silent
from earwire.question import ablations
from earwire.question.network import Network
from earwire.question.readouts import Outputs, Readout, own_readout
from earwire.question.targets import Answer, Contrast, Labels, Target
from earwire.question.task import Task
from earwire.speech.utterance import Utterance


@dataclass(frozen=True)
class Question:
    """It is asked of single clips, and a cut edge carries zero."""

    # Some labels, or a number.
    target: Target
    # From the frames that `logits` reads to a score for each label.
    readout: Readout
    # Divides a circuit's scores, so that its probabilities are honest.
    temperature: float = 1.0

    is_paired: ClassVar[bool] = False

    @staticmethod
    def between(model: Model, answers: Sequence[str]) -> "PairedQuestion":
        """One answer against a rival, by the model's own head."""
        if len(set(answers)) != 2 or not all(answers):
            raise EarwireError("Give two different answers.")
        both = f"{answers[0]!r} and {answers[1]!r}"
        readout = own_readout(model, answers)
        if readout is None:
            raise EarwireError(f"{model.name} has no head that can write {both}.")
        if readout.are_alike(0, 1):
            raise EarwireError(f"{model.name} writes {both} alike.")
        return PairedQuestion(Labels(list(answers)), readout)

    @property
    def labels(self) -> list[str]:
        return self.target.labels

    @property
    def cuts(self) -> list[str]:
        """The names of what a cut edge can carry, the usual one first."""
        return ablations.usable(self.is_paired)

    @property
    def of_the_full_model(self) -> "Question":
        """The temperature was fitted to a circuit, and the full model has none."""
        return replace(self, temperature=1.0)

    def batch(self, model: Model, utterance: Utterance) -> Packed:
        """A batch of one utterance, with all that the readout needs to know of it."""
        if utterance.counterfactual or utterance.scored:
            return paired_batch(model, utterance, self.labels)
        return Packed.of([utterance.frames])

    def features(self, model: Model, clips: Sequence[Clip], report: Report = silent) -> Features:
        """The source of batches for a dataset's clips."""
        return Features.cached(model, clips, report)

    def sides_of(self, clip: Clip) -> Sequence[Clip]:
        """The recordings or prompts that the model is given for a dataset's clip."""
        return [clip]

    def lacks_counterfactual(self, utterance: Utterance) -> bool:
        """Whether it cannot be answered until the utterance has one."""
        return False

    def cutting(self, network: Network) -> Network:
        """The network, with its pruned edges carrying what this question's cuts do."""
        return network

    def uncut_outputs(self, network: Network, batch: Packed) -> Fill:
        """What the live nodes put out for a batch that their cut edges are to carry."""
        return network.compact.run(batch).sources

    def scores(self, frames: Frames, batch: Packed) -> Outputs:
        """For each clip of a batch, from the `frames` that `logits` reads."""
        return self.readout.scores(frames, batch) / self.temperature

    @torch.no_grad()
    def answer(self, frames: Frames, batch: Packed, utterance: Utterance) -> Answer:
        """To a batch of one utterance."""
        return self.target.answer(self.scores(frames, batch)[0].cpu(), utterance.content)

    def contrast(self, a: str, b: str) -> Contrast:
        """The log odds of label `a` against `b`; for a number, the number itself."""
        contrast = self.target.contrast(a, b)
        compared = contrast.weights.nonzero()[:, 0].tolist()
        if len(compared) == 2 and self.readout.are_alike(*compared):
            raise EarwireError(f"The model writes {a!r} and {b!r} alike.")
        return contrast

    def merit(self, task: Task, scores: Outputs) -> float:
        """How well all of a task's clips are answered: the accuracy, or R squared."""
        return task.score(scores, range(len(scores)))


@dataclass(frozen=True)
class PairedQuestion(Question):
    """It is asked of pairs, as of a faithful circuit. A cut edge carries the counterfactual."""

    is_paired = True

    def batch(self, model: Model, utterance: Utterance) -> Packed:
        return paired_batch(model, utterance, self.labels)

    def features(self, model: Model, clips: Sequence[Clip], report: Report = silent) -> Features:
        return PairedFeatures(model, clips, self.labels, report)

    def sides_of(self, clip: Clip) -> Sequence[Clip]:
        return clip.sides

    def lacks_counterfactual(self, utterance: Utterance) -> bool:
        return utterance.counterfactual is None

    def cutting(self, network: Network) -> Network:
        return network.patched()

    def uncut_outputs(self, network: Network, batch: Packed) -> Fill:
        """A faithful circuit's are the whole model's."""
        recording = Recording.of(network.weights, batch)
        return recording.outputs(network.weights, network.compact.wiring.nodes).to(batch.frames)

    def merit(self, task: Task, scores: Outputs) -> float:
        """The mean margin."""
        return task.margin(scores, range(len(scores))).mean().item()


def question_kind(is_paired: bool) -> type[Question]:
    return PairedQuestion if is_paired else Question
