"""Each phase's steps against the paper's equations, differentiated by autograd."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from torch.nn import functional as F

from earwire.datasets.dataset import Clip
from earwire.evaluate.density import densities
from earwire.model import features as features_module
from earwire.model import native, products
from earwire.model.features import Features
from earwire.model.packed import Packed
from earwire.model.passes.gated import gated_forward
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.oracle import oracle_forward
from earwire.question.network import Network
from earwire.question.objective import TrueLabels
from earwire.question.targets import Number
from earwire.question.task import Classification, Pairs
from earwire.search import gates
from earwire.search.batch import Batch
from earwire.search.discogp import reference
from earwire.search.discogp.edges import CLIP, EdgePhase, clipped
from earwire.search.discogp.reference import binary_mask, sparsity
from earwire.search.discogp.weights import RefitPhase, WeightPhase
from earwire.search.discogp.whitening import Whitener
from earwire.search.inputs import SearchInputs
from earwire.search.recipe import recipe_for
from earwire.search.settings import Settings
from support.models import assert_close, random_blocks, random_clips, random_masks
from support.searching import changed, random_inputs

PAPER = recipe_for(Settings(preset="paper"), 4, 5)


def problem_for(blocks):
    return random_inputs(blocks, (5, 9, 5, 30), seed=3)


def oracles_scores(inputs, blocks, weight_mask, edge_mask):
    clips = [oracle_forward(blocks, weight_mask, edge_mask, inputs.features[i]) for i in range(4)]
    return inputs.readout(torch.stack([frames.mean(0) for frames in clips]))


def papers_loss(inputs, blocks, circuit, complement):
    """L_fidelity + L_complete, with each pair being (weight mask, gates)."""
    fidelity = reference.fidelity(oracles_scores(inputs, blocks, *circuit), inputs.task.targets)
    return fidelity + reference.completeness(oracles_scores(inputs, blocks, *complement))


@pytest.mark.slow
@pytest.mark.parametrize("post_norm", [True, False])
@pytest.mark.parametrize(
    "changes",
    [{}, {"sampling": {"first_logit": 0.05, "temperature": 0.7}, "penalty": {0: 1e-3}}],
    ids=["as published", "masks that the task decides"],
)
def test_the_paper_presets_phases_end_with_the_references_logits(post_norm, changes):
    blocks = random_blocks(post_norm, blocks=2, width=14, hidden=10)
    inputs = problem_for(blocks)

    def run(phase):
        for step in range(3):
            phase.step(step, step, 1.0)
        return phase

    weights = run(WeightPhase(inputs, changed(PAPER.weights, steps=3, **changes), blocks))
    network = weights.network_under(weights.result(final=True))
    schedule = changed(PAPER.edges, steps=3, **changes)
    edges = run(EdgePhase(inputs, schedule, network, network.live_nodes))

    keys = (phase.noise_key(step) for phase in (weights, edges) for step in range(3))
    expected = reference.discogp(
        blocks,
        inputs.readout,
        [inputs.features[clip] for clip in inputs.train],
        inputs.task.targets,
        weights.schedule,
        edges.schedule,
        noise=lambda logits: gates.noise_like(logits, next(keys)),
    )
    for phase, logits in zip((weights, edges), expected, strict=True):
        first = phase.schedule.sampling.first_logit
        assert_close(phase.state["logits"] - first, logits - first, 1e-2)
        assert not changes or 0.2 < (logits > 0).float().mean() < 0.9


def test_the_references_terms_have_their_worked_values():
    scores = torch.tensor([[0.5, 0.25, 0.25]]).log()
    assert reference.fidelity(scores, torch.tensor([0])) == pytest.approx(np.log(2))
    assert reference.completeness(scores) == pytest.approx(5 / 3 * np.log(2))
    logits = torch.tensor([-1.0, 1.0], requires_grad=True)
    assert sparsity(logits).item() == pytest.approx(0.5)
    mask = binary_mask(logits, torch.tensor([1.0, 1.0]), 2.0)
    assert mask.tolist() == [0, 1]
    assert torch.autograd.grad(mask[0], logits)[0].tolist() == [0.25 / 2, 0]


@pytest.mark.parametrize("post_norm", [True, False])
@pytest.mark.parametrize("start", [-2.0, 1.0])  # the sparse product, and the dense one
def test_weight_steps_equal_adamw_on_the_papers_loss(post_norm, start, kernels, monkeypatch):
    monkeypatch.setitem(features_module.BATCH_FRAMES, "cpu", 20)  # gradients add over two parts
    monkeypatch.setitem(gates._CHUNK, "cpu", 10_000)
    blocks = random_blocks(post_norm)
    inputs, edges = problem_for(blocks), random_masks(blocks)[0].edges.float()
    schedule = changed(
        PAPER.weights, sampling={"first_logit": start, "temperature": 0.7}, penalty={0: 30}
    )
    phase = WeightPhase(inputs, schedule, blocks)
    logits = phase.state["logits"].clone().requires_grad_()
    optimiser = torch.optim.AdamW([logits], lr=0.1)
    for step in range(2):
        mask = binary_mask(logits, gates.noise_like(logits, phase.noise_key(step)), 0.7)
        loss = papers_loss(inputs, blocks, (mask, edges), (1 - mask, edges))
        optimiser.zero_grad()
        (loss + 30 * sparsity(logits)).backward()
        optimiser.step()
        point = phase.step(step, step, 1.0)
        assert torch.equal(phase.sampled.mask, mask > 0.5)
        assert point["loss"] + point["completeness"] == pytest.approx(loss.item(), rel=1e-4)
        assert_close(phase.state["mean"], optimiser.state[logits]["exp_avg"], 1e-3)
        assert_close(phase.state["logits"] - start, logits.detach() - start, 1e-3)
        # Rounding must not tip a gate on the threshold one way here and the other way there.
        phase.state["logits"].copy_(logits.detach())


@pytest.mark.parametrize("post_norm", [True, False])
def test_the_edge_gradient_is_that_of_the_papers_loss(post_norm, kernels):
    blocks = random_blocks(post_norm)
    inputs, (graph, mask, _) = problem_for(blocks), random_masks(blocks)
    every = torch.ones(len(graph.sources), dtype=torch.bool)
    phase = EdgePhase(inputs, PAPER.edges, Network(MaskedWeights(blocks, mask), graph), every)
    logits = phase.state["logits"].clone().requires_grad_()
    drawn = phase.layout.matrix(
        binary_mask(logits, gates.noise_like(logits, phase.noise_key(5)), 1.0)
    )
    loss = papers_loss(inputs, blocks, (mask, drawn), (mask, graph.edges * (1 - drawn)))
    (loss + PAPER.edges.penalty_at(5) * sparsity(logits)).backward()
    assert_close(phase.with_batch(5, phase.gradient)[0], logits.grad, 1e-3)


@pytest.mark.parametrize("share", [0.2, 0.45])  # the sampled product, and the dense one
def test_candidates_get_the_gradient_that_they_would_among_all_weights(share, kernels):
    blocks = random_blocks()
    inputs, edges = problem_for(blocks), random_masks(blocks)[0].edges.float()
    phase = WeightPhase(
        inputs, changed(PAPER.weights, departures={"candidate_share": share}), blocks
    )
    phase.sample(0)
    phase.with_batch(0, phase.backpropagate)
    chosen = phase.candidates.among_all(torch.ones_like(phase.sampled.mask))
    mask = phase.candidates.among_all(phase.sampled.mask).float().requires_grad_()
    papers_loss(inputs, blocks, (mask, edges), (1 - mask, edges)).backward()
    assert_close(phase.sampled.gradient * phase.candidates.values, mask.grad[chosen], 1e-3)
    slot = blocks.shape.slots[1, "up"]
    sizes, kept = slot.matrix(blocks.weights).abs(), slot.matrix(chosen)
    assert (sizes.masked_fill(~kept, 9).amin(1) > sizes.masked_fill(kept, 0).amax(1)).all()


@pytest.mark.parametrize("post_norm", [True, False])
def test_a_refit_has_the_oracles_gradient_and_spends_nothing_on_dead_nodes(post_norm, kernels):
    blocks = random_blocks(post_norm, heads=3)
    inputs, (graph, before, edges) = problem_for(blocks), random_masks(blocks)
    edges[:, [graph.head(0, 1), graph.mlp(1), *range(graph.head(2), graph.mlp(2))]] = False
    network = Network(MaskedWeights(blocks, before), graph, edges)
    schedule = changed(
        PAPER.weights,
        departures={"candidate_share": 0.25},
        complement={"clips": 0},
        sampling={"first_logit": -1.0},
    )
    phase = RefitPhase(inputs, schedule, network)
    phase.sample(0)
    phase.with_batch(0, phase.backpropagate)
    mask = phase.candidates.among_all(phase.sampled.mask).float().requires_grad_()
    scores = oracles_scores(inputs, blocks, mask, edges.float())
    reference.fidelity(scores, inputs.task.targets).backward()
    expected = phase.candidates.chosen_of(phase.layers.of(mask.grad))
    assert_close(phase.sampled.gradient * phase.candidates.values, expected, 1e-3)
    kept = densities(network.with_weights(mask.detach() > 0))
    assert kept["live_weight_density"] == pytest.approx(kept["weight_density"])
    carried = phase.candidates.among_all(phase.state["logits"] > 0)
    assert carried.any() and not (carried & ~before).any()


@pytest.mark.parametrize("kind", ["weights", "refit"])
def test_a_rounded_gradient_is_near_the_exact_one(kind, kernels, bfloat16):
    blocks = random_blocks(blocks=2, width=128, hidden=160)
    blocks.weights.mul_(0.3)
    inputs, (graph, mask, edges) = random_inputs(blocks, [25] * 8), random_masks(blocks)
    schedule = recipe_for(Settings(preset="standard", weight_density=0.05), 8, 25).phases[kind]
    assert schedule.departures.flattens_gradients and schedule.departures.candidate_share < 1

    def gradient(may_round):
        if kind == "refit":
            phase = RefitPhase(inputs, schedule, Network(MaskedWeights(blocks, mask), graph, edges))
        else:
            phase = WeightPhase(inputs, schedule, blocks)
        phase.step(0, 0, 1.0)  # so that both flatten the same directions
        phase.sample(5)
        with products.rounding_allowed(blocks.device, may_round):
            phase.with_batch(5, phase.backpropagate)
        slots = phase.layers.slots.values()
        return [phase.candidates.of(slot, phase.sampled.gradient) for slot in slots]

    rounded, exact = gradient(True), gradient(False)
    assert not torch.equal(torch.cat(rounded), torch.cat(exact))
    assert_close(torch.cat(rounded), torch.cat(exact), 0.1)
    # Adam gives a small gradient as much say as a large one. With no C kernels the pass itself is
    # rounded too, which the smallest feel.
    for ours, theirs in zip(rounded, exact, strict=True):
        if theirs.any() and native.library():
            assert_close(ours, theirs, 0.1)


def test_a_clips_voice_shift_is_between_two_clips_of_one_label():
    voices = torch.arange(8.0)[:, None, None].expand(8, 5, 1)
    clips = torch.cat([100.0 * (voices % 2), voices], 2)
    task, every = Classification(torch.arange(8) % 2, torch.ones(2)), list(range(8))
    inputs = SearchInputs(Features(list(clips)), None, TrueLabels(task), every, every, 0)
    schedule = changed(PAPER.weights, clips=8, frames=3, departures={"voice_shift": 0.5})
    batch = Batch(inputs, schedule, 0, lambda *seed: np.random.default_rng(seed))
    (part,) = batch.parts()
    moved = part.batch.frames.view(8, 3, 2) - clips[[batch.clips[row] for row in part.rows], :3]
    assert not moved[..., 0].any() and (moved == moved[:, :1]).all()
    assert set(moved[:, 0, 1].abs().tolist()) <= {1.0, 2.0, 3.0}


def test_a_pair_is_scored_on_its_own_two_answers():
    task = Pairs(torch.tensor([0, 2]), torch.ones(3), torch.tensor([1, 0]))
    logits = torch.tensor([[1.0, 0, 50], [2, 50, 0]])
    assert task.predictions(logits, [0, 1]).tolist() == [0, 0]
    assert task.margin(logits, [0, 1]).tolist() == [1, -2]
    assert task.fidelity(logits, [0, 1]) == pytest.approx(
        F.softplus(torch.tensor([-1.0, 2])).mean()
    )
    assert task.completeness(torch.tensor([[3.0, 3, 50]]), [0]) == pytest.approx(np.log(2))
    assert (task.score(logits, [0, 1]), task.skill(logits, [0, 1])) == (0.5, 0)


def test_the_paper_preset_is_the_authors_schedule():
    recipe = recipe_for(Settings(preset="paper"), 640, 49)
    weights, edges = recipe.weights, recipe.edges
    assert list(recipe.phases) == ["weights", "edges"]
    assert (weights.steps, weights.clips, weights.frames) == (5000, 64, None)
    assert [weights.penalty_at(step) for step in (0, 5000)] == [1, 1000]
    assert (edges.steps, edges.penalty_at(200)) == (1000, 100)
    assert (weights.sampling.temperature, edges.sampling.temperature) == (0.01, 1)
    assert weights.rate_at(0) == edges.rate_at(999) == 0.1


def test_noise_is_logistic_and_new_for_every_key():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        assert stats.kstest(reference.gumbel_noise(torch.empty(20_000)), "logistic").pvalue > 0.001
    first, second = (gates.noise_like(torch.empty(200_000), key).numpy() for key in (1, 2**32 - 5))
    assert stats.kstest(first, "logistic").pvalue > 0.001
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.01
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.01


def test_a_gate_opens_with_the_sigmoid_of_its_logit(kernels):
    logits, mask = torch.full((200_000,), -1.0), torch.zeros(200_000, dtype=torch.bool)
    gates.fused(gates.shrink_and_sample, [logits, mask], 7, gates.Draw(noise=1.0, shrink=0.0))
    assert mask.float().mean().item() == pytest.approx(torch.sigmoid(logits[0]).item(), abs=0.004)


def test_the_controller_steps_down_the_sparsity_gradient_to_the_target(kernels):
    logits = torch.randn(50_000, generator=torch.Generator().manual_seed(0)) - 1
    before, mask = logits.clone().requires_grad_(), torch.zeros(50_000, dtype=torch.bool)
    weight = gates.sparsity_step(logits, 0.05)
    gates.fused(gates.shrink_and_sample, [logits, mask], 7, gates.Draw(noise=0.0, shrink=weight))
    (weight * len(logits) * sparsity(before)).backward()
    assert_close(logits, before.detach() - before.grad)
    assert abs(mask.sum() - 2500) <= 1
    assert gates.sparsity_step(logits, 0.5) == 0


def test_hardening_never_exceeds_the_target_and_never_adds():
    logits = torch.tensor([0.3, -1.0, 2.0, 0.1, 0.0])
    assert gates.harden(logits, 0.4).tolist() == [True, False, True, False, False]
    assert gates.harden(logits, 0.9).tolist() == [True, False, True, True, False]


def test_a_readers_only_edge_cannot_swamp_the_other_gradients():
    """On, its gradient is nearly zero though cutting it is fatal; off, the gradient is huge."""
    blocks = random_blocks(blocks=1, heads=6)
    blocks.norms[:, 1] = 0
    graph, batch = random_masks(blocks)[0], Packed.of(random_clips(blocks))
    row, found = len(graph.readers) - 2, {}
    for on in (1.0, 0.0):
        open_gates = graph.edges.float()
        open_gates[row] = 0
        open_gates[row, 0] = on
        pooled = gated_forward(MaskedWeights(blocks), graph, open_gates.requires_grad_(), batch)
        found[on] = torch.autograd.grad(pooled[:, 0].sum(), open_gates)[0]
    ordinary = found[1][graph.edges]
    assert abs(found[1][row, 0]) < 1e-3
    assert abs(found[0][row, 0]) > 10 * ordinary[ordinary != 0].abs().quantile(0.9)
    assert clipped(torch.cat([10 * found[0][row, :1], ordinary])).abs().max() == CLIP


def test_a_stream_that_stays_empty_through_untrained_norms_has_an_ordinary_gradient(kernels):
    """The true slopes of 23 such norms multiply to 10^57."""
    blocks = random_blocks(blocks=12)
    blocks.norms[:, 0], blocks.norms[:, 1] = 1, 0
    graph, batch = random_masks(blocks)[0], Packed.of(random_clips(blocks))
    open_gates, outputs = graph.edges.float(), {}
    open_gates[-1, :-1] = 0  # logits reads the last MLP alone
    weights = MaskedWeights(blocks)
    pooled = gated_forward(weights, graph, open_gates.requires_grad_(), batch, outputs=outputs)
    (found,) = torch.autograd.grad(pooled[:, 0].sum(), open_gates)
    assert found.isfinite().all()

    sources = torch.stack([outputs[node].detach() for node in range(len(graph.sources))])
    row = open_gates[-1].detach().requires_grad_()
    plain = blocks.norm(23, torch.einsum("s,sfw->fw", row, sources))
    assert_close(pooled, plain, 1e-4)
    assert_close(found[-1], torch.autograd.grad(plain[:, 0].sum(), row)[0], 1e-3)


def test_whitening_lowers_only_the_top_singular_values():
    rng = torch.Generator().manual_seed(0)
    u, v = (torch.linalg.qr(torch.randn(n, 32, generator=rng)).Q for n in (100, 128))
    values = torch.tensor([1000.0, 100, 10, *[1] * 29])
    flattened = Whitener({})("x", u * values @ v.T, rows=100, count=3, step=0)
    assert_close(torch.linalg.svdvals(flattened)[:32], values.clamp(max=10), 1e-2)


def test_thinning_draws_one_frame_from_each_stretch():
    features = Features([torch.arange(40.0)[:, None]])
    drawn = features.thinned([0] * 200, 4, np.random.default_rng(0)).frames.view(200, 4)
    assert (drawn // 10 == torch.arange(4)).all()
    assert len(drawn.unique()) == 40


def test_regression_terms_have_their_worked_values():
    task, outputs = (
        Number(["f1"], 100, 10).task([Clip(Path(), str(value)) for value in (90, 100, 110)]),
        torch.tensor([[-1.0], [1], [1]]),
    )
    assert task.fidelity(outputs, range(3)) == pytest.approx(1 / 6)
    assert task.completeness(outputs, range(3)) == pytest.approx(1 / 2)
    assert task.completeness(torch.zeros(3, 1), range(3)) == 0
    assert task.score(outputs, range(3)) == pytest.approx(1 / 2)
