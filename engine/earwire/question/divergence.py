"""A faithful circuit's objective: to put out what the full model does."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from earwire.model.packed import Frames, Packed, Pass
from earwire.question.objective import Easing, Merits, Objective, TrueLabels
from earwire.question.readouts import Logits, Outputs, Pooled, Readout
from earwire.question.task import Clips
from earwire.shapes import Float

# Bytes of the full model's outputs that are kept, so that it need not meet a pair again.
_KEPT_BYTES = 2**29


def kl_divergence(full: Logits, ours: Logits) -> Tensor:
    """KL(full || ours), as a mean over the rows."""
    theirs = full.log_softmax(1)
    return (theirs.exp() * (theirs - ours.log_softmax(1))).sum(1).mean()


@dataclass(frozen=True)
class Departure:
    """How a circuit departs from the full model on each clip."""

    divergence: Float[Tensor, " clip"]
    # The circuit's margin less the full model's.
    margin_error: Float[Tensor, " clip"]
    # The circuit's own.
    scores: Outputs

    @classmethod
    def of(cls, pooled: Pooled) -> Self:
        return cls(pooled[:, 0], pooled[:, 1], pooled[:, 2:])

    @property
    def pooled(self) -> Pooled:
        """As one row for each clip, which is how batches are joined."""
        return torch.cat([self.divergence[:, None], self.margin_error[:, None], self.scores], 1)

    def shifted(self, shift: Float[Tensor, "1"]) -> Self:
        """As if each margin's error were this much greater."""
        return replace(self, margin_error=self.margin_error + shift)


class _Output(NamedTuple):
    scores: Float[Tensor, " output"]
    logits: Logits


@dataclass(frozen=True)
class FullModel(Objective):
    """What it pools is a `Departure`."""

    whole: Pass
    # Of the margin's squared error. KL hardly feels an answer that the model finds unlikely.
    weight: float = 0.0
    # By the pair's place in its dataset.
    _known: dict[int | None, _Output] = field(default_factory=dict)

    @torch.no_grad()
    def _full_outputs(self, readout: Readout, batch: Packed) -> list[_Output]:
        places = [cue.place for cue in batch.cues]
        if places and all(place in self._known for place in places):
            return [self._known[place] for place in places]
        by_clip = zip(*readout.read(self.whole(batch), batch), strict=True)
        outputs = [_Output(scores, logits.clone()) for scores, logits in by_clip]
        for place, output in zip(places, outputs, strict=False):
            # The first pairs are kept, so that it does not depend on which is met first.
            if place is not None and place * output.logits.nbytes < _KEPT_BYTES:
                self._known[place] = output
        return outputs

    def pool(self, readout: Readout, frames: Frames, batch: Packed) -> Pooled:
        scores, logits = readout.read(frames, batch)
        full_outputs = self._full_outputs(readout, batch)
        divergences = []
        errors = []
        for clip, (ours, full) in enumerate(zip(scores, full_outputs, strict=True)):
            right, wrong = batch.cue(clip).answers or (0, 0)
            errors.append((ours[right] - ours[wrong]) - (full.scores[right] - full.scores[wrong]))
            divergences.append(kl_divergence(full.logits, logits[clip]))
        return Departure(torch.stack(divergences), torch.stack(errors), scores).pooled

    def loss(
        self, readout: Readout, pooled: Pooled, clips: Clips, easing: Easing
    ) -> tuple[Tensor, Tensor]:
        departure = Departure.of(pooled)
        losses = departure.divergence + self.weight * departure.margin_error.square()
        return losses.mean(), self.task.skill(departure.scores.detach(), clips)

    def merits(self, readout: Readout, pooled: Pooled, clips: Clips) -> Merits:
        loss, skill = self.loss(readout, pooled, clips, Easing())
        score = self.task.score(Departure.of(pooled).scores, clips)
        return Merits(score, skill.item(), loss.item())


class Margin(TrueLabels):
    """EAP-IG's usual metric: the right answer's score less the wrong one's."""

    def loss(
        self, readout: Readout, pooled: Pooled, clips: Clips, easing: Easing
    ) -> tuple[Tensor, Tensor]:
        scores = readout(pooled)
        return -self.task.margin(scores, clips).mean(), self.task.skill(scores.detach(), clips)
