"""What cutting each node and each edge does, over a set of clips."""

from collections.abc import Mapping, Sequence

import numpy as np

from earwire.datasets.dataset import Clip
from earwire.errors import EarwireError
from earwire.evaluate.summary import strongest
from earwire.explain.tracing import MEASURE_ALL_BELOW, MEASURE_OF_DENSE
from earwire.progress import Report
from earwire.records import Record
from earwire.runs.answers import Answers
from earwire.runs.loading import LoadedRun
from earwire.spreadsheet import Row, tidy_rows


class MeanEffect(Record):
    """Of a `node`, or of the edge from `source` to `target`. One clip gives no interval."""

    node: str | None = None
    source: str | None = None
    target: str | None = None
    effect: float
    low: float | None
    high: float | None


class MeanEffects(Record):
    clips: int
    speakers: int
    contrast: str
    margin: float
    nodes: list[MeanEffect]
    edges: list[MeanEffect]
    edges_not_cut: int
    notes: list[str]
    # For each clip and part: the clip's columns, its `margin`, its `cut_margin`, and the `effect`.
    rows: list[Row] | None = None
    # Where those were written.
    table: str | None = None


def effects_over(
    circuit: LoadedRun,
    clips: Sequence[Clip],
    contrast: Sequence[str],
    top: int | None,
    report: Report,
    cells: Sequence[Mapping[str, str]] | None = None,
) -> MeanEffects:
    """An effect is the mean fall in the log odds of each clip's own label.

    Args:
        circuit: the run with its model.
        clips: those to cut it on.
        contrast: two labels, each of which is then set against the other. With none, a label is
            set against all.
        top: how many edges to cut, the most important first.
        report: told of the progress.
        cells: each clip's own columns, if `rows` are wanted.
    """
    wiring = circuit.view.wiring
    if top is None:
        top = len(wiring) if len(wiring) < MEASURE_ALL_BELOW else MEASURE_OF_DENSE
    if top < 0:
        raise EarwireError(f"The number of edges cannot be {top}.")
    needed = circuit.question.target.labels_of(clips)
    circuit = circuit.with_answers(needed)
    unknown = set(needed) - set(circuit.question.labels)
    if unknown:
        raise EarwireError(f"This circuit never learned the label {min(unknown)!r}.")

    node_cuts = {str(wiring.topology.nodes[node]): wiring.sources == node for node in wiring.nodes}
    edge_cuts = {
        wiring.names[edge]: np.arange(len(wiring)) == edge
        for edge in np.flatnonzero(strongest(circuit.view.effects, top))
    }
    cuts = node_cuts | edge_cuts
    features = circuit.question.features(circuit.model, clips)
    scores = circuit.scores_without(features, list(cuts.values()), report, "Cutting each part")
    outputs = dict(zip(["uncut", *cuts], scores, strict=True))
    answers = Answers(clips, circuit.question.target, outputs).between(contrast)
    margins = answers.margins("uncut")

    def effect_of(part: str) -> MeanEffect:
        fall = answers.scorer.mean(margins - answers.margins(part))
        source, _, target = part.partition("->")
        return MeanEffect(
            **({"source": source, "target": target} if target else {"node": part}),
            effect=fall.value,
            low=fall.low if len(clips) > 1 else None,
            high=fall.high if len(clips) > 1 else None,
        )

    return MeanEffects(
        **answers.scorer.basis,
        contrast=" against ".join(contrast) or "each label against all others",
        margin=float(margins.mean()),
        nodes=sorted(map(effect_of, node_cuts), key=lambda row: -abs(row.effect)),
        edges=sorted(map(effect_of, edge_cuts), key=lambda row: -abs(row.effect)),
        edges_not_cut=len(wiring) - len(edge_cuts),
        notes=[],
        rows=None if cells is None else _rows(answers, list(cuts), cells),
    )


def _rows(answers: Answers, parts: list[str], cells: Sequence[Mapping[str, str]]) -> list[Row]:
    margins = answers.margins("uncut").tolist()
    cut = {part: answers.margins(part).tolist() for part in parts}
    rows = []
    for place, (clip, typed) in enumerate(zip(answers.clips, cells, strict=True)):
        named = {"clip": clip.name, "speaker": clip.speaker, "label": clip.label}
        margin = margins[place]
        for part in parts:
            left = cut[part][place]
            figures = {"part": part, "margin": margin, "cut_margin": left, "effect": margin - left}
            rows.append((typed, named | figures))
    return tidy_rows(rows)
