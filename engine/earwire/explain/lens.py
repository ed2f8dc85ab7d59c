"""The lens: a model's own head, applied after each block. It needs no search.

A pre-LN model's last LayerNorm comes first. For CTC the rows are frames, and `times` their middles
in seconds. For a text model they are the prompt's tokens, and for Whisper the steps of each block's
greedy transcript, which may differ in length; `times` then counts them. `rows` says which of the
three they are. If no tokens are asked for, a vocabulary of more than 512 is cut to those that lead
somewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch

from earwire.datasets.series import in_series_order
from earwire.errors import EarwireError
from earwire.files import Folder
from earwire.model.families.whisper_decoder import WhisperDecoder
from earwire.model.families.whisper_wording import find_wording
from earwire.model.model import Model
from earwire.model.packed import Cue, Frames, Packed
from earwire.model.spelling import CtcHead
from earwire.model.streams import streams_of
from earwire.model.tokens import TokenFrontEnd
from earwire.question.letters import LetterInWord, are_letters
from earwire.question.question import Question
from earwire.question.readouts import Logits
from earwire.records import Record
from earwire.shapes import Float
from earwire.speech.textgrid import Tier
from earwire.speech.utterance import Stretch, Utterance
from earwire.wording import some

# Of a larger vocabulary, only the tokens that lead somewhere are listed unless others are named.
_ALL_UP_TO = 512


class BlockReading(Record):
    text: str
    # For each row, of each of the `tokens`.
    probabilities: list[list[float]]


class LensReading(Record):
    clip: str
    # Of each row: a frame's seconds, or the number of a prompt's or a transcript's token.
    times: list[float]
    tokens: list[str]
    blocks: list[BlockReading]
    rows: Literal["frames", "transcript", "prompt"]
    warning: str | None = None


class Letters(NamedTuple):
    """A CTC head's best letter in each frame. Where that is the blank, there is none."""

    times: Float[np.ndarray, " frame"]
    letters: list[list[str]]
    probabilities: Float[np.ndarray, "block frame"]


def with_folders_opened(items: Sequence[str | Path]) -> list[str | Path]:
    """A folder gives way to its clips, in the order of a series."""
    clips: list[str | Path] = []
    for item in items:
        if not isinstance(item, str | Path) or not Path(item).expanduser().is_dir():
            clips.append(item)
            continue
        folder = Path(item).expanduser()
        names = [file.relative_to(folder).as_posix() for file in Folder(folder).audio]
        if not names:
            raise EarwireError(f"{item} holds no audio files.")
        clips += [folder / name for name in in_series_order(names)]
    return clips


@torch.no_grad()
def question_about(
    model: Model, utterance: Utterance, final: Frames, answers: Sequence[str]
) -> tuple[Question, Packed]:
    """One answer against another in an utterance's scored stretch, and the batch to score it with.

    `final` is what the head reads of it, from which Whisper's decoder finds the scored word.
    """
    question = Question.between(model, answers)
    cue = Cue(scored=utterance.frames_in(utterance.scored))
    if isinstance(model.head, WhisperDecoder):
        if are_letters(answers):
            readout = LetterInWord.of(model.head, answers, final, cue.scored)
            question = replace(question, readout=readout)
        else:
            cue = cue._replace(wording=find_wording(model.head, final, cue.scored, answers))
    return question, Packed(utterance.frames, (len(final),), cues=(cue,))


@torch.no_grad()
def margins_of(
    model: Model, utterance: Utterance, streams: Sequence[Frames], answers: Sequence[str]
) -> list[float]:
    """The log odds of the first answer over the second in each of the `streams`, the last of which
    is the last block's."""
    question, batch = question_about(model, utterance, streams[-1], answers)
    contrast = question.contrast(*answers)
    return [contrast(question.scores(stream, batch)).item() for stream in streams]


def _probabilities(logits: Logits, ids: list[int]) -> list[list[float]]:
    """A few rows at a time, since all of Whisper's may take 90 MB."""
    return torch.cat([rows.softmax(1)[:, ids] for rows in logits.split(8)]).tolist()


