"""A stack of transformer blocks, in the one form that every model family is converted to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F

MATRICES = ("qkv", "out", "up", "down")
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_new": lambda x: F.gelu(x, approximate="tanh"),
    "relu": F.relu,
    "silu": F.silu,
    "swish": F.silu,
}


@dataclass(frozen=True)
class Slot:
    """Where one linear layer lies in a flat vector: its matrix row by row, then its bias."""

    block: int
    name: str
    rows: int
    columns: int
    start: int

    @property
    def stop(self) -> int:
        return self.start + self.rows * (self.columns + 1)

    def of(self, flat: Tensor) -> Tensor:
        return flat[self.start : self.stop]

    def matrix(self, flat: Tensor) -> Tensor:
        return flat[self.start : self.stop - self.rows].view(self.rows, self.columns)

    def bias(self, flat: Tensor) -> Tensor:
        return flat[self.stop - self.rows : self.stop]


@dataclass(frozen=True)
class Shape:
    """The sizes and conventions of a stack of blocks."""

    blocks: int
    heads: int
    width: int
    hidden: int
    post_norm: bool
    eps: float = 1e-5
    activation: str = "gelu"

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @cached_property
    def slots(self) -> dict[tuple[int, str], Slot]:
        d, h = self.width, self.hidden
        sizes = {"qkv": (3 * d, d), "out": (d, d), "up": (h, d), "down": (d, h)}
        slots, start = {}, 0
        for block in range(self.blocks):
            for name in MATRICES:
                slots[block, name] = slot = Slot(block, name, *sizes[name], start)
                start = slot.stop
        return slots

    @property
    def size(self) -> int:
        """How many weights a weight mask covers."""
        return self.slots[self.blocks - 1, "down"].stop


@dataclass(frozen=True)
class Blocks:
    """The blocks' parameters. Sublayer 2i is block i's attention and 2i + 1 its MLP.

    `norms` holds each sublayer's LayerNorm scale and shift. A pre-LN model has one more pair,
    applied before the head.
    """

    shape: Shape
    weights: Float[Tensor, " weight"]
    norms: Float[Tensor, "sublayer 2 width"]

    @property
    def device(self) -> torch.device:
        return self.weights.device

    def norm(self, sublayer: int, x: Float[Tensor, "... width"]) -> Float[Tensor, "... width"]:
        scale, shift = self.norms[sublayer]
        return F.layer_norm(x, (self.shape.width,), scale, shift, self.shape.eps)

    def before(self, sublayer: int, x: Float[Tensor, "... width"]) -> Float[Tensor, "... width"]:
        """What a sublayer (or, after the last one, the head) reads from a stream."""
        return x if self.shape.post_norm else self.norm(sublayer, x)

    def after(self, sublayer: int, x: Float[Tensor, "... width"]) -> Float[Tensor, "... width"]:
        """What a stream becomes once a sublayer's outputs are added to it."""
        return self.norm(sublayer, x) if self.shape.post_norm else x

    def activation(self, x: Float[Tensor, "... hidden"]) -> Float[Tensor, "... hidden"]:
        return ACTIVATIONS[self.shape.activation](x)

    def to(self, device: torch.device | str) -> "Blocks":
        return replace(self, weights=self.weights.to(device), norms=self.norms.to(device))
