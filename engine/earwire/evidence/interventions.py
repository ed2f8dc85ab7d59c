"""The checks that run the model again under other masks and cuts."""

from functools import partial
from typing import Any

import numpy as np
import torch

from earwire.circuit.network import Network
from earwire.circuit.packed import Packed
from earwire.circuit.task import Pairs
from earwire.evidence import baselines
from earwire.evidence.card import Check
from earwire.evidence.metrics import Estimate
from earwire.evidence.trial import Trial

RANDOM_CIRCUITS = 3
# The baselines' sizes, as multiples of the circuit's.
SIZES = (1, 3, 9)


def faithful(trial: Trial) -> Check:
    scorer, show = trial.scorer, trial.scorer.show
    ours, full = trial.predictions("circuit"), trial.predictions("full")
    figures = {}
    if scorer.numeric:
        # As R² does for labels: the share of the labels' variance on which the two agree.
        agreement = scorer.mean(1 - (ours - full) ** 2 / max(scorer.targets.var(), 1e-12))
        figures["kl"], chance = scorer.mean((ours - full) ** 2 / 2), 0.0
        sentence = (
            f"Its agreement with the full model's numbers is {scorer.show_interval(agreement)}"
        )
    else:
        theirs = trial.outputs["full"].log_softmax(1)
        mine = (trial.outputs["circuit"] / trial.temperature).log_softmax(1)
        figures["kl"] = scorer.mean((theirs.exp() * (theirs - mine)).sum(1).numpy())
        agreement = scorer.mean(ours == full)
        chance = 1 / (2 if isinstance(trial.task, Pairs) else trial.task.outputs)
        sentence = f"It gives the full model's label to {scorer.show_interval(agreement)}"
        sentence += f" of {scorer.noun}s"
    sentence += f", at a KL of {figures['kl'].value:.2f}"
    network, sampled = trial.network, ""
    if network.edges is not None and network.weights.mask is not None:
        score = trial.sample_scorer.score(trial.on_sample(network.with_weights(None)))
        figures["edges_with_unmasked_weights"], sampled = score, trial.on()
        sentence += f"; its edges with unmasked weights get {show(score.value)}"
    return Check(
        f"{sentence}.{sampled}",
        agreement.value,
        [agreement.low, agreement.high],
        None if agreement.value >= (1 + chance) / 2 else "it often disagrees with the full model",
        {name: figure.json() for name, figure in figures.items()},
    )


def needed(trial: Trial) -> Check:
    network, scorer, show = trial.network, trial.sample_scorer, trial.scorer.show
    score = trial.scorer.score(trial.predictions("complement"))
    drawn = baselines.random_circuit(network, np.random.default_rng(trial.seed))
    figures, anew = {"random_complement": scorer.score(trial.on_sample(drawn.complement()))}, ""
    if trial.refits:
        refitted = trial.refitted(network.complement(), "complement")
        figures["refitted"] = scorer.score(refitted)
        figures["refitted_gap"] = scorer.gap(trial.ours_refitted, refitted)
        anew = f", and {show(figures['refitted'].value)} with a new head"
    flips = ""
    if network.edges is not None and network.weights.mask is not None:
        figures["weights_flipped"] = scorer.score(trial.on_sample(network.flip_weights()))
        figures["edges_flipped"] = scorer.score(trial.on_sample(network.flip_edges()))
        flips = (
            f"; flipping only the weights gives {show(figures['weights_flipped'].value)}, only "
            f"the edges {show(figures['edges_flipped'].value)}"
        )
    warning = None
    if trial.scorer.keeps_half(score.value, trial.scorer.score(trial.predictions("circuit")).value):
        warning = "the rest of the model does the task without it"
    elif trial.refits and figures["refitted_gap"].low <= 0:
        warning = "with a new head the rest of the model does as well"
    return Check(
        f"Its complement, which was trained toward chance, gets {show(score.value)}{anew}{flips}; "
        f"a random circuit's complement gets {show(figures['random_complement'].value)}."
        f"{trial.on()}",
        score.value,
        [score.low, score.high],
        warning,
        {name: figure.json() for name, figure in figures.items()},
    )


def _magnitude_curve(trial: Trial) -> list[dict[str, Any]]:
    network = trial.network
    ours = int(torch.count_nonzero(network.weight_mask())) / network.blocks.shape.size
    points = []
    for density in (ours * size for size in SIZES if ours * size < 1):
        mask = baselines.largest_weights(network.blocks, density)
        predictions = trial.on_sample(network.with_edges(None).with_weights(mask))
        points.append({"density": density, **trial.sample_scorer.score(predictions).json()})
    return points


