"""The adapter for wav2vec 2.0 (with XLS-R and MMS), HuBERT and WavLM, which name parts alike.

WavLM's position bias is never masked, and its gate reads the head's q stream. Nor are MMS's
language adapters masked: like a post-LN model's LayerNorms, each reader applies them to its own
stream. A checkpoint with convolutions after its blocks (`add_adapter`) is refused.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from earwire.errors import EarwireError
from earwire.model.blocks import Blocks, Shape, norm_pair, stacked, with_bias
from earwire.model.families.convolution import Convolution
from earwire.model.front_end import Frames, FrontEnd
from earwire.model.products import rounds
from earwire.model.spelling import Alphabet, CtcHead
from earwire.shapes import Float
from earwire.wording import some

MODEL_TYPES = ("wav2vec2", "hubert", "wavlm")
HEAD_LOADER = "AutoModelForCTC"
# The convolutions take a second at a time, or less of the early layers' many steps.
_FRAMES_AT_ONCE = 50
_MOST_STEPS = 400


def shape_of(config: Any) -> Shape:
    if getattr(config, "add_adapter", False):
        raise EarwireError("it has convolutions after its blocks, which are not part of the graph")
    return Shape(
        blocks=config.num_hidden_layers,
        heads=config.num_attention_heads,
        width=config.hidden_size,
        hidden=config.intermediate_size,
        post_norm=not config.do_stable_layer_norm,
        eps=config.layer_norm_eps,
        activation=config.hidden_act,
    )


def blocks_of(model: Any) -> Blocks:
    shape = shape_of(model.config)
    encoder = model.base_model.encoder
    linears = []
    norms = []
    for layer in encoder.layers:
        attention = layer.attention
        mlp = layer.feed_forward
        linears.append(stacked(attention.q_proj, attention.k_proj, attention.v_proj))
        linears += map(stacked, (attention.out_proj, mlp.intermediate_dense, mlp.output_dense))
        norms += [layer.layer_norm, layer.final_layer_norm]
    if not shape.post_norm:
        norms.append(encoder.layer_norm)
    extras = _distance_bias(encoder.layers) if model.config.model_type == "wavlm" else {}
    if getattr(encoder.layers[0], "adapter_layer", None) is not None:
        extras |= _language_adapters([layer.adapter_layer for layer in encoder.layers])
    return Blocks.of(shape, linears, norms, **extras)


def _distance_bias(layers: Any) -> dict[str, Tensor]:
    """WavLM's. It adds up eight gate logits in two groups, so their rows can be added instead."""
    attentions = [layer.attention for layer in layers]
    first = attentions[0]
    distances = torch.arange(-first.max_distance, first.max_distance + 1)
    gates = torch.stack([with_bias(attention.gru_rel_pos_linear) for attention in attentions])
    return {
        "distances": first.rel_attn_embed(first._relative_positions_bucket(distances)).T,
        "distance_gates": gates.unflatten(1, (2, 4)).sum(2),
        "distance_gains": torch.stack([a.gru_rel_pos_const.flatten() for a in attentions]),
    }


def _language_adapters(adapters: list[Any]) -> dict[str, Tensor]:
    """MMS's, for the language that is loaded."""
    return {
        "adapter_norms": torch.stack([norm_pair(adapter.norm) for adapter in adapters]),
        "adapter_in": torch.stack([with_bias(adapter.linear_1) for adapter in adapters]),
        "adapter_out": torch.stack([with_bias(adapter.linear_2) for adapter in adapters]),
    }


