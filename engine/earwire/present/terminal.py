"""Answers as text for a terminal. This file loads no PyTorch."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabulate import tabulate

from earwire.datasets.dataset import DataSummary
from earwire.evaluate.figures import FaithfulnessBySize
from earwire.present.card import mark
from earwire.present.places import Exported, ListedRun, Place, Removed, Reported, Upload
from earwire.present.scores import MEASURES, RIVALS, show_f, show_score
from earwire.present.shown import ShownRun, seen_scores
from earwire.runs.folder.keeping import disk_use, shown_size
from earwire.speech.medium import medium_of
from earwire.wording import count, some

if TYPE_CHECKING:
    from earwire.explain.lens import LensReading
    from earwire.explain.response import Prediction
    from earwire.present.remarks import Compared, OverlapRow
    from earwire.present.summarised import Summarised
    from earwire.runs.answers import Evaluated
    from earwire.runs.effects import MeanEffects

_MARKS = {"good": "+", "warning": "!", "unsure": "?", "skipped": "-"}


def _table(rows: Iterable[Sequence[object]], indent: str = "  ") -> str:
    """A label such as `007` is not read as a number."""
    return textwrap.indent(tabulate(rows, tablefmt="plain", disable_numparse=True), indent)


def _records(rows: Sequence[Mapping[str, Any]]) -> str:
    """Under their keys."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    cells = ([row.get(key) for key in keys] for row in rows)
    rounded = ([f"{x:.3f}" if isinstance(x, float) else x for x in line] for line in cells)
    return _table([keys, *rounded])


def _wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=first, subsequent_indent=rest)


def _notes(notes: Iterable[str]) -> list[str]:
    return [_wrap(note, "Note: ", "      ") for note in notes]


def _basis(clips: int, speakers: int | None, noun: str) -> str:
    return (
        f"{count(clips, noun)} of {count(speakers, 'speaker')}" if speakers else count(clips, noun)
    )


def _scores(answer: "ShownRun | Evaluated", basis: str) -> list[str]:
    rows = []
    for name, title in RIVALS[answer.metric].items():
        score = answer.accuracy[name]
        if score is not None:
            ends = [show_score(end, answer.metric) for end in answer.intervals.get(name, [])]
            interval = f"({' to '.join(ends)})" if ends else ""
            rows.append((title, show_score(score, answer.metric), interval))
    return [f"{MEASURES[answer.metric]} on {basis}, with 95% intervals:", _table(rows)]


def _faithfulness(answer: "ShownRun | Evaluated") -> list[str]:
    figures = answer.faithfulness
    if figures is None or answer.margin is None:
        return []
    margins = ", ".join(f"{name} {value:+.2f}" for name, value in answer.margin.items())
    f = show_f(figures.value)
    lines = [f"Faithfulness: f = {f}, KL = {figures.kl:.3f} (margins: {margins})"]
    if isinstance(figures, FaithfulnessBySize) and figures.curve:
        rows = [
            ["Edges", *(f"{point.edge_density:.1%}" for point in figures.curve)],
            ["f", *(show_f(point.value) for point in figures.curve)],
            ["KL", *(f"{point.kl:.3f}" for point in figures.curve)],
        ]
        cmd = show_f(figures.cmd, 3)
        lines += [f"By size, on {figures.curve_pairs} pairs (CMD {cmd}):", _table(rows)]
    return lines


def dataset(data: DataSummary) -> str:
    if data.text:
        holds = f"prompts, {len(data.labels)} answers"
    else:
        holds = f"clips, {data.speakers or 'no known'} speakers"
    splits = ", ".join(f"{size} {split}" for split, size in data.splits.items())
    lines = [f"{data.name} ({data.kind}): {data.clips} {holds}", f"Splits: {splits}"]
    if not data.text:
        lines += ["Labels:", _table(data.labels.items())]
    return "\n".join(lines + _notes(data.notes))


