"""The suite that every model family passes. To add a family, add a line to `SMALL`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from earwire.errors import EarwireError
from earwire.model.checkpoint import ADAPTERS
from earwire.model.loading import load_model
from earwire.model.packed import Packed
from earwire.model.parts import Neurons, Stream
from earwire.model.passes.gated import gated_forward
from earwire.model.passes.intervened import Replacement
from earwire.model.passes.local_cuts import local_effects
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.oracle import oracle_forward
from earwire.question.gate_gradients import gate_gradients_toward
from earwire.question.network import Network
from earwire.speech.medium import TEXT
from support.models import assert_close, random_masks, save_tiny_model, save_tiny_whisper
from support.parity import assert_parity
from support.text import save_tiny_decoder

_LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 4.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8,
}
_WAVLM = {"family": "wavlm", "num_buckets": 8, "max_bucket_distance": 10}
SMALL = {
    "wav2vec2": save_tiny_model,
    "xls-r": partial(save_tiny_model, pre_norm=True),
    "mms": partial(save_tiny_model, pre_norm=True, adapter_attn_dim=6),
    "hubert": partial(save_tiny_model, family="hubert"),
    "hubert-large": partial(save_tiny_model, family="hubert", pre_norm=True),
    "wavlm": partial(save_tiny_model, **_WAVLM),
    "wavlm-large": partial(save_tiny_model, **_WAVLM, pre_norm=True),
    "whisper": save_tiny_whisper,
    "gpt2": save_tiny_decoder,
    "llama": partial(save_tiny_decoder, family="llama"),
    "llama-3": partial(
        save_tiny_decoder, family="llama", rope_parameters=_LLAMA_3, attention_bias=True
    ),
}


def noise(*lengths):
    rng = np.random.default_rng(0)
    return [(0.1 * rng.normal(size=length) + 0.05).astype(np.float32) for length in lengths]


def inputs_for(encoder):
    if encoder.medium is TEXT:
        return ["the big cat a", "dog", "a cow old red"]
    return noise(4000, 6001, 400)


@pytest.fixture(scope="module", params=SMALL)
def encoder(request, tmp_path_factory):
    return load_model(str(SMALL[request.param](tmp_path_factory.mktemp(request.param))))


@pytest.fixture
def clips(encoder):
    return [encoder.front_end(given) for given in inputs_for(encoder)]


def circuit(encoder, weights=0.25, edges=0.6):
    topology, mask, gates = random_masks(encoder.blocks, weights, edges)
    return Network(MaskedWeights(encoder.blocks, mask), topology, gates)


def test_every_adapter_is_in_the_suite():
    assert set(ADAPTERS) <= set(SMALL)


def test_parity_with_hugging_face(encoder, kernels):
    assert_parity(encoder, inputs_for(encoder))


def test_a_whisper_clip_of_full_length_is_whispers_own(tmp_path):
    encoder = load_model(str(save_tiny_whisper(tmp_path)))
    assert_parity(encoder, noise(16000))
    with pytest.raises(EarwireError, match="at most 1 s"):
        encoder.front_end(*noise(16001))


@pytest.mark.parametrize(
    "changes",
    [
        {"family": "hubert", "feat_proj_layer_norm": False, "conv_pos_batch_norm": True},
        {"hidden_act": "relu", "layer_norm_eps": 1e-3},
    ],
)
def test_variant_configurations(tmp_path, changes):
    assert_parity(load_model(str(save_tiny_model(tmp_path, **changes))), noise(4000))


def test_the_checkpoints_own_preprocessing_is_followed(tmp_path):
    from transformers import Wav2Vec2FeatureExtractor

    save_tiny_model(tmp_path, pre_norm=True)
    Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(tmp_path)
    assert_parity(load_model(str(tmp_path)), noise(4000))


def test_the_fast_paths_equal_the_oracle(encoder, clips, kernels):
    network, batch = circuit(encoder), Packed.of(clips)
    gates, mask = network.edges.float().requires_grad_(), network.weights.mask
    theirs = torch.cat([oracle_forward(encoder.blocks, mask, gates, clip) for clip in clips])
    ours = gated_forward(network.weights, network.topology, gates, batch)
    assert_close(ours, theirs)
    assert_close(network.compact(batch), theirs)
    probe = torch.randn(ours.shape, generator=torch.Generator().manual_seed(0))
    found, expected = (torch.autograd.grad((y * probe).sum(), gates)[0] for y in (ours, theirs))
    assert_close(found, expected * network.topology.edges, 2e-3)


def test_a_cut_of_one_edge_equals_the_oracle(encoder, clips):
    network, clip = circuit(encoder), clips[0]
    wiring, uncut = network.compact.wiring, network.activations(Packed.of([clip]))
    for edge in range(0, len(wiring), 5):
        gates = network.edges.float()
        gates[wiring.rows[edge], wiring.sources[edge]] = 0
        cut = network.compact.run(uncut.batch, np.arange(len(wiring)) == edge, uncut=uncut)
        assert_close(cut.final, oracle_forward(encoder.blocks, network.weights.mask, gates, clip))


def test_a_slight_cut_is_estimated_as_its_gradient(encoder, clips):
    network, batch = circuit(encoder), Packed.of(clips)
    uncut = network.activations(batch)
    probe = torch.randn(uncut.final.shape, generator=torch.Generator().manual_seed(0))

    def score(final):
        return (final * probe).sum()

    estimates = sorted(local_effects(network.compact, uncut, 0.998 * uncut.sources, score))
    ours = torch.tensor([estimate.effect / 0.002 for estimate in estimates])
    assert_close(ours, torch.tensor(gate_gradients_toward(None, network, batch, score)), 0.03)


def test_nothing_leaks_past_a_cut(encoder, clips, kernels):
    network = circuit(encoder, 1.1, 1.1)
    topology, edges, batch = network.topology, network.edges.clone(), Packed.of(clips)
    changed = encoder.blocks.weights.clone()
    encoder.blocks.shape.slots[0, "down"].of(changed).mul_(-3)
    other = MaskedWeights(replace(encoder.blocks, weights=changed), network.weights.mask)

    def run(weights, batch=batch):
        return gated_forward(weights, topology, edges.float(), batch)

    assert not torch.allclose(run(network.weights), run(other), atol=1e-2)
    edges[:, topology.mlp(0)] = False
    assert torch.equal(run(network.weights), run(other))
    edges[:, 0] = False
    assert torch.equal(run(other), run(other, replace(batch, frames=batch.frames.flip(0))))


def test_a_clips_result_does_not_depend_on_its_batch(encoder, clips):
    network, mixed = circuit(encoder), [*clips, clips[-1].flip(0), clips[0]]
    for rival in (network, network.with_edges(None), network.compact):
        alone = torch.cat([rival(Packed.of([clip])) for clip in mixed])
        assert_close(rival(Packed.of(mixed)), alone, 1e-5)


@pytest.mark.parametrize("length", [6, 80])  # the plain products, and the fused kernel
def test_only_an_encoder_sees_later_frames(encoder, length):
    frames = torch.randn(length, 32, generator=torch.Generator().manual_seed(0))
    later, network = torch.cat([frames[:3], -frames[3:]]), circuit(encoder, 0.8, 0.9)
    for sources in (network.sources, lambda batch: network.compact.run(batch).sources):
        first, second = (sources(Packed.of([x]))[:, :3] for x in (frames, later))
        assert torch.allclose(first, second, atol=1e-6) == (encoder.medium is TEXT)


def second_layers(network):
    """Hugging Face's second linear layer of each MLP, whose input is the neurons."""
    names = ("output_dense", "fc2", "mlp.c_proj", "down_proj")
    modules = getattr(network, "encoder", network).named_modules()
    return [module for name, module in modules if name.endswith(names)]


