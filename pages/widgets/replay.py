"""The search played again: the graph thinning out, and each block's weights."""

from typing import Any

import numpy as np
import torch

from earwire.circuit.wiring import Wiring
from earwire.runs.export import MOST_DRAWN
from earwire.runs.view import View
from pages.widgets import graph, text

_TITLES = {
    "weights": "Learning which weights to keep",
    "heads": "Dropping whole heads",
    "edges": "Cutting edges",
    "kept": "The circuit",
}


def show(view: View) -> None:
    snapshots = view.replay()
    if len(snapshots) < 2:
        text.notice("info", "This setup learns no masks, so there is no search to replay.")
        return
    whole = view.wiring.graph
    wiring = Wiring(whole, torch.ones_like(whole.edges))
    where = (wiring.rows, wiring.sources)
    frames: list[dict[str, Any]] = []
    rows = []
    for snapshot in snapshots:
        on = np.ones(len(wiring), bool) if snapshot["edges"] is None else snapshot["edges"][where]
        weights = float(np.mean(snapshot["layers"]))
        title = f"{_TITLES[snapshot['phase']]}: {on.sum():,} edges, {weights:.1%} of the weights"
        frames.append({"title": title, "open": on, "layers": snapshot["layers"]})
        rows.append(
            {
                "phase": snapshot["phase"],
                "step": snapshot["step"],
                "edges": int(on.sum()),
                "weight_density": weights,
            }
        )
    # The circuit's own edges come first and boldest; the others that are drawn are a random sample.
    kept = frames[-1]["open"]
    ranks = 1e-9 * np.random.default_rng(0).random(len(wiring))
    ranks[kept] += np.abs(view.importance) + 1e-8
    drawing = graph.Drawing(wiring, ranks, frames=frames, height=520)
    sample = f" At most {MOST_DRAWN:,} edges are drawn: the circuit's and a random sample." * (
        len(wiring) > MOST_DRAWN
    )
    reading = (
        f"Press Play. Bars are each block's share of weights; the bold edges will survive.{sample}"
    )
    graph.show("replay", drawing, reading, rows)
