"""The paths that were stored with a run."""

import numpy as np

from earwire.evidence.card import noun
from earwire.runs.view import View
from pages.widgets import frame, graph, plots, text, url


def show(name: str, view: View) -> None:
    item = noun(view.run.is_text)
    titled = {f"{example.label} · {example.clip}": example for example in view.examples}
    example = titled[url.one(f"Example {item}", "example", list(titled))]
    effects, (a, b) = np.array(example.effects), example.contrast
    text.figures({f"Margin, {a} against {b}": f"{example.margin:+.2f}"})
    drawing = graph.Drawing(
        view.wiring,
        effects,
        {f"speaks for {a}": plots.BLUE, f"speaks for {b}": plots.RED},
        effects < 0,
        strongest=1000,
        selected=graph.selected(view.wiring),
        height=420,
    )
    reading = "An edge's width is how far the margin moves when it is cut."
    graph.show("example", drawing, reading, lambda: view.edges(effects), graph.select)
    if path := view.strongest_path(effects):
        text.say(f"Strongest path: {' → '.join(path)}", "muted")
    frame.link("Listen", f"Trace a {item} of your own", run=name)
