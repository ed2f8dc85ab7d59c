from dataclasses import replace

import numpy as np
import pytest
import torch

from earwire.errors import EarwireError
from earwire.model import native, products
from earwire.model.packed import Packed
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.oracle import oracle_forward
from earwire.model.passes.sideways import suits_the_kernel
from earwire.model.wiring import Wiring
from earwire.question.network import Network
from support.models import assert_close, random_blocks, random_clips, random_masks, source_outputs


def circuit(post_norm=True, weights=0.2, edges=0.3, seed=0):
    blocks = random_blocks(post_norm, heads=3)
    topology, mask, gates = random_masks(blocks, weights, edges, seed=seed)
    return Network(MaskedWeights(blocks, mask), topology, gates)


def literally(network, gates, clips, fill=None):
    mask = network.weights.mask.float()
    return torch.cat([oracle_forward(network.blocks, mask, gates.float(), c, fill) for c in clips])


@pytest.mark.parametrize("post_norm", [True, False])
@pytest.mark.parametrize(("weights", "edges"), [(0.2, 0.3), (0.2, 0.12), (0.9, 1.1), (0.05, 0.5)])
def test_it_equals_the_oracle(kernels, post_norm, weights, edges):
    network = circuit(post_norm, weights, edges)
    clips = random_clips(network.blocks)
    assert_close(network.compact(Packed.of(clips)), literally(network, network.edges, clips))


@pytest.mark.parametrize(("causal", "threads"), [(False, 1), (True, 3)])
def test_a_wide_sparse_circuit_equals_the_oracle(kernels, request, causal, threads):
    """Its matrices span several of the kernel's panels, and its clips several tiles of frames."""
    request.addfinalizer(lambda: torch.set_num_threads(1))
    torch.set_num_threads(threads)
    blocks = random_blocks(not causal, blocks=2, width=270, hidden=521)
    blocks = replace(blocks, shape=replace(blocks.shape, causal=causal, rms=causal))
    blocks.norms[:, 1] *= not causal  # an RMSNorm has no shift
    topology, mask, gates = random_masks(blocks, 0.03, 0.7)
    network = Network(MaskedWeights(blocks, mask), topology, gates)
    assert suits_the_kernel(blocks, network.compact.layers) == (native.library() is not None)
    for lengths in ((1,), (17, 16), (3, 70, 33)):
        clips = random_clips(blocks, lengths)
        assert_close(network.compact(Packed.of(clips)), literally(network, gates, clips))


@pytest.mark.parametrize("post_norm", [True, False])
def test_each_cut_equals_the_oracle_without_that_edge(kernels, post_norm):
    network = circuit(post_norm, weights=0.2 if post_norm else 0.1)
    compact, clips = network.compact, random_clips(network.blocks, (4, 2))
    wiring, uncut = compact.wiring, compact.run(Packed.of(clips))
    for edge in range(0, len(wiring), 2):
        gates = network.edges.clone()
        gates[wiring.rows[edge], wiring.sources[edge]] = False
        cut = compact.run(uncut.batch, np.arange(len(wiring)) == edge, uncut=uncut)
        assert_close(cut.final, literally(network, gates, clips))


@pytest.mark.parametrize("frames", [1, 6])
def test_a_cut_edge_carries_its_fill(kernels, frames):
    network = circuit(edges=1.1)
    compact, clips = network.compact, random_clips(network.blocks, (6,))
    fill = torch.randn(len(network.topology.sources), frames, network.blocks.shape.width)
    cut = np.random.default_rng(0).random(len(compact.wiring)) < 0.4
    gates = network.edges.clone()
    gates[compact.wiring.rows[cut], compact.wiring.sources[cut]] = False
    ours = compact.run(Packed.of(clips), cut, fill).final
    assert_close(ours, literally(network, gates, clips, fill))


def test_a_circuit_with_no_edges_gives_a_constant(kernels):
    network = circuit(edges=0)
    clips = random_clips(network.blocks)
    assert_close(network.compact(Packed.of(clips)), literally(network, network.edges, clips))


def test_parts_are_cut_by_name():
    topology = circuit().topology
    wiring = Wiring(topology, topology.edges)

    def cut(*parts):
        return [name for name, on in zip(wiring.names, wiring.edges_of(parts), strict=True) if on]

    assert cut("input->a1.h2<k>") == ["input->a1.h2<k>"]
    assert cut("a2.h0") == ["a2.h0->m2", "a2.h0->logits"]
    assert cut("block2") == cut("a2.h0", "a2.h1", "a2.h2", "m2")
    with pytest.raises(EarwireError, match="block3"):
        cut("block3")


def each_cut(compact, uncut, fill, edges):
    every = np.arange(len(compact.wiring))
    return [compact.run(uncut.batch, every == edge, fill, uncut).final for edge in edges]


def deep_pair(post_norm=True, **sizes):
    """Deep enough for a cut to start from a stream that was kept."""
    blocks = random_blocks(post_norm, blocks=5, **sizes)
    _, _, gates = random_masks(blocks, edges=0.25)
    clip, other = random_clips(blocks, (6, 6))
    batch = Packed(clip, (6,), counterfactual=other)
    return Network.whole(blocks).patched().with_edges(gates), batch


@pytest.mark.parametrize("way", ["kept streams", "no room to keep them", "as on a GPU"])
def test_each_cut_of_a_faithful_circuit_equals_the_oracle(kernels, monkeypatch, way):
    if way == "no room to keep them":
        monkeypatch.setattr("earwire.model.passes.compact._KEPT_BYTES", 0)
    if way == "as on a GPU":
        monkeypatch.setattr("earwire.model.passes.live_streams._FEW_TERMS", 0)
    network, batch = deep_pair()
    wiring, uncut = network.compact.wiring, network.activations(batch)
    fill = source_outputs(network.weights, batch.swapped())
    ones = torch.ones(network.blocks.shape.size)
    edges = range(0, len(wiring), 7)
    cut = each_cut(network.compact, uncut, uncut.as_pruned, edges)
    for edge, ours in zip(edges, cut, strict=True):
        gates = network.edges.float()
        gates[wiring.rows[edge], wiring.sources[edge]] = 0
        assert_close(ours, oracle_forward(network.blocks, ones, gates, batch.frames, fill))


def test_rounding_errs_by_a_small_share_of_a_cuts_own_effect(bfloat16):
    network, batch = deep_pair()
    batch = replace(batch, counterfactual=batch.frames + 0.01 * batch.counterfactual)
    uncut = network.activations(batch)
    edges = range(0, len(network.compact.wiring) // 2, 3)
    exact = torch.stack(each_cut(network.compact, uncut, uncut.as_pruned, edges))
    with products.rounding_allowed(torch.device("cpu")):
        rounded = torch.stack(each_cut(network.compact, uncut, uncut.as_pruned, edges))
    assert not torch.equal(rounded, exact)
    assert_close(rounded - uncut.final, exact - uncut.final, 0.02)