class Convolutions(FrontEnd):
    """One clip at a time: it normalises over time, so padding would change every frame."""

    def __init__(self, network: Any, preprocessor: Any) -> None:
        super().__init__()
        model = network.base_model
        self.hop = math.prod(model.config.conv_stride)
        self.normalise = preprocessor.do_normalize
        self.layers = model.feature_extractor.conv_layers
        self.convolutions = nn.ModuleList()
        for depth, layer in enumerate(self.layers, 1):
            steps = _FRAMES_AT_ONCE * math.prod(model.config.conv_stride[depth:])
            self.convolutions.append(Convolution(layer.conv, min(steps, _MOST_STEPS)))
        self.projection = model.feature_projection
        self.position = model.encoder.pos_conv_embed
        self.norm = nn.Identity() if model.config.do_stable_layer_norm else model.encoder.layer_norm
        if parametrize.is_parametrized(self.position.conv):
            # Otherwise the weight norm is worked out again for every clip.
            parametrize.remove_parametrizations(self.position.conv, "weight")
        self.over_positions = Convolution(self.position.conv, _FRAMES_AT_ONCE)

    @torch.no_grad()
    def forward(self, samples: Float[np.ndarray, " sample"]) -> Frames:
        like = self.over_positions.weight
        x = torch.tensor(np.asarray(samples)).to(like)
        if self.normalise:
            x = (x - x.mean()) / (x.var(correction=0) + 1e-7).sqrt()
        x = x[:, None]
        for layer, convolution in zip(self.layers, self.convolutions, strict=True):
            x = _normalised(getattr(layer, "layer_norm", None), convolution(x))
            x = layer.activation(x.bfloat16() if rounds(x, x.shape[1]) else x)
        projected = self.projection(x[None].to(like.dtype))
        x = (projected[0] if isinstance(projected, tuple) else projected)[0]
        return self.norm(x + self._positions(x))

    def _positions(self, x: Frames) -> Frames:
        if batch_norm := getattr(self.position, "batch_norm", None):  # some of HuBERT's
            x = batch_norm(x)
        # An even number of taps gives one frame too many.
        return self.position.activation(self.over_positions(x)[: len(x)].to(x.dtype))


def _normalised(norm: Any, x: Float[Tensor, "time channel"]) -> Float[Tensor, "time channel"]:
    if norm is None:
        return x
    x = x.to(norm.weight.dtype)
    if isinstance(norm, nn.GroupNorm):  # one group for each channel
        return nn.functional.batch_norm(
            x, None, None, norm.weight, norm.bias, training=True, momentum=0, eps=norm.eps
        )
    return norm(x)


front_end_of = Convolutions


def usual_extractor(config: Any) -> Any:
    from transformers import Wav2Vec2FeatureExtractor

    return Wav2Vec2FeatureExtractor()


def has_head(config: Any) -> bool:
    return any(name.endswith("ForCTC") for name in config.architectures or ())


def tokenizer_of(model: str, revision: str | None, language: str | None) -> Any:
    """A fine-tuned folder often names no tokenizer class, and transformers has none for WavLM."""
    from transformers import Wav2Vec2CTCTokenizer, Wav2Vec2PhonemeCTCTokenizer
    from transformers.models.auto.tokenization_auto import get_tokenizer_config

    stated = get_tokenizer_config(model, revision=revision).get("tokenizer_class")
    where = {"revision": revision or "main"}
    if stated == "Wav2Vec2PhonemeCTCTokenizer":  # labels are phones already
        tokenizer = Wav2Vec2PhonemeCTCTokenizer.from_pretrained(model, do_phonemize=False, **where)
    else:
        tokenizer = Wav2Vec2CTCTokenizer.from_pretrained(model, **where)
    if language is not None:
        if not getattr(tokenizer, "target_lang", None):
            raise EarwireError("it has only one language", "Leave out {}.", "language")
        if language not in tokenizer.vocab:
            hint = f"Give {{}} one of: {some(sorted(tokenizer.vocab), 20)}."
            raise EarwireError(f"it has no language {language!r}", hint, "language")
        tokenizer.set_target_lang(language)
    return tokenizer


def frame_count(config: Any, samples: int) -> int:
    for kernel, stride in zip(config.conv_kernel, config.conv_stride, strict=True):
        samples = (samples - kernel) // stride + 1
    return samples


def head_of(model: Any, tokenizer: Any, language: str | None) -> CtcHead:
    """The language is in the tokenizer and the weights by now."""
    return CtcHead(model.lm_head, Alphabet.of(tokenizer, model.config))
