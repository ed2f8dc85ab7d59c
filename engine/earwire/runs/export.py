"""A run in the formats that other tools read."""

import io
import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np

from earwire.circuit.graph import Graph
from earwire.runs.archive import zipped
from earwire.runs.folder import Run
from earwire.runs.notes import read_notes
from earwire.runs.view import View
from earwire.spreadsheet import to_csv

# After Okabe and Ito's colours, which readers with any kind of colour blindness can tell apart.
KIND_COLOURS = {
    "q": "#E69F00",
    "k": "#CC79A7",
    "v": "#2F8AC9",
    "mlp": "#009E73",
    "logits": "#8A949E",
}
KIND_DASHES = {"q": [7, 4], "k": [2, 4], "v": [], "mlp": [], "logits": []}
MOST_DRAWN = 5000
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _eap_json(run: Run) -> bytes:
    view = View.of(run)
    shape, live = view.stored.shape, {row["node"] for row in view.nodes}
    graph, scores = (
        Graph(shape.blocks, shape.heads),
        dict(zip(view.wiring.names, view.importance.tolist(), strict=True)),
    )
    names = (
        f"{graph.sources[s]}->{graph.readers[r].name}" for r, s in graph.edges.nonzero().tolist()
    )
    return json.dumps(
        {
            "cfg": {
                "n_layers": shape.blocks,
                "n_heads": shape.heads,
                "d_model": shape.width,
                "parallel_attn_mlp": False,
            },
            "nodes": {name: {"in_graph": name in live} for name in view.wiring.node_names},
            "edges": {n: {"score": scores.get(n, 0.0), "in_graph": n in scores} for n in names},
        }
    ).encode()


def _graphml(run: Run) -> bytes:
    graph, summary, buffer = View.of(run).digraph(), run.summary(), io.BytesIO()
    graph.graph |= {
        "run": _NOT_XML.sub(" ", run.name),
        "model": summary["model"],
        "labels": json.dumps(summary["labels"], ensure_ascii=False),
        "verdict": summary["verdict"],
    }
    for node, note in read_notes(run).items():
        if node in graph:
            text = {key: _NOT_XML.sub(" ", note[key]) for key in ("group", "note")}
            graph.nodes[node].update(note | text)
    nx.write_graphml(graph, buffer)
    return buffer.getvalue()


def _html(run: Run) -> bytes:
    from pyvis.network import Network

    view, notes, summary = View.of(run), read_notes(run), run.summary()
    page, heads = Network(directed=True), view.stored.shape.heads
    for row in view.nodes:
        name, is_head, note = row["node"], row["kind"] == "head", notes.get(row["node"], {})
        effect = f"effect when cut {row['effect']:+.2f}" if "effect" in row else ""
        page.add_node(
            name,
            shape="ellipse" if is_head else "box",
            color={"background": "#FFFFFF" if is_head else "#DDE5EC", "border": "#333333"},
            borderWidth=3 if note.get("pinned") else 1,
            title="\n".join(filter(None, [name, effect, note.get("group"), note.get("note")])),
            x=240 * row["block"] + (120 if row["kind"] in ("mlp", "input") else 0),
            y=70 * row["head"] if is_head else 35 * (heads - 1),
        )
    edges = view.edges()
    largest = max(np.abs(view.importance).max(initial=0), 1e-12)
    for edge in edges[:MOST_DRAWN]:
        strength = (abs(edge["effect"]) / largest) ** 0.5
        page.add_edge(
            edge["source"],
            edge["target"].partition("<")[0],
            title=f"{edge['source']} → {edge['target']}: {edge['effect']:+.3f}",
            color={"color": KIND_COLOURS[edge["kind"]], "opacity": 0.3 + 0.7 * strength},
            dashes=KIND_DASHES[edge["kind"]] or False,
            width=0.6 + 6 * strength,
            smooth={
                "type": "curvedCW",
                "roundness": 0.1 + 0.04 * list(KIND_COLOURS).index(edge["kind"]),
            },
        )
    # Not pyvis's own template, which loads Bootstrap from a CDN and may render a title as HTML.
    template = page.templateEnv.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    drawn = {"nodes": page.nodes, "edges": page.edges}
    return template.render(run=summary, graph=drawn, live=len(edges), colours=KIND_COLOURS).encode()


def _csv(run: Run) -> bytes:
    return to_csv(View.of(run).edges(), ["source", "target", "kind", "effect"])


def _module(run: Run) -> bytes:
    from earwire.runs.loaded import Loaded
    from earwire.runs.module import save_module

    with tempfile.TemporaryDirectory() as scratch:
        save_module(Loaded.of(run, "cpu"), Path(scratch, "module"))
        return Path(scratch, "module").read_bytes()


EXPORTERS: dict[str, Callable[[Run], bytes]] = {
    "eap-json": _eap_json,
    "graphml": _graphml,
    "html": _html,
    "csv": _csv,
    "zip": zipped,
    "module": _module,
}
