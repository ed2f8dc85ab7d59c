"""Flattening the few directions that dominate a layer's inputs or output gradients.

Left alone they dominate the weight gradient, so every mask flips for the same reason at once and
the stream collapses to one or two dimensions. Only the gradient is changed, never the model.
"""

import torch
from torch import Tensor

from earwire.shapes import Float

# A direction basis follows the data by one power iteration every so many steps.
_REFRESH = 5
# In anything narrower, the top directions are the task's own, and flattening them loses it.
_NARROWEST = 128
# Where more than this share of a direction is removed, rounding first would swamp what is left.
_MOST_ROUNDED = 0.97


class Whitener:
    def __init__(self, bases: dict[str, Tensor]) -> None:
        # For each name: the directions as columns, and in the last row how much of each to remove.
        self.bases = bases

    def __call__(
        self,
        name: str,
        x: Float[Tensor, "frame width"],
        rows: int,
        count: int,
        step: int,
        may_round: bool = False,
    ) -> Float[Tensor, "frame width"]:
        """`x` with the top `count` singular values of its first `rows` lowered to the least.

        If it `may_round`, that may be in bfloat16.
        """
        count = min(count, x.shape[1] // 8, rows // 4)
        if count < 2 or x.shape[1] < _NARROWEST:
            return x
        is_mild = may_round and name in self.bases and self.bases[name][-1].max() < _MOST_ROUNDED
        x = x.to(torch.bfloat16 if is_mild else x.dtype, copy=True)
        if name not in self.bases or step < _REFRESH or step % _REFRESH == 0:
            self.bases[name] = self._follow(name, x[:rows], count)
        directions = self.bases[name][:-1].to(x.dtype)
        removed = self.bases[name][-1]
        excess = ((x @ directions) * removed).to(x.dtype)
        return x.addmm_(excess, directions.T, alpha=-1)

    def _follow(self, name: str, x: Tensor, count: int) -> Tensor:
        """The basis is kept in full precision, even where `x` is rounded."""
        precision = torch.promote_types(x.dtype, torch.float32)
        size = x.norm().to(precision).clamp(min=1e-30)

        def along(directions: Tensor) -> Tensor:
            return (x @ directions.to(x.dtype)).to(precision) / size

        known = name in self.bases
        directions = self.bases[name][:-1] if known else x[:: len(x) // count][:count].T / size
        for _ in range(1 if known else 3):
            grown = (along(directions).T.to(x.dtype) @ x).T.to(precision) / size
            # MPS has no QR.
            directions = torch.linalg.qr(grown.cpu() if x.is_mps else grown).Q.to(x.device)
        energy = along(directions).square().sum(0).clamp(min=1e-8)
        return torch.cat([directions, 1 - (energy.min() / energy).sqrt()[None]])
