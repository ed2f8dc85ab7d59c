"""The steps of Whisper's decoder on one clip, with Hugging Face's weights.

Its own forward pass projects the clip's 1,500 frames by the slower of PyTorch's libraries, and
cannot go back to an earlier token without changing its cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from earwire.model.front_end import Frames
from earwire.model.passes.stack import DenseStack
from earwire.model.placing import picked, upload
from earwire.shapes import Bool, Float

ByHead = Float[Tensor, "head place dim"]

# So many tokens must be repeated for more to be expected. Of longer repetitions the nearest counts.
_LEAST_REPEATED = 2
_ENOUGH_REPEATED = 32


class KeysAndValues(NamedTuple):
    keys: ByHead
    values: ByHead


class Step(NamedTuple):
    """What the decoder makes of some more tokens."""

    # What its output layer reads at each.
    states: Float[Tensor, "token width"]
    # By layer: where in the clip it listens.
    attention: list[Float[Tensor, "head token frame"]]
    after: "Decoding"


@dataclass(frozen=True)
class Decoding:
    """A decoder that has read a clip and some tokens. Reading more makes a new one."""

    decoder: Any
    # Both by layer.
    clip: list[KeysAndValues]
    tokens: list[KeysAndValues]

    @classmethod
    def of(cls, decoder: Any, frames: Frames) -> Self:
        """`decoder` is Hugging Face's, and `frames` the encoder's output."""
        clip = [_keys_and_values(layer.encoder_attn, frames) for layer in decoder.layers]
        return cls(decoder, clip, _first(clip, 0))

    @property
    def length(self) -> int:
        return self.tokens[0].keys.shape[1]

    def without_last(self, count: int) -> Self:
        """As it was before it read so many tokens."""
        return replace(self, tokens=_first(self.tokens, self.length - count))

    def read(self, ids: Sequence[int]) -> Step:
        """These tokens, one after another."""
        return self._read(ids, torch.ones(len(ids), len(ids), dtype=torch.bool).tril())

    def states_after(self, ways: Sequence[tuple[int, ...]]) -> Float[Tensor, "way width"]:
        """At the last token of each of several ways to go on, all in one step."""
        every = (way[:length] for way in ways for length in range(1, len(way) + 1))
        starts = list(dict.fromkeys(every))
        sees = torch.tensor([[one[: len(other)] == other for other in starts] for one in starts])
        states = self._read([start[-1] for start in starts], sees).states
        return picked(states, map(starts.index, ways))

    def _read(self, ids: Sequence[int], sees: Bool[Tensor, "token token"]) -> Step:
        """Each token `sees` itself, those of `ids` that it follows, and all that were read."""
        decoder = self.decoder
        positions = decoder.embed_positions.weight
        places = upload(self.length + sees.sum(1) - 1, positions.device)
        x = decoder.embed_tokens(upload(torch.tensor(ids), positions.device))
        x = x + positions.index_select(0, places)
        unseen = upload(F.pad(torch.where(sees, 0, -torch.inf), (self.length, 0)), x.device)
        tokens = []
        attention = []
        for layer, clip, earlier in zip(decoder.layers, self.clip, self.tokens, strict=True):
            read = layer.self_attn_layer_norm(x)
            both = zip(earlier, _keys_and_values(layer.self_attn, read), strict=True)
            tokens.append(KeysAndValues(*(torch.cat(parts, 1) for parts in both)))
            x = x + _attended(layer.self_attn, read, tokens[-1], unseen)[0]
            heard, weights = _attended(layer.encoder_attn, layer.encoder_attn_layer_norm(x), clip)
            attention.append(weights)
            x = x + heard
            neurons = layer.activation_fn(linear(layer.fc1, layer.final_layer_norm(x)))
            x = x + linear(layer.fc2, neurons)
        return Step(decoder.layer_norm(x), attention, replace(self, tokens=tokens))


def linear(layer: Any, x: Float[Tensor, "row column"]) -> Float[Tensor, "row output"]:
    """A frozen `torch.nn.Linear`, by the fastest library."""
    if len(x) == 1:
        return F.linear(x, layer.weight, layer.bias)
    bias = x.new_zeros(layer.out_features) if layer.bias is None else layer.bias
    return DenseStack(layer.weight[None], bias[None])(x[None])[0]


def _first(by_layer: list[KeysAndValues], count: int) -> list[KeysAndValues]:
    return [KeysAndValues(keys[:, :count], values[:, :count]) for keys, values in by_layer]


def _by_head(attention: Any, x: Float[Tensor, "place width"]) -> ByHead:
    return x.unflatten(1, (attention.num_heads, -1)).transpose(0, 1).contiguous()


def _keys_and_values(attention: Any, x: Float[Tensor, "place width"]) -> KeysAndValues:
    keys = _by_head(attention, linear(attention.k_proj, x))
    return KeysAndValues(keys, _by_head(attention, linear(attention.v_proj, x)))


def _attended(
    attention: Any,
    x: Float[Tensor, "token width"],
    to: KeysAndValues,
    unseen: Float[Tensor, "token place"] | None = None,
) -> tuple[Float[Tensor, "token width"], Float[Tensor, "head token place"]]:
    """An attention layer's output, and its weights."""
    queries = _by_head(attention, linear(attention.q_proj, x))
    scores = queries * queries.shape[2] ** -0.5 @ to.keys.mT
    weights = (scores if unseen is None else scores + unseen).softmax(2)
    mixed = (weights @ to.values).transpose(0, 1).flatten(1)
    return linear(attention.out_proj, mixed), weights


def repetition(said: Sequence[int], count: int) -> list[int]:
    """The next `count` tokens, if the last ones are repeating earlier ones and go on doing so."""
    best_period = 0
    longest = _LEAST_REPEATED - 1
    for period in range(1, len(said)):
        most = min(len(said) - period, _ENOUGH_REPEATED)
        length = next((n for n in range(most) if said[-1 - n] != said[-1 - n - period]), most)
        if length > longest:
            best_period = period
            longest = length
    return [said[n % best_period - best_period] for n in range(count)] if best_period else []
