"""The checks that need only the test outputs and the clips' measurements."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earwire.evaluate import agreement
from earwire.evaluate.card import FEW_SPEAKERS, Check
from earwire.evaluate.evaluation import Evaluation
from earwire.evaluate.metrics import LabelScorer, balanced_accuracy, equal_error_rate
from earwire.question.probe import fit_readout
from earwire.question.readouts import Outputs

# A circuit earns a tick if it is surely no further than this below the full model. One that is
# twice as far below gets a warning even if its clips are too few to be sure.
NEAR = 0.05


def _worst_speaker(evaluation: Evaluation) -> dict[str, int] | None:
    """Among those with five clips or more, if there are two such."""
    right = evaluation.predictions("circuit") == evaluation.scorer.targets
    by_speaker = defaultdict(list)
    for place, is_right in zip(evaluation.test, right.tolist(), strict=True):
        by_speaker[evaluation.dataset.clips[place].speaker].append(is_right)
    frequent = [marks for speaker, marks in by_speaker.items() if speaker and len(marks) >= 5]
    if len(frequent) < 2:
        return None
    worst = min(frequent, key=lambda marks: sum(marks) / len(marks))
    return {"right": sum(worst), "clips": len(worst)}


def _label_figures(evaluation: Evaluation) -> dict[str, Any]:
    """A number has none."""
    scorer = evaluation.scorer
    if not isinstance(scorer, LabelScorer):
        return {}
    ours = evaluation.predictions("circuit")
    recalls = balanced_accuracy(scorer.counts, scorer.targets, ours)
    figures: dict[str, Any] = {
        "accuracy": scorer.plain(ours),
        "balanced_accuracy": scorer.share(recalls, balanced=True),
    }
    if not evaluation.dataset.has_classes:
        return figures
    logits = evaluation.tested.outputs["circuit"].numpy()
    if logits.shape[1] == 2 and len(set(scorer.targets)) == 2:
        rates = equal_error_rate(scorer.counts, scorer.targets == 1, logits[:, 1] - logits[:, 0])
        figures["eer"] = scorer.share(rates, balanced=True)
    return figures | {"worst_speaker": _worst_speaker(evaluation)}


def works(evaluation: Evaluation) -> Check:
    scorer = evaluation.scorer
    ours = evaluation.predictions("circuit")
    constant = evaluation.predictions("majority")
    score = scorer.score(ours)
    lead = scorer.gap(ours, constant)
    beats_chance = lead.low > 0 and score.low > scorer.chance
    few_speakers = evaluation.dataset.medium.is_speech and 0 < scorer.speakers < FEW_SPEAKERS
    return scorer.check(
        score,
        warning=None if beats_chance else "at_chance",
        conclusive=not few_speakers,
        measure=scorer.measure,
        resampled=scorer.unit,
        clips=len(ours),
        constant=scorer.score(constant),
        over_constant=lead,
        **_label_figures(evaluation),
    )


def gap(evaluation: Evaluation) -> Check:
    scorer = evaluation.scorer
    full = evaluation.predictions("full")
    lead = scorer.gap(evaluation.predictions("circuit"), full)
    is_worse = lead.high < 0 or lead.value <= -2 * NEAR
    return scorer.check(
        lead,
        warning="worse_than_model" if is_worse else None,
        conclusive=lead.low > -NEAR or lead.high < 0,
        full=scorer.score(full),
    )


def errors(evaluation: Evaluation) -> Check:
    if evaluation.circuit.question.target.is_numeric:
        return Check.not_run("needs_labels")
    clips = [evaluation.dataset.clips[place] for place in evaluation.test]
    ours = evaluation.predictions("circuit")
    return agreement.errors(clips, evaluation.scorer.targets, ours, evaluation.predictions("full"))


def blocks(evaluation: Evaluation) -> Check:
    scorer = evaluation.scorer
    front_end = evaluation.predictions("front_end")
    lead = scorer.gap(evaluation.predictions("circuit"), front_end)
    return scorer.check(
        lead,
        warning=None if lead.low > 0 else "front_end_suffices",
        front_end=scorer.score(front_end),
        # A kind of readout has the name of its file.
        readout=type(evaluation.circuit.question.readout).__module__.rpartition(".")[2],
    )


def _by_measurements(evaluation: Evaluation) -> Outputs:
    """A head on each clip's duration, loudness and silence."""
    dataset = evaluation.dataset
    rows = [
        [np.log(c.seconds), c.loudness, c.leading_silence, c.trailing_silence, c.silence]
        for c in dataset.clips
    ]
    measured = torch.tensor(rows, dtype=torch.float32)
    train = dataset.indices("train")
    validation = dataset.indices("validation")
    x = (measured - measured[train].mean(0)) / measured[train].std(0).clamp(min=1e-3)
    head = fit_readout(evaluation.inputs.task, train, x[train], validation, x[validation])
    return head(x[evaluation.test])


def _by_last_word(evaluation: Evaluation) -> Outputs:
    """How often each answer was right, less how often wrong, after the same word and length."""
    clips = evaluation.dataset.clips
    columns = {label: column for column, label in enumerate(evaluation.dataset.labels)}
    counts: dict[object, Tensor] = defaultdict(lambda: torch.zeros(len(columns)).double())

    def counts_for(place: int) -> list[Tensor]:
        last_word = clips[place].name.split()[-1]
        length = evaluation.inputs.features.lengths[place]
        return [counts[last_word], counts[length], counts[None]]

    for place in evaluation.dataset.indices("train"):
        clip = clips[place]
        for row in counts_for(place):
            row[columns[clip.label]] += 1
            if clip.wrong:
                row[columns[clip.wrong]] -= 1
    # Each cue decides only where those before it tie.
    cues = map(counts_for, evaluation.test)
    return torch.stack([word + 1e-3 * length + 1e-6 * overall for word, length, overall in cues])


_SHORTCUTS = {"speech": _by_measurements, "text": _by_last_word}


def shortcut(evaluation: Evaluation) -> Check:
    scorer = evaluation.scorer
    outputs = _SHORTCUTS[evaluation.dataset.medium.name](evaluation)
    guesses = evaluation.inputs.task.predictions(outputs, evaluation.test).numpy()
    score = scorer.score(guesses)
    lead = scorer.gap(evaluation.predictions("circuit"), guesses)
    suffices = score.low > scorer.chance and lead.low <= 0
    return scorer.check(score, "cues_suffice" if suffices else None, gap=lead)
