"""One clip's active paths: what cutting each live edge does to the circuit's margin."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from earwire.circuit.compact import LiveFill
from earwire.circuit.gated import gated_forward
from earwire.circuit.network import Network
from earwire.circuit.packed import Packed
from earwire.shapes import Float

# A circuit with more live edges than this has only its strongest ones measured.
MEASURE_ALL_BELOW, MEASURE_OF_DENSE = 2500, 50


@dataclass(frozen=True)
class Contrast:
    """A linear reading of the stream that enters the head, such as logit(A) - logit(B)."""

    name: str
    direction: Float[Tensor, " width"]
    offset: float

    def __call__(self, x: Float[Tensor, "row width"]) -> Float[Tensor, " row"]:
        return x @ self.direction.to(x) + self.offset


def edges_to_measure(live: int) -> int:
    return live if live < MEASURE_ALL_BELOW else MEASURE_OF_DENSE


@torch.enable_grad()
def gate_gradients(
    network: Network,
    batch: Packed,
    score: Callable[[Tensor], Tensor],
    fill: LiveFill | None = None,
    by_frame: bool = False,
) -> Float[np.ndarray, "*frame edge"]:
    """A first guess at each live edge's effect. Under LayerNorm it can be far off."""
    wiring = network.compact.wiring
    if not len(wiring):
        return np.zeros((len(batch.frames), 0) if by_frame else 0)
    gates, whole = wiring.live.to(batch.frames), None
    gates = (gates.repeat(len(batch.frames), 1, 1) if by_frame else gates).requires_grad_()
    if fill is not None:
        whole = batch.frames.new_zeros(len(network.graph.sources), *fill.shape[1:])
        whole[wiring.nodes] = fill.to(whole)
    pooled = gated_forward(
        network.weights, network.graph, gates, batch, network.live_nodes, whole, filled=wiring.live
    )
    (gradient,) = torch.autograd.grad(score(pooled).mean(), gates)
    return gradient.cpu().double().numpy()[..., wiring.rows, wiring.sources]


class Tracer:
    """Starts from gradients, and replaces them with measured cuts, largest first.

    An effect is the margin less the margin without the edge, so a positive one speaks for A. The
    head is linear in the mean frame, so a measured effect splits exactly over the frames. A
    decoder's head reads only the last token: there it is split as the gradients' sizes are.
    """

    def __init__(
        self,
        network: Network,
        frames: Float[Tensor, "frame width"],
        contrast: Contrast,
        fill: LiveFill | None = None,
    ) -> None:
        self.compact, self.contrast, self._fill = network.compact, contrast, fill
        self.uncut = self.compact.run(Packed.of([frames]))
        self._margins, causal = contrast(self.uncut.final), network.blocks.shape.causal
        self.margin = contrast(self.uncut.pooled).item()
        gradients = gate_gradients(network, self.uncut.batch, contrast, fill, causal)
        self.effects = gradients.sum(0) if causal else gradients
        self._sizes = np.abs(gradients) if causal else None
        if self._sizes is not None:
            self._sizes[-1] += 1e-30
        order = np.argsort(-np.abs(self.effects), kind="stable")
        self._due: list[int] = order[: edges_to_measure(len(order))].tolist()
        self.by_frame: dict[int, Float[np.ndarray, " frame"]] = {}

    @property
    def done(self) -> int:
        return len(self.by_frame)

    @property
    def total(self) -> int:
        return len(self._due)

    @property
    def measured(self) -> np.ndarray:
        return np.isin(np.arange(len(self.effects)), list(self.by_frame))

    def advance(self, seconds: float = math.inf) -> None:
        """Measure edges for about this long, and at least one."""
        stop = time.monotonic() + seconds
        for edge in self._due[self.done :]:
            cut = np.arange(len(self.effects)) == edge
            without = self.compact.run(self.uncut.batch, cut, self._fill, self.uncut)
            falls = (self._margins - self.contrast(without.final)).cpu().double().numpy()
            if self._sizes is None:
                shares = falls / len(falls)
            else:
                shares = falls[-1] * self._sizes[:, edge] / self._sizes[:, edge].sum()
            self.effects[edge], self.by_frame[edge] = shares.sum(), shares
            if time.monotonic() >= stop:
                break

    def within(self, start: float, stop: float) -> Float[np.ndarray, " edge"]:
        """The part of each measured effect that arrives between these shares of the clip."""
        centres = (np.arange(len(self._margins)) + 0.5) / len(self._margins)
        inside, effects = (start <= centres) & (centres < stop), np.zeros_like(self.effects)
        for edge, shares in list(self.by_frame.items()):
            effects[edge] = shares[inside].sum()
        return effects
