"""A model's errors over a corpus, against its transcripts."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from earwire.atlas.pieces import WORD_TIER, stretches
from earwire.datasets.transcribed import Corpus, Transcribed
from earwire.errors import EarwireError
from earwire.evaluate.confusions import Confused, Tally, rate
from earwire.progress import Progress, Report
from earwire.records import Record
from earwire.speech.audio import read_audio, read_native, recording_seconds
from earwire.speech.phones import is_noise, is_pause
from earwire.speech.textgrid import Tier, fitted_to_file, read_tiers
from earwire.spreadsheet import Row, tidy_rows
from earwire.windows import as_typed
from earwire.wording import Notes, count, left_out, refuse, some

if TYPE_CHECKING:
    from earwire.evaluate.wrong_words import WrongWords
    from earwire.model.model import Model

_HEADLINE = "These recordings cannot be used:"


class WordErrors(Record):
    model: str
    clips: int
    speakers: int
    # How many were said, and how many edits would put the transcripts right.
    words: int
    edits: int
    word_error_rate: float
    # 95%, and over what: speakers or, with fewer than two, clips. None for one clip.
    interval: list[float] | None
    over: str
    # For each error: its table's columns, `clip`, `at`, `said`, `written`, `margin` and `explain`.
    rows: list[Row]
    # Of `phones` or of `letters`.
    confusions: list[Confused]
    sounds: str
    notes: list[str]
    synthetic: bool
    # The folder that the tables and the figure were written to, and their names in it.
    path: str | None = None
    files: list[str] | None = None


def _word_tiers(recording: Transcribed, asked: str | None) -> list[Tier]:
    """One for each speaker."""
    assert recording.grid
    tiers = read_tiers(recording.grid, recording.grid.name)
    kinds = sorted({tier.kind for tier in tiers})
    if asked:
        chosen = [tier for tier in tiers if asked.lower() in (tier.name.lower(), tier.kind.lower())]
    else:
        chosen = [tier for tier in tiers if WORD_TIER.fullmatch(tier.kind)]
    if not chosen:
        cause = f"{recording.grid.name} has no tier {asked or 'words'!r}, but {some(kinds)}."
        raise EarwireError(cause, "Name the tier of words with {}.", "tier")
    return fitted_to_file(chosen, recording.grid, recording.path, notes=[])


def _pieces(recording: Transcribed, tier: str | None) -> Iterator[Transcribed]:
    """Each with its text. A long recording with a TextGrid is cut at its pauses."""
    if recording.text is not None and not (tier and recording.grid):
        yield recording
        return
    tiers = _word_tiers(recording, tier)
    seconds = recording_seconds(recording.path, tiers[0].end)
    if seconds is None:
        raise EarwireError(f"{recording.name} cannot be read")
    for one in tiers:
        words = [w for w in sorted(one.intervals) if not (is_pause(w.label) or is_noise(w.label))]
        for start, end in stretches(words, seconds):
            text = " ".join(w.label for w in words if start <= (w.start + w.end) / 2 < end)
            piece = replace(recording, text=text, speaker=one.speaker or recording.speaker)
            is_whole = (start, end) == (0, seconds)
            yield piece if is_whole else replace(piece, start=round(start, 3), end=round(end, 3))


def _row(piece: Transcribed, wrong: "WrongWords", options: Sequence[str]) -> Row:
    at = round((piece.start or 0) + wrong.at, 3)
    words = ["earwire", "explain", str(piece.path)]
    for flag, time in (("--start", piece.start), ("--end", piece.end)):
        words += [] if time is None else [flag, str(time)]
    words += ["--at", str(at)] if wrong.needs_time else []
    return {
        "clip": str(piece.path),
        "speaker": piece.speaker,
        "at": at,
        "said": " ".join(wrong.said),
        "written": " ".join(wrong.written),
        "margin": wrong.margin,
        "explain": wrong.against and as_typed([*words, "--against", wrong.against, *options]),
    }


def word_errors(
    model: "Model",
    corpus: Corpus,
    tier: str | None,
    skip_bad: bool,
    options: Sequence[str],
    report: Report,
) -> WordErrors:
    """Transcribe every recording.

    Args:
        model: one that was loaded with its head.
        corpus: the recordings, and what is said in them.
        tier: the TextGrids' tier of words, if its name does not say so.
        skip_bad: whether to go on without the recordings that cannot be used.
        options: what an `explain` command needs to load the same model.
        report: is told of each recording.
    """
    from earwire.evaluate.wrong_words import folded, words_in, wrong_words

    pieces, notes = _checked(corpus, tier, skip_bad, report)
    speakers = {piece.speaker for piece in pieces}
    tally = Tally()
    edits: Counter[Hashable] = Counter()
    words: Counter[Hashable] = Counter()
    parts = []
    problems = []
    for number, piece in enumerate(pieces):
        report(Progress("Transcribing", number, len(pieces)))
        group = piece.speaker if len(speakers) > 1 else number
        said = words_in(piece.text or "")
        utterance = model.utterance_from(piece.name, _samples(piece, model.rate))
        try:
            found = wrong_words(model, utterance, said)
        except EarwireError as error:
            problems.append(f"{piece.name}: {error.cause}")
            left_out(_HEADLINE, problems, skip_bad)
            continue
        tally.said(group, folded(said))
        words[group] += len(said)
        for wrong in found:
            tally.mistaken(group, folded(wrong.said), folded(wrong.written))
            edits[group] += max(len(wrong.said), len(wrong.written))
            parts.append((piece.cells, _row(piece, wrong, options)))
    report(Progress("Transcribing", len(pieces), len(pieces)))
    if not words.total():
        refuse(_HEADLINE, problems)
        raise EarwireError(f"The transcripts of {corpus.name} have no words.")
    notes += left_out(_HEADLINE, problems, skip_bad)
    if unexplained := sum(row["explain"] is None for _, row in parts):
        notes.append(
            f"There is no explain command for {count(unexplained, 'row')}: the model writes "
            "nothing in the clip, or cannot spell what was said."
        )
    estimate = rate(edits, words)
    confusions, sounds = tally.confusions()
    return WordErrors(
        model=model.name,
        clips=len(pieces) - len(problems),
        speakers=len(speakers - {None}),
        words=words.total(),
        edits=edits.total(),
        word_error_rate=edits.total() / words.total(),
        interval=[max(0, estimate.low), estimate.high] if estimate else None,
        over="speakers" if len(speakers) > 1 else "clips",
        rows=tidy_rows(parts),
        confusions=confusions,
        sounds=sounds,
        notes=list(notes),
        synthetic=corpus.synthetic,
    )


def _samples(piece: Transcribed, rate: int) -> np.ndarray:
    return read_audio(piece.path, rate, name=piece.name, start=piece.start, end=piece.end)


def _checked(
    corpus: Corpus, tier: str | None, skip_bad: bool, report: Report
) -> tuple[list[Transcribed], Notes]:
    """So that a bad recording is named at the start, and not after an hour's work."""
    pieces = []
    problems = []
    for number, recording in enumerate(corpus.recordings, 1):
        try:
            of_recording = list(_pieces(recording, tier))
            for piece in of_recording:
                read_native(piece.path, piece.name, piece.start, piece.end)
            pieces += of_recording
        except EarwireError as error:
            problems.append(str(error))
        report(Progress("Checking the clips", number, len(corpus.recordings)))
    if not pieces:
        refuse(_HEADLINE, problems)
    return pieces, Notes([*corpus.notes, *left_out(_HEADLINE, problems, skip_bad)])
