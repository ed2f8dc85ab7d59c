"""Telling whoever waits for a search what its circuit is, while its card is still to be made."""

import numpy as np
from torch import Tensor

from earwire.model.wiring import Wiring
from earwire.progress import FoundCircuit, Progress
from earwire.question.network import Network
from earwire.shapes import Float

# The edges that are told, and the heads that are named.
_MOST_EDGES = 1000
_NAMED_HEADS = 5


def announcement(network: Network, favour: Float[Tensor, "reader source"]) -> Progress:
    """`favour` is the greater, the more an edge seems to matter."""
    topology = network.topology
    wiring = Wiring(topology, network.gates)
    sizes = favour.abs().cpu().numpy()[wiring.rows, wiring.sources]
    told = np.argsort(-sizes, kind="stable")[:_MOST_EDGES]
    circuit = FoundCircuit(
        blocks=topology.blocks,
        heads=topology.heads,
        readers=wiring.rows[told].tolist(),
        sources=wiring.sources[told].tolist(),
        favour=[float(f"{size:.3g}") for size in sizes[told]],
    )
    by_node = np.bincount(wiring.sources, sizes, len(topology.sources))
    heads = [node for node in wiring.nodes if topology.nodes[node].kind == "head"]
    leading = sorted(heads, key=lambda node: -by_node[node])[:_NAMED_HEADS]
    sentence = (
        f"The circuit is found, but not yet tested. Edges: {len(wiring):,}. Heads: {len(heads)}"
    )
    if leading:
        sentence += ", led by " + ", ".join(str(topology.nodes[node]) for node in leading)
    return Progress(f"{sentence}.", 1, 1, is_remark=True, circuit=circuit)
