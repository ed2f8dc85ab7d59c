"""Listen: the paths that a clip or prompt lights up, alone, against another, or along a series."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import streamlit as st

from earwire.evidence.card import noun
from pages.widgets import clip_choice, frame, hearing, prompts, runs, series, url

if TYPE_CHECKING:
    from earwire.runs.listening import Heard

with frame.page("Listen"):
    name, run = runs.pick("Listen")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        item = noun(run.is_text)
        mode = url.switch("What to trace", "mode", [f"One {item}", "A against B", "A series"])
        if not run.is_text:
            source = url.switch("Clips from", "from", ["A dataset", "Files", "The microphone"])
        cut = url.switch(
            "A cut edge carries",
            "carries",
            ["zero", "mean"],
            help=f"A cut to zero mostly shows what all {item}s share. A cut to the source's mean "
            f"on training {item}s shows what is special about this one.",
        )
    clips: Sequence["Heard"]
    if mode == "A series":
        clips = (
            prompts.many(run, clip_choice.MOST_IN_SERIES)
            if run.is_text
            else clip_choice.many(run, source)
        )
    else:
        letters = ["A", "B"] if mode == "A against B" else ["A"]
        clips = prompts.few(run, letters) if run.is_text else clip_choice.few(run, source, letters)
    if clips:
        (series if mode == "A series" else hearing).show(clips, cut)
