"""What two or more circuits share, against chance."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from earwire.runs import comparing
from earwire.runs.folder import Run
from pages.widgets import frame, graph, plots, runs, text, url


def _against_chance(name: str, pairs: plots.Rows, what: str) -> None:
    titles = [plots.plain(f"{pair['a']} and {pair['b']}") for pair in pairs]
    chance = [
        {"value": p["chance"], "low": p["chance_low"], "high": p["chance_high"]} for p in pairs
    ]
    dots = [
        go.Scatter(
            x=[p["jaccard"] for p in pairs],
            y=titles,
            name="Overlap",
            mode="markers",
            **plots.series(0),
        ),
        go.Scatter(
            x=[p["chance"] for p in pairs],
            y=titles,
            name="Chance",
            mode="markers",
            error_x=plots.errors(chance, "value"),
            **plots.series(1),
        ),
    ]
    plot = plots.figure(
        dots,
        f"Jaccard index of {what}",
        "",
        130 + 34 * len(pairs),
        xaxis_rangemode="tozero",
        yaxis_type="category",
    )
    reading = (
        "An overlap to the right of chance's 95% range is more than luck. Chance keeps each "
        "circuit's counts by block and kind."
    )
    plots.show(name, plot.update_traces(marker_size=12), reading, pairs)
    text.table(
        f"Overlap of {what}",
        ["Runs", "Shared", "Jaccard", "Chance", "More than chance?"],
        [
            (
                f"{p['a']} and {p['b']}",
                f"{p['shared']:,}",
                f"{p['jaccard']:.3f}",
                f"{p['chance']:.3f}",
                "yes" if p["more_than_chance"] else "no",
            )
            for p in pairs
        ],
    )


def show(name: str, finished: dict[str, Run]) -> None:
    others = {n: r for n, r in finished.items() if n != name} | comparing.controls_of(
        name, finished[name]
    )
    depth, model = finished[name].summary()["blocks"]["used"], finished[name].settings.model
    alike = [
        n
        for n, run in others.items()
        if run.summary()["blocks"]["used"] == depth
        and run.settings.plan.edges
        and run.settings.model == model
    ]
    chosen = url.several("Against", "with", list(others), alike[:1])
    if not chosen:
        text.notice("info", "Choose another task, model or seed with as many blocks as this run.")
        frame.link("Discover", "Find another circuit")
        return
    views = {name: runs.view(finished[name])} | {n: runs.view(others[n]) for n in chosen}
    comparison = comparing.Comparison(views)
    if any(others[n].settings.model != model for n in chosen):
        text.notice(
            "info",
            "These circuits are of different models, in which heads of one number may do "
            "unrelated things. A shared edge need not be a shared mechanism.",
        )
    counts, colours = comparison.kept.sum(0), [c for c in plots.PALETTE if c != plots.GREEN]
    classes = {"shared": plots.GREEN} | {
        f"only {n}": colours[i % len(colours)] for i, n in enumerate(views)
    }
    members = np.where(counts > 1, 0, 1 + comparison.kept.argmax(0))
    text.figures(
        {
            title.capitalize()[0] + title[1:]: f"{(members == n).sum():,}"
            for n, title in enumerate(classes)
        }
    )
    only = url.switch("Draw", "draw", ["all", "shared", "own"])
    wanted = {"all": counts > 0, "shared": counts > 1, "own": counts == 1}[only]
    drawing = graph.Drawing(
        comparison.wiring,
        comparison.importance,
        classes,
        members,
        among=wanted,
        selected=graph.selected(comparison.wiring),
        height=440,
    )
    reading = (
        "Green edges are live in more than one circuit. Width is the mean importance, each run's "
        "strongest edge counting 1."
    )
    graph.show("shared", drawing, reading, comparison.edges, graph.select)
    _against_chance("edge-overlap", comparison.pairs(), "live edges")
    if url.switch("Weights", "weights", ["skip", "compare too"]) != "skip":
        with st.spinner("Counting shared weights"):
            pairs = comparison.pairs(weights=True)
        if pairs:
            _against_chance("weight-overlap", pairs, "weights")
        else:
            text.notice("info", "No two of these runs mask the weights of one model.")
