"""One node: what it does, its edges, its weights, and a user's notes on it."""

import numpy as np
import streamlit as st

from earwire.evaluate.attention import Attention
from earwire.evaluate.intervals import Estimate
from earwire.evaluate.roles import Role
from earwire.graph.graph import Part
from earwire.present import sentences
from earwire.present.drawing.drawing import MOST_DRAWN, effect_in_words
from earwire.present.part_descriptions import PartDescriptions
from earwire.present.scores import show_score
from earwire.runs import node_effects
from earwire.runs.folder.notes import BLANK, Note, Notes, annotate
from earwire.runs.view import View
from pages.widgets.common import access, frame, plots, text, url
from pages.widgets.listen import clip_choice

_TABLE = "<div class='ew-table' tabindex='0'><table aria-label='{}'></table></div>".format


def _ends(view: View, node: str) -> None:
    """A node's inputs and outputs. A dense circuit sends only the selected node's edges."""
    edges = [view.graph.edges[place] for place in view.graph.ranking]
    if len(edges) > MOST_DRAWN:
        edges = [edge for edge in edges if node in (edge.source, edge.target)]
    rows = [[e.source, e.target, e.kind, e.reader, effect_in_words(e)] for e in edges]
    tables = f"<div class='ew-ends' hidden>{_TABLE('Inputs')}{_TABLE('Outputs')}</div>"
    component = st.components.v2.component(
        "ends", html=tables, js=frame.asset("circuit/ends.js"), isolate_styles=False
    )
    component(key="ends", data={"edges": rows, "selected": node})


def _weights(view: View, node: Part) -> None:
    pictures = view.weight_picture(node)
    if not pictures:
        return
    values = np.concatenate(list(pictures.values())).astype(np.float32)
    height = len(values) // len(pictures)
    starts = [number * height - 0.5 for number in range(len(pictures))]
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line_color": plots.GREY}
    lines = [line | {"y0": start, "y1": start} for start in starts[1:]]
    heat = plots.heat(values, None, None, ".0%", xgap=0, ygap=0, zmin=values.min())
    ticks = {"yaxis_tickvals": [y + height / 2 for y in starts], "yaxis_ticktext": list(pictures)}
    axes = {"xaxis_showticklabels": False, "yaxis_autorange": "reversed", "yaxis_showgrid": False}
    plot = plots.figure([heat], "Stream dimensions", "", 250, shapes=lines, **ticks, **axes)
    reading = "The share of weights kept in each patch of its matrices. Rows are its own units."
    matrices = np.repeat(list(pictures), height).tolist()
    rows = plots.grid("matrix", matrices, range(values.shape[1]), values)
    plots.show("mask", plot, reading, rows)


def _note(view: View, node: str, note: Note) -> None:
    @frame.guarded()
    def save(field: str, key: str) -> None:
        seen = note.note if field == "note" else None
        annotate(view.run, node, seen, **{field: st.session_state[key]})

    for field, widget, label in (
        ("pinned", st.checkbox, "Pin: always draw its edges"),
        ("group", st.text_input, "Group"),
        ("note", st.text_input, "Note"),
    ):
        key = f"{field}-{view.run.name}-{node}"
        if st.session_state.get(key) != note[field]:  # someone else may have changed it
            st.session_state[key] = note[field]
        widget(label, key=key, on_change=save, args=[field, key], disabled=not access.may_change())  # type: ignore[operator]


def _attention(attention: Attention, noun: str) -> None:
    weights = attention.mean_weights()
    shares = ((np.arange(len(weights)) + 0.5) / len(weights)).round(3).tolist()
    cells = weights.round(3).tolist()
    heat = plots.heat(cells, shares, shares, ".2f", xgap=0, ygap=0, showscale=False)
    axes = {"xaxis_tickformat": ".0%", "yaxis_tickformat": ".0%", "yaxis_showgrid": False}
    plot = plots.figure([heat], f"Attends to, share of the {noun}", "From", 280, **axes)
    reading = (
        "Its mean attention. The diagonal is itself; an upright stripe is a place that all read."
    )
    plots.show("mean-attention", plot, reading, plots.grid("from", shares, shares, weights))


