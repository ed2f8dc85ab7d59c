"""The layered graph that every page draws, with the files `graph*.js`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st

from earwire.circuit.wiring import Wiring
from earwire.runs.export import KIND_COLOURS, KIND_DASHES, MOST_DRAWN
from pages.widgets import plots, url
from pages.widgets.frame import asset

KINDS = {"q": "query", "k": "key", "v": "value", "mlp": "into an MLP", "logits": "into the logits"}
_SCRIPTS = ("graph_layout.js", "graph_drawing.js", "graph.js")
_FLAG_LENGTH = 24


@dataclass(frozen=True)
class Drawing:
    """Arrays have one entry for each of the wiring's edges."""

    wiring: Wiring
    effects: np.ndarray
    # Names and colours of the edges' classes, and each edge's class. By default, its kind.
    classes: Mapping[str, str] | None = None
    members: np.ndarray | None = None
    faint: np.ndarray | None = None
    # What to leave out: all but the strongest, other edges, other kinds, other blocks.
    strongest: int = MOST_DRAWN
    among: np.ndarray | None = None
    kinds: Sequence[str] = tuple(KINDS)
    blocks: tuple[int, int] | None = None
    # By node: the rows of `View.nodes`, and the user's notes.
    facts: Sequence[Mapping[str, Any]] = ()
    notes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    selected: str | None = None
    found: Sequence[str] = ()
    # If not None, a click cuts: these are the parts that are cut so far.
    cut: Sequence[str] | None = None
    frames: Sequence[Mapping[str, Any]] | None = None
    height: int = 520


