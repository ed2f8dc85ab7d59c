"""Did the masks keep the model's own neurons? Each is asked for what the atlas says it responds to.

The speech is earwire's synthetic sentences, whose phones are known. They cannot test a response to
the model's own letters, or to the speaker's sex.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from earwire.atlas.atlas import LEAST_AUC, Atlas
from earwire.atlas.labels import SPEECH, Label, frame_labels, phones_and_words
from earwire.atlas.pieces import label_one
from earwire.atlas.store import atlas_of
from earwire.datasets.transcribed import read_transcribed, synthetic_sentences
from earwire.evaluate.card import Check
from earwire.evaluate.intervals import Estimate
from earwire.model.blocks import Shape
from earwire.model.model import Model
from earwire.model.packed import Packed
from earwire.model.parts import Neurons
from earwire.model.passes.intervened import intervened
from earwire.model.wiring import Wiring
from earwire.progress import Progress, Report, silent
from earwire.question.network import Network
from earwire.records import Record
from earwire.shapes import Bool, Float, Int
from earwire.speech.phones import classes_among

# A label is tested only if so many sentences have it.
_FEWEST_SENTENCES = 3
# With fewer neurons, the check cannot tell.
_FEW_NEURONS = 10


class BlockResponses(Record):
    """How many of one block's neurons were tested, and how many of them show their response."""

    block: int
    tested: int
    masked: int
    unmasked: int
    shuffled: int


def surviving(
    shape: Shape, wiring: Wiring, mask: Bool[Tensor, " weight"] | None
) -> Bool[np.ndarray, "block neuron"]:
    """The neurons of live MLPs that keep at least one weight in and one weight out."""
    survives = np.zeros((shape.blocks, shape.hidden), bool)
    for node in (wiring.topology.nodes[place] for place in wiring.nodes):
        if node.kind != "mlp" or node.block is None:
            continue
        survives[node.block] = True
        if mask is not None:
            reads = shape.slots[node.block, "up"].matrix(mask).numpy(force=True).any(1)
            writes = shape.slots[node.block, "down"].matrix(mask).numpy(force=True).any(0)
            survives[node.block] = reads.reshape(-1, shape.hidden).all(0) & writes
    return survives


