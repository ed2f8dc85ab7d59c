"""The method as it is defined, one clip and one edge at a time. Slow; the fast paths' reference."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional as F

from earwire.circuit.graph import Graph
from earwire.models.blocks import Blocks


def oracle_forward(
    blocks: Blocks,
    weight_mask: Float[Tensor, " weight"],
    gates: Float[Tensor, "reader source"],
    clip: Float[Tensor, "frame width"],
    fill: Float[Tensor, "source #frame width"] | None = None,
    filled: Bool[Tensor, "reader source"] | None = None,
) -> Float[Tensor, " width"]:
    """What the head reads for one clip. A cut edge carries nothing or, if it is one of the `filled`
    (default: all), its source's `fill`."""
    shape = blocks.shape
    graph = Graph(shape.blocks, shape.heads)
    weights = blocks.weights * weight_mask
    rows = {reader.name: row for row, reader in enumerate(graph.readers)}
    outputs = [clip]

    def carried(reader: str, source: int) -> Tensor:
        gate = gates[rows[reader], source]
        if fill is None or (filled is not None and not filled[rows[reader], source]):
            return gate * outputs[source]
        return gate * outputs[source] + (1 - gate) * fill[source]

    def stream(reader: str, stop: int) -> Tensor:
        x = carried(reader, 0)
        for sublayer in range(stop):
            for source in range(len(outputs)):
                if graph.sublayer(source) == sublayer:
                    x = x + carried(reader, source)
            x = blocks.after(sublayer, x)
        return blocks.before(stop, x)

    def layer(block: int, name: str) -> tuple[Tensor, Tensor]:
        slot = shape.slots[block, name]
        return slot.matrix(weights), slot.bias(weights)

    for block in range(shape.blocks):
        (w_in, b_in), (w_out, b_out) = layer(block, "qkv"), layer(block, "out")
        for head in range(shape.heads):
            own = torch.arange(shape.head_width) + head * shape.head_width
            q, k, v = (
                F.linear(
                    stream(f"a{block}.h{head}<{kind}>", 2 * block),
                    w_in[own + place * shape.width],
                    b_in[own + place * shape.width],
                )
                for place, kind in enumerate("qkv")
            )
            attention = torch.softmax(q @ k.T / shape.head_width**0.5, dim=1)
            outputs.append(F.linear(attention @ v, w_out[:, own], b_out / shape.heads))
        hidden = F.linear(stream(f"m{block}", 2 * block + 1), *layer(block, "up"))
        outputs.append(F.linear(blocks.activation(hidden), *layer(block, "down")))
    return stream("logits", 2 * shape.blocks).mean(0)
