"""Building an atlas: find the phones, pass every piece through the model once, and describe."""

import hashlib
import math
import random
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from earwire.atlas import pieces, store
from earwire.atlas.atlas import Atlas, Facts, Unlabelled, all_labels, kinds_by_block
from earwire.atlas.describing import describe, has_enough_of_each_sex
from earwire.atlas.labels import MOST_TOKENS, FrameLabels, Inventory, frame_labels, phones_and_words
from earwire.atlas.pieces import Piece
from earwire.atlas.totals import STRONGEST, TYPICAL, Totals
from earwire.atlas.watching import Watched, watch
from earwire.datasets.transcribed import Corpus, Transcribed
from earwire.errors import EarwireError
from earwire.files import group_by
from earwire.home import cache_key, folder
from earwire.model.front_end import Frames
from earwire.model.memory import must_fit
from earwire.model.model import Model
from earwire.model.spelling import CtcHead
from earwire.progress import Progress, Report, silent, waiting_for
from earwire.speech.phones import features_of
from earwire.storage import read_tensors, spare, write_tensors
from earwire.wording import Notes, refuse, some

_SAVE_EVERY_SECONDS = 60


@dataclass(frozen=True)
class Halves:
    """Which pieces choose descriptions, and which score them."""

    # speakers; or, where there are not two, recordings or pieces.
    made_of: str
    of_speaker: dict[str, int]
    knows_sexes: bool

    def of(self, piece: Piece, number: int) -> int:
        if self.made_of == "pieces":
            return number % 2
        return self.of_speaker.get(piece.speaker or "", piece.recording % 2)


def _halves(recordings: Sequence[Transcribed], every: Iterator[Piece]) -> Halves:
    """Each sex's speakers go, the most talkative first, to the half that has fewer of that sex."""
    seconds: dict[str, float] = defaultdict(float)
    sexes = {}
    parities = set()
    for piece in every:
        parities.add(piece.recording % 2)
        if piece.speaker:
            seconds[piece.speaker] += piece.end - piece.start
            sexes[piece.speaker] = _sex(piece, recordings)
    if len(seconds) < 2:
        return Halves("recordings" if len(parities) > 1 else "pieces", {}, False)
    in_order = sorted(seconds, key=lambda who: (sexes[who] or "", -seconds[who], who))
    of_speaker = {who: (0, 1, 1, 0)[place % 4] for place, who in enumerate(in_order)}
    by_half = [[sexes[who] for who in in_order if of_speaker[who] == half] for half in (0, 1)]
    return Halves("speakers", of_speaker, has_enough_of_each_sex(by_half))


def _sex(piece: Piece, recordings: Sequence[Transcribed]) -> str | None:
    """A recording's speaker need not be the one of each of its tiers."""
    recording = recordings[piece.recording]
    return recording.sex if recording.speaker == piece.speaker else None


def _with_tokens(inventory: Inventory, model: Model) -> Inventory:
    if not isinstance(model.head, CtcHead):
        return inventory
    alphabet = model.head.alphabet
    tokens = alphabet.tokens[:MOST_TOKENS]
    return replace(inventory, tokens=tokens, blank=alphabet.blank, delimiter=alphabet.delimiter)


@dataclass(frozen=True)
class Heard:
    """One piece, once it has been through a model."""

    frames: Frames
    labels: FrameLabels
    watched: Watched


@torch.no_grad()
def hear(
    model: Model, inventory: Inventory, piece: Piece, samples: np.ndarray, sex: str | None = None
) -> Heard:
    """`samples` are the piece's, at the model's rate."""
    with must_fit("A piece of speech"):
        frames = model.front_end(samples)
        count = min(len(frames), math.ceil(len(samples) / model.hop))
        watched, final = watch(model.weights, frames, count)
    written = None
    if isinstance(model.head, CtcHead):
        written = model.head(final).argmax(1).numpy(force=True)
    labels = frame_labels(inventory, piece, samples, model.clock, count, sex, written)
    return Heard(frames, labels, watched)


