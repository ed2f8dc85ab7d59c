"""One letter against another, for Whisper's decoder.

A CTC head writes the L of "slay" as a token of its own. Whisper writes " sl" or " slay", and its
token " L" would only ask whether a word begins so. Here a letter's score is the log probability
that the scored word holds it, before any sign of the other letter.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import torch
from torch import Tensor

from earwire.errors import EarwireError
from earwire.model.families.whisper_decoder import Tokens, WhisperDecoder
from earwire.model.families.whisper_steps import linear
from earwire.model.families.whisper_wording import places_near
from earwire.model.model import Model
from earwire.model.packed import Frames, Packed
from earwire.question.readouts import RULED_OUT, Pooled, Readout
from earwire.shapes import Bool, Float

# A word may have its letter in a later token, as " T" and "ray". So many first tokens are followed.
_OPENINGS = 6
_CONSONANTS = re.compile(r"[b-df-hj-np-tv-xz]{2,3}", re.IGNORECASE)


def are_letters(answers: Sequence[str]) -> bool:
    """As L and R, or S and SH: spellings of sounds, and not words."""
    return all((len(a) == 1 and a.isalpha()) or _CONSONANTS.fullmatch(a) for a in answers)


@lru_cache(maxsize=4)
def _holders(head: WhisperDecoder, letters: tuple[str, ...]) -> Bool[Tensor, "letter token"]:
    """The tokens in which each letter comes before the other."""
    lower = [letter.casefold() for letter in letters]
    either = re.compile("|".join(sorted(lower, key=len, reverse=True)))
    special = set(head.tokenizer.all_special_ids)
    matches = [
        None if one in special or text.startswith("<|") else either.search(text.casefold())
        for one, text in enumerate(head.tokens)
    ]
    holds = [[match is not None and match[0] == letter for match in matches] for letter in lower]
    for letter, row in zip(letters, holds, strict=True):
        if not any(row):
            raise EarwireError(f"The model has no token with {letter!r} in it.")
    return torch.tensor(holds, device=head.output.weight.device)


@dataclass(frozen=True)
class LetterInWord(Readout):
    """It is made for one recording, and then reads any pass over that recording."""

    head: WhisperDecoder
    holders: Bool[Tensor, "letter token"]
    # The model's own tokens before the scored word.
    before: Tokens
    # Ways of beginning that word with neither letter. Each is a token longer than an earlier one.
    openings: list[Tokens]

    @classmethod
    def own(cls, model: Model, labels: Sequence[str]) -> None:
        """None, since it needs a recording."""

    @classmethod
    @torch.no_grad()
    def of(cls, head: WhisperDecoder, letters: Sequence[str], final: Frames, scored: slice) -> Self:
        """Of the words that the model writes near the `scored` frames, it takes the one that is
        likeliest to hold either letter. `final` is the whole encoder's output."""
        holders = _holders(head, tuple(letters))
        holds_either = holders.any(0)
        transcript = head.transcribe(final)
        said = transcript.tokens
        room = head.decoder.config.max_target_positions - len(head.start)

        def own_openings(place: int) -> list[Tokens]:
            after = place
            while after < min(len(said), room) and not holds_either[said[after]]:
                if after > place and head.ends_a_word[said[after]]:
                    break
                after += 1
            return [said[place:stop] for stop in range(place, after + 1)]

        def chance(place: int) -> float:
            own = cls(head, holders, said[:place], own_openings(place))
            return float(own._scores(transcript.logits[place:][: len(own.openings)]).logsumexp(0))

        near = places_near(head, transcript, scored)
        place = max(near, key=lambda place: near[place] + chance(place))
        logits = transcript.logits[place].masked_fill(holds_either, RULED_OUT)
        firsts = logits.topk(min(_OPENINGS, len(logits))).indices.tolist() if place < room else []
        others = [(one,) for one in firsts if one != head.end and not holds_either[one]]
        return cls(head, holders, said[:place], list(dict.fromkeys(own_openings(place) + others)))

    def _scores(self, logits: Float[Tensor, "opening token"]) -> Float[Tensor, " letter"]:
        after = dict(zip(self.openings, logits.log_softmax(1), strict=True))
        reached: dict[Tokens, Tensor] = {(): logits.new_zeros(())}
        ways = [after[()]]
        for opening in self.openings[1:]:
            reached[opening] = reached[opening[:-1]] + after[opening[:-1]][opening[-1]]
            within_word = after[opening].masked_fill(self.head.ends_a_word, RULED_OUT)
            ways.append(reached[opening] + within_word)
        by_token = torch.stack(ways).logsumexp(0)
        return torch.stack([by_token[holds].logsumexp(0) for holds in self.holders])

    def _logits(self, frames: Frames) -> Float[Tensor, "opening token"]:
        """The openings share all that comes before them, so that the clip is read only once."""
        ways = [(*self.head.start, *self.before, *opening) for opening in self.openings]
        return linear(self.head.output, self.head.decoding(frames).states_after(ways))

    def pool(self, frames: Frames, batch: Packed) -> Pooled:
        return self._scores(self._logits(frames))[None]
