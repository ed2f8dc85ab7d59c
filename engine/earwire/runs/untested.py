"""The graph of a circuit whose run is not yet finished."""

import torch

from earwire.graph.graph import Graph
from earwire.model.topology import Topology
from earwire.model.wiring import Wiring
from earwire.progress import FoundCircuit


def graph_of(circuit: FoundCircuit) -> Graph:
    """In place of its effect, which is yet to be measured, each edge has the search's favour."""
    topology = Topology(circuit.blocks, circuit.heads)
    edges = torch.zeros_like(topology.edges)
    edges[circuit.readers, circuit.sources] = True
    favour = torch.zeros(edges.shape)
    favour[circuit.readers, circuit.sources] = torch.tensor(circuit.favour)
    wiring = Wiring(topology, edges)
    return Graph.of(wiring).with_effects(favour.numpy()[wiring.rows, wiring.sources], False)