@dataclass(frozen=True, eq=False)
class Lens:
    """What a model's own head reads after each block, in one utterance."""

    model: Model
    utterance: Utterance
    # Copies with another scored stretch share this, and so the blocks' work.
    _streams: list[Frames] = field(default_factory=list, repr=False)
    _head: CtcHead | WhisperDecoder | TokenFrontEnd = field(init=False, repr=False)

    def __post_init__(self) -> None:
        head = self.model.head or self.model.front_end
        if not isinstance(head, CtcHead | WhisperDecoder | TokenFrontEnd):
            cause = f"{self.model.name} has no CTC head, decoder or output layer to look through."
            raise EarwireError(cause, "Choose a checkpoint that was trained to transcribe.")
        object.__setattr__(self, "_head", head)

    def within(self, scored: Stretch) -> "Lens":
        """With these seconds scored. `None` changes nothing."""
        utterance = replace(self.utterance, scored=scored or self.utterance.scored)
        return replace(self, utterance=utterance)

    @property
    def streams(self) -> list[Frames]:
        if not self._streams:
            self._streams[:] = streams_of(self.model, self.utterance)
        return self._streams

    @cached_property
    @torch.no_grad()
    def transcripts(self) -> list[str]:
        """By block. The last is the model's own."""
        return [self._head.lens(stream)[1] for stream in self.streams]

    @cached_property
    @torch.no_grad()
    def letters(self) -> Letters | None:
        """None for a head whose tokens have no times."""
        head = self._head
        if not isinstance(head, CtcHead):
            return None
        likeliest = head(torch.stack(self.streams)).softmax(2).max(2)
        best = likeliest.indices.cpu().numpy()
        is_blank = best == head.alphabet.blank
        return Letters(
            times=(np.arange(best.shape[1]) + 0.5) * self.utterance.step,
            letters=np.where(is_blank, "", np.array(head.tokens)[best]).tolist(),
            probabilities=np.where(is_blank, 0, likeliest.values.cpu().numpy()),
        )

    @property
    def annotated(self) -> Utterance:
        """The utterance with the model's own letters as the tier `letters`, if they have times."""
        if self.letters is None:
            return self.utterance
        tier = Tier.of_frames("letters", self.letters.letters[-1], self.utterance.step)
        return self.utterance.with_tier(tier)

    def margins(self, answers: Sequence[str]) -> list[float]:
        """The log odds of the first of two `answers` against the second, after each block."""
        return margins_of(self.model, self.utterance, self.streams, answers)

    def margin(self, answers: Sequence[str]) -> float:
        """The same after the last block, which is the model's own."""
        return margins_of(self.model, self.utterance, self.streams[-1:], answers)[0]

    @torch.no_grad()
    def reading(self, tokens: Sequence[str] = ()) -> LensReading:
        """Each block's text, and the probabilities of these `tokens` or of all that matter."""
        head = self._head
        meant = [self._ids_meant(token) for token in tokens]
        by_block = [head.lens(stream) for stream in self.streams]
        last_logits, _ = by_block[-1]
        row_count, vocabulary_size = last_logits.shape
        if meant:
            ids = [self._likeliest(forms, last_logits) for forms in meant]
        elif vocabulary_size <= _ALL_UP_TO:
            ids = list(range(vocabulary_size))
        else:
            ids = sorted({best for logits, _ in by_block for best in logits.argmax(1).tolist()})
        reading = LensReading(
            clip=self.utterance.name,
            times=[float(row) for row in range(row_count)],
            tokens=head.pieces(ids),
            blocks=[
                BlockReading(text=text, probabilities=_probabilities(logits, ids))
                for logits, text in by_block
            ],
            rows="prompt" if isinstance(head, TokenFrontEnd) else "transcript",
        )
        if self.letters is not None:
            return reading.replaced(rows="frames", times=self.letters.times.tolist())
        if isinstance(head, WhisperDecoder) and (heard := head.other_language(self.streams[-1])):
            asked = f"Whisper was asked for the language {head.language!r}"
            return reading.replaced(warning=f"{asked}, but hears {heard!r}. --language chooses it.")
        return reading

    def _ids_meant(self, token: str) -> list[int]:
        if ids := self._head.ids_meant(token):
            return ids
        known = self.model.head.tokens if self.model.head else []
        hint = f"Choose from: {some(known, 40)}." if len(known) <= _ALL_UP_TO else ""
        raise EarwireError(f"{self.model.name} has no token {token!r}.", hint)

    def _likeliest(self, forms: list[int], logits: Logits) -> int:
        """The form that the model would write: next, after a prompt; or anywhere, in a clip."""
        rows = logits[-1:] if isinstance(self._head, TokenFrontEnd) else logits
        return forms[int(rows.softmax(1)[:, forms].amax(0).argmax())]
