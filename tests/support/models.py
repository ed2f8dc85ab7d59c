"""Small random models."""

import torch

from earwire.model.blocks import Blocks, Shape
from earwire.model.passes.intervened import intervened
from earwire.model.topology import Topology
from earwire.question.ablations import Ablation


class Carrying(Ablation):
    """Cut edges carry a fill that the test gives."""

    def __init__(self, given):
        self.given = given

    def fill(self, batch):
        return self.given


def tiny_network(family="wav2vec2", pre_norm=False, **changes):
    from transformers import AutoModel, AutoModelForAudioClassification

    settings = {
        "hidden_size": 32,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "intermediate_size": 64,
        "conv_dim": (24, 24, 24),
        "conv_kernel": (20, 8, 4),
        "conv_stride": (10, 8, 4),
        "num_conv_pos_embeddings": 8,
        "num_conv_pos_embedding_groups": 2,
        "do_stable_layer_norm": pre_norm,
        "feat_extract_norm": "layer" if pre_norm else "group",
        "conv_bias": pre_norm,
        "initializer_range": 0.15,
    }
    kind = AutoModelForAudioClassification if "id2label" in changes else AutoModel
    return shaken(kind, family, **settings | changes)


def share_kernels(home):
    """The homes of one test process share a folder of kernels, which take seconds to compile."""
    (home / "cache").mkdir(exist_ok=True)
    (home.parent / "kernels").mkdir(exist_ok=True)
    (home / "cache" / "kernels").symlink_to(home.parent / "kernels")
    return home


def shaken(kind, family, seed=0, shake=0.05, **settings):
    """A Hugging Face model in which no bias is zero and no LayerNorm is the identity."""
    from transformers import AutoConfig

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        network = kind.from_config(AutoConfig.for_model(family, **settings))
        for parameter in network.parameters():
            parameter += shake * torch.randn_like(parameter)
    return network.eval()


def save_tiny_whisper(folder):
    from transformers import AutoModel, WhisperFeatureExtractor

    sizes = {
        "d_model": 32,
        "encoder_layers": 2,
        "encoder_attention_heads": 4,
        "encoder_ffn_dim": 48,
    }
    decoder = {"decoder_layers": 1, "decoder_attention_heads": 4, "decoder_ffn_dim": 8}
    shaken(AutoModel, "whisper", **sizes, **decoder, max_source_positions=50).save_pretrained(
        folder
    )
    WhisperFeatureExtractor(chunk_length=1).save_pretrained(folder)
    return folder


def save_tiny_model(folder, **changes):
    from transformers import Wav2Vec2FeatureExtractor

    tiny_network(**changes).save_pretrained(folder)
    Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


def random_blocks(post_norm=True, blocks=3, heads=2, width=42, hidden=70, seed=0):
    """The sizes are no multiple of any kernel's tile."""
    shape, rng = Shape(blocks, heads, width, hidden, post_norm), torch.Generator().manual_seed(seed)
    norms = 0.3 * torch.randn(2 * blocks + (not post_norm), 2, width, generator=rng)
    norms[:, 0] += 1
    return Blocks(shape, 0.25 * torch.randn(shape.size, generator=rng), norms)


def random_masks(blocks, weights=0.2, edges=0.5, window=None, k=2, seed=0):
    topology = Topology(blocks.shape.blocks, blocks.shape.heads, window, k)
    rng = torch.Generator().manual_seed(seed)
    mask = torch.rand(blocks.shape.size, generator=rng) < weights
    return (
        topology,
        mask,
        (torch.rand(topology.edges.shape, generator=rng) < edges) & topology.edges,
    )


def random_clips(blocks, lengths=(5, 5, 37, 1), seed=0):
    rng = torch.Generator().manual_seed(seed)
    return [torch.randn(length, blocks.shape.width, generator=rng) for length in lengths]


def assert_close(ours, theirs, tolerance=1e-4):
    """Relative to the size of the whole reference."""
    assert theirs.norm() > 0
    assert (ours.cpu().double() - theirs.cpu().double()).norm() <= tolerance * theirs.norm().item()


def source_outputs(weights, batch):
    """Every node's output, each recorded by itself."""
    shape = weights.blocks.shape
    nodes = Topology(shape.blocks, shape.heads).sources
    recorded = intervened(weights, batch, nodes)
    return torch.stack([recorded[node] for node in nodes])