def _eap_ig_curve(trial: Trial) -> list[dict[str, Any]]:
    network, graph, means = trial.network, trial.network.graph, trial.source_means
    rng = np.random.default_rng(trial.seed)
    count = 24 if trial.dataset.is_text else max(12, trial.task.outputs)
    clips = rng.permutation(trial.train_sample)[:count].tolist()
    batch = trial.features.thinned(clips, 8, rng)
    scores = baselines.eap_ig(network, trial.head, trial.task, batch, clips, batch.filled(means))
    points = []
    for size in SIZES[:2]:
        edges = baselines.greedy_edges(graph, scores, size * int(network.gates.sum()))
        predictions = trial.on_sample(partial(network.with_edges(edges).on_means, means))
        density = int(edges.sum()) / graph.total
        points.append({"density": density, **trial.sample_scorer.score(predictions).json()})
    return points


def luck(trial: Trial) -> Check:
    scorer, rng = trial.sample_scorer, np.random.default_rng(trial.seed)
    drawn = [
        trial.refitted(baselines.random_circuit(trial.network, rng)) for _ in range(RANDOM_CIRCUITS)
    ]
    ours, theirs = scorer.score(trial.ours_refitted), scorer.score(*drawn)
    gap = scorer.gap(trial.ours_refitted, *drawn)
    opening = f"With heads refitted on {len(trial.train_sample)} clips it" if trial.refits else "It"
    sentence = (
        f"{opening} gets {scorer.show(ours.value)} "
        f"and random circuits of its size {scorer.show(theirs.value)}: {scorer.show_gap(gap)}"
    )
    curves = {}
    if trial.network.weights.mask is not None:
        curves["magnitude"] = _magnitude_curve(trial)
    if trial.network.edges is not None:
        curves["eap_ig"] = _eap_ig_curve(trial)
    for name, rival in (("magnitude", "the largest weights get"), ("eap_ig", "EAP-IG's edges get")):
        if curves.get(name):
            sentence += f"; at its size {rival} {scorer.show(curves[name][0]['value'])}"
    return Check(
        f"{sentence}.{trial.on()}",
        gap.value,
        [gap.low, gap.high],
        None if gap.low > 0 else "random circuits of its size do as well",
        {
            "ours": scorer.score(trial.ours).json(),
            "ours_refitted": ours.json(),
            "random_refitted": theirs.json(),
            "curves": curves,
        },
    )


def resampled(
    network: Network, trial: Trial, rng: np.random.Generator, batch: Packed
) -> torch.Tensor:
    """The circuit when every cut edge carries its source's output on some other clip."""
    features, others = trial.features, []
    for length in batch.lengths:
        if features.ordered:  # tokens line up only between prompts of one length
            gaps = np.abs(np.take(features.lengths, trial.train_sample) - length)
            index = rng.choice(np.compress(gaps == gaps.min(), trial.train_sample))
            other = features.spread(index, np.zeros(length)).to(features.device)
        else:
            other = features.thinned([rng.choice(trial.train_sample)], length, rng)
        others.append(other.frames)
    return network(batch, network.with_edges(None).sources(Packed.of(others)))


def ablation(trial: Trial) -> Check:
    network, scorer = trial.network, trial.sample_scorer
    if network.edges is None:
        return Check("Not run: this setup cuts no edges.")
    rng = np.random.default_rng(trial.seed)
    scores: dict[str, Estimate] = {
        "zero": scorer.score(trial.ours),
        "mean": scorer.score(trial.on_sample(partial(network.on_means, trial.source_means))),
        "resample": scorer.score(trial.on_sample(partial(resampled, network, trial, rng))),
    }
    zero, mean, resample = (scorer.show(score.value) for score in scores.values())
    worst = min(scores.values(), key=lambda score: score.value)
    holds = scorer.keeps_half(worst.value, scores["zero"].value)
    return Check(
        f"It gets {zero} when cut edges carry nothing, {mean} when they carry their source's "
        f"mean, and {resample} when they carry another {scorer.noun}.{trial.on()}",
        worst.value,
        [worst.low, worst.high],
        None if holds else "it depends on cut edges carrying nothing",
        {name: score.json() for name, score in scores.items()},
    )
