"""How much of the model's behaviour some edges keep when the rest carry the counterfactual."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from earwire.evaluate.figures import Faithfulness
from earwire.question.readouts import Outputs
from earwire.shapes import Bool, Float

Edges = Bool[Tensor, "reader source"]


@dataclass(frozen=True)
class Responses:
    """To the same pairs, by the circuit's name. `full` and `empty` are among them."""

    outputs: dict[Any, Outputs]
    # Each pair's margin, and its KL from the full model.
    by_pair: dict[Any, Float[np.ndarray, " pair"]]
    kls: dict[Any, Float[np.ndarray, " pair"]]

    @property
    def margins(self) -> dict[str, float]:
        """The three means that make the circuit's f."""
        return {name: float(self.by_pair[name].mean()) for name in ("full", "circuit", "empty")}

    @property
    def has_contrast(self) -> bool:
        """If not, there is no way from the empty graph up to the full model, and so no f."""
        return bool(self.by_pair["full"].mean() > self.by_pair["empty"].mean())

    def among(self, pairs: Bool[np.ndarray, " pair"]) -> "Responses":
        return Responses(
            outputs={name: scores[pairs] for name, scores in self.outputs.items()},
            by_pair={name: margins[pairs] for name, margins in self.by_pair.items()},
            kls={name: kls[pairs] for name, kls in self.kls.items()},
        )

    def resampled(self, name: Any, counts: Float[np.ndarray, "sample pair"]) -> np.ndarray:
        """f: the share of the way from the empty graph's mean margin to the full model's."""
        ours = counts @ self.by_pair[name]
        full = counts @ self.by_pair["full"]
        empty = counts @ self.by_pair["empty"]
        return np.divide(ours - empty, full - empty, np.zeros_like(ours), where=full != empty)

    def faithfulness(self, name: Any) -> Faithfulness:
        every_pair = np.ones((1, len(self.kls[name])))
        f = self.resampled(name, every_pair).item() if self.has_contrast else None
        return Faithfulness(value=f, kl=float(self.kls[name].mean()))
