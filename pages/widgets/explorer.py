"""The graph with its filters, and one node's details."""

import numpy as np
import streamlit as st

from earwire.evidence.card import show_score
from earwire.runs.export import MOST_DRAWN
from earwire.runs.notes import BLANK, Notes, annotate, read_notes
from earwire.runs.view import View
from pages.widgets import access, frame, graph, plots, result, text, url


def _weights(view: View, node: str) -> None:
    pictures = view.weight_picture(node)
    if not pictures:
        text.say("There is no weight mask here.", "muted")
        return
    cells = [(name, row) for name, picture in pictures.items() for row in picture.tolist()]
    height = len(cells) // len(pictures)
    values = np.concatenate(list(pictures.values())).astype(np.float32)
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line_color": plots.GREY}
    plot = plots.figure(
        [plots.heat(values, None, None, ".0%", xgap=0, ygap=0, zmin=values.min())],
        "Stream dimensions",
        "",
        250,
        xaxis_showticklabels=False,
        yaxis_tickvals=[(n + 0.5) * height - 0.5 for n in range(len(pictures))],
        yaxis_ticktext=list(pictures),
        yaxis_autorange="reversed",
        yaxis_showgrid=False,
        shapes=[
            line | {"y0": n * height - 0.5, "y1": n * height - 0.5} for n in range(1, len(pictures))
        ],
    )
    reading = "The share of weights kept in each patch of its matrices. Rows are its own units."
    plots.show(
        "mask",
        plot,
        reading,
        lambda: [{"matrix": name} | {str(n): v for n, v in enumerate(row)} for name, row in cells],
    )


def _notes(view: View, node: str, notes: Notes) -> None:
    @frame.guarded()
    def save(field: str) -> None:
        annotate(view.run, node, **{field: st.session_state[f"{field}-{view.run.name}-{node}"]})

    note = notes.get(node, BLANK)
    for field, widget, label in (
        ("pinned", st.checkbox, "Pin: always draw its edges"),
        ("group", st.text_input, "Group"),
        ("note", st.text_input, "Note"),
    ):
        key = f"{field}-{view.run.name}-{node}"
        widget(
            label,
            note[field],
            key=key,
            on_change=save,
            args=[field],
            disabled=not access.may_change(),
        )  # type: ignore[operator]


def _inspect(name: str, view: View, node: str, notes: Notes) -> None:
    fact = next(row for row in view.nodes if row["node"] == node)
    edges, metric = view.edges(), "accuracy" if view.stored.scale is None else "r2"
    about, inputs, outputs, weights = st.columns([3, 3, 3, 4], gap="medium")
    with about, st.container(key="inspector", gap="xsmall"):
        text.say(node, "name")
        if "effect" in fact and view.atlas is not None:
            text.figures(
                {"Effect when removed": f"{fact['effect']:+.2f} ± {fact['standard_error']:.2f}"}
            )
            items = "validation prompts" if view.stored.shape.causal else "thinned validation clips"
            before, after = (
                show_score(s, metric) for s in (view.atlas.score, fact["score_without"])
            )
            text.say(
                f"The score on {view.atlas.clips} {items} goes from {before} to {after}.",
                "muted",
            )
        if fact.get("constant"):
            text.say("No path from the input reaches it, so it acts as a bias.", "muted")
        if node != "logits":
            frame.link("Ablate", "Cut it on the test split", run=name, cut=node)
        _notes(view, node, notes)
    with inputs:
        rows = [e for e in edges if e["target"].partition("<")[0] == node]
        text.table(
            "Inputs",
            [f"{len(rows)} inputs", "As", "Effect"],
            [(e["source"], e["kind"], f"{e['effect']:+.3f}") for e in rows],
        )
    with outputs:
        rows = [e for e in edges if e["source"] == node]
        text.table(
            "Outputs",
            [f"{len(rows)} outputs", "Effect"],
            [(e["target"], f"{e['effect']:+.3f}") for e in rows],
        )
    with weights:
        _weights(view, node)


@st.fragment
@frame.guarded()
def show(name: str, view: View) -> None:
    wiring, notes, last = view.wiring, read_notes(view.run), view.stored.shape.blocks - 1
    most = min(len(wiring), MOST_DRAWN)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        strongest = url.slider("Most important edges", "top", 1, most, min(most, 1000))
        blocks = url.slider("Blocks", "blocks", 0, last, (0, last))
        kinds = url.several(
            "Edges into",
            "kinds",
            list(graph.KINDS),
            list(graph.KINDS),
            st.pills,
            selection_mode="multi",
        )
        search = url.words(
            "Search", "search", placeholder="a3.h7, a3., a group or a note", width=240
        )
    found = view.search(search, notes)
    node = graph.selected(wiring) or (found[0] if len(found) == 1 else None)
    if search and not found:
        text.notice(
            "info", f"No live node matches “{search}”. Heads are named like a3.h7, MLPs like m3."
        )
    if not view.is_measured:
        text.notice(
            "info",
            "No edge of this run was cut: importance is a gradient's guess at most. Adjacency "
            "suits a dense circuit better.",
        )
    drawing = graph.Drawing(
        wiring,
        view.importance,
        strongest=strongest,
        kinds=kinds,
        blocks=blocks,
        facts=view.nodes,
        notes=notes,
        selected=node,
        found=found,
        height=440,
    )
    reading = (
        f"{result.GRAPH_READING} Click a node for its details, below. Ctrl and the wheel zoom."
    )
    graph.show("graph", drawing, reading, view.edges, graph.select)
    if node:
        _inspect(name, view, node, notes)
    if notes:
        rows = [(n, "★" * note["pinned"], note["group"], note["note"]) for n, note in notes.items()]
        text.table(
            "Notes", ["Node", "Pinned", "Group", "Note"], sorted(rows, key=lambda row: row[2])
        )
