"""A faithful circuit's cut: the edge carries what it would for the other side of the pair.

A reader gets `gate * output + (1 - gate) * counterfactual output` from each source, through the
LayerNorms as ever. With every edge on that is the model on the clip, and with none the model on the
counterfactual.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from earwire.question.ablations import Ablation

if TYPE_CHECKING:
    from earwire.model.packed import Fill, Packed


class Counterfactual(Ablation):
    carries = "the counterfactual"
    needs_pairs = True

    def fill(self, batch: Packed) -> Fill:
        return self.substitutes.outputs(batch.swapped())


KIND = Counterfactual
