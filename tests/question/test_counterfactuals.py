"""Counterfactual cuts and EAP-IG against the oracle, and own readouts against Hugging Face."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import (
    AutoFeatureExtractor,
    AutoModelForCausalLM,
    AutoModelForCTC,
    AutoModelForSpeechSeq2Seq,
)

import earwire
from earwire.model import products
from earwire.model.loading import load_model
from earwire.model.packed import Cue, Packed
from earwire.model.pairs import pair
from earwire.model.passes import attention
from earwire.model.passes.oracle import oracle_forward
from earwire.question import patched
from earwire.question.divergence import FullModel, Margin
from earwire.question.gate_gradients import gate_gradients, gate_gradients_toward
from earwire.question.network import Network
from earwire.question.objective import Easing
from earwire.question.probe import random_readout
from earwire.question.readouts import own_readout
from earwire.question.task import Classification
from earwire.search.faithful.attribution import eap_ig
from earwire.speech.audio import read_audio
from support.audio import tone, write_wav
from support.models import assert_close, random_blocks, random_clips, random_masks, source_outputs
from support.pairs import LETTERS, ctc_score, save_speaking_whisper, save_tiny_ctc
from support.text import WORDS

both_norms = pytest.mark.parametrize("post_norm", [True, False])


def paired(blocks, lengths=(5, 5, 9)):
    ours, theirs = (random_clips(blocks, lengths, seed) for seed in (0, 1))
    return replace(Packed.of(ours), counterfactual=torch.cat(theirs))


def by_oracle(network, gates, batch, fills=None):
    blocks, clips = network.blocks, batch.frames.split(batch.lengths)
    fills = source_outputs(network.weights, batch.swapped()) if fills is None else fills
    every = zip(clips, fills.split(batch.lengths, 1), strict=True)
    ones = torch.ones(blocks.shape.size)
    return torch.cat([oracle_forward(blocks, ones, gates, clip, fill) for clip, fill in every])


@both_norms
def test_all_edges_give_the_clip_and_none_the_counterfactual(post_norm, kernels):
    whole = Network.whole(blocks := random_blocks(post_norm))
    batch, every = paired(blocks), whole.topology.edges
    for edges, expected in ((every, whole(batch)), (every & False, whole(batch.swapped()))):
        network = whole.patched().with_edges(edges)
        assert_close(network(batch), expected, 1e-5)
        assert_close(network.activations(batch).final, expected, 1e-5)


@both_norms
def test_a_circuit_its_cuts_and_its_gradients_match_the_oracle(post_norm, kernels):
    topology, _, edges = random_masks(blocks := random_blocks(post_norm), edges=0.3)
    network, batch = Network.whole(blocks).patched().with_edges(edges), paired(blocks)
    gates = topology.live_edges(edges).float().requires_grad_()
    expected, uncut = by_oracle(network, gates, batch), network.activations(batch)
    assert_close(network(batch), expected)
    assert_close(uncut.final, expected)
    assert_close(network.with_edges(topology.connected(edges))(batch), expected)

    compact, wiring = network.compact, network.compact.wiring
    cut, left = np.arange(len(wiring)) % 3 == 1, gates.detach().clone()
    left[wiring.rows[cut], wiring.sources[cut]] = 0
    after = compact.run(batch, cut, uncut.as_pruned, uncut)
    assert_close(after.final, by_oracle(network, left, batch))

    def score(frames):
        return frames[:, :5].square().sum(1)

    (theirs,) = torch.autograd.grad(score(expected).mean(), gates)
    for ours in (
        gate_gradients(network, uncut.batch, score),
        gate_gradients_toward(uncut.as_pruned, network, uncut.batch, score),
    ):
        assert_close(torch.tensor(ours), theirs[wiring.rows, wiring.sources], 1e-3)


@both_norms
def test_a_rounded_pass_and_its_gradients_are_near_the_oracles(
    post_norm, kernels, bfloat16, monkeypatch
):
    monkeypatch.setattr(attention, "_LONG", 9)
    topology, _, edges = random_masks(blocks := random_blocks(post_norm), edges=0.3)
    network, batch = Network.whole(blocks).patched(), paired(blocks)
    gates = (0.7 * edges).requires_grad_()
    expected = by_oracle(network, gates, batch)
    with products.rounding_allowed(blocks.device):
        ours = network.gated(gates, batch)
        (gradient,) = torch.autograd.grad(ours[:, :5].square().sum(), gates)
    (exact,) = torch.autograd.grad(expected[:, :5].square().sum(), gates)
    assert 1e-4 < (ours - expected).norm() / expected.norm() < 0.02
    assert (gradient - exact * topology.edges).norm() / gradient.norm() < 0.05
    assert_close(network.gated(gates, batch), expected)


@pytest.mark.parametrize("room", [0, 2**20])
def test_remembered_counterfactuals_are_those_of_their_own_pairs(room, monkeypatch):
    monkeypatch.setattr(patched, "_SEARCH_BYTES", room)
    whole = Network.whole(blocks := random_blocks(True))
    both = paired(blocks)
    sides = zip(
        both.frames.split(both.lengths), both.counterfactual.split(both.lengths), strict=True
    )
    pairs = [Packed(a, (len(a),), None, b, (Cue(n),)) for n, (a, b) in enumerate(sides)]
    remembered = patched.Remembered(whole.weights)
    for places in ([0, 1], [2, 0], [1, 2, 1]):
        batch = Packed.joined([pairs[place] for place in places])
        assert_close(remembered.fill(batch), source_outputs(whole.weights, batch.swapped()))
    assert len(remembered._known) == (3 if room else 0)


@both_norms
def test_eap_ig_is_the_sources_change_times_the_readers_mean_gradient(post_norm, kernels):
    whole = Network.whole(blocks := random_blocks(post_norm))
    batch, readout = paired(blocks), random_readout(2, blocks.shape, 0)
    task, clips = Classification(torch.tensor([0, 1, 1]), torch.ones(2)), range(3)
    losses = [(Margin(task), 3), (FullModel(task, whole), 2)]
    changes = source_outputs(whole.weights, batch.swapped()) - source_outputs(whole.weights, batch)
    scores = eap_ig(whole.patched(), readout, batch, clips, losses)
    for ours, (objective, points) in zip(scores, losses, strict=True):
        theirs = 0
        for point in range(points):
            between = replace(batch, frames=batch.counterfactual.lerp(batch.frames, point / points))
            # Closing a gate a little then moves its reader by the source's change.
            fills = source_outputs(whole.weights, between) + changes
            gates = whole.topology.edges.float().requires_grad_()
            pooled = objective.pool(readout, by_oracle(whole, gates, between, fills), batch)
            loss, _ = objective.loss(readout, pooled, clips, Easing())
            theirs -= torch.autograd.grad(loss, gates)[0] / points
        assert_close(ours, theirs, 1e-3)


def test_the_counterfactual_is_warped_before_within_and_after_the_stretch(tiny_model):
    model, other = load_model(tiny_model), torch.arange(12.0)[:, None]
    batch = pair(model, torch.zeros(8, 1), (0.04, 0.12), other, (0.16, 0.2))
    assert batch.counterfactual.flatten().tolist() == [2, 6, 8, 8, 9, 9, 10, 11]
    assert batch.cues[0].scored == slice(2, 6)


@pytest.fixture
def clip(tmp_path):
    return write_wav(tmp_path / "clip.wav", tone(300, np.random.default_rng(5), 0.3))


@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "wavlm"])
@torch.no_grad()
def test_ctc_scores_and_the_lens_are_hugging_faces(family, pre_norm, clip, tmp_path):
    folder, samples = str(save_tiny_ctc(tmp_path, family, pre_norm=pre_norm)), read_audio(clip)
    theirs = AutoModelForCTC.from_pretrained(folder)
    given = AutoFeatureExtractor.from_pretrained(folder)(samples, sampling_rate=16000)
    given, words = torch.tensor(np.array(given.input_values)), ["lo", "hi", "oil lo"]
    spelt = [[LETTERS.index(c) for c in word.upper().replace(" ", "|")] for word in words]
    model = load_model(folder, with_head=True)
    batch = Packed.of([model.front_end(samples)])
    scores, (logits,) = own_readout(model, words).read(Network.whole(model.blocks)(batch), batch)
    output = theirs(given, output_hidden_states=True)
    assert_close(logits, output.logits[0])
    expected = [
        ctc_score(output.logits[0].log_softmax(1), ids, LETTERS.index("|")) for ids in spelt
    ]
    assert_close(scores[0], torch.tensor(expected))

    (seen,) = earwire.lens(clip, model=folder)
    assert (seen["tokens"], seen["times"][:2]) == (LETTERS, [0.01, 0.03])
    norm = theirs.base_model.encoder.layer_norm if pre_norm else torch.nn.Identity()
    expected = [theirs.lm_head(norm(state)) for state in output.hidden_states[1:-1]]
    for block, logits in zip(seen["blocks"], [*expected, output.logits], strict=True):
        assert_close(torch.tensor(block["probabilities"]), logits[0].softmax(1))
    assert "L" in seen["blocks"][-1]["text"]
    (two,) = earwire.lens([clip], model=folder, tokens=["h", "L"])
    assert two["tokens"] == ["H", "L"]
    assert two["blocks"][0]["probabilities"][3][1] == seen["blocks"][0]["probabilities"][3][5]


@torch.no_grad()
def test_whispers_decoder_is_read_where_the_answers_part(clip, tmp_path):
    folder, samples = str(save_speaking_whisper(tmp_path)), read_audio(clip)
    extractor = AutoFeatureExtractor.from_pretrained(folder)
    given = extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    said = torch.tensor([[1, WORDS.index("the")]])
    theirs = AutoModelForSpeechSeq2Seq.from_pretrained(folder)(given, decoder_input_ids=said)
    model = load_model(folder, with_head=True)
    batch = replace(Packed.of([model.front_end(samples)]), cues=(Cue(answers=(0, 1)),))
    readout = own_readout(model, ["the cat sleeps", "the dog"])
    scores, (logits,) = readout.read(Network.whole(model.blocks)(batch), batch)
    last = theirs.logits[0, -1]
    assert_close(logits[0], last)
    assert_close(scores[0, 0] - scores[0, 1], last[WORDS.index("cat")] - last[WORDS.index("dog")])
    (seen,) = earwire.lens(clip, model=folder)
    first = torch.tensor(seen["blocks"][-1]["probabilities"][0])
    assert_close(first, theirs.logits[0, 0].softmax(0))


@torch.no_grad()
def test_the_next_token_is_hugging_faces_over_the_whole_vocabulary(tiny_decoder):
    model, ids = load_model(tiny_decoder), [1, WORDS.index("the"), WORDS.index("cat")]
    theirs = AutoModelForCausalLM.from_pretrained(tiny_decoder)(torch.tensor([ids])).logits[0]
    batch = Packed.of([model.front_end("the cat")])
    _, (logits,) = own_readout(model, ["purrs"]).read(Network.whole(model.blocks)(batch), batch)
    assert_close(logits[0], theirs[-1])
    (seen,) = earwire.lens("the cat", model=tiny_decoder)
    assert_close(torch.tensor(seen["blocks"][-1]["probabilities"]), theirs.softmax(1))


def test_the_lens_names_what_is_missing(clip, tiny_model, tiny_ctc):
    with pytest.raises(earwire.EarwireError, match="no CTC head"):
        earwire.lens(clip, model=tiny_model)
    with pytest.raises(earwire.EarwireError, match="no token 'Z'"):
        earwire.lens(clip, model=tiny_ctc, tokens=["Z"])
