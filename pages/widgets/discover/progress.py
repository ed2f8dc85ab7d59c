"""How far work in the queue has got."""

import streamlit as st

from earwire.present.drawing.drawing import Drawing
from earwire.runs import untested
from earwire.runs.folder.activity import Activity
from earwire.runs.jobs import queue
from pages.widgets.common import frame, result, text
from pages.widgets.graph import graph


def bar(activity: Activity) -> None:
    if activity.state == "queued":
        st.progress(0.0, "Waiting in the queue")
        return
    left = activity.seconds_left
    more = f", {text.duration(left)} left in this stage" if left else ""
    done = activity.done or 0
    total = activity.total or 1
    st.progress(min(1, done / total), f"{activity.stage}: {done:,} of {total:,}{more}")


def live(job: queue.Job, with_curves: bool = True) -> None:
    """`with_curves`, it also draws the circuit as soon as that is found."""
    circuit = job.activity.circuit if with_curves else None

    @st.fragment(run_every=2)
    @frame.guarded()
    def follow() -> None:
        queue.revive()
        activity = job.activity
        if not activity.is_active or (with_curves and activity.circuit != circuit):
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="bottom"):
            bar(activity)
            st.button("Cancel", on_click=job.cancel, disabled=job.is_cancelled)
        text.say("You may close this tab: the work goes on in the background.", "muted")
        if activity.remark:
            text.notice("info", activity.remark)
        has_curves = activity.curves and activity.curves.keys() - {"attribution"}
        if with_curves and activity.curves and has_curves and not circuit:
            result.curves(activity.curves)

    follow()
    if circuit:
        found = untested.graph_of(circuit)
        reading = "Bolder edges are the search's favourites. Their real effects come with the card."
        rows = [{"edge": edge.name, "favour": edge.effect} for edge in found.edges]
        graph.show("untested", Drawing(found, shows_effects=False), reading, rows)
