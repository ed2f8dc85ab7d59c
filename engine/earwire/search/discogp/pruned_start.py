"""First logits under which a model is still nearly itself, by the rule of Wanda (Sun et al. 2024).

A weight matters by its size times that of its input, beside the other weights of its row.
"""

import torch
from torch import Tensor

from earwire.model.blocks import Blocks
from earwire.model.packed import Packed
from earwire.model.passes.forward import forward
from earwire.model.passes.matrices import MaskedWeights
from earwire.shapes import Float

# Against a layer's mean: about a third of the weights matter more than this, and start on.
_THRESHOLD = 1.2
_SLOPE = 1.6
# In units of a row's root mean square. Without it a few huge inputs would set the mean.
_MOST_MATTERING = 3.0
_BIAS_LOGIT = 3.0


class _InputSizes(MaskedWeights):
    """Notes the root mean square of each layer's inputs."""

    def __init__(self, blocks: Blocks) -> None:
        super().__init__(blocks)
        self.sizes: dict[tuple[int, str], Float[Tensor, " column"]] = {}

    def linear(self, block: int, name: str, x: Tensor) -> Tensor:
        self.sizes[block, name] = x.square().mean(0).sqrt()
        return super().linear(block, name, x)


@torch.no_grad()
def pruned_logits(blocks: Blocks, batch: Packed) -> Float[Tensor, " weight"]:
    """From the inputs that each layer of the full model has in this `batch`."""
    inputs = _InputSizes(blocks)
    forward(inputs, batch)
    logits = torch.full_like(blocks.weights, _BIAS_LOGIT)
    for layer, slot in blocks.shape.slots.items():
        mattering = slot.matrix(blocks.weights).abs() * inputs.sizes[layer]
        typical = mattering.square().mean(1, keepdim=True).sqrt().clamp(min=1e-30)
        mattering = (mattering / typical).clamp(max=_MOST_MATTERING)
        mattering /= mattering.mean().clamp(min=1e-30)
        slot.matrix(logits).copy_(_SLOPE * (mattering - _THRESHOLD))
    return logits