def run(shown: ShownRun) -> str:
    settings = shown.settings
    data = shown.data
    speakers = None if data.text else shown.evidence["works"].speakers
    basis = _basis(data.splits["test"], speakers, f"test {medium_of(data.text).noun}")
    preset = f"{settings['preset']} {shown.options}".strip()
    by_block = " ".join(f"{layer.weight_density:.1%}" for layer in shown.layers)
    lines = [
        f"{shown.name}: {settings['setup']} ({preset}, seed {settings['seed']}) "
        f"on {data.name} with {shown.model}",
        _wrap(shown.verdict),
        "",
        *_scores(shown, basis),
        seen_scores(shown),
        "",
        f"Weights kept: {shown.weight_density:.2%} ({shown.live_weight_density:.2%} in live nodes)",
        f"Edges kept:   {shown.edge_density:.2%} "
        f"({shown.edges.kept:,} of {shown.edges.total:,}; {shown.edges.live:,} live)",
        *(_faithfulness(shown) or [_wrap(by_block, "By block:     ", " " * 14)]),
        "",
    ]
    for check in shown.evidence.values():
        lines.append(_wrap(f"{check.question} {check.sentence}", f"{_MARKS[mark(check)]} ", "  "))
    return "\n".join([*lines, "", *_notes(shown.notes), f"Saved in {shown.path}"])


def evaluation(answer: "Evaluated") -> str:
    speakers = None if answer.text else answer.speakers
    low, high = answer.gap.interval
    lines = [
        *_scores(answer, _basis(answer.clips, speakers, medium_of(answer.text).noun)),
        f"Circuit less full model, in {answer.gap.measure}: "
        f"{answer.gap.value:+.3f} ({low:+.3f} to {high:+.3f})",
        *_faithfulness(answer),
    ]
    same = answer.agreement
    if same:
        lines.append(
            f"The two agree on {same.value:.1%}. The circuit repeats {same.repeated} of the "
            f"model's {same.model_errors} errors, and makes {same.own_errors} of its own."
        )
    if answer.confusion and len(answer.confusion.labels) <= 16:
        labels = answer.confusion.labels
        rows = [[label, *row] for label, row in zip(labels, answer.confusion.counts, strict=True)]
        lines += ["Labels down, the circuit's answers across:", _table([["", *labels], *rows])]
    if answer.table:
        lines.append(f"Wrote {answer.table}")
    elif answer.rows:
        lines += ["", _records(answer.rows)]
    return "\n".join(lines + _notes(answer.notes))


def _overlap(pair: "OverlapRow", what: str) -> str:
    opening = (
        f"{pair.a} and {pair.b} share {pair.shared:,} {what} in their first {pair.blocks} blocks "
        f"(Jaccard {pair.jaccard:.3f}). More than with shuffled labels: {pair.shares}"
    )
    if pair.why:
        return f"{opening}, as {pair.why}."
    return (
        f"{opening}. Over all seeds it is {pair.over_seeds:.3f}, and with shuffled labels "
        f"{pair.with_shuffled:.3f}: {pair.lead:+.3f} ({pair.low:+.3f} to {pair.high:+.3f})."
    )


def comparison(answer: "Compared") -> str:
    lines = [
        _wrap(_overlap(pair, what), rest="  ")
        for what in ("edges", "weights")
        for pair in answer.get(what, [])
    ]
    if answer.scores:
        lines += ["Score of a less that of b, on common test clips:", _records(answer.scores)]
    else:
        lines.append("No two have the same labels and common test clips, so no scores are paired.")
    return "\n".join(lines)


def predictions(answers: "Sequence[Prediction]") -> str:
    rows = []
    for answer in answers:
        probability = f"{answer.probabilities[answer.label]:.1%}" if answer.probabilities else ""
        against = f"against {answer.counterfactual}" if answer.counterfactual else ""
        rows.append((answer.clip, answer.label, probability, against, answer.warning))
    return _table(rows, indent="")


