"""Whether a circuit gives the full model's answers, above all where those are wrong.

Two networks can have the same accuracy and share no error. Then they do not work alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from earwire.datasets.dataset import Clip
from earwire.evaluate.card import Check
from earwire.evaluate.intervals import Estimate
from earwire.evaluate.metrics import LabelScorer, Values


@dataclass(frozen=True)
class Agreement:
    # The share of all clips that get the same answer from both.
    same: Estimate
    model_errors: int
    # Those of the model's errors to which the circuit gives the same wrong answer, and their share.
    repeated: int
    repeated_share: Estimate | None
    # Where the model is right and the circuit wrong.
    own_errors: int

    @classmethod
    def of(cls, clips: Sequence[Clip], targets: Values, ours: Values, full: Values) -> "Agreement":
        """The arrays hold labels' places: the true ones, the circuit's and the full model's."""
        same = ours == full
        wrong = full != targets
        scorer = LabelScorer(targets, clips)
        repeated_share = None
        if wrong.any():
            mistaken = [clip for clip, is_wrong in zip(clips, wrong, strict=True) if is_wrong]
            on_errors = LabelScorer(targets[wrong], mistaken)
            repeated_share = on_errors.share(on_errors.means(same[wrong]))
        return cls(
            same=scorer.agreement(ours, full),
            model_errors=int(wrong.sum()),
            repeated=int((wrong & same).sum()),
            repeated_share=repeated_share,
            own_errors=int((~wrong & ~same).sum()),
        )

    def json(self) -> dict[str, Any]:
        return self.same.json() | {
            "model_errors": self.model_errors,
            "repeated": self.repeated,
            "own_errors": self.own_errors,
        }


def errors(clips: Sequence[Clip], targets: Values, ours: Values, full: Values) -> Check:
    """The card's check. A circuit earns its tick by surely repeating most of the model's errors."""
    agreement = Agreement.of(clips, targets, ours, full)
    scorer = LabelScorer(targets, clips)
    share = agreement.repeated_share
    if share is None:
        return scorer.check(None, agreement=agreement.json())
    warning = "other_errors" if share.high < 0.5 else None
    conclusive = bool(share.low > 0.5 or share.high < 0.5)
    return scorer.check(share, warning, conclusive, agreement=agreement.json())
