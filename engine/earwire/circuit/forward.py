"""The forward pass with every edge on: one residual stream, as in the original model."""

from typing import Protocol

from torch import Tensor

from earwire.circuit.attention import attend
from earwire.circuit.packed import Packed
from earwire.models.blocks import Blocks
from earwire.shapes import Float


class Weights(Protocol):
    """The blocks' linear layers, however they are masked."""

    blocks: Blocks

    def linear(self, block: int, name: str, x: Tensor) -> Tensor: ...

    def bias(self, block: int, name: str) -> Tensor: ...


def mlp(
    weights: Weights, block: int, read: Float[Tensor, "frame width"]
) -> Float[Tensor, "frame width"]:
    hidden = weights.blocks.activation(weights.linear(block, "up", read))
    return weights.linear(block, "down", hidden)


def readout(
    blocks: Blocks, batch: Packed, stream: Float[Tensor, "frame width"]
) -> Float[Tensor, "clip width"]:
    """What the head reads from the stream after the last block."""
    return batch.pool(blocks.before(2 * blocks.shape.blocks, stream), blocks.shape.causal)


def run_blocks(
    weights: Weights,
    batch: Packed,
    which: range,
    head_gates: Float[Tensor, "clip block head"] | None = None,
) -> Float[Tensor, "frame width"]:
    """The stream after the blocks `which`. A head's gate is that of all its outgoing edges."""
    blocks, x = weights.blocks, batch.frames
    split = (3, blocks.shape.heads, blocks.shape.head_width)
    for block in which:
        read = blocks.before(2 * block, x)
        qkv = weights.linear(block, "qkv", read).unflatten(1, split)
        heads = attend(blocks, block, range(blocks.shape.heads), batch, qkv, read[None])
        if head_gates is not None:
            gates = head_gates[batch.owners, block]
            heads = heads * gates[..., None]
            x = x - (1 - gates.mean(1, keepdim=True)) * weights.bias(block, "out")
        x = blocks.after(2 * block, x + weights.linear(block, "out", heads.flatten(1)))
        x = blocks.after(2 * block + 1, x + mlp(weights, block, blocks.before(2 * block + 1, x)))
    return x


def forward(
    weights: Weights, batch: Packed, head_gates: Float[Tensor, "clip block head"] | None = None
) -> Float[Tensor, "clip width"]:
    """What the head reads for each clip."""
    stream = run_blocks(weights, batch, range(weights.blocks.shape.blocks), head_gates)
    return readout(weights.blocks, batch, stream)
