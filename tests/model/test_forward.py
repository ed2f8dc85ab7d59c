"""The fast forward passes against the literal oracle."""

from dataclasses import replace

import pytest
import torch

from earwire.evaluate.density import densities
from earwire.model.features import Features
from earwire.model.packed import Packed
from earwire.model.passes import mixing
from earwire.model.passes.forward import forward
from earwire.model.passes.gated import gated_forward
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.oracle import oracle_forward
from earwire.model.topology import Topology
from earwire.question.network import Network
from earwire.question.probe import random_readout
from support.models import Carrying, assert_close, random_blocks, random_clips, random_masks

pytestmark = pytest.mark.usefixtures("kernels")
both_norms = pytest.mark.parametrize("post_norm", [True, False])


def oracle(blocks, mask, gates, clips, fill=None):
    exact = replace(blocks, weights=blocks.weights.double(), norms=blocks.norms.double())
    gates = gates.double().expand(len(clips), -1, -1)
    rows = zip(gates, clips, strict=True)
    return torch.cat([oracle_forward(exact, mask, g, clip.double(), fill) for g, clip in rows])


def circuit(post_norm=True, **masks):
    blocks = random_blocks(post_norm)
    topology, mask, edges = random_masks(blocks, **masks)
    return Network(MaskedWeights(blocks, mask), topology, edges)


@both_norms
@pytest.mark.parametrize("window", [None, "qk", "qkv", "qkv-mlp"])
@pytest.mark.parametrize("own_gates", [False, True])
def test_values_and_gradients_under_random_masks(post_norm, window, own_gates, monkeypatch):
    monkeypatch.setitem(mixing.CHUNK, "cpu", 2000)  # several chunks, the last one short
    blocks = random_blocks(post_norm)
    clips = [clip.requires_grad_() for clip in random_clips(blocks)]
    topology, mask, edges = random_masks(blocks, edges=0.7, window=window, k=1)
    if own_gates:
        edges = torch.stack([random_masks(blocks, 0, 0.7, window, 1, seed)[2] for seed in range(4)])
    gates = edges.float().requires_grad_()
    ours = gated_forward(MaskedWeights(blocks, mask), topology, gates, Packed.of(clips))
    theirs = oracle(blocks, mask, gates * topology.edges, clips)
    assert_close(ours, theirs)
    probe = torch.randn(ours.shape, generator=torch.Generator().manual_seed(1))
    found, expected = (
        torch.autograd.grad((y * probe).sum(), [gates, *clips]) for y in (ours, theirs)
    )
    assert_close(torch.cat(found[1:]), torch.cat(expected[1:]))
    # Gate by gate as well: the huge gradients of empty streams would hide the rest in a norm.
    assert_close(found[0], expected[0], 1e-3)
    assert torch.allclose(
        found[0], expected[0], rtol=2e-2, atol=1e-3 * expected[0].abs().quantile(0.9)
    )


@both_norms
@pytest.mark.parametrize("seed", range(3))
def test_sparse_circuits_and_their_complements(post_norm, seed):
    network = circuit(post_norm, edges=0.2, seed=seed)
    blocks, mask, clips = network.blocks, network.weights.mask, random_clips(network.blocks)
    assert not network.live_nodes.all(), "dead nodes should be skipped in this test"
    assert_close(network(Packed.of(clips)), oracle(blocks, mask, network.edges, clips))
    flipped = oracle(blocks, ~mask, network.topology.edges & ~network.edges, clips)
    assert_close(network.complement()(Packed.of(clips)), flipped)


@both_norms
def test_cut_edges_can_carry_a_fill(post_norm):
    network = circuit(post_norm, edges=0.3)
    blocks, clips = network.blocks, random_clips(network.blocks, [9])
    for frames in (1, 9):
        fill = torch.randn(len(network.topology.sources), frames, blocks.shape.width)
        expected = oracle(blocks, network.weights.mask, network.edges, clips, fill)
        assert_close(network.under(Carrying(fill))(Packed.of(clips)), expected)
    uncut, batch = network.with_edges(None), Packed.of(clips)
    assert_close(network.under(Carrying(uncut.sources(batch)))(batch), uncut(batch))


@both_norms
def test_a_heads_gate_is_that_of_all_its_edges(post_norm):
    blocks = random_blocks(post_norm)
    (topology, mask, _), clips = random_masks(blocks), random_clips(blocks)
    gates = topology.edges.clone()
    gates[:, [topology.head(0, 1), topology.head(2, 0)]] = False
    heads = torch.tensor([[1.0, 0], [1, 1], [0, 1]]).expand(len(clips), -1, -1)
    ours = forward(MaskedWeights(blocks, mask), Packed.of(clips), heads)
    assert_close(ours, oracle(blocks, mask, gates, clips))


