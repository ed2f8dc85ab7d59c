"""The forward pass with every edge on: one residual stream, as in the original model."""

from typing import Protocol

import torch
from torch import Tensor

from earwire.model.blocks import Blocks
from earwire.model.packed import Frames, Packed
from earwire.model.passes.attention import Attention
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.products import rounds
from earwire.shapes import Float

# A head's gate is that of all its outgoing edges.
HeadGates = Float[Tensor, "clip block head"]


class Weights(Protocol):
    """The blocks' linear layers, however they are masked."""

    blocks: Blocks

    def linear(self, block: int, name: str, x: Tensor) -> Tensor: ...

    def bias(self, block: int, name: str) -> Tensor: ...


def precision_for(weights: Weights, frames: Frames) -> torch.dtype:
    """In which sublayers read and write on these frames. Streams are added up in full."""
    if not (isinstance(weights, MaskedWeights) and rounds(frames, weights.blocks.shape.width)):
        return frames.dtype
    return torch.bfloat16 if weights.is_mostly_kept else frames.dtype


def attention(weights: Weights, block: int, batch: Packed, read: Frames) -> Attention:
    """Of all a block's heads, which all `read` the same."""
    heads = weights.blocks.shape.heads
    qkv = weights.linear(block, "qkv", read).unflatten(1, (3, heads, -1))
    return Attention(weights.blocks, block, range(heads), batch, qkv, read[None])


def neurons(weights: Weights, block: int, read: Frames) -> Float[Tensor, "frame neuron"]:
    return weights.blocks.activation(weights.linear(block, "up", read))


def mlp(weights: Weights, block: int, read: Frames) -> Frames:
    return weights.linear(block, "down", neurons(weights, block, read))


def run_blocks(
    weights: Weights, batch: Packed, which: range, head_gates: HeadGates | None = None
) -> Frames:
    """The stream after the blocks `which`."""
    blocks = weights.blocks
    x = batch.frames
    precision = precision_for(weights, x)
    for block in which:
        read = blocks.before(2 * block, x).to(precision)
        mixed = attention(weights, block, batch, read).mixed()
        if head_gates is not None:
            gates = head_gates[batch.owners, block]
            mixed = mixed * gates[..., None]
            # Each head owns an equal share of the output bias.
            x = x - (1 - gates.mean(1, keepdim=True)) * weights.bias(block, "out")
        x = blocks.after(2 * block, x + weights.linear(block, "out", mixed.flatten(1)))
        read = blocks.before(2 * block + 1, x).to(precision)
        x = blocks.after(2 * block + 1, x + mlp(weights, block, read))
    return x


def forward(weights: Weights, batch: Packed, head_gates: HeadGates | None = None) -> Frames:
    """What `logits` reads."""
    count = weights.blocks.shape.blocks
    return weights.blocks.before(2 * count, run_blocks(weights, batch, range(count), head_gates))
