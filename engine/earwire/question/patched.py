"""The counterfactual as a network with every edge on gives it, kept so as to be computed once."""

import torch

from earwire.model.packed import Fill, Packed
from earwire.model.passes.forward import precision_for
from earwire.model.passes.matrices import MaskedWeights
from earwire.model.passes.recording import Recording
from earwire.question.ablations.counterfactual import Counterfactual

# A second of speech takes 5.6 MB in a base model, and half of that when it is rounded.
_ONE_CLIP_BYTES = 2**28
_SEARCH_BYTES = 2**30


class Patched(Counterfactual):
    def __init__(self, weights: MaskedWeights) -> None:
        super().__init__()
        self.weights = weights
        # Many circuits may meet one batch in turn.
        self._latest: tuple[Packed, Recording] | None = None

    def recording(self, batch: Packed) -> Recording:
        """Of the other side of each pair."""
        latest = self._latest
        precision = precision_for(self.weights, batch.frames)
        if latest and latest[0] is batch and latest[1].added.itemsize >= precision.itemsize:
            return latest[1].to(precision)
        self._latest = latest = None  # so that the old one is freed before the new one is made
        recording = Recording.of(self.weights, batch.swapped())
        if len(batch.lengths) > 1 or recording.size < _ONE_CLIP_BYTES:
            self._latest = batch, recording
        return recording

    def fill(self, batch: Packed) -> Fill:
        shape = self.weights.blocks.shape
        every_node = range(1 + shape.blocks * (shape.heads + 1))
        return self.recording(batch).outputs(self.weights, every_node)


class Remembered(Patched):
    """For a search's steps, which meet the pairs of one dataset again and again."""

    def __init__(self, weights: MaskedWeights) -> None:
        super().__init__(weights)
        # By the pair's place in the dataset, and the precision.
        self._known: dict[tuple[int | None, torch.dtype], Recording] = {}
        self._spare_bytes = _SEARCH_BYTES

    def recording(self, batch: Packed) -> Recording:
        precision = precision_for(self.weights, batch.frames)
        keys = [(cue.place, precision) for cue in batch.cues]
        clips = dict(zip(keys, batch.swapped().frames.split(batch.lengths), strict=True))
        new = {}
        if missing := [key for key in clips if key not in self._known]:
            unmet = Packed.of([clips[key] for key in missing])
            recording = Recording.of(self.weights, unmet)
            new = dict(zip(missing, recording.split(unmet.lengths), strict=True))
            if recording.size <= self._spare_bytes:
                self._spare_bytes -= recording.size
                self._known |= new
        return Recording.joined([new.get(key) or self._known[key] for key in keys])