class Build:
    """One atlas in the making. Its work is kept in the cache, so that a new `Build` of the same
    model and corpus goes on from where the last one stopped.

    Args:
        model: with its CTC head, if it has one.
        tier: the TextGrids' tier of phones. By default it is found by its name.
        control: the same model with random blocks, which then hears the same speech.
    """

    def __init__(
        self, model: Model, corpus: Corpus, tier: str | None = None, control: Model | None = None
    ) -> None:
        self.model = model
        self.corpus = corpus
        self.tier = tier
        self.control = control
        # So that the first pieces, from which ranks are learnt, are of many speakers.
        self.recordings = _shuffled(corpus.recordings)
        made_of = (model.revision, store.fingerprints(model), corpus.fingerprint, tier)
        self.key = hashlib.sha256(repr(made_of).encode()).hexdigest()[:8]
        work = cache_key(("atlas",), made_of, control is not None)
        self.work = folder("cache", "atlases") / work
        self.labelled = self.work / "pieces.jsonl"

    def run(self, report: Report = silent) -> Atlas:
        with waiting_for(self.work.with_suffix(".lock"), "another build of this atlas", report):
            self.find_phones(report)
            atlas = self.listen(report)
            shutil.rmtree(self.work, ignore_errors=True)  # an open file must not cost the atlas
        return atlas

    def find_phones(self, report: Report = silent) -> None:
        self.work.mkdir(exist_ok=True)
        pieces.label(self.recordings, self.tier, self.labelled, report)

    def pieces(self) -> Iterator[Piece]:
        for labelled in pieces.read_labelled(self.labelled):
            yield from labelled.pieces

    def listen(self, report: Report = silent) -> Atlas:
        """After `find_phones`."""
        total = sum(1 for _ in self.pieces())
        if not total:
            self._refuse(self._left_out({}))
        inventory = _with_tokens(phones_and_words(self.pieces()), self.model)
        halves = _halves(self.recordings, self.pieces())
        models = [self.model, self.control] if self.control else [self.model]
        totals = [Totals(model.blocks.shape, inventory, model.device) for model in models]
        done, unread = self._resume(totals)
        saved_at = time.monotonic()
        report(Progress("Listening", done, total))
        for number, piece in islice(enumerate(self.pieces()), done, None):
            recording = self.recordings[piece.recording]
            try:
                samples = piece.samples(recording, self.model.rate)
            except EarwireError as error:
                unread[str(number)] = pieces.without_name(error, recording)
            else:
                self._add(totals, number, halves.of(piece, number), piece, samples)
            if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                self._save(totals, number + 1, unread)
                saved_at = time.monotonic()
            report(Progress("Listening", number + 1, total))
        return self._atlas(totals, halves, unread)

    def _add(
        self, totals: list[Totals], number: int, half: int, piece: Piece, samples: np.ndarray
    ) -> None:
        step = self.model.hop / self.model.rate
        heard = hear(self.model, totals[0].inventory, piece, samples, _sex(piece, self.recordings))
        totals[0].add(number, half, heard.labels, heard.watched, step)
        if self.control:
            watched, _ = watch(self.control.weights, heard.frames, len(heard.labels.phone))
            totals[1].add(number, half, heard.labels, watched, step)

    def _save(self, totals: list[Totals], done: int, unread: dict[str, str]) -> None:
        write_tensors(self.work / "totals.safetensors", _state(totals), [done, unread])

    def _resume(self, totals: list[Totals]) -> tuple[int, dict[str, str]]:
        """How many pieces were done and, by number, why some of those could not be read."""
        saved = spare(self.work / "totals.safetensors", read_tensors)
        if saved is None:
            return 0, {}
        arrays, (done, unread) = saved
        for name, tensor in _state(totals).items():
            tensor.copy_(torch.from_numpy(arrays.pop(name)).view_as(tensor))
        return done, unread

    def _left_out(self, unread: dict[str, str]) -> list[Unlabelled]:
        names = defaultdict(set)
        for recording, labelled in zip(
            self.recordings, pieces.read_labelled(self.labelled), strict=True
        ):
            if labelled.refusal:
                names[labelled.refusal].add(recording.name)
        for number, piece in enumerate(self.pieces()):
            if str(number) in unread:
                names[unread[str(number)]].add(self.recordings[piece.recording].name)
        return [Unlabelled(reason=reason, clips=sorted(clips)) for reason, clips in names.items()]

    def _refuse(self, left_out: list[Unlabelled]) -> None:
        problems = [f"{one.reason}: {some(one.clips, 3)}" for one in left_out]
        headline = f"No recording of {self.corpus.name} could be used:"
        refuse(headline, problems or ["no phone lasts as long as a frame"])

    def _atlas(self, totals: list[Totals], halves: Halves, unread: dict[str, str]) -> Atlas:
        left_out = self._left_out(unread)
        if not totals[0].pieces:
            self._refuse(left_out)
        inventory = totals[0].inventory
        arrays = describe(totals[0], self.model.weights, halves.knows_sexes)
        random_blocks = None
        if self.control:
            chosen = describe(totals[1], self.control.weights, halves.knows_sexes).chosen
            random_blocks = kinds_by_block(chosen, all_labels(inventory))

        # Only the pieces that are some neuron's example are named.
        numbers = np.setdiff1d(arrays.example_pieces, [-1])
        places = np.searchsorted(numbers, arrays.example_pieces).astype(np.int32)
        arrays = replace(arrays, example_pieces=np.where(arrays.example_pieces < 0, -1, places))
        wanted = set(numbers.tolist())
        named = []
        seconds = 0.0
        speakers = set()
        used = set()
        for number, piece in enumerate(self.pieces()):
            if number in wanted:
                named.append((self.recordings[piece.recording].name, piece.start))
            if str(number) not in unread:
                seconds += piece.end - piece.start
                speakers.add(piece.speaker)
                used.add(piece.recording)

        notes = Notes(self.corpus.notes)
        strange = [symbol for symbol in inventory.symbols if features_of(symbol) is None]
        notes.on("These labels are neither IPA nor ARPAbet, so they are in no class", strange, 12)
        facts = Facts(
            model=self.model.name,
            revision=self.model.revision,
            fingerprints=store.fingerprints(self.model),
            step=self.model.hop / self.model.rate,
            corpus=self.corpus.name,
            root=str(self.corpus.root),
            credit=self.corpus.credit,
            synthetic=self.corpus.synthetic,
            minutes=round(seconds / 60, 2),
            clips=len(used),
            speakers=len(speakers - {None}),
            held_out=halves.made_of,
            aligned=sum(self.recordings[place].grid is None for place in used),
            with_unknown_words=sum(one.guessed > 0 for one in pieces.read_labelled(self.labelled)),
            left_out=left_out,
            notes=list(notes),
            random_blocks=random_blocks,
        )
        kinds = ["strongest"] * STRONGEST + ["typical"] * TYPICAL
        return Atlas(facts, inventory, arrays, kinds, named)

    def keep(self, atlas: Atlas) -> Atlas:
        """Save it in the home, as the one that its model now uses."""
        name = store.file_name(Path(self.model.name).name, self.corpus.name, self.key)
        path = folder("atlases") / name
        store.save(atlas, path)
        store.choose(path)
        return replace(atlas, path=path)


def _shuffled(recordings: Sequence[Transcribed]) -> list[Transcribed]:
    """The stretches of one file stay together, since it is decoded as a whole."""
    files = list(group_by(recordings, lambda recording: recording.path).values())
    random.Random(0).shuffle(files)
    return [recording for stretches in files for recording in stretches]


def _state(totals: list[Totals]) -> dict[str, torch.Tensor]:
    return {
        f"{place}.{name}": tensor
        for place, one in enumerate(totals)
        for name, tensor in one.tensors().items()
    }
