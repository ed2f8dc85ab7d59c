"""Trends: where in the model circuits keep their weights and edges, and how they got there."""

import streamlit as st

from pages.widgets import densities, frame, replay, runs, url

with frame.page("Trends"):
    finished = runs.finished()
    name, run = runs.pick("Trends", finished)
    layer_tab, matrix_tab, head_tab, replay_tab = st.tabs(
        ["By layer", "By matrix", "By head", "Replay"], key="tab", bind="query-params"
    )
    if replay_tab.open:
        with replay_tab:
            replay.show(runs.view(run))
    for tab, draw in (
        (layer_tab, densities.by_layer),
        (matrix_tab, densities.by_matrix),
        (head_tab, densities.by_head),
    ):
        if tab.open:
            with tab:
                others = url.several("Beside it", "with", [n for n in finished if n != name])
                draw([name, *others], finished)
