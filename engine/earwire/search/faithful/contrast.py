"""Whether the model tells the two sides of the training pairs apart. If not, a search stops.

The margin on the clips must be above that on the counterfactuals by two standard errors. A fitted
head could learn any labels, so each recording is then scored by a head that never saw it (five
folds, by speaker where there are five), and the difference must lie above zero with its 95%
interval.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from earwire.datasets.counterfactuals import NoPairs
from earwire.datasets.dataset import Clip
from earwire.model.packed import Packed
from earwire.model.streams import streams_of
from earwire.question.divergence import kl_divergence
from earwire.question.network import Network
from earwire.question.readouts import Pooled, Readout
from earwire.search.faithful.examples import PairedExamples
from earwire.search.findings import ContrastTrial
from earwire.shapes import Float
from earwire.student import student

# The model is tried on about this many frames, and on at least this many pairs.
TRIED_FRAMES = 4000
TRIED_PAIRS = 16
# With no edge at all, the margin's term in the loss is this many times the KL.
_MARGIN_SHARE = 0.6


class NoContrast(NoPairs):
    """With the evidence: the margins of the right answer on both sides of some `pairs`."""

    pairs: list[Clip]
    blocks: range
    margins: Float[np.ndarray, "pair side block"]


def try_the_model(examples: PairedExamples, readout: Readout) -> tuple[ContrastTrial, float]:
    """Also gives the weight that puts the margin's squared error on the scale of the KL."""
    task = examples.task
    whole = Network.whole(examples.model.blocks)
    clips = examples.features.sample(examples.train, TRIED_FRAMES, TRIED_PAIRS)

    def kl_and_scores(batch: Packed) -> Pooled:
        other = batch.swapped()
        scores, logits = readout.read(whole(batch), batch)
        other_scores, other_logits = readout.read(whole(other), other)
        kl = torch.stack(list(map(kl_divergence, logits, other_logits)))
        return torch.cat([kl[:, None], scores, other_scores], 1)

    stage = "Trying the model on the pairs"
    rows = examples.features.map(kl_and_scores, clips, examples.report, stage)
    margins, other_margins = (task.margin(side, clips) for side in rows[:, 1:].chunk(2, 1))
    mean_square = (margins - other_margins).square().mean().clamp(min=1e-30).item()
    margin_weight = _MARGIN_SHARE * rows[:, 0].mean().item() / mean_square

    if examples.fits_a_head:  # a head can learn any labels of the clips that it is fitted to
        clips = examples.fitted
        sides = examples.held_out_scores().unbind(1)
        margins, other_margins = (task.margin(side, clips) for side in sides)
    pairs = [examples.dataset.clips[place] for place in clips]
    gaps = (margins - other_margins).numpy()
    rounding = max(1e-3 * margins.abs().mean().item(), 1e-4)
    trial = ContrastTrial(
        pairs=len(pairs),
        right=int((margins > 0).sum()),
        margin=margins.mean().item(),
        counterfactual_margin=other_margins.mean().item(),
        is_fitted=examples.fits_a_head,
        has_contrast=_is_above_zero(gaps, rounding, pairs, strictly=examples.fits_a_head),
    )
    return trial, margin_weight


def _is_above_zero(
    gaps: Float[np.ndarray, " pair"], rounding: float, pairs: Sequence[Clip], strictly: bool
) -> bool:
    """By two standard errors or, `strictly`, with its 95% interval."""
    if not strictly:
        error = gaps.std() / max(1, len(gaps) - 1) ** 0.5
        return bool(gaps.mean() > max(2 * error, rounding))
    # A fitted head finds some difference between any two clips, so here a pair that is listed both
    # ways round is one observation.
    by_pair = defaultdict(list)
    for clip, gap in zip(pairs, gaps, strict=True):
        by_pair[frozenset((clip.name, (clip.counterfactual or clip).name))].append(gap)
    gaps = np.array([np.mean(both_ways) for both_ways in by_pair.values()])
    if len(gaps) < 2:
        return False
    error = gaps.std(ddof=1) / len(gaps) ** 0.5
    return bool(gaps.mean() > max(student(len(gaps) - 1) * error, rounding))


def _margins_by_block(
    examples: PairedExamples, readout: Readout
) -> Float[Tensor, "pair side block"]:
    """Of every pair, by the model's own head."""
    model = examples.model
    every = range(len(examples.dataset.clips))

    def scores(batch: Packed) -> Pooled:
        sides = []
        for side in (batch, batch.swapped()):
            streams = streams_of(model, side)
            sides.append(torch.stack([readout.scores(stream, side) for stream in streams], 2))
        return torch.stack(sides, 2)

    with torch.no_grad():
        rows = examples.features.map(scores, every, examples.report, "Scoring every pair")
    margins = [examples.task.margin(one, every) for one in rows.flatten(2).unbind(2)]
    return torch.stack(margins, 1).unflatten(1, (2, -1))


def refusal(examples: PairedExamples, readout: Readout, trial: ContrastTrial) -> NoContrast:
    """For pairs in which the model shows no contrast."""
    depth = examples.model.blocks.shape.blocks
    error = NoContrast(*_reasons(examples, trial))
    if examples.fits_a_head:
        sides = examples.held_out_scores().unbind(1)
        margins = torch.stack([examples.task.margin(side, examples.fitted) for side in sides], 1)
        error.pairs = [examples.dataset.clips[place] for place in examples.fitted]
        error.margins = margins[:, :, None].numpy()
    else:
        error.pairs = list(examples.dataset.clips)
        error.margins = _margins_by_block(examples, readout).numpy()
    error.blocks = range(depth - error.margins.shape[2], depth)
    return error


def _reasons(examples: PairedExamples, trial: ContrastTrial) -> tuple[str, str, str | None]:
    """The cause, the hint, and the option that the hint names."""
    cues = (examples.features.whole(place).cues[0] for place in examples.train[:TRIED_PAIRS])
    if any(cue.wording and cue.wording.before for cue in cues):
        cause = (
            f"{trial.described()} Whisper's decoder reads the clip's own earlier words on both "
            "sides, and beyond those the sound does not move its answer. The graph is the "
            "encoder's, so it holds no mechanism to find."
        )
        return cause, "Choose a CTC model, or pairs that differ in the scored word.", None
    cause = f"{trial.described()} It shows no contrast, so there is no mechanism to find."
    if examples.uses_own_head and examples.dataset.medium.is_speech:
        hint = "Check the pairs and their answers or, if those are no words, use {} fitted."
        return cause, hint, "readout"
    return cause, "Check the pairs and their answers.", None
