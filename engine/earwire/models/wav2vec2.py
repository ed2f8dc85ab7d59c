"""The adapter for wav2vec 2.0 and HuBERT, which name their parts alike."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.utils import parametrize

from earwire.errors import EarwireError
from earwire.models.blocks import ACTIVATIONS, Blocks, Shape

MODEL_TYPES = ("wav2vec2", "hubert")


def shape_of(config: Any) -> Shape:
    if getattr(config, "add_adapter", False) or getattr(config, "adapter_attn_dim", None):
        raise EarwireError("it has adapter layers, which are not part of the graph")
    if config.hidden_act not in ACTIVATIONS:
        raise EarwireError(f"its activation, {config.hidden_act}, is not supported")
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
    weights, norms = [], []
    for layer in model.encoder.layers:
        attention, mlp = layer.attention, layer.feed_forward
        for linears in (
            [attention.q_proj, attention.k_proj, attention.v_proj],
            [attention.out_proj],
            [mlp.intermediate_dense],
            [mlp.output_dense],
        ):
            weights += [linear.weight.flatten() for linear in linears]
            weights += [linear.bias for linear in linears]
        norms += [layer.layer_norm, layer.final_layer_norm]
    if not shape.post_norm:
        norms.append(model.encoder.layer_norm)
    pairs = [torch.stack([norm.weight, norm.bias]) for norm in norms]
    return Blocks(shape, torch.cat(weights).detach(), torch.stack(pairs).detach())


class FrontEnd(nn.Module):
    """Everything before block 0. One clip at a time: it normalises over time, so padding
    would change every frame."""

    def __init__(self, model: Any, normalise: bool) -> None:
        super().__init__()
        self.normalise = normalise
        self.layers = model.feature_extractor.conv_layers
        self.projection = model.feature_projection
        self.position = model.encoder.pos_conv_embed
        self.norm = nn.Identity() if model.config.do_stable_layer_norm else model.encoder.layer_norm
        if parametrize.is_parametrized(self.position.conv):
            # Otherwise the weight norm is worked out again for every clip.
            parametrize.remove_parametrizations(self.position.conv, "weight")
        self.taps = nn.ParameterList(
            layer.conv.weight.detach().permute(2, 1, 0).contiguous() for layer in self.layers
        )

    @torch.no_grad()
    def forward(self, samples: Float[Tensor, " sample"]) -> Float[Tensor, "frame width"]:
        x = samples.to(self.taps[0])
        if self.normalise:
            x = (x - x.mean()) / (x.var(correction=0) + 1e-7).sqrt()
        x = x[:, None]
        for layer, taps in zip(self.layers, self.taps, strict=True):
            x = _convolve(x, taps, layer.conv.stride[0], layer.conv.bias)
            norm = getattr(layer, "layer_norm", None)
            if isinstance(norm, nn.GroupNorm):  # one group for each channel
                x = nn.functional.batch_norm(
                    x, None, None, norm.weight, norm.bias, True, 0, norm.eps
                )
            elif norm is not None:
                x = norm(x)
            x = layer.activation(x)
        projected = self.projection(x[None])
        x = projected[0] if isinstance(projected, tuple) else projected
        return self.norm(x + self.position(x))[0]


def _convolve(
    x: Float[Tensor, "time into"],
    taps: Float[Tensor, "tap into out"],
    stride: int,
    bias: Float[Tensor, " out"] | None,
) -> Float[Tensor, "step out"]:
    """A strided convolution as matrix products on views: faster on a CPU than `conv1d`, and
    never rounded to TF32 on a GPU."""
    windows = x.unfold(0, len(taps), stride)
    if x.shape[1] == 1:
        y = windows[:, 0] @ taps[:, 0]
    else:
        y = windows[:, :, 0] @ taps[0]
        for tap in range(1, len(taps)):
            y.addmm_(windows[:, :, tap], taps[tap])
    return y if bias is None else y.add_(bias)
