"""A graded series of clips: where the decision switches, and which paths switch with it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import plotly.graph_objects as go
import streamlit as st

from pages.widgets import hearing, player, plots, text, visit

if TYPE_CHECKING:
    from earwire.evidence.paths import Tracer
    from earwire.runs.listening import Heard

_EDGES, _STEP = 6, "Place in the series"


def _edges(clips: Sequence["Heard"], tracers: Sequence["Tracer"], sides: tuple[str, str]) -> None:
    from earwire.runs.listening import changing_edges

    names, steps = clips[0].loaded.view.wiring.names, list(range(1, len(clips) + 1))
    edges = changing_edges(list(tracers), _EDGES)
    rows = [
        {
            "edge": names[edge],
            "place": step,
            "clip": clip.name,
            "effect": float(tracer.effects[edge]),
            "measured": edge in tracer.by_frame,
        }
        for edge in edges
        for step, clip, tracer in zip(steps, clips, tracers, strict=True)
    ]
    lines = [
        go.Scatter(
            x=steps,
            y=[tracer.effects[edge] for tracer in tracers],
            name=plots.plain(names[edge])
            + ("" if all(edge in t.by_frame for t in tracers) else " (estimated)"),
            mode="lines+markers",
            **plots.series(number),
        )
        for number, edge in enumerate(edges)
    ]
    plot = plots.figure(lines, _STEP, "Effect", 360, xaxis_dtick=1)
    reading = (
        "The edges whose effect changes most along the series. Above zero, one speaks for "
        f"{sides[0]}."
    )
    plots.show("series-edges", plot, reading, rows)


def show(clips: Sequence["Heard"], cut: str) -> None:
    from earwire.runs.listening import Sound, switch_point

    tracers, sides = hearing.tracers_for(clips, cut)
    contrast, numeric = tracers[0].contrast, clips[0].loaded.stored.scale is not None
    rows = [
        {
            "place": step,
            "clip": clip.name,
            "label": clip.answer["label"],
            "Circuit": tracer.margin,
            "Full model": clip.full_margin(contrast),
        }
        for step, (clip, tracer) in enumerate(zip(clips, tracers, strict=True), 1)
    ]
    switch = None if numeric else switch_point([tracer.margin for tracer in tracers])
    left, right = st.columns(2, gap="large")
    with left:
        if not numeric:
            text.figures(
                {"The decision switches at": "no place" if switch is None else f"{switch:.1f}"}
            )
        lines = [
            go.Scatter(
                x=[r["place"] for r in rows],
                y=[r[name] for r in rows],
                name=name,
                mode="lines+markers",
                **plots.series(number),
            )
            for number, name in ((0, "Circuit"), (6, "Full model"))
        ]
        plot = plots.figure(
            lines,
            _STEP,
            contrast.name if numeric else f"Log odds, {contrast.name}",
            340,
            xaxis_dtick=1,
        )
        if switch is not None:
            plot.add_vline(switch, line_dash="dot", line_color=plots.GREY)
        reading = (
            "Each clip's predicted value."
            if numeric
            else (
                f"Above zero the answer is {sides[0]}, below it {sides[1]}. A steep step is "
                "a sharp boundary."
            )
        )
        plots.show("series", plot, reading, rows)
    with right:
        visit.refining(tracers, "edges measured by cutting", partial(_edges, clips, tracers, sides))
    text.table(
        "Series",
        ["Place", clips[0].noun.capitalize(), "Answer", "Margin"],
        [(r["place"], r["clip"], r["label"], f"{r['Circuit']:+.2f}") for r in rows],
    )
    if sounds := [clip for clip in clips if isinstance(clip, Sound)]:
        titles = {f"{n}. {sound.name}": sound for n, sound in enumerate(sounds, 1)}
        chosen = titles[st.selectbox("Play", titles)]
        player.play(chosen.samples, chosen.rate)
