"""A finished run as a graph to look at. Nothing here needs the model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from earwire.circuit.wiring import Wiring
from earwire.evidence.atlas import Atlas
from earwire.runs.examples import Example, read_examples
from earwire.runs.folder import Run
from earwire.runs.stored import Stored
from earwire.runs.stored_atlas import load_atlas
from earwire.shapes import Bool, Float, UInt8
from earwire.storage import bits_from_text

Rows = list[dict[str, Any]]
_PICTURE_CELLS = (16, 96)


@dataclass(frozen=True)
class View:
    run: Run
    stored: Stored
    wiring: Wiring
    atlas: Atlas | None
    examples: list[Example]

    @classmethod
    def of(cls, run: Run) -> "View":
        stored = Stored.load(run)
        wiring = Wiring(stored.graph, stored.gates)
        atlas = load_atlas(run, wiring, stored.shape)
        return cls(run, stored, wiring, atlas, read_examples(run, wiring))

    @property
    def importance(self) -> Float[np.ndarray, " edge"]:
        return np.zeros(len(self.wiring)) if self.atlas is None else self.atlas.edge_effects

    @property
    def is_measured(self) -> bool:
        """Whether nodes and edges were cut to find their importance."""
        return self.atlas is not None and self.atlas.nodes is not None

    @cached_property
    def nodes(self) -> Rows:
        """Live nodes and `logits`. One that no clip can reach is `constant`: it acts as a bias."""
        fed = self.wiring.graph.fed_nodes(self.stored.gates).tolist()
        rows = [dict(row) for row in self.wiring.node_rows]
        for place, node in enumerate(self.wiring.nodes):
            rows[place]["constant"] = not fed[node]
            if self.atlas is not None and self.atlas.nodes is not None:
                names = ("effect", "standard_error", "score_without")
                rows[place] |= dict(zip(names, self.atlas.nodes[place].tolist(), strict=True))
        return rows

    def edges(self, effects: Float[np.ndarray, " edge"] | None = None, **columns: Any) -> Rows:
        """Live edges, strongest first, by their importance or by other effects."""
        effects = self.importance if effects is None else effects
        return [
            {
                "source": self.wiring.ends[edge][0],
                "target": self.wiring.ends[edge][1],
                "kind": self.wiring.kinds[edge],
                "effect": float(effects[edge]),
                **{name: values[edge].item() for name, values in columns.items()},
            }
            for edge in np.argsort(-np.abs(effects), kind="stable").tolist()
        ]

    def where(self) -> str:
        """Which blocks and nodes carry the task, in a sentence."""
        inner = [row for row in self.nodes if row["kind"] in ("head", "mlp") and "effect" in row]
        clear = [row for row in inner if row["effect"] > 2 * row["standard_error"]]
        if not clear:
            return "No single head or MLP has an effect that is clearly above zero."
        clear.sort(key=lambda row: -row["effect"])
        by_block = Counter[int]()
        for row in clear:
            by_block[row["block"]] += row["effect"]
        block, effect = by_block.most_common(1)[0]
        heads = [row["node"] for row in clear if row["kind"] == "head"][:3]
        return (
            f"Cutting {clear[0]['node']} costs most. {len(clear)} of the {len(inner)} live nodes "
            f"have an effect above twice its standard error, and block {block} holds "
            f"{effect / by_block.total():.0%} of their sum. "
            + (f"The strongest heads: {', '.join(heads)}." if heads else "None of them is a head.")
        )

    def search(self, words: str, notes: Mapping[str, Mapping[str, Any]]) -> list[str]:
        """The live node of this name or else those whose name, group or note holds the words."""
        wanted, found = words.strip().casefold(), []
        for name in (row["node"] for row in self.nodes if wanted):
            if name == wanted:
                return [name]
            note = notes.get(name, {})
            if any(
                wanted in t.casefold() for t in (name, note.get("group", ""), note.get("note", ""))
            ):
                found.append(name)
        return found

    def adjacency(
        self, edges: Bool[np.ndarray, " edge"], count: bool
    ) -> Float[np.ndarray, "to from"]:
        """Among live nodes, these edges' number or summed importance; NaN where there is none."""
        wiring = self.wiring
        where = (np.searchsorted(wiring.nodes, wiring.targets)[edges], wiring.members[edges])
        cells = np.full((len(wiring.nodes) + 1,) * 2, np.nan)
        cells[where] = 0
        np.add.at(cells, where, 1 if count else self.importance[edges])
        return cells

    def edge_densities(self, by: str) -> list[dict[str, float]]:
        """For each block, the share of edges kept into each `kind` of reader or each `head`."""
        graph = self.wiring.graph
        kept, possible = self.stored.gates.sum(1), replace(graph, window=None).edges.sum(1)
        blocks: list[dict[str, list[int]]] = [{} for _ in range(graph.blocks)]
        for row, reader in enumerate(graph.readers[:-1]):
            head = f"head {reader.node - graph.head(reader.block)}"
            if by == "kind" or reader.kind != "mlp":
                blocks[reader.block].setdefault(reader.kind if by == "kind" else head, []).append(
                    row
                )
        return [
            {n: (kept[r].sum() / possible[r].sum()).item() for n, r in b.items()} for b in blocks
        ]

    def digraph(self) -> nx.MultiDiGraph:
        graph = nx.MultiDiGraph()
        for row in self.nodes:
            facts = {key: value for key, value in row.items() if value is not None}
            graph.add_node(facts.pop("node"), **facts)
        for edge in self.edges():
            ends = (edge["source"], edge["target"].partition("<")[0])
            key = f"{edge['source']}->{edge['target']}"
            graph.add_edge(*ends, key=key, kind=edge["kind"], effect=edge["effect"])
        return graph

    def strongest_path(self, effects: Float[np.ndarray, " edge"]) -> list[str]:
        """The nodes from `input` to `logits` whose weakest edge has the largest positive effect."""
        graph, names = nx.DiGraph(), self.wiring.node_names
        graph.add_nodes_from(["input", "logits"])
        for edge in np.argsort(-effects, kind="stable")[: int((effects > 0).sum())].tolist():
            graph.add_edge(names[self.wiring.sources[edge]], names[self.wiring.targets[edge]])
            if nx.has_path(graph, "input", "logits"):
                return list(nx.shortest_path(graph, "input", "logits"))
        return []

    @cached_property
    def _weight_bits(self) -> UInt8[np.ndarray, " byte"] | None:
        mask = self.stored.weight_mask()
        return None if mask is None else np.packbits(mask.numpy())

    def _matrix(self, block: int, name: str) -> Bool[np.ndarray, "row column"]:
        assert self._weight_bits is not None
        slot = self.stored.shape.slots[block, name]
        bits = np.unpackbits(self._weight_bits[slot.start // 8 : slot.stop // 8 + 1]).view(bool)
        return bits[slot.start % 8 :][: slot.rows * slot.columns].reshape(slot.rows, slot.columns)

    def weight_picture(self, node: str) -> dict[str, Float[np.ndarray, "row column"]]:
        """The share of weights kept in each patch of a node's matrices: units x stream."""
        graph, shape = self.wiring.graph, self.stored.shape
        if node in ("input", "logits") or self._weight_bits is None:
            return {}
        block, head = divmod(graph.sources.index(node) - 1, graph.heads + 1)
        if head == graph.heads:
            masks = {"up": self._matrix(block, "up"), "down": self._matrix(block, "down").T}
        else:
            own = slice(head * shape.head_width, (head + 1) * shape.head_width)
            into = self._matrix(block, "qkv").reshape(3, shape.width, -1)[:, own]
            masks = dict(zip("qkv", into, strict=True)) | {"out": self._matrix(block, "out").T[own]}
        return {name: _patches(mask) for name, mask in masks.items()}

    def replay(self) -> Rows:
        """The search's snapshots in order: each has its phase, its weight densities by block and
        its open edges (None: all). The last is the circuit that was kept."""
        graph, curves = self.wiring.graph, self.run.read("curves.json")
        points = curves.get("weights", [])
        frames = [point | {"edges": None} for point in points[:: max(1, len(points) // 10)]]
        layers = [layer["weight_density"] for layer in self.run.read("result.json")["layers"]]
        for point in (*curves.get("heads", []), *curves.get("edges", [])):
            if "open" in point:
                edges = bits_from_text(point["open"], graph.edges.numel())
                frames.append(point | {"layers": layers, "edges": edges.reshape(graph.edges.shape)})
        kept = {"phase": "kept", "step": 0, "layers": layers, "edges": self.wiring.live.numpy()}
        return [*frames, kept]


def _patches(mask: Bool[np.ndarray, "row column"]) -> Float[np.ndarray, "row column"]:
    shares = mask.astype(np.float32)
    for axis, cells in enumerate(_PICTURE_CELLS):
        starts = np.arange(0, mask.shape[axis], -(-mask.shape[axis] // cells))
        sizes = np.expand_dims(np.diff(starts, append=mask.shape[axis]), 1 - axis)
        shares = np.add.reduceat(shares, starts, axis) / sizes
    return shares
