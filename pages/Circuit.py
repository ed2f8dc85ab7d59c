"""Circuit: the surviving graph, its nodes, and where the task is computed."""

import streamlit as st

from pages.widgets import explorer, frame, maps, result, runs

with frame.page("Circuit"):
    name, run = runs.pick("Circuit")
    view = runs.view(run)
    result.verdict(run.summary())
    graph_tab, where_tab, heatmap_tab, figures_tab = st.tabs(
        ["Graph", "Where it is computed", "Adjacency", "Figures"], key="tab", bind="query-params"
    )
    if graph_tab.open:
        with graph_tab:
            explorer.show(name, view)
    if where_tab.open:
        with where_tab:
            maps.where(name, view)
    if heatmap_tab.open:
        with heatmap_tab:
            maps.adjacency(view)
    if figures_tab.open:
        with figures_tab:
            result.headline(run.summary())
            result.plots_of(run)
