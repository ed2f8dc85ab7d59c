"""A report's tables. The CSV has every row in full; the LaTeX has the first ones, rounded."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from earwire import latex
from earwire.errors import EarwireError
from earwire.evaluate.intervals import Estimate
from earwire.present.card import mark
from earwire.present.outline import Outline
from earwire.present.scores import RIVALS
from earwire.present.shown import ShownRun
from earwire.runs.answers import GROUPINGS, Answers
from earwire.runs.folder.run import Run
from earwire.runs.node_effects import effect_of
from earwire.search.settings import OTHER_SEEDS
from earwire.spreadsheet import to_csv

Rows = Sequence[Mapping[str, Any]]
_PRINTED = 50
# Of the edges, on a faithful run's curves.
RANKINGS = {"learned": "Edge Pruning", "eap-ig": "EAP-IG", "random": "Random edges"}


def _parts(outline: Outline) -> Rows:
    """The boxes of the main figure."""
    rows = []
    for part, members in list(outline.parts.items())[1:-1]:
        leader = outline.leaders[part]
        row: dict[str, Any] = {"part": part, "members": " ".join(members)}
        if effect := effect_of(outline.view, leader):
            row |= {"strongest": leader, "effect": effect.value}
            row |= {"low": effect.low, "high": effect.high}
        if description := outline.descriptions.labelled(members):
            row["description"] = description
        rows.append(row)
    return rows


def _density(run: Run, result: ShownRun) -> Rows:
    """With intervals over seeds, if `earwire check` has made the others."""
    others = [run.control(name) for name in OTHER_SEEDS]
    by_seed = [result.layers, *(seed.result.layers for seed in others if seed.is_finished)]
    shares = ("weight_density", "live_weight_density", "edge_density")
    rows = []
    for block, layers in enumerate(zip(*by_seed, strict=True)):
        row: dict[str, Any] = {"block": block} | {name: layers[0][name] for name in shares}
        if len(layers) > len(others):
            row["seeds"] = len(layers)
            for name in ("weight", "edge"):
                mean = Estimate.over_seeds([layer[f"{name}_density"] for layer in layers])
                row |= {f"{name}_low": max(0.0, mean.low), f"{name}_high": min(1.0, mean.high)}
        rows.append(row)
    return rows


def _curves(result: ShownRun) -> Rows:
    """The run's own ranking first."""
    if not (result.faithfulness and result.faithfulness.curve):
        return []
    own = result.settings.get("method") or "learned"
    curves = {own: result.faithfulness.curve, **result.evidence["luck"].details.get("sizes", {})}
    rows = []
    for ranking, points in curves.items():
        for point in points:
            row = {"ranking": ranking} | {
                key: point[key] for key in ("edge_density", "value", "kl")
            }
            for prefix in ("", "kl_"):
                if f"{prefix}interval" in point:
                    row[f"{prefix}low"], row[f"{prefix}high"] = point[f"{prefix}interval"]
            rows.append(row)
    return rows


def _errors(answers: Answers) -> Rows:
    """Each wrong answer to each label, the commonest first, as a share of that label's clips."""
    if answers.target.is_numeric:
        return []
    labels = answers.target.labels
    targets = answers.task.targets.numpy()
    said = answers.predictions("circuit")
    is_wrong = said != targets
    mistakes = Counter(zip(targets[is_wrong].tolist(), said[is_wrong].tolist(), strict=True))
    rows = []
    for (label, answer), times in mistakes.most_common():
        places = np.flatnonzero(targets == label)
        scorer = answers.among(places.tolist()).scorer
        share = scorer.agreement(said[places], np.full(len(places), answer))
        row = {"label": labels[label], "answer": labels[answer], "times": times}
        rows.append(row | {"share": share.value, "low": share.low, "high": share.high})
    return rows


def all_of(outline: Outline, result: ShownRun, answers: Answers) -> dict[str, Rows]:
    """Each table that the run has rows for, by its name."""
    view = outline.view
    figures = answers.figures()
    scores = []
    for name, title in RIVALS[result.metric].items():
        if name in figures["intervals"]:
            low, high = figures["intervals"][name]
            score = {"model": title, result.metric: figures["accuracy"][name]}
            scores.append(score | {"low": low, "high": high} | answers.scorer.basis)
    tables: dict[str, Rows] = {
        "scores": scores,
        "evidence": [
            {"question": finding.question, "outcome": mark(finding), "answer": finding.sentence}
            for finding in result.evidence.values()
        ],
        "density": _density(view.run, result),
        "parts": _parts(outline),
        "nodes": outline.descriptions.node_table(),
        "edges": view.graph.edge_table(),
        "errors": _errors(answers),
        "faithfulness": _curves(result),
    }
    for by in GROUPINGS:
        with suppress(EarwireError):  # there may be no speakers, or no classes
            tables[f"by-{by}"] = answers.rows(by)
    confusion = figures["confusion"]
    if confusion:
        titles = [f"as {label}" for label in confusion["labels"]]
        tables["confusion"] = [
            {"label": label} | dict(zip(titles, counts, strict=True))
            for label, counts in zip(confusion["labels"], confusion["counts"], strict=True)
        ]
    return {name: rows for name, rows in tables.items() if rows}


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _latex(rows: Rows, is_headed_by_labels: bool) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = {name: "l" if isinstance(rows[0].get(name), str) else "r" for name in names}
    if "question" in columns:
        columns["answer"] = r"p{0.55\linewidth}"
    for name in columns.keys() & {"members", "description"}:
        columns[name] = r"p{0.25\linewidth}"
    header = names if is_headed_by_labels else [name.replace("_", " ") for name in names]
    body = [[_cell(row.get(name)) for name in names] for row in rows[:_PRINTED]]
    table = latex.tabular([header, *body], "".join(columns.values()))
    if len(rows) > _PRINTED:
        table += f"\\par The first {_PRINTED} of {len(rows):,} rows.\n"
    return table


def as_files(tables: Mapping[str, Rows]) -> dict[str, bytes]:
    files = {}
    for name, rows in tables.items():
        files[f"tables/{name}.csv"] = to_csv(rows)
        files[f"tables/{name}.tex"] = _latex(rows, name == "confusion").encode()
    return files