def test_neurons_their_replacement_and_their_gradients_are_hugging_faces(encoder):
    from transformers import AutoFeatureExtractor, AutoModel

    network = AutoModel.from_pretrained(encoder.name)
    if encoder.medium is TEXT:
        content = "the big cat a red"
        given = torch.tensor([encoder.front_end.vocabulary.prompt(content)])
    else:
        (content,) = noise(16000)  # which fills the small Whisper
        prepare = AutoFeatureExtractor.from_pretrained(encoder.name)
        given = prepare(content, sampling_rate=16000, return_tensors="pt")[network.main_input_name]
    theirs = []

    def hook(_, inputs):
        neurons = inputs[0].clone()
        if not theirs:
            neurons[0, 2:4, 7] = 5
        theirs.append(neurons)
        return neurons

    for layer in second_layers(network):
        layer.register_forward_pre_hook(hook)
    is_whisper = network.config.model_type == "whisper"
    final = (network.encoder if is_whisper else network)(given).last_hidden_state[0]

    every = [Neurons(block) for block in range(encoder.depth)]
    replaced = Replacement("m0.n7", 5, slice(2, 4))
    utterance = encoder.utterance_from("clip", content)
    ours = encoder.run(utterance, [*every, "m1.n3"], [replaced], differentiable=True)
    assert_close(ours.final, final)
    assert_close(ours["m1.n3"], theirs[1][0, :, 3])
    gradients = ours.gradients(ours.final[:, 0].sum())
    expected = torch.autograd.grad(final[:, 0].sum(), theirs)
    for site, neurons, gradient in zip(every, theirs, expected, strict=True):
        assert_close(ours[site], neurons[0])
        assert_close(gradients[site], gradient[0], 1e-3)


