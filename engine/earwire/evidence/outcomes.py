"""The checks that need only the test outputs and the clips' measurements."""

import numpy as np
import torch

from earwire.circuit.probe import fit_head
from earwire.evidence.card import Check
from earwire.evidence.metrics import Estimate, accuracy, balanced_accuracy, equal_error_rate
from earwire.evidence.trial import Trial


def works(trial: Trial) -> Check:
    scorer, ours = trial.scorer, trial.predictions("circuit")
    score, constant = scorer.score(ours), trial.predictions("majority")
    details = {"measure": scorer.measure, "resampled": scorer.unit, "clips": len(ours)}
    figures = {"over_constant": scorer.gap(ours, constant)}
    who = "clips of new speakers" if trial.dataset.unseen_speakers else "new clips"
    sentence = f"On {len(ours)} {who} its {scorer.measure} is {scorer.show_interval(score)}"
    guess = "the training mean" if scorer.numeric else "the commonest label"
    sentence += f"; always guessing {guess} gets {scorer.show(scorer.score(constant).value)}"
    if not scorer.numeric:
        for name, measure in (("accuracy", accuracy), ("balanced_accuracy", balanced_accuracy)):
            figures[name] = Estimate.of(measure(scorer.counts, scorer.targets, ours))
        logits = trial.outputs["circuit"].numpy()
        if logits.shape[1] == 2 and len(set(scorer.targets)) == 2:
            rates = equal_error_rate(
                scorer.counts, scorer.targets == 1, logits[:, 1] - logits[:, 0]
            )
            figures["eer"] = Estimate.of(rates)
            sentence += f"; its equal error rate is {figures['eer'].value:.1%}"
    if scorer.unit == "clips":
        sentence += " (intervals are over clips, as fewer than five test speakers are known)"
    beats_chance = figures["over_constant"].low > 0 and score.low > scorer.chance
    return Check(
        f"{sentence}.",
        score.value,
        [score.low, score.high],
        None if beats_chance else "on test clips it is not clearly better than chance",
        details | {name: figure.json() for name, figure in figures.items()},
    )


def blocks(trial: Trial) -> Check:
    scorer, front_end = trial.scorer, trial.predictions("front_end")
    gap, score = scorer.gap(trial.predictions("circuit"), front_end), scorer.score(front_end)
    return Check(
        f"A head on the front end alone gets {scorer.show(score.value)}; with the blocks, "
        f"{scorer.measure} changes by {scorer.show_gap(gap)}.",
        gap.value,
        [gap.low, gap.high],
        None if gap.low > 0 else "the front end alone does as well",
        {"front_end": score.json()},
    )


def shortcut(trial: Trial) -> Check:
    measured = torch.tensor(
        [
            [np.log(c.seconds), c.loudness, c.leading_silence, c.trailing_silence, c.silence]
            for c in trial.dataset.clips
        ],
        dtype=torch.float32,
    )
    train, validation = trial.dataset.indices("train"), trial.dataset.indices("validation")
    x = (measured - measured[train].mean(0)) / measured[train].std(0).clamp(min=1e-3)
    head = fit_head(trial.task, train, x[train], validation, x[validation])
    scorer, theirs = trial.scorer, trial.task.predictions(head(x[trial.test])).numpy()
    score, gap = scorer.score(theirs), scorer.gap(trial.predictions("circuit"), theirs)
    suffices = score.low > scorer.chance and gap.low <= 0
    return Check(
        f"Duration, loudness and silence alone get {scorer.show_interval(score)}; the circuit "
        f"differs from that by {scorer.show_gap(gap)}.",
        score.value,
        [score.low, score.high],
        "duration, loudness and silence alone do as well" if suffices else None,
        {"gap": gap.json()},
    )
