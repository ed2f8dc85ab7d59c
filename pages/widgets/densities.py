"""Density by layer, by matrix and by head, for several runs at once."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st

from earwire.runs import comparing
from earwire.runs.folder import Run
from pages.widgets import plots, runs, text

_MEASURES = {"weight_density": "Weight density", "edge_density": "Edge density"}


def _lines(chosen: list[str], rows: plots.Rows) -> list[go.Scatter]:
    lines = []
    for title in dict.fromkeys(row["run"] for row in rows):
        own = [row for row in rows if row["run"] == title]
        blocks, number, seeds = (
            [row["block"] for row in own],
            chosen.index(own[0]["of"]),
            own[0]["seeds"],
        )
        style = plots.series(number, dash="solid" if title in chosen else "dash")
        if seeds > 1:
            outline = [row["high"] for row in own] + [row["low"] for row in reversed(own)]
            fill = plots.faded(style["line"]["color"], 0.2)
            lines.append(
                go.Scatter(
                    x=blocks + blocks[::-1],
                    y=outline,
                    fill="toself",
                    fillcolor=fill,
                    mode="none",
                    showlegend=False,
                    hoverinfo="skip",
                )
            )
        name = plots.plain(title) + f" ({seeds} seeds)" * (seeds > 1)
        mode = "lines+markers" if title in chosen else "lines"
        lines.append(
            go.Scatter(x=blocks, y=[row["density"] for row in own], name=name, mode=mode, **style)
        )
    return lines


def by_layer(chosen: list[str], finished: dict[str, Run]) -> None:
    slopes: dict[str, list[Any]] = {}
    for column, (measure, title) in zip(st.columns(2, gap="large"), _MEASURES.items(), strict=True):
        rows = comparing.density_trends(chosen, finished, measure)
        plot = plots.figure(
            _lines(chosen, rows), "Block", title, 400, xaxis_dtick=1, showlegend=True
        )
        plot.update_yaxes(tickformat=".1%", rangemode="tozero")
        reading = (
            f"The share of each block's {measure.split('_')[0]}s that is kept. A band spans the "
            "seeds; a dashed line is the same search in a random encoder."
        )
        with column:
            plots.show(measure.replace("_", "-"), plot, reading, rows)
        for row in (row for row in rows if row["block"] == 1):
            slopes.setdefault(row["run"], [row["run"], row["seeds"]]).append(
                f"{100 * row['slope']:+.2f}"
            )
    text.table(
        "Slopes",
        ["Run", "Seeds", "Weights: points a block", "Edges: points a block"],
        slopes.values(),
    )
    if set(slopes) <= set(chosen):
        text.say(
            "The evidence card's remaining checks add a random encoder, and any missing seeds.",
            "muted",
        )


def _maps(
    name: str, chosen: list[str], cells: dict[str, list[dict[str, float]]], reading: str
) -> None:
    """`cells` has, for each run and block, a density for each part. All maps share one scale."""
    shares = [share for blocks in cells.values() for block in blocks for share in block.values()]
    for start in range(0, len(chosen), 2):
        for number, (column, run) in enumerate(
            zip(st.columns(2, gap="large"), chosen[start:], strict=False), start
        ):
            blocks, parts = cells[run], list(cells[run][0])
            values = [[block[part] for block in blocks] for part in parts]
            heat = plots.heat(
                values, list(range(len(blocks))), parts, ".1%", zmin=min(shares), zmax=max(shares)
            )
            plot = plots.figure([heat], "Block", "", 130 + 24 * len(parts), xaxis_dtick=1)
            plot.update_yaxes(autorange="reversed", showgrid=False)
            with column:
                text.say(run, "name")
                plots.show(
                    f"{name}-{number}",
                    plot,
                    reading,
                    [{"run": run, "block": n} | block for n, block in enumerate(blocks)],
                )


def by_matrix(chosen: list[str], finished: dict[str, Run]) -> None:
    layers = {name: finished[name].summary()["layers"] for name in chosen}
    cells = {name: [layer["matrices"] for layer in own] for name, own in layers.items()}
    _maps(
        "matrices",
        chosen,
        cells,
        "The share of weights kept in each matrix: q, k, v and out are the attention's, up and "
        "down the MLP's.",
    )
    cells = {name: runs.view(finished[name]).edge_densities("kind") for name in chosen}
    _maps(
        "readers", chosen, cells, "The share of edges kept, by the kind of input that they enter."
    )


def by_head(chosen: list[str], finished: dict[str, Run]) -> None:
    layers = {name: finished[name].summary()["layers"] for name in chosen}
    cells = {
        name: [{f"head {n}": d for n, d in enumerate(layer["heads"])} for layer in own]
        for name, own in layers.items()
    }
    _maps("heads", chosen, cells, "The share of each head's own weights that is kept.")
    cells = {name: runs.view(finished[name]).edge_densities("head") for name in chosen}
    _maps("head-edges", chosen, cells, "The share of the edges into each head that is kept.")
