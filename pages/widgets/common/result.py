"""A finished run's main figures."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st

from earwire.datasets.readers import hillenbrand
from earwire.present.scores import MEASURES, RIVALS, show_f, show_score
from earwire.present.shown import ShownRun, seen_scores, shown
from earwire.runs.folder.run import Run
from earwire.speech.medium import medium_of
from pages.widgets.common import plots, text

# Kinds of data that are no corpus, and so go by the user's name for them.
_LAYOUTS = (
    "label folders",
    "table",
    "TextGrids",
    "pair table",
    "prompt table",
    "BLiMP",
    "ParaRel",
    "Audacity labels",
)
# That corpus names its vowels by a code of its own.
_HILLENBRAND = {"iy": "i", "ih": "ɪ", "ei": "eɪ", "eh": "ɛ", "ae": "æ", "ah": "ɑ", "aw": "ɔ"}
_HILLENBRAND |= {"oa": "oʊ", "oo": "ʊ", "uw": "u", "uh": "ʌ", "er": "ɝ"}
_LONGEST_TITLE = 46
_TERMS = ("full model", "complement", "front end", "majority class", "f", "KL")
_RANKINGS = {"learned": 0, "eap-ig": 1, "random": 6}
_CURVES = {
    "loss": ("Loss", "How badly each step's masks fit their batch: it should fall."),
    "density": ("Density", "The share of weights, and then of edges, that is open."),
    "validation": ("Validation score", "The hard masks on data that the search never fits."),
}


def score_format(summary: ShownRun) -> str:
    return ".2f" if summary.metric == "r2" else ".0%"


def _source(summary: ShownRun) -> str:
    data = summary.data
    return (data.name if data.kind in _LAYOUTS else data.kind) + " (synthetic)" * data.synthetic


def task(summary: ShownRun) -> str:
    """What the circuit is for, as a title."""
    data = summary.data
    labels = sorted(summary.labels, key=lambda label: label.startswith("_"))
    if data.numeric:
        return f"Predicting {labels[0]}"
    if data.kind == hillenbrand.KIND:
        labels = [_HILLENBRAND.get(label, label) for label in labels]
    if len(labels) == 2:
        return f"Telling “{labels[0]}” from “{labels[1]}”"
    if len(labels) <= 6 or len(", ".join(labels)) <= _LONGEST_TITLE:
        return f"Telling apart {', '.join(labels)}"
    return f"Telling apart {', '.join(labels[:5])} and {len(labels[5:])} more"


def size(summary: ShownRun) -> str:
    """In which model and on which data it was found, and how much of the model it is."""
    blocks = summary.blocks
    model = summary.model.replace("\\", "/").rpartition("/")[2]
    if blocks.used < blocks.total:
        model += f" ({blocks.used} of {blocks.total} blocks)"
    kept = f"{summary.edge_density:.1%} of the edges"
    if summary.weight_density < 1:
        kept = f"{summary.weight_density:.1%} of the weights and {kept}"
    return f"A circuit in {model}, on {_source(summary)}: {kept}."


def describe(summary: ShownRun) -> str:
    settings = summary.settings
    preset = f"{settings['preset']} {summary.options}".strip()
    model = f"{summary.model}, {summary.blocks.used} of {summary.blocks.total} blocks"
    search = f"{settings['setup']}, {preset}, seed {settings['seed']}"
    return f"{_source(summary)} · {model} · {search}"


def verdict(summary: ShownRun) -> None:
    kind = "good"
    if summary.collapsed or summary.evidence["works"].warning:
        kind = "error"
    elif summary.out_of_date or any(check.warning for check in summary.evidence.values()):
        kind = "warning"
    text.notice(kind, summary.verdict)


def scores_of(summary: ShownRun) -> dict[str, float]:
    """By the rival's name, for those that the run has."""
    return {name: score for name, score in summary.accuracy.items() if score is not None}


def headline(summary: ShownRun) -> None:
    titles = RIVALS[summary.metric]
    figures = {
        titles[name]: show_score(x, summary.metric) for name, x in scores_of(summary).items()
    }
    if summary.faithfulness:
        figures = {title: figures[title] for title in ("Full model", "Circuit", "Complement")}
        figures["Faithfulness, f"] = show_f(summary.faithfulness.value)
        figures["KL"] = f"{summary.faithfulness.kl:.3f}"
        figures["Heads"] = str(len(summary.heads))
    else:
        figures["Weights kept"] = f"{summary.weight_density:.1%}"
    figures["Edges kept"] = f"{summary.edge_density:.1%}"
    text.figures(figures, _TERMS)


