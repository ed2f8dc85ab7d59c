"""How a score changes with the gate of each of a circuit's live edges."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from earwire.model.packed import Fill, Frames, Packed
from earwire.model.passes.gated import Gates, OtherFill, gated_forward
from earwire.question.network import Network
from earwire.shapes import Float

Score = Callable[[Frames], Tensor]
Gradients = Float[np.ndarray, "*frame edge"]


def gate_gradients(
    network: Network, batch: Packed, score: Score, by_frame: bool = False
) -> Gradients:
    """Where an edge that closes carries what the circuit's pruned edges do.

    Args:
        network: the circuit.
        batch: the clips on which it runs.
        score: of what `logits` reads. The gradient is that of its mean.
        by_frame: whether each frame has gates of its own.
    """
    run = partial(network.gated, batch=batch, nodes=network.live_nodes, lazy=True)
    return _at_open_gates(run, network, batch, score, by_frame)


def gate_gradients_toward(
    fill: Fill | None, network: Network, batch: Packed, score: Score, by_frame: bool = False
) -> Gradients:
    """The same, where an edge that closes carries its live source's `fill`. None is zero."""
    wiring = network.compact.wiring
    every_fill = None
    if fill is not None:
        every_fill = batch.frames.new_zeros(len(network.topology.sources), *fill.shape[1:])
        every_fill[wiring.nodes] = fill.to(every_fill)

    def run(gates: Gates) -> Frames:
        return gated_forward(
            network.weights,
            network.topology,
            gates,
            batch,
            network.live_nodes,
            network.ablation.fill(batch),
            instead=OtherFill(wiring.live, every_fill),
        )

    return _at_open_gates(run, network, batch, score, by_frame)


def _at_open_gates(
    run: Callable[[Gates], Frames], network: Network, batch: Packed, score: Score, by_frame: bool
) -> Gradients:
    wiring = network.compact.wiring
    frame_count = len(batch.frames)
    if not len(wiring):
        return np.zeros((frame_count, 0) if by_frame else 0)
    gates = wiring.live.to(batch.frames)
    if by_frame:
        gates = gates.repeat(frame_count, 1, 1)
    gates.requires_grad_()
    (gradient,) = torch.autograd.grad(score(run(gates)).mean(), gates)
    return gradient.cpu().double().numpy()[..., wiring.rows, wiring.sources]
