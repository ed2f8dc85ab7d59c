"""Compare: what circuits share, and a study's table beside the paper's."""

import streamlit as st

from pages.widgets import frame, overlaps, runs, studies

with frame.page("Compare"):
    finished = runs.finished()
    name, run = runs.pick("Compare", finished)
    circuits_tab, studies_tab = st.tabs(["Circuits", "Studies"], key="tab", bind="query-params")
    if circuits_tab.open:
        with circuits_tab:
            overlaps.show(name, finished)
    if studies_tab.open:
        with studies_tab:
            studies.show()
