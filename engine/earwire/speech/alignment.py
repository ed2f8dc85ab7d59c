"""Finding the words and phones of an English transcript in its recording, with pocketsphinx."""

import re
import threading
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from earwire.errors import EarwireError
from earwire.speech.audio import from_array, is_silent
from earwire.speech.phones import UNLABELLED
from earwire.speech.textgrid import Interval, Tier
from earwire.windows import paths_in_utf8

_RATE = 16_000
_STEP = 0.01
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# For a word that the dictionary lacks: the usual sound of each spelling, longer spellings first.
_SOUNDS = dict(
    rule.split("=")
    for rule in [
        "tion=SH AH N",
        "igh=AY",
        "tch=CH",
        "ch=CH",
        "ck=K",
        "ph=F",
        "sh=SH",
        "th=TH",
        "wh=W",
        "ng=NG",
        "qu=K W",
        "ce=S EH",
        "ci=S IH",
        "ai=EY",
        "ay=EY",
        "au=AO",
        "aw=AO",
        "ea=IY",
        "ee=IY",
        "ie=IY",
        "oa=OW",
        "oi=OY",
        "oo=UW",
        "ou=AW",
        "ow=OW",
        "oy=OY",
        "er=ER",
        "ir=ER",
        "ur=ER",
        "a=AE",
        "b=B",
        "c=K",
        "d=D",
        "e=EH",
        "f=F",
        "g=G",
        "h=HH",
        "i=IH",
        "j=JH",
        "k=K",
        "l=L",
        "m=M",
        "n=N",
        "o=AA",
        "p=P",
        "q=K",
        "r=R",
        "s=S",
        "t=T",
        "u=AH",
        "v=V",
        "w=W",
        "x=K S",
        "y=IY",
        "z=Z",
    ]
)
_threads = threading.local()


class Unaligned(EarwireError):
    """Why a transcript could not be found in its recording. The cause names neither."""


@dataclass(frozen=True)
class Alignment:
    words: Tier
    # In ARPAbet, with no stress.
    phones: Tier
    # The words that the dictionary lacks. Their phones were guessed from their spelling.
    guessed: list[Interval]

    @property
    def sure_phones(self) -> Tier:
        """With each guessed word as one stretch of unlabelled speech."""
        sure = [
            phone
            for phone in self.phones.intervals
            if not any(word.start <= phone.start < word.end for word in self.guessed)
        ]
        unsure = [word._replace(label=UNLABELLED) for word in self.guessed]
        return Tier("phones", sorted(sure + unsure), end=self.phones.end)


def words_of(text: str) -> list[str]:
    """In lower case, and without punctuation."""
    straight = unicodedata.normalize("NFC", text).replace("’", "'").lower()
    return re.findall(r"[^\W_]+(?:'[^\W_]+)*", straight)


def align(samples: np.ndarray, rate: int, text: str) -> Alignment:
    """Raises `Unaligned` if the words cannot be found.

    Args:
        samples: one clip's, between -1 and 1.
        rate: their sample rate.
        text: what is said, in English. Case and punctuation do not matter.
    """
    words = words_of(text)
    if not words:
        raise Unaligned("the transcript has no words")
    if is_silent(samples):
        raise Unaligned("the recording is silent")
    decoder = _decoder()
    entries = [_entry(decoder, word) for word in words]
    at_its_rate = from_array(samples, rate, _RATE)
    pcm = (at_its_rate / np.abs(at_its_rate).max() * 16_000).astype("<i2").tobytes()
    try:
        decoder.set_align_text(" ".join(entries))
        _decode(decoder, pcm)
        decoder.set_alignment()
        _decode(decoder, pcm)
    except RuntimeError:
        del _threads.decoder  # it may be left in the middle of an utterance
        raise Unaligned("the transcript does not fit the recording") from None

    timed_words: list[Interval] = []
    phones = []
    for word in decoder.get_alignment():
        if not word.name.startswith(("<", "[")):  # pauses and noises
            timed_words.append(_interval(word, words[len(timed_words)]))
            phones += [_interval(phone, phone.name) for phone in word]
    if len(timed_words) < len(words):
        raise Unaligned("the transcript does not fit the recording")
    guessed = [word for word, entry in zip(timed_words, entries, strict=True) if "?" in entry]
    seconds = len(samples) / rate
    return Alignment(
        Tier("words", timed_words, end=seconds), Tier("phones", phones, end=seconds), guessed
    )


def pronunciation(word: str) -> tuple[list[str], bool]:
    """A word's phones in ARPAbet, and whether the dictionary has it. Raises `Unaligned`."""
    decoder = _decoder()
    entry = _entry(decoder, word)
    return decoder.lookup_word(entry).split(), "?" not in entry


def _decoder() -> Any:
    """One for each thread, since it holds the utterance that it is working on."""
    from pocketsphinx import Decoder

    if not hasattr(_threads, "decoder"):
        # Its model may lie under a user's name, with any letters. A memory map would misread them.
        with paths_in_utf8():
            _threads.decoder = Decoder(
                lm=None, samprate=_RATE, bestpath=False, mmap=False, loglevel="FATAL"
            )
    return _threads.decoder


def _decode(decoder: Any, pcm: bytes) -> None:
    decoder.reinit_feat()  # or the noise of earlier clips would move this one's boundaries
    decoder.start_utt()
    decoder.process_raw(pcm, full_utt=True)
    decoder.end_utt()


def _interval(entry: Any, label: str) -> Interval:
    start = round(entry.start * _STEP, 2)
    return Interval(start, round(start + entry.duration * _STEP, 2), label)


def _entry(decoder: Any, word: str) -> str:
    """The word's name in the dictionary. One that had to be added ends in a question mark."""
    plain = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
    if decoder.lookup_word(plain):
        return plain
    if not plain.isascii():
        raise Unaligned("the transcript is not in English letters")
    entry = f"{plain}?"
    if not decoder.lookup_word(entry):
        decoder.add_word(entry, _guessed_phones(decoder, plain), True)
    return entry


def _guessed_phones(decoder: Any, word: str) -> str:
    """Those of the longest known word that it begins with, and then by its spelling."""
    stems = (word[:length] for length in range(len(word) - 1, 3, -1))
    stem = next(filter(decoder.lookup_word, stems), "")
    phones = [decoder.lookup_word(stem)] if stem else []
    rest = re.sub(r"([^aeiou\d])\1", r"\1", word[len(stem) :])
    rest = re.sub(r"(?<=..[^aeiou])e$", "", rest)
    for spelling in re.findall("|".join([*_SOUNDS, r"\d"]), rest):
        is_digit = spelling.isdigit()
        phones.append(
            decoder.lookup_word(_DIGITS[int(spelling)]) if is_digit else _SOUNDS[spelling]
        )
    return " ".join(phones)
