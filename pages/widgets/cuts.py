"""Cutting parts of a circuit by clicking, and what that does to a set of clips."""

from functools import partial
from typing import TYPE_CHECKING

import plotly.graph_objects as go
import streamlit as st

from earwire.evidence.card import noun, show_score
from earwire.runs.folder import Run
from pages.widgets import clip_choice, graph, plots, runs, text, url, visit

if TYPE_CHECKING:
    from earwire.runs.cutting import Ablation
    from earwire.runs.loaded import Loaded

# With more answers than this, a text task's confusion matrix is unreadable.
_MOST_ANSWERS = 12


def _toggle(part: str) -> None:
    parts = [p for p in st.query_params.get_all("cut") if p]
    url.put("cut", [p for p in parts if p != part] if part in parts else [*parts, part])


def _confusion(ablation: "Ablation") -> None:
    counts, labels = ablation.confusion(), list(map(plots.plain, ablation.labels))
    # Solid cells, since Plotly picks the colour of a count without regard to what shows through.
    solid = [[0, "#DCE6EE"], [1, "#0067A3"]]
    heat = plots.heat(
        counts.tolist(), labels, labels, "d", colorscale=solid, showscale=False, texttemplate="%{z}"
    )
    rows = "True label" if ablation.task else "Answer before the cut"
    plot = plots.figure([heat], "Answer after the cut", rows, min(420, 190 + 22 * len(labels)))
    plot.update_xaxes(type="category", tickangle=-90 if len(labels) > 4 else 0).update_yaxes(
        type="category", autorange="reversed", showgrid=False
    )
    cells = [
        {"row": a, "answer": b, "clips": int(counts[i, j])}
        for i, a in enumerate(ablation.labels)
        for j, b in enumerate(ablation.labels)
    ]
    plots.show("confusion", plot, "Off the diagonal, the answer is not the row's.", cells)


def _numbers(answers: plots.Rows) -> None:
    dots = go.Scatter(
        x=[a["before"] for a in answers],
        y=[a["after"] for a in answers],
        mode="markers",
        **plots.series(0),
    )
    plot = plots.figure([dots], "Before the cut", "After the cut", 320)
    plots.show(
        "numbers",
        plot,
        "Each clip's predicted value. A cut that changes nothing leaves a straight line.",
        answers,
    )


def _outcome(loaded: "Loaded", ablation: "Ablation", material: str) -> None:
    answers, scores = ablation.answers(), ablation.scores()
    item = noun(loaded.encoder.reads_text)
    metric = "accuracy" if loaded.stored.scale is None else "r2"
    flipped = {
        f"{a['label']} · {a['clip']}": (a, clip)
        for a, clip in zip(answers, ablation.clips, strict=False)
        if a["flipped"]
    }
    shown = dict(
        zip(
            ("Before the cut", "After the cut"),
            (show_score(s, metric) for s in scores or ()),
            strict=False,
        )
    )
    text.figures(
        shown
        | {
            f"{item.capitalize()}s that flipped": str(len(flipped)),
            "Edges cut": str(int(ablation.cut.sum())),
        }
    )
    unknown = (
        ""
        if scores
        else " Their labels are not this circuit's, so only changed answers are counted."
    )
    text.say(
        f"{'R²' if metric == 'r2' else 'Accuracy'} on {ablation.done:,} {item}s from "
        f"{material}.{unknown}",
        "muted",
    )
    if metric == "r2":
        _numbers(answers)
    elif item == "clip" or len(ablation.labels) <= _MOST_ANSWERS:
        _confusion(ablation)
    if flipped:
        answer, clip = flipped[st.selectbox(f"A {item} that flipped", flipped, key="flipped")]
        before, after = (
            f"{v:.4g}" if isinstance(v, float) else v for v in (answer["before"], answer["after"])
        )
        text.say(f"The answer is {before} before the cut, and {after} after it.")
        clip_choice.play(clip)


def show(run: Run) -> None:
    from earwire.runs.cutting import KINDS, Ablation

    view, item = runs.view(run), noun(run.is_text)
    wiring = view.wiring
    named = [row["node"] for row in view.nodes[:-1]] + [
        f"block{n}" for n in range(wiring.graph.blocks)
    ]
    edges = sorted(set(st.query_params.get_all("cut")) & set(wiring.names))
    with st.container(horizontal=True, vertical_alignment="top"):
        clips, material = clip_choice.dataset(run)
        kind = url.switch(
            "A cut edge carries",
            "carries",
            KINDS,
            help=(
                f"Nothing, its source's mean on training {item}s, or its source's output on "
                f"another {item}."
            ),
        )
        parts = url.several(
            "Cut", "cut", named + edges, placeholder="Click the graph, or choose here"
        )
    left, right = st.columns([5, 3], gap="medium")
    with left:
        drawing = graph.Drawing(
            wiring, view.importance, strongest=1000, facts=view.nodes, cut=parts, height=480
        )
        reading = (
            "Click an edge, a node or a block's title to cut it, and again to restore it. Cut "
            "edges are dotted red."
        )
        graph.show(
            "graph", drawing, reading, lambda: view.edges(cut=wiring.edges_of(parts)), _toggle
        )
    with right:
        loaded = runs.loaded(run)
        key = (id(loaded), material, kind, frozenset(parts))
        (ablation,) = visit.kept("ablation", [(key, partial(Ablation, loaded, clips, parts, kind))])
        visit.refining([ablation], f"{item}s done", partial(_outcome, loaded, ablation, material))
