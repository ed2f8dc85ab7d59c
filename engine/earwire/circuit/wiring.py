"""A circuit's live edges as lists, and the names by which users point at parts of it."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from earwire.circuit.graph import Graph
from earwire.errors import EarwireError
from earwire.shapes import Bool, Int


class Wiring:
    """Edges are in order of reader and then of source. `nodes` always begins with the input."""

    def __init__(self, graph: Graph, gates: Bool[Tensor, "reader source"]) -> None:
        self.graph, self.live = graph, graph.live_edges(gates)
        self.rows, self.sources = np.nonzero(self.live.numpy())
        # The node that each edge enters; `logits` is numbered after the last source.
        self.targets: Int[np.ndarray, " edge"] = graph.owners.numpy()[self.rows]
        self.nodes: list[int] = sorted({0, *self.sources.tolist()})
        self.members = np.searchsorted(self.nodes, self.sources).astype(np.int64)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def node_names(self) -> list[str]:
        """Of every node in the model, live or not."""
        return [*self.graph.sources, "logits"]

    @cached_property
    def node_rows(self) -> list[dict[str, Any]]:
        """Each live node's name, kind, block and head; then those of `logits`."""
        graph, rows = self.graph, []
        for node in self.nodes:
            block, head = divmod(node - 1, graph.heads + 1)
            kind = graph.kind(node)
            place = {"block": block, "head": head if kind == "head" else None}
            rows.append({"node": graph.sources[node], "kind": kind, **place})
        return [*rows, {"node": "logits", "kind": "logits", "block": graph.blocks, "head": None}]

    @cached_property
    def ends(self) -> list[tuple[str, str]]:
        """Each edge's source and reader."""
        pairs = zip(self.sources.tolist(), self.rows.tolist(), strict=True)
        return [(self.graph.sources[s], self.graph.readers[r].name) for s, r in pairs]

    @cached_property
    def names(self) -> list[str]:
        return [f"{source}->{reader}" for source, reader in self.ends]

    @cached_property
    def kinds(self) -> list[str]:
        return [self.graph.readers[row].kind for row in self.rows.tolist()]

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: edge for edge, name in enumerate(self.names)}

    def edges_of(self, parts: Iterable[str]) -> Bool[np.ndarray, " edge"]:
        """The edges that go when these are cut: edges, nodes, or layers such as `block3`."""
        cut = np.zeros(len(self), bool)
        for part in parts:
            block = re.fullmatch(r"block([0-9]{1,4})", part)
            if part in self._by_name:
                cut[self._by_name[part]] = True
            elif part in self.graph.sources:
                cut |= self.sources == self.graph.sources.index(part)
            elif block and int(block[1]) < self.graph.blocks:
                first, last = self.graph.head(int(block[1])), self.graph.mlp(int(block[1]))
                cut |= (first <= self.sources) & (self.sources <= last)
            else:
                raise EarwireError(f"This circuit has no edge, node or block '{part}'.")
        return cut