def test_replaced_edges_and_their_gradients_are_the_oracles(encoder, clips):
    topology, _, kept = random_masks(encoder.blocks, edges=0.7)
    clip = clips[0]
    fill = torch.randn(
        len(topology.sources), *clip.shape, generator=torch.Generator().manual_seed(0)
    )
    cut = (topology.edges & ~kept).nonzero().tolist()
    replacements = [Replacement(topology.edge(row, source), fill[source]) for row, source in cut]
    edges = [topology.edge(*place) for place in kept.nonzero().tolist()]
    ours = encoder.run(clip, edges, replacements, differentiable=True)
    gates = kept.float().requires_grad_()
    theirs = oracle_forward(
        encoder.blocks, torch.ones(encoder.blocks.shape.size), gates, clip, fill
    )
    assert_close(ours.final, theirs)

    gradients = ours.gradients(ours.final[:, 0].sum())
    sources = kept.nonzero()[:, 1]
    by_gate = [
        ((ours[e] - fill[s]) * gradients[e]).sum() for e, s in zip(edges, sources, strict=True)
    ]
    (expected,) = torch.autograd.grad(theirs[:, 0].sum(), gates)
    assert_close(torch.stack(by_gate), expected[kept], 1e-3)


@pytest.mark.parametrize("name", ["input", "a0.h1", "m0", "input->a1.h2<q>", "a0.h3->m1"])
def test_a_replacement_over_a_stretch_is_the_oracles(encoder, clips, name):
    whole = Network.whole(encoder.blocks)
    topology = whole.topology
    clip = clips[0]
    source = list(map(str, topology.sources)).index(name.split("->")[0])
    fill = whole.sources(Packed.of([clip]))
    assert_close(encoder.run(clip, [name])[name], fill[source])
    mean = torch.linspace(-2, 2, 32)
    fill[source, 1:3] = mean
    gates = topology.edges.float()
    for row in range(len(gates)):
        if "->" not in name or str(topology.edge(row, source)) == name:
            gates[row, source] = 0
    theirs = oracle_forward(
        encoder.blocks, torch.ones(encoder.blocks.shape.size), gates, clip, fill
    )
    assert_close(encoder.run(clip, replace=[Replacement(name, mean, slice(1, 3))]).final, theirs)
    assert not torch.allclose(theirs, whole(Packed.of([clip])), atol=1e-3)


def test_a_run_goes_on_from_the_stream_that_enters_any_block(encoder, clips):
    batch = Packed.of(clips)
    streams = [Stream(block) for block in range(encoder.depth + 1)]
    whole = encoder.run(batch, streams)
    assert torch.equal(whole.final, Network.whole(encoder.blocks)(batch))
    for stream in streams:
        later = encoder.run(replace(batch, frames=whole[stream]), start=stream.block)
        assert torch.equal(later.final, whole.final)