@both_norms
def test_a_cut_edge_leaks_nothing(post_norm):
    """m0 reaches the logits by one edge, and still feeds others. Cut, it must not matter at all."""
    network = circuit(post_norm, edges=1.0)
    topology, blocks, batch = (
        network.topology,
        network.blocks,
        Packed.of(random_clips(network.blocks)),
    )
    changed = blocks.weights.clone()
    blocks.shape.slots[0, "down"].of(changed).mul_(100)
    edges = topology.edges.clone()
    edges[:, topology.mlp(2)] = False
    edges[topology.owners != topology.mlp(2), topology.mlp(0)] = False

    def outputs():
        stacks = (blocks, replace(blocks, weights=changed))
        weights = [MaskedWeights(stack, network.weights.mask) for stack in stacks]
        return [gated_forward(each, topology, edges.float(), batch) for each in weights]

    assert torch.equal(*outputs())
    edges[-1, topology.mlp(0)] = True
    assert not torch.allclose(*outputs(), atol=1e-2)


@both_norms
def test_with_the_input_cut_no_clip_shows(post_norm):
    network = circuit(post_norm, edges=1.0)
    edges = network.edges.clone()
    edges[:, 0] = False
    first, second = (Packed.of(random_clips(network.blocks, [6], seed)) for seed in (0, 1))
    assert torch.equal(network.with_edges(edges)(first), network.with_edges(edges)(second))


def test_a_clips_result_does_not_depend_on_its_batch():
    network = circuit()
    clips = random_clips(network.blocks, (5, 700, 5, 1, 40, 40))
    order = [4, 1, 0, 5, 3, 2]
    for rival in (network, network.with_edges(None)):
        alone = torch.cat([rival(Packed.of([clip])) for clip in clips])
        assert_close(rival(Packed.of(clips)), alone, 1e-5)
        means = torch.stack([part.mean(0) for part in alone.split([len(c) for c in clips])])
        pool = random_readout(2, network.blocks.shape, 0).over(rival)
        assert_close(Features(clips).map(pool, order), means[order], 1e-5)


def test_batches_are_sized_by_frames():
    features = Features([torch.zeros(length, 2) for length in (300, 2000, 100, 300, 100)])
    groups = features.frame_limit.groups(features.lengths, features.budget)
    assert list(groups) == [[2, 4, 0], [3], [1]]


def test_a_window_saves_the_work_of_its_edges(monkeypatch):
    mixed, original = [], mixing._Read.apply

    def counting(plan, new, gates, *rest):
        mixed.append(gates.numel())
        return original(plan, new, gates, *rest)

    monkeypatch.setattr(mixing._Read, "apply", counting)
    blocks = random_blocks(blocks=6)
    for window in (None, "qk", "qkv", "qkv-mlp"):
        topology, mask, edges = random_masks(blocks, window=window)
        mixed.clear()
        gates = edges.float().requires_grad_()
        gated_forward(
            MaskedWeights(blocks, mask), topology, gates, Packed.of(random_clips(blocks, [3]))
        )
        assert sum(mixed) == topology.edges.sum()


def test_densities_count_the_hard_masks_and_then_only_live_nodes():
    network = circuit()
    topology, shape = network.topology, network.blocks.shape
    edges = torch.zeros_like(topology.edges)
    edges[-1, topology.mlp(1)] = edges[0, 0] = True
    figures, mask = densities(network.with_edges(edges)), network.weights.mask
    in_m1 = sum(shape.slots[1, name].of(mask).sum().item() for name in ("up", "down"))
    assert figures["weight_density"] == mask.sum().item() / shape.size
    assert figures["live_weight_density"] == pytest.approx(in_m1 / shape.size)
    assert (figures["edge_density"], figures["live_edge_density"]) == (
        2 / topology.total,
        1 / topology.total,
    )
    by_block = [layer["weight_density"] for layer in figures["layers"]]
    assert by_block == pytest.approx(mask.view(3, -1).float().mean(1).tolist())
    whole = densities(Network.whole(network.blocks))
    assert (
        whole["live_weight_density"] == whole["layers"][0]["heads"][0] == whole["edge_density"] == 1
    )


@both_norms
def test_readers_may_have_no_computed_source_in_their_window(post_norm):
    blocks = random_blocks(post_norm)
    topology = Topology(blocks.shape.blocks, blocks.shape.heads, "qkv-mlp", 1)
    last = topology.blocks - 1
    nodes = torch.arange(len(topology.sources)) >= topology.head(last)
    (clip,) = random_clips(blocks, (7,))
    gates = topology.among(nodes).float()
    ours = gated_forward(MaskedWeights(blocks), topology, gates, Packed.of([clip]), nodes)
    assert_close(ours, oracle_forward(blocks, torch.ones(blocks.shape.size), gates, clip))
