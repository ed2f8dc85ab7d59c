"""Whisper's decoder, frozen, as the head of its encoder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from earwire.errors import EarwireError
from earwire.model.families.whisper_steps import Decoding, linear, repetition
from earwire.model.front_end import Frames
from earwire.model.placing import indices
from earwire.model.spelling import STRAIGHT_APOSTROPHES
from earwire.shapes import Bool, Float
from earwire.wording import some

Tokens = tuple[int, ...]

# Languages that are written with no space between words.
_UNSPACED = ("zh", "yue", "ja", "th", "lo", "my")
# The text of a token that goes on with the word before it. U+FFFD is a part of a character.
_CONTINUES = re.compile(r"['’-]?[\w\ufffd]")
_OPENING_MARKS = tuple('"“‘«„(¿¡')
# The tokens that are read in one step while a transcript repeats itself: at first, and at most.
_FIRST_GUESS = 8
_LONGEST_GUESS = 64


def _is_multilingual(generation: Any, vocabulary: dict[str, int]) -> bool:
    """The checkpoints for English alone have a smaller vocabulary."""
    return getattr(generation, "is_multilingual", len(vocabulary) >= 51_865)


def whisper_language(generation: Any, tokenizer: Any, asked: str | None) -> str:
    """The code of the language to transcribe: the one `asked` for, the checkpoint's, or English.

    `generation` is the checkpoint's generation config. A language is named by its code or in
    English.
    """
    from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

    vocabulary = tokenizer.get_vocab()
    codes = {vocabulary[f"<|{code}|>"]: code for code in LANGUAGES if f"<|{code}|>" in vocabulary}
    if not _is_multilingual(generation, vocabulary):
        codes = {}
    # Older fine-tuned checkpoints state their language as a token that is forced on the decoder.
    forced = [codes.get(one) for _, one in getattr(generation, "forced_decoder_ids", None) or ()]
    stated = (getattr(generation, "language", None), *forced, getattr(tokenizer, "language", None))
    name = next(filter(None, (asked, *stated)), "en").lower().strip("<|>")
    code = TO_LANGUAGE_CODE.get(name, name)
    known = sorted(codes.values()) or ["en"]
    if code not in known:
        cause = f"it has no language {name!r}"
        raise EarwireError(cause, f"Give {{}} one of: {some(known, 100)}.", "language")
    return code


@dataclass(frozen=True)
class Transcript:
    """The decoder's own tokens. The other fields have one more row, for the transcript's end."""

    tokens: Tokens
    logits: Float[Tensor, "step token"]
    # Where in the clip the decoder listens as it writes each token.
    attention: Float[Tensor, "step frame"]


class WhisperDecoder(nn.Module):
    def __init__(self, network: Any, tokenizer: Any, language: str | None = None) -> None:
        super().__init__()
        generation = network.generation_config
        vocabulary = tokenizer.get_vocab()
        self.decoder = network.model.decoder
        self.output = network.get_output_embeddings()
        self.tokenizer = tokenizer
        self.end = network.config.eos_token_id
        self.language = whisper_language(generation, tokenizer, language)
        is_multilingual = _is_multilingual(generation, vocabulary)
        task = [f"<|{self.language}|>", "<|transcribe|>"] if is_multilingual else []
        self.start = [network.config.decoder_start_token_id]
        self.start += [vocabulary[t] for t in (*task, "<|notimestamps|>") if t in vocabulary]
        self._never = list(getattr(generation, "suppress_tokens", None) or ())
        self._never_first = list(getattr(generation, "begin_suppress_tokens", None) or ())
        self._language_ids = dict(getattr(generation, "lang_to_id", None) or {})
        # The heads whose attention follows the audio. A checkpoint that names none has them in
        # the upper half of its decoder.
        layers = network.config.decoder_layers
        heads = network.config.decoder_attention_heads
        upper_half = [(n, head) for n in range(layers // 2, layers) for head in range(heads)]
        self._aligning = getattr(generation, "alignment_heads", None) or upper_half

    @cached_property
    def tokens(self) -> list[str]:
        """Each one's text. The tokenizer's own `decode` would take seconds over the plain ones."""
        every = range(self.output.out_features)
        texts = self.tokenizer.backend_tokenizer.decode_batch([[one] for one in every], False)
        for one in self.tokenizer.added_tokens_decoder.keys() & every:
            texts[one] = self.tokenizer.decode([one])
        return texts

    @property
    def has_spaces(self) -> bool:
        return self.language not in _UNSPACED

    @cached_property
    def ends_a_word(self) -> Bool[Tensor, " token"]:
        """The tokens before which a word is complete: a space, a punctuation mark, the end."""
        ends = [not (self.has_spaces and _CONTINUES.match(text)) for text in self.tokens]
        ends[self.end] = True
        return torch.tensor(ends, device=self.output.weight.device)

    def encode(self, text: str) -> Tokens:
        """A user's `<|en|>` is those letters, not the token."""
        return tuple(
            self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        )

    def forms(self, answer: str, before: Tokens = ()) -> list[Tokens]:
        """The ways in which an answer may be written, that of a sentence's first word first."""
        typed = " ".join(answer.split())
        straight = typed.translate(STRAIGHT_APOSTROPHES)
        texts = [straight[:1].upper() + straight[1:], straight, straight.lower(), typed]
        texts += [straight.capitalize(), straight.upper()]
        spaces = (" ",) if self.needs_space_after(before) else ("", " ")
        every = list(dict.fromkeys(self.encode(space + text) for space in spaces for text in texts))
        return [form for form in every if self.tokenizer.unk_token_id not in form] or every

    def needs_space_after(self, before: Tokens) -> bool:
        """Whether a new word after these tokens must begin with a space."""
        follows_a_mark = bool(before) and self.tokens[before[-1]].endswith(_OPENING_MARKS)
        return self.has_spaces and not follows_a_mark

    def pieces(self, ids: list[int]) -> list[str]:
        return [self.tokenizer.decode([one]) for one in ids]

    def ids_meant(self, token: str) -> list[int]:
        """The tokens that a user may mean: with or without a space before, and in any case."""
        if token.startswith((" ", "<|")):
            return [self.tokens.index(token)] if token in self.tokens else []
        return [ids[0] for ids in (*self.forms(token), self.encode(token)) if len(ids) == 1]

    def decoding(self, frames: Frames) -> Decoding:
        """The decoder once it has read the encoder's output, and no token."""
        return Decoding.of(self.decoder, frames)

    def forward(self, frames: Frames, said: Sequence[int]) -> Float[Tensor, "said+1 token"]:
        """The logits of each token that is `said`, and of the next."""
        states = self.decoding(frames).read([*self.start, *said]).states
        return self.output(states[len(self.start) - 1 :])

    @torch.no_grad()
    def transcribe(self, frames: Frames) -> Transcript:
        """Greedily, as Hugging Face does, up to the most tokens that the decoder can read.

        On an early block's output it mostly repeats itself until then. So where it repeats, a guess
        at its next tokens is read in one step, and kept as far as it would have written the same.
        """
        room = self.decoder.config.max_target_positions - len(self.start)
        decoding = self.decoding(frames)
        said: list[int] = []
        logits = []
        attention = []
        guessed = _FIRST_GUESS
        while True:
            guess = repetition(said, min(guessed - 1, room - len(said)))
            step = decoding.read([*(said[-1:] or self.start), *guess])
            rows = slice(-1 - len(guess), None)
            scores = linear(self.output, step.states[rows])
            written = self._likeliest(scores, is_first=not said)
            right = next((n for n, one in enumerate(guess) if one != written[n]), len(guess))
            by_head = [step.attention[layer][head, rows] for layer, head in self._aligning]
            logits.append(scores[: right + 1])
            attention.append(torch.stack(by_head).mean(0)[: right + 1])
            said += guess[:right]
            if written[right] == self.end or len(said) == room:
                return Transcript(tuple(said), torch.cat(logits), torch.cat(attention))
            said.append(written[right])
            decoding = step.after.without_last(len(guess) - right)
            was_right = bool(guess) and right == len(guess)
            guessed = min(2 * guessed, _LONGEST_GUESS) if was_right else _FIRST_GUESS

    def _likeliest(self, logits: Float[Tensor, "row token"], is_first: bool) -> list[int]:
        """In each row, of the tokens that may be written."""
        never = self._never + self._never_first if is_first else self._never
        best = logits.argmax(1).tolist()
        for row in (row for row, one in enumerate(best) if one in never):
            allowed = logits[row].index_fill(0, indices(never, logits.device), -torch.inf)
            best[row] = int(allowed.argmax())
        return best

    @torch.no_grad()
    def other_language(self, frames: Frames) -> str | None:
        """The language that Whisper is all but sure it hears, if it was asked for another."""
        if not self._language_ids:
            return None
        (state,) = self.decoding(frames).read(self.start[:1]).states
        logits = self.output(state)[list(self._language_ids.values())]
        probability, best = logits.softmax(0).max(0)
        heard = list(self._language_ids)[int(best)].strip("<|>")
        return heard if probability > 0.8 and heard != self.language else None

    def lens(self, frames: Frames) -> tuple[Float[Tensor, "row token"], str]:
        """Its rows are the steps of the transcript."""
        transcript = self.transcribe(frames)
        text = self.tokenizer.decode(list(transcript.tokens), skip_special_tokens=True)
        return transcript.logits, text.strip()