def _labels(view: View, node: str) -> None:
    labels = node_effects.effects_by_label(view, node)[:4]
    if labels:
        rows = [(each.label, each.clips, f"{each.effect:+.2f}") for each in labels]
        header = ["Label", f"{view.run.medium.noun.capitalize()}s", "Effect"]
        text.table("Labels it helps", header, rows)


def _highlights(view: View, node: str, role: Role) -> None:
    """The clips in which it matters most, to hear if they are on this machine."""
    clips = {}
    for highlight in role.clips:
        clip = view.clips[highlight.clip]
        when = view.run.medium.span(highlight.time, highlight.time)
        clips[f"{clip.name}, at {when}"] = clip
    if not clips:
        return
    if not all(clip.is_at_hand for clip in clips.values()):
        with st.expander("The clips where it matters most, which are not here"):
            text.table("Where it matters most", ["Clip"], ([title] for title in clips))
        return
    with frame.guarded():
        clip_choice.play(clips[st.selectbox("Where it matters most", clips, key=f"most-{node}")])


def _effect(view: View, node: Part) -> None:
    effect = node_effects.effect_of(view, node.name)
    trial = view.node_trial
    if effect is None or trial is None or node.score_without is None:
        return
    text.figures({"Effect when removed": with_interval(effect)}, ["effect"])
    medium = view.run.medium
    were_whole = view.stored.is_faithful or (view.summary and view.summary.cuts)
    thinned = "thinned " if medium.is_speech and not were_whole else ""
    before = show_score(trial.score, view.stored.target.metric)
    after = show_score(node.score_without, view.stored.target.metric)
    text.say(
        "That is the fall in the right answer's margin, with its 95% interval. The score on "
        f"{trial.clips} {thinned}validation {medium.noun}s goes from {before} to {after}.",
        "muted",
    )


def with_interval(effect: Estimate) -> str:
    return f"{effect.value:+.2f} ({effect.low:+.2f} to {effect.high:+.2f})"


def _figures(descriptions: PartDescriptions, node: Part) -> None:
    view = descriptions.view
    sentence = descriptions.with_role([node.name])
    if sentence:
        text.say(sentence)
    _effect(view, node)
    if node.constant:
        text.say("No path from the input reaches it, so it acts as a bias.", "muted")
    if sentences.role_of(view, node.name):
        _labels(view, node.name)
    _ends(view, node.name)


def _actions(name: str, descriptions: PartDescriptions, node: Part) -> None:
    view = descriptions.view
    groups = view.summary.parts.values() if view.summary else ()
    group = next((group for group in groups if node.name in group), [node.name])
    with st.container(horizontal=True, vertical_alignment="center"):
        if len(group) > 1:
            url.put("node", node.name)
            text.say("One of its nodes:", "muted", width="content")
            url.one("Node", "node", group, label_visibility="collapsed", width=120)
        if node.kind != "logits":
            detail = {"top": st.query_params["top"]} if "top" in st.query_params else {}
            cut = {"run": name, "tab": "Cut", "cut": node.name}
            frame.link("Circuit", f"Cut {node.name}", **cut, **detail)
        if node.kind == "head" and descriptions.atlas:
            model = descriptions.atlas.facts.model
            frame.link("Atlas", "See it in the atlas", model=model, part=node.name)


def show(name: str, descriptions: PartDescriptions, node: str, notes: Notes) -> None:
    view = descriptions.view
    role = sentences.role_of(view, node)
    part = view.graph.named[node]
    with st.container(key="inspector", gap="xsmall"):
        _actions(name, descriptions, part)
        if role:
            _highlights(view, node, role)
        with st.expander("Its effect and its edges"):
            _figures(descriptions, part)
        if part.is_inner and ((role and role.attention) or view.weight_picture(part)):
            with st.expander("Its attention and its weights"):
                if role and role.attention:
                    _attention(role.attention, view.run.medium.noun)
                _weights(view, part)
        with st.expander("Pin it, group it or add a note"):
            _note(view, node, notes.get(node, BLANK))
