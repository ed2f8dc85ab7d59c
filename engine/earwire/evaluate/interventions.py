"""The checks that run the model again under other masks and cuts."""

from typing import Any

import torch

from earwire.evaluate import baselines
from earwire.evaluate.card import Check
from earwire.evaluate.evaluation import Evaluation
from earwire.evaluate.intervals import Estimate
from earwire.model.workers import one_at_a_time
from earwire.question import ablations
from earwire.question.ablations.mean import Mean
from earwire.question.network import Network

RANDOM_CIRCUITS = 3
# The baselines' sizes, as multiples of the circuit's.
SIZES = (1, 3, 9)


def _has_both_masks(network: Network) -> bool:
    return network.edges is not None and network.weights.mask is not None


def faithful(evaluation: Evaluation) -> Check:
    scorer = evaluation.scorer
    question = evaluation.circuit.question
    network = evaluation.circuit.network
    ours = evaluation.predictions("circuit")
    full = evaluation.predictions("full")
    task = evaluation.inputs.task
    outputs = evaluation.tested.outputs
    agreement = scorer.agreement(ours, full)
    kls = task.divergences(outputs["full"], outputs["circuit"] / question.temperature).numpy()
    figures: dict[str, Any] = {"kl": Estimate.positive(scorer.means(kls))}
    if _has_both_masks(network):
        figures["edges_with_unmasked_weights"] = evaluation.score(network.with_weights(None))
        figures["sample"] = evaluation.sample_scorer.basis
    warning = None if agreement.value >= (1 + task.chance_agreement) / 2 else "disagrees"
    return scorer.check(agreement, warning, **figures)


def needed(evaluation: Evaluation) -> Check:
    scorer = evaluation.scorer
    sample_scorer = evaluation.sample_scorer
    network = evaluation.circuit.network
    random = baselines.random_circuit(network, evaluation.rng())
    figures: dict[str, Any] = {"random_complement": evaluation.score(random.complement())}
    warning = None
    if evaluation.circuit.question.readout.can_refit:
        refitted = evaluation.on_sample(network.complement(), "complement", refit=True)
        figures["refitted"] = sample_scorer.score(refitted)
        figures["refitted_gap"] = sample_scorer.gap(evaluation.ours_refitted, refitted)
        if figures["refitted_gap"].low <= 0:
            warning = "refitted_rest_suffices"
    if _has_both_masks(network):
        figures["weights_flipped"] = evaluation.score(network.flip_weights())
        figures["edges_flipped"] = evaluation.score(network.flip_edges())
    ours = scorer.score(evaluation.predictions("circuit"))
    complement = scorer.score(evaluation.predictions("complement"))
    if scorer.keeps_half(complement.value, ours.value):
        warning = "rest_suffices"
    return scorer.check(complement, warning, sample=sample_scorer.basis, **figures)


def _magnitude_curve(evaluation: Evaluation) -> list[dict[str, Any]]:
    network = evaluation.circuit.network
    ours = int(torch.count_nonzero(network.weight_mask())) / network.blocks.shape.size
    points = []
    for density in (ours * size for size in SIZES if ours * size < 1):
        mask = baselines.largest_weights(network.blocks, density)
        rival = network.with_edges(None).with_weights(mask)
        points.append({"density": density, **evaluation.score(rival).json()})
    return points


def _eap_ig_curve(evaluation: Evaluation) -> list[dict[str, Any]]:
    network = evaluation.circuit.network.under(Mean(evaluation.substitutes))
    inputs = evaluation.inputs
    rng = evaluation.rng()
    count = max(12, inputs.task.outputs) if evaluation.dataset.medium.is_speech else 24
    clips = rng.permutation(evaluation.train_sample)[:count].tolist()
    scores = baselines.eap_ig(network, inputs, inputs.features.thinned(clips, 8, rng), clips)
    points = []
    for size in SIZES[:2]:
        edges = baselines.greedy_edges(network.topology, scores, size * int(network.gates.sum()))
        density = int(edges.sum()) / network.topology.total
        points.append({"density": density, **evaluation.score(network.with_edges(edges)).json()})
    return points


def luck(evaluation: Evaluation) -> Check:
    scorer = evaluation.sample_scorer
    network = evaluation.circuit.network
    rng = evaluation.rng()
    random = [
        evaluation.on_sample(baselines.random_circuit(network, rng), refit=True)
        for _ in range(RANDOM_CIRCUITS)
    ]
    ours = evaluation.score(network, "circuit")
    lead = scorer.gap(evaluation.ours_refitted, *random)
    curves = {}
    if network.weights.mask is not None:
        curves["magnitude"] = _magnitude_curve(evaluation)
    if network.edges is not None:
        curves["eap_ig"] = _eap_ig_curve(evaluation)
    can_refit = evaluation.circuit.question.readout.can_refit
    return scorer.check(
        lead,
        warning=None if lead.low > 0 else "random_circuits_suffice",
        ours=ours,
        ours_refitted=scorer.score(evaluation.ours_refitted),
        random_refitted=scorer.score(*random),
        refitted_on=len(evaluation.train_sample) if can_refit else None,
        curves=curves,
    )


def ablation(evaluation: Evaluation) -> Check:
    scorer = evaluation.sample_scorer
    network = evaluation.circuit.network
    if network.edges is None:
        return Check.not_run("no_edge_masks")
    usual, *others = evaluation.circuit.question.cuts
    ours = evaluation.on_sample(network, "circuit")
    baseline = scorer.score(ours)
    worst = baseline
    by_cut = {usual: baseline.json()}
    for name in others:
        cut = ablations.named(name)(evaluation.substitutes)
        with one_at_a_time():  # other clips are drawn batch by batch
            theirs = evaluation.on_sample(network.under(cut))
        score = scorer.score(theirs)
        fails = score.value < baseline.value and not scorer.keeps_half(score.value, baseline.value)
        by_cut[name] = score.json() | {"change": scorer.gap(theirs, ours).json(), "fails": fails}
        if score.value < worst.value:
            worst = score
    warning = "fails_under_cuts" if any(by_cut[name]["fails"] for name in others) else None
    return scorer.check(worst, warning).replaced(details=by_cut)