def accuracies(summary: ShownRun) -> None:
    metric = summary.metric
    rows = []
    for name, score in scores_of(summary).items():
        low, high = summary.intervals[name]
        rows.append({"model": RIVALS[metric][name], "score": score, "low": low, "high": high})
    titles = plots.column(rows, "model")
    scores = plots.column(rows, "score")
    colours = [plots.BLUE if t == "Circuit" else plots.faded(plots.GREY, 0.5) for t in titles]
    bars = go.Bar(x=scores, y=titles, orientation="h", error_x=plots.errors(rows, "score"))
    bars.update(marker_color=colours, hovertemplate="%{y}: %{x:.3f}<extra></extra>")
    data = summary.data
    title = f"{MEASURES[metric]} on {data.splits['test']} test {medium_of(data.text).noun}s"
    plot = plots.figure([bars], title)
    plot.update_layout(xaxis_tickformat=score_format(summary), yaxis_autorange="reversed")
    reading = (
        "A good circuit matches the full model, beats the front end alone, and leaves a complement "
        "near chance. Whiskers are 95% intervals. " + seen_scores(summary)
    )
    plots.show("accuracies", plot, reading, rows)


def density(summary: ShownRun) -> None:
    rows = [
        {"block": block, "kept": layer.weight_density, "live": layer.live_weight_density}
        for block, layer in enumerate(summary.layers)
    ]
    blocks, kept, live = (plots.column(rows, key) for key in ("block", "kept", "live"))
    bars = [
        go.Bar(x=blocks, y=kept, name="Kept", marker_color=plots.faded(plots.BLUE, 0.35)),
        go.Bar(x=blocks, y=live, name="Kept, in live nodes", marker_color=plots.BLUE),
    ]
    plot = plots.figure(bars, "Block", "Weight density", barmode="overlay")
    plot.update_layout(xaxis_dtick=1, yaxis_tickformat=".1%")
    reading = "The share of each block's weights that is kept. Only the total was asked for."
    plots.show("density", plot, reading, rows)


def by_size(summary: ShownRun, measure: str) -> None:
    """A faithful run's f (`value`) or `kl`, for circuits of every size."""
    assert summary.faithfulness
    sizes = summary.evidence["luck"].details.get("sizes", {})
    rows = [{"edges": name} | point for name, curve in sizes.items() for point in curve]
    lines = [
        plots.line(
            _RANKINGS[name], plots.column(curve, "edge_density"), plots.column(curve, measure), name
        )
        for name, curve in sizes.items()
    ]
    ours = summary.faithfulness[measure]
    lines.append(plots.dots(4, [summary.edge_density], [ours], "this circuit"))
    title, best = ("Faithfulness, f", 1) if measure == "value" else ("KL from the full model", 0)
    plot = plots.figure(lines, "Share of edges kept", title, 340, showlegend=True)
    plot.update_xaxes(type="log", tickvals=[0.001, 0.01, 0.1, 1], tickformat=".1~%")
    plot.add_hline(best, line_dash="dot", line_color=plots.GREY)
    reading = (
        f"The full model has {best}; the sooner a line gets there, the better. Lines are from "
        f"{summary.faithfulness.curve_pairs} test pairs, and the cross from all."
    )
    plots.show(f"size-{measure}", plot, reading, rows)


def curves(phases: dict[str, list[dict[str, Any]]]) -> None:
    rows = []
    start = 0
    for points in phases.values():
        for point in points:
            row = {key: point.get(key) for key in ("phase", "step", *_CURVES)}
            rows.append({"overall_step": start + point["step"], **row})
        start += points[-1]["step"] if points else 0
    for column, (key, (title, reading)) in zip(st.columns(3), _CURVES.items(), strict=True):
        mode = "lines+markers" if key == "validation" else "lines"
        lines = []
        for number, phase in enumerate(phase for phase in phases if phase != "attribution"):
            points = [row for row in rows if row["phase"] == phase and row[key] is not None]
            steps = plots.column(points, "overall_step")
            values = plots.column(points, key)
            lines.append(plots.line(number, steps, values, phase.capitalize(), mode))
        plot = plots.figure(lines, "Step", title, 260, showlegend=True, yaxis_rangemode="tozero")
        plot.update_yaxes(tickformat=".0%" if key == "density" else "")
        with column:
            plots.show(f"curve-{key}", plot, reading, rows)


def plots_of(run: Run) -> None:
    summary = shown(run)
    left, right = st.columns(2, gap="large")
    with left:
        accuracies(summary)
    with right:
        if summary.faithfulness:
            by_size(summary, "value")
        else:
            density(summary)
    phases = run.read("curves.json")
    if phases.keys() - {"attribution"}:
        curves(phases)
    for note in summary.notes:
        text.say(note, "muted")


def in_full(run: Run) -> None:
    summary = shown(run)
    text.say(describe(summary), "muted")
    headline(summary)
    plots_of(run)