@dataclass(frozen=True)
class Sentences:
    """The synthetic sentences, with their frames laid end to end."""

    batches: list[Packed]
    # How many frames of each are not padding.
    lengths: list[int]
    frames_of: dict[Label, Bool[np.ndarray, " frame"]]

    @classmethod
    def heard_by(cls, model: Model) -> "Sentences":
        recordings = read_transcribed(synthetic_sentences()).recordings
        pieces = [piece for n, one in enumerate(recordings) for piece in label_one(one, n).pieces]
        inventory = phones_and_words(pieces)
        batches = []
        by_sentence = []
        for piece in pieces:
            recording = recordings[piece.recording]
            samples = piece.samples(recording, model.rate)
            frames = model.utterance_from(recording.name, samples).frames
            length = min(len(frames), len(samples) // model.hop)
            batches.append(Packed(frames, (len(frames),)))
            by_sentence.append(frame_labels(inventory, piece, samples, model.clock, length).has)
        has = np.concatenate(by_sentence, 1)
        frames_of = dict(zip(inventory.labels, has, strict=True))
        for name, phones in classes_among(inventory.symbols).items():
            frames_of[Label("class", name)] = has[phones].any(0)
        return cls(batches, [one.shape[1] for one in by_sentence], frames_of)

    def sums(self, values: Float[np.ndarray, "frame neuron"]) -> Float[np.ndarray, "sample neuron"]:
        """Over all the sentences, and then with each left out."""
        starts = np.cumsum([0, *self.lengths[:-1]])
        each = np.add.reduceat(values, starts, dtype=np.float64)
        return each.sum(0) - np.vstack([np.zeros_like(each[0]), each])

    def can_test(self, label: Label) -> bool:
        if label not in self.frames_of:
            return False
        whole, *without = self.sums(self.frames_of[label][:, None])
        return int(np.count_nonzero(whole - without)) >= _FEWEST_SENTENCES

    def aucs(
        self, ranks: Float[np.ndarray, "frame neuron"], labels: Sequence[Label]
    ) -> Float[np.ndarray, "sample neuron"]:
        """Of each neuron, for its label's frames against the other frames of speech."""
        inside = np.stack([self.frames_of[label] for label in labels], 1)
        outside = self.frames_of[SPEECH][:, None] & ~inside

        def mean_rank(frames: np.ndarray) -> np.ndarray:
            return self.sums(ranks * frames) / self.sums(frames)

        return 0.5 + mean_rank(inside) - mean_rank(outside)

    def ranks(self, values: Float[Tensor, "frame neuron"]) -> Float[np.ndarray, "frame neuron"]:
        """From 0 to 1, among the neuron's values on speech. Ties share their middle rank."""
        is_speech = self.frames_of[SPEECH]
        rows = values.T.contiguous().numpy()
        ranks = np.empty_like(rows)
        for row, its_ranks in zip(rows, ranks, strict=True):
            order = row.argsort()
            in_order = row[order]
            on_speech = in_order[is_speech[order]]
            below = on_speech.searchsorted(in_order)
            its_ranks[order] = below + on_speech.searchsorted(in_order, "right")
        return ranks.T / (2 * int(is_speech.sum()))


def _neurons(network: Network, batch: Packed) -> dict[int, Float[Tensor, "frame neuron"]]:
    """By block, for the live MLPs."""
    if network.edges is not None:
        return network.compact.neurons(network.activations(batch))
    sites = [Neurons(block) for block in range(network.blocks.shape.blocks)]
    recorded = intervened(network.weights, batch, sites)
    return {site.block: recorded[site] for site in sites}


def _responding(aucs: Float[np.ndarray, "sample neuron"]) -> int:
    return int((aucs[0] >= LEAST_AUC).sum())


@dataclass(frozen=True)
class _Trial:
    """Of one circuit's surviving neurons, those whose descriptions the sentences can test."""

    sentences: Sentences
    # By block.
    units: dict[int, Int[np.ndarray, " neuron"]]
    labels: dict[int, list[Label]]

    @classmethod
    def of(cls, network: Network, atlas: Atlas, sentences: Sentences) -> "_Trial":
        labels = atlas.labels
        testable = [place for place, label in enumerate(labels) if sentences.can_test(label)]
        survives = surviving(network.blocks.shape, network.compact.wiring, network.weights.mask)
        chosen = atlas.arrays.chosen[: len(survives)]
        is_tested = survives & np.isin(chosen, testable)
        units = {block: np.flatnonzero(row) for block, row in enumerate(is_tested) if row.any()}
        by_block = {block: [labels[n] for n in chosen[block, units[block]]] for block in units}
        return cls(sentences, units, by_block)

    def aucs(
        self, network: Network, report: Report, stage: str
    ) -> Float[np.ndarray, "2 sample neuron"]:
        """For the neurons' own labels, and for those labels shuffled within each block."""
        sentences = self.sentences
        values: dict[int, list[Tensor]] = {block: [] for block in self.units}
        for number, batch in enumerate(sentences.batches):
            neurons = _neurons(network, batch)
            for block, units in self.units.items():
                values[block].append(neurons[block][: sentences.lengths[number]].cpu()[:, units])
            report(Progress(stage, number + 1, len(sentences.batches)))
        rng = np.random.default_rng(0)
        by_block = []
        for block, labels in self.labels.items():
            ranks = sentences.ranks(torch.cat(values.pop(block)))
            shuffled = [labels[place] for place in rng.permutation(len(labels))]
            by_block.append([sentences.aucs(ranks, labels), sentences.aucs(ranks, shuffled)])
        return np.concatenate(by_block, -1)

    def check(self, network: Network, report: Report) -> Check:
        if not self.units:
            return Check.not_run("no_described_neurons")
        whole = Network.whole(network.blocks)
        masked, shuffled = self.aucs(network, report, "Testing the circuit's neurons")
        unmasked, unmasked_shuffled = self.aucs(whole, report, "Testing the model's neurons")
        lead = (masked - shuffled).mean(1)
        ceiling = (unmasked - unmasked_shuffled).mean(1)
        if ceiling.min() <= 0:
            return Check.not_run("no_ceiling")
        kept = Estimate.of(lead / ceiling)
        aucs = {"masked": masked, "unmasked": unmasked, "shuffled": shuffled}
        neurons = masked.shape[1]
        return Check.of(
            kept,
            warning="other_neurons" if kept.high < 0.5 else None,
            conclusive=neurons >= _FEW_NEURONS and not kept.low <= 0.5 <= kept.high,
            neurons=neurons,
            sentences=len(self.sentences.lengths),
            auc={name: Estimate.of(auc.mean(1)).json() for name, auc in aucs.items()},
            responding={name: _responding(auc) for name, auc in aucs.items()},
            by_block=self._by_block(aucs),
            least_auc=LEAST_AUC,
        )

    def _by_block(
        self, aucs: dict[str, Float[np.ndarray, "sample neuron"]]
    ) -> list[BlockResponses]:
        blocks = np.repeat(list(self.units), list(map(len, self.units.values())))
        rows = []
        for block, units in self.units.items():
            responding = {name: _responding(auc[:, blocks == block]) for name, auc in aucs.items()}
            rows.append(BlockResponses(block=block, tested=len(units), **responding))
        return rows


@torch.no_grad()
def own_neurons(
    model: Model, network: Network, control: Network | None = None, report: Report = silent
) -> Check:
    """Its value is the neurons' mean AUC above that for shuffled labels, as a share of what the
    same neurons have in the unmasked model.

    Args:
        model: a speech model.
        network: its circuit.
        control: the circuit that a search on shuffled labels found, if there is one.
        report: told of the progress.
    """
    atlas = atlas_of(model)
    if atlas is None:
        return Check.not_run("needs_atlas", model=model.name)
    try:
        sentences = Sentences.heard_by(model)
    except ImportError:
        return Check.not_run("needs_audio_libraries")
    check = _Trial.of(network, atlas, sentences).check(network, report)
    if control is not None and check.value is not None:
        its = _Trial.of(control, atlas, sentences).check(control, report)
        if its.value is not None:
            check.details["shuffled_search"] = {"value": its.value, "interval": its.interval}
    return check
