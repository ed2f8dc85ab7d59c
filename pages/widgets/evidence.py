"""The evidence card, the setups side by side, and score against size."""

from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from earwire.evidence.card import SEARCHED, show_score
from earwire.runs import comparing, queue, registry
from earwire.runs.checks import require_checkable
from earwire.runs.folder import ACTIVE, Run
from pages.widgets import access, frame, jobs, plots, result, runs, text


def answers(summary: dict[str, Any], names: Iterable[str]) -> None:
    with st.container(gap="xsmall"):
        for check in (summary["evidence"][name] for name in names):
            kind = "warning" if check["warning"] else "good" if check["ran"] else "skipped"
            text.notice(kind, check["sentence"], check["question"])


def card(name: str, run: Run) -> None:
    summary, activity = run.summary(), run.activity
    text.say(summary["verdict"], "lead")
    answers(summary, summary["evidence"])
    for note in summary["notes"]:
        text.say(note, "muted")
    if activity["state"] in ACTIVE:
        jobs.live(run)
    elif (
        access.may_change()
        and run not in registry.gallery().values()
        and any("earwire check" in summary["evidence"][check]["sentence"] for check in SEARCHED)
    ):
        if activity["state"] == "failed":
            text.notice("error", f"The further checks failed. {activity['error']}")
        text.say("The remaining checks repeat the search six times: four controls and two seeds.")
        if st.button("Run the remaining checks", type="primary"):
            require_checkable(run)
            queue.submit(run)
            st.rerun()


def setups(run: Run) -> None:
    summary, rows = run.summary(), comparing.setups_beside(run, runs.finished())
    metric = summary["metric"]
    dots = [
        go.Scatter(
            x=[row[key] for row in rows],
            y=[row["setup"] for row in rows],
            mode="markers",
            name=title,
            error_x=plots.errors(rows, key) if key == "score" else None,
            **plots.series(number),
        ).update(marker_size=12)
        for number, (key, title) in enumerate((("score", "Circuit"), ("complement", "Complement")))
    ]
    height = 140 + 32 * len({row["setup"] for row in rows})
    plot = plots.figure(dots, result.measure(summary), "", height)
    plot.update_layout(xaxis_tickformat=result.score_format(summary), yaxis_autorange="reversed")
    reading = (
        "Every run here on the same data, model, preset and blocks, with 95% intervals. "
        "Pretraining is worth random-head less random-baseline."
    )
    plots.show("setups", plot, reading, rows)
    text.table(
        "Setups",
        ["Run", "Setup", "Seed", result.measure(summary), "Weights", "Edges"],
        [
            (
                r["run"],
                r["setup"],
                r["seed"],
                show_score(r["score"], metric),
                f"{r['weight_density']:.1%}",
                f"{r['edge_density']:.1%}",
            )
            for r in rows
        ],
    )
    frame.link("Discover", "Run another setup")


def against_size(run: Run) -> None:
    summary, finished = run.summary(), runs.finished()
    for column, of in zip(st.columns(2, gap="large"), ("weight", "edge"), strict=True):
        rows = sorted(comparing.size_curves(run, finished, of), key=lambda row: row["density"])
        lines = []
        for number, kinds in enumerate(
            (
                ["This search"],
                ["Largest weights", "EAP-IG"],
                ["Random circuits"],
                ["Other searches"],
            )
        ):
            if own := [row for row in rows if row["kind"] in kinds]:
                lines.append(
                    go.Scatter(
                        x=[row["density"] for row in own],
                        y=[row["score"] for row in own],
                        name=own[0]["kind"],
                        mode="lines+markers" if number == 1 else "markers",
                        error_y=plots.errors(own, "score"),
                        **plots.series(number),
                    ).update(marker_size=12)
                )
        with column:
            if not rows:
                text.notice("info", f"This setup learns no {of} mask.")
                continue
            plot = plots.figure(lines, f"Share of {of}s kept", result.measure(summary), 380)
            plot.update_xaxes(type="log", tickformat=".0%", dtick="D2").update_yaxes(
                tickformat=result.score_format(summary)
            )
            plot.add_hline(
                summary["accuracy"]["full"],
                line_dash="dot",
                line_color=plots.GREY,
                annotation_text="Full model",
                annotation_position="top left",
            )
            reading = (
                "Up and to the left is better. The baselines cost no search, and are scored on a "
                "sample of the test split; on speech, random circuits get a refitted head."
            )
            plots.show(f"size-{of}s", plot, reading, rows)
