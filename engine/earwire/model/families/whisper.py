"""The adapter for Whisper's encoder.

Whisper pads every clip to 30 s, and under its own decoder or classifier so does earwire. Otherwise
the blocks get only the frames that the clip fills: those that Whisper's first block gets, but
with no padding.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from earwire.errors import EarwireError
from earwire.model.blocks import Blocks, Shape, stacked
from earwire.model.families.whisper_decoder import WhisperDecoder, whisper_language
from earwire.model.front_end import Frames, FrontEnd
from earwire.model.placing import picked
from earwire.shapes import Float

MODEL_TYPES = ("whisper",)
HEAD_LOADER = "AutoModelForSpeechSeq2Seq"
# Padding is kept as far as the last frame's spectrum and convolutions reach.
_MARGIN_FRAMES = 4


def shape_of(config: Any) -> Shape:
    return Shape(
        blocks=config.encoder_layers,
        heads=config.encoder_attention_heads,
        width=config.d_model,
        hidden=config.encoder_ffn_dim,
        post_norm=False,
        activation=config.activation_function,
    )


def blocks_of(model: Any) -> Blocks:
    encoder = model.base_model.encoder
    linears = []
    norms = []
    for layer in encoder.layers:
        attention = layer.self_attn
        linears.append(stacked(attention.q_proj, attention.k_proj, attention.v_proj))
        linears += [stacked(attention.out_proj), stacked(layer.fc1), stacked(layer.fc2)]
        norms += [layer.self_attn_layer_norm, layer.final_layer_norm]
    return Blocks.of(shape_of(model.config), linears, [*norms, encoder.layer_norm])


class MelConvolutions(FrontEnd):
    is_shallow = True

    def __init__(self, model: Any, preprocessor: Any) -> None:
        super().__init__()
        encoder = model.base_model.encoder
        self.hop = 2 * preprocessor.hop_length
        self.spectrum = preprocessor
        self.layers = nn.Sequential(encoder.conv1, nn.GELU(), encoder.conv2, nn.GELU())
        self.positions = encoder.embed_positions
        self.most_frames = self.positions.num_embeddings

    @torch.no_grad()
    def forward(self, samples: Float[np.ndarray, " sample"]) -> Frames:
        rate = self.spectrum.sampling_rate
        most = self.positions.num_embeddings
        count = math.ceil(len(samples) / self.hop)
        if count > most:
            raise EarwireError(f"Whisper reads clips of at most {most * self.hop / rate:g} s.")
        if self.pads:
            count = most
        length = self.hop * min(most, count + _MARGIN_FRAMES)
        mel = self.spectrum(
            np.asarray(samples), sampling_rate=rate, max_length=length, return_tensors="pt"
        ).input_features.to(self.positions.weight)
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN would round to TF32
            frames = self.layers(mel)[0].T
        return frames[:count] + self.positions.weight[:count]

    def rearranged(self, frames: Frames, rows: Sequence[int]) -> Frames:
        """Whisper's frames hold their positions, which must not move with them."""
        positions = self.positions.weight
        return picked(frames - positions[: len(frames)], rows) + positions[: len(rows)]


front_end_of = MelConvolutions
head_of = WhisperDecoder


def usual_extractor(config: Any) -> Any:
    from transformers import WhisperFeatureExtractor

    return WhisperFeatureExtractor(feature_size=config.num_mel_bins)


def has_head(config: Any) -> bool:
    return "WhisperForConditionalGeneration" in (config.architectures or ())


def tokenizer_of(model: str, revision: str | None, language: str | None) -> Any:
    """The language is no part of it: the decoder is told that."""
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(model, revision=revision, trust_remote_code=False)


def require_language(model: str, revision: str | None, tokenizer: Any, language: str) -> None:
    from transformers import GenerationConfig

    try:
        generation = GenerationConfig.from_pretrained(model, revision=revision or "main")
    except OSError:  # the checkpoint has none
        generation = None
    whisper_language(generation, tokenizer, language)