def lens(readings: "list[LensReading]") -> str:
    """Beside each block's text, the probabilities of a few tokens: as a prompt's next token, or the
    highest that they reach in a clip."""
    lines: list[str] = []
    for reading in readings:
        tokens = reading.tokens if len(reading.tokens) <= 6 else []
        rows = [("Block", *map(repr, tokens), "Reads")]
        for number, block in enumerate(reading.blocks):
            frames = block.probabilities[-1:] if reading.rows == "prompt" else block.probabilities
            peaks = [f"{max(of_token):.2f}" for of_token in zip(*frames, strict=True)]
            rows.append((str(number), *peaks[: len(tokens)], block.text))
        lines += filter(None, [reading.clip, reading.warning, _table(rows)])
    return "\n".join(lines)


def _mean_effects(answer: "MeanEffects") -> str:
    basis = _basis(answer.clips, answer.speakers, "clip")
    lines = [f"Mean margin, {answer.contrast}, on {basis}: {answer.margin:+.3f}"]
    for parts in ("nodes", "edges"):
        if answer[parts]:
            title = f"The largest effects of {len(answer[parts]):,} {parts}, with 95% intervals:"
            lines += [title, _records(answer[parts][:15])]
    if answer.edges_not_cut:
        lines.append(f"{answer.edges_not_cut:,} weaker edges were not cut.")
    if answer.table:
        lines.append(f"Wrote {answer.table}")
    elif answer.rows:
        lines += ["", _records(answer.rows)]
    return "\n".join(lines + _notes(answer.notes))


def trace(answer: Any) -> str:
    """Of one clip, or over a dataset."""
    if "nodes" in answer:
        return _mean_effects(answer)
    rows = []
    for edge in answer.edges[:20]:
        how = "" if edge["measured"] else "estimated"
        rows.append((f"{edge['source']}->{edge['target']}", f"{edge['effect']:+.3f}", how))
    lines = [
        predictions([answer]),
        f"Margin, {answer.contrast}: {answer.margin:+.3f}",
        f"Strongest path: {' -> '.join(answer.strongest_path) or 'none'}",
        f"The largest effects of {len(answer.edges):,} live edges (--json lists all):",
        _table(rows),
    ]
    count = len(answer.edges)
    if (cut := sum(edge["measured"] for edge in answer.edges)) < count:
        lines.append(
            f"{cut:,} edges were cut. The others' effects are estimates, which may miss a large "
            f"one: --top {count} cuts all."
        )
    return "\n".join(lines)


def runs(rows: list[ListedRun]) -> str:
    cells = [(row.name, row.status, shown_size(disk_use(Path(row.path))), row.path) for row in rows]
    return _table(cells, indent="") or "No runs yet. Try: earwire discover demo"


def uploads(rows: list[Upload]) -> str:
    cells = [(row.name, shown_size(row.bytes), row.path, " ".join(row.runs)) for row in rows]
    return _table(cells, indent="") or "No uploads yet."


def export(answer: Exported) -> str:
    return f"Wrote {answer.path}"


def report(answer: Reported) -> str:
    return f"Wrote {len(answer.files)} files in {answer.path}"


def renaming(answer: Place) -> str:
    return f"Renamed. It is in {answer.path}"


def removal(answer: Removed) -> str:
    if not answer.kept:
        return f"Removed {answer.path}"
    return f"Removed earwire's own files from {answer.path}. It still holds: {some(answer.kept, 8)}"


def summary(answer: "Summarised") -> str:
    kept = "nothing measurable" if answer.kept is None else f"{answer.kept:.0%}"
    lines = [f"These {len(answer.nodes)} parts keep {kept} of the circuit's effect."]
    for part in answer.nodes:
        targets = [edge.target for edge in answer.edges if edge.source == part]
        lines.append(f"{part} -> {', '.join(targets)}" if targets else part)
        for node in answer.groups.get(part, [part]):
            for said in (answer.descriptions, answer.sentences):
                if node in said:
                    lines.append(_wrap(said[node], "    ", "      "))
    return "\n".join(lines + _notes(filter(None, [answer.note])))
