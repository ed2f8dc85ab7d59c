"""Listen: the paths that a clip lights up, alone, against another, or along a series."""

import streamlit as st

from pages.widgets import clip_choice, frame, hearing, runs, series, url

with frame.page("Listen"):
    name, run = runs.pick("Listen")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        mode = url.switch("What to hear", "mode", ["One clip", "A against B", "A series"])
        source = url.switch("Clips from", "from", ["A dataset", "Files", "The microphone"])
        cut = url.switch(
            "A cut edge carries",
            "carries",
            ["zero", "mean"],
            help="A cut to zero mostly shows what all clips share. A cut to the source's mean on "
            "training clips shows what is special about this one.",
        )
    if mode == "A series":
        if clips := clip_choice.many(run, source):
            series.show(clips, cut)
    elif clips := clip_choice.few(run, source, ["A", "B"] if mode == "A against B" else ["A"]):
        hearing.show(clips, cut)
