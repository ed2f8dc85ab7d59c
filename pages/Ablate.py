"""Ablate: cut parts of the circuit, and weigh the evidence for it."""

import streamlit as st

from pages.widgets import cuts, evidence, frame, runs

with frame.page("Ablate"):
    name, run = runs.pick("Ablate")
    cut_tab, card_tab, setups_tab, size_tab = st.tabs(
        ["Cut", "Evidence card", "Setups", "Against size"], key="tab", bind="query-params"
    )
    if cut_tab.open:
        with cut_tab:
            cuts.show(run)
    if card_tab.open:
        with card_tab:
            evidence.card(name, run)
    if setups_tab.open:
        with setups_tab:
            evidence.setups(run)
    if size_tab.open:
        with size_tab:
            evidence.against_size(run)
