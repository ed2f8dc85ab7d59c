"""What a circuit, or a whole model, makes of clips and prompts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from earwire.api.arguments import Where, as_list, finished_run, picked
from earwire.api.scoring import data_to_test, load
from earwire.api.tables import table_destination, write_table
from earwire.datasets.dataset import DataOptions
from earwire.datasets.loading import names_a_dataset
from earwire.datasets.user_columns import user_columns
from earwire.errors import EarwireError
from earwire.progress import bars
from earwire.speech.medium import SPEECH, Medium
from earwire.speech.utterance import read_content

if TYPE_CHECKING:
    from earwire.circuit import Trace
    from earwire.explain.lens import LensReading
    from earwire.explain.response import Prediction
    from earwire.runs.effects import MeanEffects


def _require_readable(clips: Iterable[Where], medium: Medium) -> None:
    """So that a bad clip is named before the model loads."""
    for clip in clips:
        read_content(clip, medium)


def predict(
    run: Where,
    clips: Where | Iterable[Where],
    *,
    counterfactual: Where | None = None,
    scored: tuple[float, float] | None = None,
    device: str | None = None,
) -> "list[Prediction]":
    """Give a circuit's label and probabilities for each clip.

    Each answer has `clip`, `label` and `probabilities`; for a numeric target, `value`; for a
    prompt, its `tokens`; and in a faithful circuit, its `counterfactual`. A clip of the run's own
    pairs has that already. Any other gets the run's clip that is nearest in length among those of
    the full model's runner-up, and a prompt gets one of as many tokens.

    Args:
        run: a run's folder or its listed name, or an exported module.
        clips: one or more paths or, on a text model, prompts.
        counterfactual: what a faithful circuit's pruned edges carry. By default it is one of the
            run's own clips.
        scored: the start and the end, in seconds, of where the answer is read from.
        device: as for `discover`.
    """
    clips = as_list(clips)
    module = Path(run).expanduser()
    if module.is_file():
        from earwire.present.export.module import load_module

        if counterfactual is not None or scored is not None:
            raise EarwireError("A module takes no counterfactual and no scored stretch.")
        return list(map(load_module(module, device), clips))
    _require_readable(clips, finished_run(run).medium)
    circuit = load(run, device=device)
    return [circuit.predict(clip, counterfactual=counterfactual, scored=scored) for clip in clips]


def lens(
    clips: Where | Iterable[Where],
    *,
    model: Where | None = None,
    tokens: Iterable[str] = (),
    language: str | None = None,
    device: str | None = None,
) -> "list[LensReading]":
    """Apply a model's own head after each block.

    Each reading has `clip`, `times`, `rows`, `tokens`, and `blocks` with `text` and
    `probabilities`.

    Args:
        clips: one or more paths or prompts. A folder stands for its clips, in a series' order.
        tokens: those whose probabilities are wanted.
        model, language, device: as for `discover`.
    """
    from earwire.explain.lens import Lens, with_folders_opened
    from earwire.model.checkpoint import Checkpoint, canonical_name
    from earwire.model.devices import choose_device
    from earwire.model.loading import load_model

    name = canonical_name(str(model or SPEECH.default_model))
    chosen_device = choose_device(device)
    medium = Checkpoint(name).shape.medium
    clips = as_list(clips)
    if medium.is_speech:
        clips = with_folders_opened(clips)
    _require_readable(clips, medium)
    loaded = load_model(name, chosen_device, with_head=True, language=language)
    tokens = as_list(tokens)
    return [Lens(loaded, loaded.utterance(clip)).reading(tokens) for clip in clips]


def trace(
    run: Where,
    clip: Where,
    *,
    cut: str | None = None,
    counterfactual: Where | None = None,
    scored: tuple[float, float] | None = None,
    contrast: Iterable[str] | None = None,
    top: int | None = None,
    by: str | None = None,
    out: Where | None = None,
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    numeric: bool | None = None,
    tier: str | None = None,
    groups: Mapping[str, Iterable[str]] | None = None,
    skip_bad: bool = False,
    device: str | None = None,
    progress: bool = False,
) -> "Trace | MeanEffects":
    """Measure each edge's effect on one clip, or over a dataset.

    It gives `label`, `margin`, and `edges` with `source`, `target`, `effect` and `measured`. An
    effect is the clip's margin less its margin with that edge cut, and effects do not add up to the
    margin. For a numeric target the margin is the number itself. A text model can contrast any two
    one-token words. Where cutting every edge would take long, the leading edges are cut, and the
    others' effects are estimates, for which `measured` is false.

    Over a dataset it gives `clips`, `speakers`, and `nodes` and `edges` with `effect`, `low` and
    `high`. It cuts every node, and by default every edge, or 50 of a dense circuit. A folder of
    prompts needs a slash in its name, or it is read as a prompt.

    Args:
        run: a run's folder or its listed name.
        clip: a path or a prompt. Given a dataset, it gives the mean effects of nodes and edges, on
            the clips and speakers that the search never met.
        cut: what a cut edge carries: `zero`, `mean` or `counterfactual`. By default it is what a
            pruned edge does.
        counterfactual, scored: as for `predict`.
        contrast: the margin's two labels. By default they are a clip's answer and its runner-up or,
            over a dataset, each clip's label and all the others.
        top: how many of the most important edges to cut.
        by: over a dataset, `clip` adds `rows`: one for each clip and part, with its margins and
            every column of its table.
        out: a CSV file for those rows.
        task, columns, numeric, tier, groups, skip_bad: as for `evaluate`.
        device, progress: as for `discover`.
    """
    options = picked(DataOptions, locals())
    finished = finished_run(run)
    if top is not None and top < 0:
        raise EarwireError(f"The number of edges cannot be {top}.")
    if not names_a_dataset(clip, finished.medium):
        if (by, out) != (None, None) or options != DataOptions():
            raise EarwireError(f"{clip} is no dataset, and those options are for one.")
        _require_readable([clip], finished.medium)
        return load(run, device=device).trace(
            clip,
            cut=cut,
            counterfactual=counterfactual,
            scored=scored,
            contrast=contrast,
            top=top,
            progress=progress,
        )
    from earwire.question.targets import two_labels
    from earwire.runs.effects import effects_over

    if (cut, counterfactual, scored) != (None, None, None):
        raise EarwireError("Over a dataset, edges are cut and scored as in the search.")
    if by not in (None, "clip"):
        raise EarwireError(f"There are no rows by {by!r}.", "Give {} clip.", "by")
    table = table_destination(out)
    labels = two_labels(contrast)
    if numeric is None:
        options = replace(options, numeric=finished.manifest.data.numeric)
    with bars(progress) as report:
        dataset = data_to_test(finished, clip, options, unseen=True, contrast=labels, report=report)
        cells = user_columns(dataset.clips, clip, options) if by or table else None
        effects = effects_over(load(run, device=device), dataset.clips, labels, top, report, cells)
    return effects.replaced(notes=list(dataset.notes), table=write_table(table, effects.rows or []))
