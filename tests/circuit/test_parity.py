"""With every gate on, earwire computes what Hugging Face does."""

import json

import pytest
import torch

from earwire.circuit.network import Network
from earwire.circuit.packed import Packed
from earwire.data import load_dataset, read_clip
from earwire.discovery.settings import DEFAULT_MODEL
from earwire.errors import EarwireError
from earwire.models.devices import choose_device
from earwire.models.loading import load_encoder, model_shape
from support.models import assert_close, save_tiny_model, tiny_network


@torch.no_grad()
def assert_parity(name, clips):
    from transformers import AutoFeatureExtractor, AutoModel

    encoder = load_encoder(name)
    theirs, prepare = AutoModel.from_pretrained(name), AutoFeatureExtractor.from_pretrained(name)
    inputs = [
        prepare(c.numpy(), sampling_rate=16000, return_tensors="pt").input_values for c in clips
    ]
    expected = torch.stack([theirs.eval()(x).last_hidden_state[0].mean(0) for x in inputs])
    batch, whole = (
        Packed.of([encoder.front_end(clip) for clip in clips]),
        Network.whole(encoder.blocks),
    )
    gated = whole.with_weights(whole.weight_mask()).with_edges(whole.graph.edges)
    assert_close(whole(batch), expected)
    assert_close(gated(batch), expected)


def noise(*lengths):
    rng = torch.Generator().manual_seed(0)
    return [0.1 * torch.randn(length, generator=rng) + 0.05 for length in lengths]


@pytest.mark.parametrize("pre_norm", [False, True])
@pytest.mark.parametrize("family", ["wav2vec2", "hubert"])
def test_small_random_models(tmp_path, family, pre_norm, kernels):
    save_tiny_model(tmp_path, family=family, pre_norm=pre_norm)
    assert_parity(str(tmp_path), noise(4000, 6001, 400))


@pytest.mark.parametrize(
    "changes",
    [
        {"family": "hubert", "feat_proj_layer_norm": False, "conv_pos_batch_norm": True},
        {"hidden_act": "relu", "layer_norm_eps": 1e-3},
    ],
)
def test_variant_configurations(tmp_path, changes):
    assert_parity(str(save_tiny_model(tmp_path, **changes)), noise(4000))


def test_the_checkpoints_own_preprocessing_is_followed(tmp_path):
    from transformers import Wav2Vec2FeatureExtractor

    save_tiny_model(tmp_path, pre_norm=True)
    Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(tmp_path)
    assert_parity(str(tmp_path), noise(4000))


def test_the_real_checkpoint():
    try:
        model_shape(DEFAULT_MODEL)
    except EarwireError:
        pytest.skip(f"needs {DEFAULT_MODEL}, from the cache or the hub")
    clips = load_dataset("demo").clips
    assert_parity(DEFAULT_MODEL, [torch.tensor(read_clip(clips[i])) for i in (0, 100)])


def test_first_blocks_are_the_models_first_blocks(tiny_model):
    whole, first = load_encoder(tiny_model), load_encoder(tiny_model, blocks=2)
    assert (first.blocks.shape.blocks, first.depth) == (2, 3)
    assert torch.equal(first.blocks.weights, whole.blocks.weights[: first.blocks.shape.size])


def test_random_encoders_follow_the_seed_and_keep_only_what_they_should(tiny_model):
    (clip,) = noise(4000)
    real = load_encoder(tiny_model)
    blocks, every = (load_encoder(tiny_model, randomised=part) for part in ("blocks", "all"))
    assert torch.equal(blocks.front_end(clip), real.front_end(clip))
    assert not torch.allclose(every.front_end(clip), real.front_end(clip), atol=0.1)
    assert blocks.front_end_key == real.front_end_key != every.front_end_key
    assert torch.equal(blocks.blocks.weights, every.blocks.weights)
    other = load_encoder(tiny_model, randomised="all", seed=1)
    assert other.front_end_key != every.front_end_key
    for encoder in (real, other):
        assert not torch.allclose(encoder.blocks.weights, every.blocks.weights, atol=0.05)


def test_an_unsupported_architecture_is_named(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(EarwireError, match="architecture is bert; supported are wav2vec2, hubert"):
        model_shape(str(tmp_path))


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(EarwireError, match="Cannot load the model"):
        model_shape(str(tmp_path))


def test_missing_weights_are_not_drawn_at_random_in_silence(tmp_path):
    network = tiny_network()
    kept = {name: value for name, value in network.state_dict().items() if ".layers.1." not in name}
    network.save_pretrained(tmp_path, state_dict=kept)
    with pytest.raises(EarwireError, match="lack 16 weights"):
        load_encoder(str(tmp_path))


def test_a_changed_folder_is_not_taken_for_the_runs_model(tmp_path):
    revision = load_encoder(str(save_tiny_model(tmp_path))).revision
    save_tiny_model(tmp_path, seed=1)
    with pytest.raises(EarwireError, match="have changed"):
        load_encoder(str(tmp_path), revision=revision)


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_devices_are_tried_in_order(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device().type == expected
    assert choose_device("cpu").type == "cpu"
    with pytest.raises(EarwireError, match="no device 'cuda:1'"):
        choose_device("cuda:1")
