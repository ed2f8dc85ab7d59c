"""A compact circuit against the dense blocks: the gallery's, or a random one of its densities."""

import os
from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import torch
from cases import noise, speech_model
from measuring import Measured, now

from earwire.evaluate.baselines import random_edges
from earwire.evaluate.density import densities
from earwire.model.packed import Packed, Pass
from earwire.present.export.module import compact_tensors
from earwire.question.network import Network
from earwire.runs.folder.registry import gallery
from earwire.runs.folder.tensors import Stored
from earwire.search.recipe import STANDARD


def _circuit(whole: Network, real: bool) -> Network:
    stored = Stored.load(gallery()["keywords"])
    if real:
        return whole.with_weights(stored.weight_mask()).with_edges(stored.edges)
    mask = torch.rand(whole.blocks.shape.size) < STANDARD.weights.share
    edges = random_edges(whole.topology, stored.gates, np.random.default_rng(0))
    return whole.with_weights(mask).with_edges(edges)


def _times(device: str, passes: list[Pass], given: Callable[[], Packed]) -> list[Measured]:
    times = [Measured() for _ in passes]
    for found, blocks in zip(times, passes, strict=True):
        for repeat in range(22):
            began = now(device)
            blocks(given())
            found.seconds += [now(device) - began] * (repeat > 0)
    return times


@torch.no_grad()
def inference_times(
    device: str, real: bool
) -> tuple[dict[str, list[Measured]], tuple[int, int], str]:
    """Times and sizes, each for the dense blocks and then for the circuit; and what that is."""
    model = speech_model(device, real)
    samples = noise()
    whole = Network.whole(model.blocks)
    circuit = _circuit(whole, real)
    batch = Packed.of([model.front_end(samples)])
    times = {
        "blocks": _times(device, [whole, circuit.compact], lambda: batch),
        "with the front end": _times(
            device, [whole, circuit.compact], lambda: Packed.of([model.front_end(samples)])
        ),
    }
    if device == "cpu":
        with patch.dict(os.environ, CC="no-compiler"):
            without = circuit.with_weights(circuit.weights.mask).compact
            times["blocks, with no C kernels"] = _times(device, [whole, without], lambda: batch)
    size = sum(tensor.nbytes for tensor in compact_tensors(circuit.compact).values())
    kept = densities(circuit)
    about = f"{kept['weight_density']:.1%} of weights, {kept['edges']['live']} live edges"
    return times, (model.blocks.weights.nbytes, size), about