def _strengths(effects: np.ndarray) -> np.ndarray:
    """By square root, and against a high rank, so that one vital edge does not hide the rest."""
    sizes = np.abs(effects)
    top = np.sort(sizes)[-1 - min(8, len(sizes) // 100)] if len(sizes) else 0
    return np.sqrt(np.minimum(sizes / top, 1)) if top > 0 else np.full(len(sizes), 0.15)


def _shown(drawing: Drawing, first: int, last: int) -> list[int]:
    """The edges of a pinned or selected node are drawn however weak they are."""
    wiring, graph = drawing.wiring, drawing.wiring.graph
    blocks = (np.arange(len(wiring.node_names)) - 1) // (graph.heads + 1)
    inside = (first <= blocks) & (blocks <= last)
    inside[[0, -1]] = True
    allowed = inside[wiring.sources] & inside[wiring.targets] & np.isin(wiring.kinds, drawing.kinds)
    allowed &= True if drawing.among is None else drawing.among
    pinned = [drawing.selected, *(node for node, note in drawing.notes.items() if note["pinned"])]
    wanted = np.array([name in pinned for name in wiring.node_names])
    order = np.argsort(-np.abs(drawing.effects), kind="stable")
    order = order[allowed[order]]
    keep = wanted[wiring.sources[order]] | wanted[wiring.targets[order]]
    keep[: drawing.strongest] = True
    return order[keep].tolist()


def _nodes(drawing: Drawing, first: int, last: int) -> list[dict[str, Any]]:
    wiring, facts = drawing.wiring, {row["node"]: row for row in drawing.facts}
    largest = max(
        (row.get("effect", 0) for row in drawing.facts if row["kind"] != "input"), default=0
    )
    groups = sorted({note["group"] for note in drawing.notes.values()} - {""})
    nodes = []
    for row in wiring.node_rows:
        name = row["node"]
        if row["kind"] in ("head", "mlp") and not first <= row["block"] <= last:
            continue
        fact, note = facts.get(name, {}), drawing.notes.get(name, {})
        group, effect = note.get("group"), fact.get("effect")
        tip = [name, "" if effect is None else f"Effect when cut: {effect:+.2f}"]
        tip += [
            "Hears no clip: it acts as a bias" * fact.get("constant", False),
            group,
            note.get("note"),
        ]
        flag = "★" * note.get("pinned", False) + (group or note.get("note") or "")
        nodes.append(
            row
            | {
                "tip": "\n".join(filter(None, tip)),
                "constant": fact.get("constant", False),
                "strength": min(1, max(0, effect / largest)) ** 0.5
                if effect and largest > 0
                else 0,
                "ring": group and plots.PALETTE[1:][groups.index(group) % (len(plots.PALETTE) - 1)],
                "flag": flag[:_FLAG_LENGTH] + "…" * (len(flag) > _FLAG_LENGTH),
            }
        )
    return nodes


def _data(drawing: Drawing, name: str) -> dict[str, Any]:
    wiring, names = drawing.wiring, drawing.wiring.node_names
    first, last = drawing.blocks or (0, wiring.graph.blocks - 1)
    shown, strengths = _shown(drawing, first, last), _strengths(drawing.effects)
    cut = wiring.edges_of(drawing.cut or [])
    faint = np.zeros(len(wiring), bool) if drawing.faint is None else drawing.faint
    if drawing.classes is None or drawing.members is None:
        colours, members = list(KIND_COLOURS.values()), [list(KINDS).index(k) for k in wiring.kinds]
        legend = [(KINDS[kind], KIND_COLOURS[kind], KIND_DASHES[kind]) for kind in KINDS]
    else:
        colours, members = list(drawing.classes.values()), drawing.members.astype(int).tolist()
        legend = [(title, colour, []) for title, colour in drawing.classes.items()]
        legend += [(KINDS[kind], plots.GREY, KIND_DASHES[kind]) for kind in "qk"]
    valued = drawing.frames is None and bool(np.any(drawing.effects))
    edges = [
        [
            names[wiring.sources[edge]],
            names[wiring.targets[edge]],
            wiring.kinds[edge],
            round(float(strengths[edge]), 3),
            members[edge],
            f"{drawing.effects[edge]:+.3f}{' (estimated)' * bool(faint[edge])}" * valued,
            int(faint[edge]),
            int(cut[edge]),
        ]
        for edge in shown
    ]
    frames = drawing.frames and [
        frame | {"open": "".join(np.where(frame["open"][shown], "1", "0"))}  # type: ignore[operator]
        for frame in drawing.frames
    ]
    zoom = url.number(f"{name}-zoom", 1.0, 12.0, 1.0)
    return {
        "blocks": [first, last],
        "heads": wiring.graph.heads,
        "nodes": _nodes(drawing, first, last),
        "edges": edges,
        "colours": colours,
        "dashes": KIND_DASHES,
        "legend": [dict(zip(("name", "colour", "dash"), key, strict=True)) for key in legend],
        "count": f"{len(shown):,} of {len(wiring):,} live edges",
        "selected": drawing.selected,
        "found": list(drawing.found),
        "cutting": drawing.cut is not None,
        "cut": list(drawing.cut or []),
        "frames": frames,
        "frame": url.number("frame", 0, len(frames or []), 0),
        "view": [zoom, *(url.number(f"{name}-{side}", 0.0, 1.0, 0.0) for side in "xy")],
        "height": drawing.height,
    }


def show(
    name: str,
    drawing: Drawing,
    reading: str,
    rows: plots.Rows | Callable[[], plots.Rows],
    on_click: Callable[[str], None] | None = None,
) -> None:
    key = f"drawn-{name}"

    def moved() -> None:
        for part, value in zip(
            ("zoom", "x", "y"), st.session_state[key]["view"] or (), strict=False
        ):
            url.put(f"{name}-{part}", None if value == (part == "zoom") else value)

    def clicked() -> None:
        if on_click and isinstance(part := st.session_state[key]["part"], str):
            on_click(part)

    component = st.components.v2.component(
        "graph",
        html=asset("graph.html"),
        css=asset("graph.css"),
        js=asset(*_SCRIPTS),
        isolate_styles=False,
    )
    with st.container(key=f"figure-{name}", gap="xxsmall"):
        component(
            key=key,
            data=_data(drawing, name) | {"clickable": on_click is not None},
            on_part_change=clicked,
            on_view_change=moved,
            on_frame_change=lambda: url.put("frame", st.session_state[key]["frame"]),
        )
        plots.caption(name, reading, rows)


def select(node: str) -> None:
    url.put("node", node)


def selected(wiring: Wiring) -> str | None:
    node = st.query_params.get("node")
    return node if node in (row["node"] for row in wiring.node_rows) else None
